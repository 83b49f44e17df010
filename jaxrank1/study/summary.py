"""`summarize_study`: bias, RMSE, quantiles, coverage and power, one part at a time."""

import collections
import dataclasses
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.core import precision
from jaxrank1.display.blocks import Block
from jaxrank1.display.result import Result
from jaxrank1.display.study import QUANTILES, plot_study, study_report
from jaxrank1.display.tidy import Tidy
from jaxrank1.inference.moments import monte_carlo_errors, quantile_band
from jaxrank1.study.folder import note
from jaxrank1.study.manifest import Manifest, Part
from jaxrank1.study.parts import DamagedPart, column, open_part
from jaxrank1.study.quantiles import Quantiles
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StudySummary(Result):
    """What a study has found so far.

    Attributes:
        table: The same as `to_frame()`: a line for each scenario and sample size. Each statistic's
            Monte Carlo error ends in `_error`, and NaN is what is not known or not asked for.
        records: Those lines as dicts.
        finished: Whether every planned replicate is there.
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
        ValueError: If the folder holds no study, or one of a later release.

    Example:
        >>> scenario = {"name": "tied", "table": [[4, 1], [1, 4]], "n": [20, 200]}
        >>> _ = jaxrank1.run_study({"seed": 1, "replicates": 500, "scenario": scenario}, "results")
        >>> jaxrank1.summarize_study("results").table.true_pi.tolist()
        [0.625, 0.625]
    """
    folder = Path(folder).expanduser()
    manifest = Manifest.read(folder)
    scenarios = manifest.study.scenarios
    statistics = ["bias", "standard_deviation", "rmse", *QUANTILES]
    statistics += ["coverage", "width"] * any(scenario.interval for scenario in scenarios)
    statistics += ["power"] * any(scenario.test for scenario in scenarios)
    records = []
    for number, (scenario, plan) in enumerate(zip(scenarios, manifest.plans, strict=True)):
        for size, n in enumerate(scenario.n):
            tally = _Tally(folder, manifest, number, size)
            record = {
                "scenario": scenario.name,
                "n": n,
                "replicates": tally.count,
                "planned": scenario.replicates,
                "uncertified": int(tally.sums["uncertified"]),
                "true_pi": plan.true_pi[size],
                "true_pi_star": 1 - plan.true_pi[size],
                "true_pi_certified": plan.true_pi_certified[size],
            }
            if "coverage" in statistics:
                level = scenario.confidence_level if scenario.interval else math.nan
                record["confidence_level"] = level
            if "power" in statistics:
                level = scenario.significance_level if scenario.test else math.nan
                record["significance_level"] = level
            found = tally.statistics() if tally.count else {}
            for name in statistics:
                value, error = found.get(name, (math.nan, math.nan))
                record[name] = float(value)
                record[f"{name}_error"] = float(error) if tally.count > 1 else math.nan
            records.append(record)
    return StudySummary(records)


class _Tally:
    """The sums of one scenario at one sample size."""

    def __init__(self, folder: Path, manifest: Manifest, scenario: int, size: int) -> None:
        self._folder, self._manifest = folder, manifest
        self._scenario, plan = manifest.study.scenarios[scenario], manifest.plans[scenario]
        self._true, self._slack = plan.true_pi[size], precision.tolerance(plan.dtype)
        self._quantiles = Quantiles()
        self._seen: list[Part] = []
        self.count = 0
        self.sums: dict[str, float] = collections.defaultdict(float)
        for part in manifest.parts_of(scenario, size):
            try:
                self._add(part)
            except FileNotFoundError:
                continue
            except DamagedPart as error:
                note(f"{error}, so it is left out. Running the study again replaces it.")

    def statistics(self) -> dict[str, tuple[Any, Any]]:
        """Each with its Monte Carlo error. This reads the estimates a second time."""
        count, levels = self.count, np.array(list(QUANTILES.values()))
        means = {name: total / count for name, total in self.sums.items()}
        bias, moments = means["error"], np.zeros(3)
        self._quantiles.aim(np.vstack([levels, quantile_band(levels, count)]))
        for part in self._seen:
            pi = self._read(part, ["pi"])["pi"]
            self._quantiles.refine(pi)
            centred = pi - self._true - bias
            square = centred * centred
            moments += np.array([square.sum(), (square * centred).sum(), (square**2).sum()]) / count
        errors = monte_carlo_errors(count, np.float64(bias), *moments)
        middle, low, high = self._quantiles.result()
        correction = count / (count - 1) if count > 1 else math.nan
        found = {
            "bias": (bias, errors.bias),
            "standard_deviation": (math.sqrt(moments[0] * correction), errors.standard_deviation),
            "rmse": (math.sqrt(bias**2 + moments[0]), errors.rmse),
            **dict(zip(QUANTILES, zip(middle, (high - low) / 2, strict=True), strict=True)),
        }
        for name in means.keys() & {"coverage", "power", "width"}:
            mean_square = means["squared_width" if name == "width" else name]
            found[name] = means[name], math.sqrt(max(mean_square - means[name] ** 2, 0) / count)
        return found

    def _add(self, part: Part) -> None:
        scenario = self._scenario
        names = ["low", "high"] * bool(scenario.interval) + ["pvalue"] * scenario.test
        rows = self._read(part, ["pi", "certified", *names])
        terms = {"error": rows["pi"] - self._true, "uncertified": ~rows["certified"]}
        if scenario.interval:
            low, high = rows["low"], rows["high"]
            covers = (low - self._slack <= self._true) & (self._true <= high + self._slack)
            terms |= {"coverage": covers, "width": high - low, "squared_width": (high - low) ** 2}
        if scenario.test:
            terms["power"] = rows["pvalue"] <= scenario.significance_level
        for name, values in terms.items():
            self.sums[name] += values.sum().item()
        self._quantiles.count(rows["pi"])
        self.count += len(rows["pi"])
        # A run that extends the study may lengthen this part before the second pass.
        self._seen.append(part._replace(rows=len(rows["pi"])))

    def _read(self, part: Part, names: list[str]) -> dict[str, np.ndarray]:
        table = open_part(self._folder, self._manifest, part).read(names, use_threads=False)
        return {name: column(table, name)[: part.rows] for name in names}
