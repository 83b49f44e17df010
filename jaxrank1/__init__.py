"""The largest share of a table's population in which rows and columns are independent."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from jaxrank1 import core as core
    from jaxrank1 import multilogit as multilogit
    from jaxrank1 import reference as reference
    from jaxrank1.inference.bootstrap import bootstrap as bootstrap
    from jaxrank1.inference.bootstrap_result import BootstrapResult as BootstrapResult
    from jaxrank1.inference.bootstrap_result import ConfidenceInterval as ConfidenceInterval
    from jaxrank1.inference.compare import Comparison as Comparison
    from jaxrank1.inference.compare import compare as compare
    from jaxrank1.inference.compare_models import ModelComparison as ModelComparison
    from jaxrank1.inference.compare_models import compare_models as compare_models
    from jaxrank1.inference.independence import IndependenceTestResult as IndependenceTestResult
    from jaxrank1.inference.independence import independence_test as independence_test
    from jaxrank1.inference.jackknife import JackknifeResult as JackknifeResult
    from jaxrank1.inference.jackknife import jackknife as jackknife
    from jaxrank1.inference.moments import MonteCarloErrors as MonteCarloErrors
    from jaxrank1.inference.pairs import pairs as pairs
    from jaxrank1.inference.residuals import Residuals as Residuals
    from jaxrank1.inference.simulation import Simulation as Simulation
    from jaxrank1.inference.simulation import draw as draw
    from jaxrank1.inference.simulation import simulate as simulate
    from jaxrank1.messages import TableNote as TableNote
    from jaxrank1.models.custom import LogLinear as LogLinear
    from jaxrank1.solver.fit import Fit as Fit
    from jaxrank1.solver.solve import Interrupted as Interrupted
    from jaxrank1.solver.solve import solve as solve
    from jaxrank1.solver.solve import solve_multiway as solve_multiway
    from jaxrank1.study.folder import StudyNote as StudyNote
    from jaxrank1.study.run import StudyRun as StudyRun
    from jaxrank1.study.run import run_study as run_study
    from jaxrank1.study.summary import StudySummary as StudySummary
    from jaxrank1.study.summary import summarize_study as summarize_study
    from jaxrank1.tables.read import read_table as read_table
    from jaxrank1.tables.survey import Survey as Survey
    from jaxrank1.tables.survey_file import survey as survey
else:
    # Names load on first use, so that `jaxrank1 --help` does not wait for JAX.
    _SUBMODULES = ("core", "multilogit", "reference")
    _HOMES = {
        "bootstrap": "inference.bootstrap",
        "BootstrapResult": "inference.bootstrap_result",
        "ConfidenceInterval": "inference.bootstrap_result",
        "Comparison": "inference.compare",
        "compare": "inference.compare",
        "ModelComparison": "inference.compare_models",
        "compare_models": "inference.compare_models",
        "Residuals": "inference.residuals",
        "IndependenceTestResult": "inference.independence",
        "independence_test": "inference.independence",
        "JackknifeResult": "inference.jackknife",
        "jackknife": "inference.jackknife",
        "MonteCarloErrors": "inference.moments",
        "Simulation": "inference.simulation",
        "draw": "inference.simulation",
        "simulate": "inference.simulation",
        "TableNote": "messages",
        "LogLinear": "models.custom",
        "Fit": "solver.fit",
        "Interrupted": "solver.solve",
        "solve": "solver.solve",
        "solve_multiway": "solver.solve",
        "StudyNote": "study.folder",
        "StudyRun": "study.run",
        "run_study": "study.run",
        "StudySummary": "study.summary",
        "summarize_study": "study.summary",
        "read_table": "tables.read",
        "Survey": "tables.survey",
        "survey": "tables.survey_file",
        "pairs": "inference.pairs",
    }
    __all__ = [*_SUBMODULES, *_HOMES]

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f"{__name__}.{name}")
        if name in _HOMES:
            globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
            return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
