"""`summarize_study`: bias, RMSE, quantiles, coverage and power."""

import dataclasses
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from jaxrank1.display.blocks import Block
from jaxrank1.display.result import Result
from jaxrank1.display.study import QUANTILES, plot_study, study_report
from jaxrank1.display.tidy import Tidy
from jaxrank1.options import StatisticName, listed
from jaxrank1.study.manifest import Manifest
from jaxrank1.study.tally import Measured, Tally, tally_parts
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StudySummary(Result):
    """What a study has found so far.

    Attributes:
        table: The same as `to_frame()`: a line for each scenario and sample size, and for each of
            the models, methods, intervals and levels that it lists. Each figure's Monte Carlo
            error ends in `_error`, and NaN is what is not known or not asked for.
        records: Those lines as dicts.
        finished: Whether every planned replicate is there.

    Example:
        >>> scenario = {"name": "tied", "table": [[4, 1], [1, 4]], "n": [20, 200]}
        >>> _ = jaxrank1.run_study({"seed": 1, "replicates": 500, "scenario": scenario}, "results")
        >>> jaxrank1.summarize_study("results").finished
        True
    """

    records: list[dict[str, Any]]

    @property
    def finished(self) -> bool:
        return all(record["replicates"] == record["planned"] for record in self.records)

    @property
    def table(self) -> "pd.DataFrame":
        return self.to_frame()

    def plot(self) -> "Figure":
        """Draw the statistics against n. Needs matplotlib."""
        return plot_study(self.records)

    def to_frame(self) -> "pd.DataFrame":
        return super().to_frame().drop(columns="table")

    def _tidy(self) -> Tidy:
        columns = {name: np.array([x[name] for x in self.records]) for name in self.records[0]}
        return Tidy(Labels.numbered([len(self.records)]), columns)

    def _report(self) -> list[Block]:
        return study_report(self.records)

    def _saved(self) -> "pd.DataFrame":
        return self.to_frame()

    def _record(self) -> dict[str, object]:
        return {"finished": self.finished, "results": self.records}


def summarize_study(folder: str | os.PathLike[str]) -> StudySummary:
    """Sum up the study in `folder`, which may be unfinished or still running.

    Returns:
        A `StudySummary`, with `table`, `finished` and `plot()`.

    Raises:
        ValueError: If the folder holds no study, one of a later release, or an edited manifest.

    Example:
        >>> scenario = {"name": "tied", "table": [[4, 1], [1, 4]], "n": [20, 200]}
        >>> _ = jaxrank1.run_study({"seed": 1, "replicates": 500, "scenario": scenario}, "results")
        >>> jaxrank1.summarize_study("results").table.true_pi.tolist()
        [0.625, 0.625]
    """
    folder = Path(folder).expanduser()
    manifest = Manifest.read(folder)
    records: list[dict[str, Any]] = []
    for number, scenario in enumerate(manifest.study.scenarios):
        for size in range(len(scenario.n)):
            records += _records(folder, manifest, number, size)
    return StudySummary(records)


def _records(folder: Path, manifest: Manifest, number: int, size: int) -> Iterator[dict[str, Any]]:
    """The lines of one scenario at one sample size."""
    study, scenario = manifest.study, manifest.study.scenarios[number]
    columns = {name for other in study.scenarios for name in other.columns}
    tallies = tally_parts(folder, manifest, number, size)
    for analysis, tally in zip(scenario.analyses, tallies, strict=True):
        record = {
            "scenario": scenario.name,
            **{key: getattr(analysis, key) for key in study.compared if key != "confidence_level"},
            "n": scenario.n[size],
            "replicates": tally.count,
            "planned": scenario.replicates,
            "uncertified": tally.uncertified,
            "true_pi": tally.true_pi,
            "true_pi_star": 1 - tally.true_pi,
            "true_pi_certified": tally.true_pi_certified,
        }
        if "low" in columns:
            record["confidence_level"] = analysis.confidence_level or math.nan
        for level in listed(scenario.significance_level):
            if "pvalue" in columns:
                record["significance_level"] = level if scenario.test else math.nan
            figures = {}
            for name, (value, error) in _figures(tally, level, columns).items():
                figures[name] = float(value)
                figures[f"{name}_error"] = float(error) if tally.count > 1 else math.nan
            yield record | figures


def _figures(tally: Tally, level: float, columns: set[str]) -> dict[str, Measured]:
    """The same ones on every line of a study, which has these columns."""
    pi, adjusted, true_pi = tally.moments["pi"], tally.moments["adjusted_pi"], tally.true_pi
    figures = pi.accuracy(true_pi) | tally.quantiles
    if "low" in columns:
        figures |= {name: tally.moments[name].mean for name in ("coverage", "width")}
    if "pvalue" in columns:
        figures["power"] = tally.moments[f"power at {level}"].mean
    figures |= {"mean_pi": pi.mean, "mean_pi_star": _mirrored(pi.mean)}
    figures["pi_star_bias"] = _mirrored(figures["bias"], 0)
    for name, opposite in zip(QUANTILES, reversed(QUANTILES), strict=True):
        figures[f"pi_star_{name}"] = _mirrored(figures[opposite])
    if "adjusted_pi" in columns:
        figures["mean_adjusted_pi"] = adjusted.mean
        figures["mean_adjusted_pi_star"] = _mirrored(adjusted.mean)
        figures |= {f"adjusted_{name}": x for name, x in adjusted.accuracy(true_pi).items()}
    named = [name for name in get_args(StatisticName) if name in columns]
    return figures | {f"mean_{name}": tally.moments[name].mean for name in named}


def _mirrored(figure: Measured, whole: float = 1) -> Measured:
    return Measured(whole - figure.value, figure.error)
