"""The largest share of a table's population in which rows and columns are independent."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxrank1 import core as core
    from jaxrank1 import multilogit as multilogit
    from jaxrank1 import reference as reference
    from jaxrank1.inference import bootstrap as bootstrap
    from jaxrank1.inference import independence_test as independence_test
    from jaxrank1.inference import jackknife as jackknife
    from jaxrank1.inference import simulate as simulate
    from jaxrank1.solver import Fit as Fit
    from jaxrank1.solver import solve as solve
    from jaxrank1.solver.multiway import solve_multiway as solve_multiway
    from jaxrank1.study import run_study as run_study
    from jaxrank1.study import summarize_study as summarize_study
    from jaxrank1.tables.read import read_table as read_table

__version__ = "0.1.0"

# Names load on first use, so that `jaxrank1 --help` does not wait for JAX.
_SUBMODULES = ("core", "multilogit", "reference")
_HOMES = {
    "Fit": "solver",
    "bootstrap": "inference",
    "independence_test": "inference",
    "jackknife": "inference",
    "read_table": "tables.read",
    "run_study": "study",
    "simulate": "inference",
    "solve": "solver",
    "solve_multiway": "solver.multiway",
    "summarize_study": "study",
}

__all__ = [*_SUBMODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
