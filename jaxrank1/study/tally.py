"""Means, moments and quantiles of a study's rows, gathered one part at a time."""

import collections
import dataclasses
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxrank1.core import precision
from jaxrank1.display.study import QUANTILES
from jaxrank1.inference.moments import monte_carlo_errors, quantile_band
from jaxrank1.options import listed
from jaxrank1.study.folder import note
from jaxrank1.study.manifest import Manifest, Part
from jaxrank1.study.parts import DamagedPart, column, open_part
from jaxrank1.study.quantiles import Quantiles
from jaxrank1.study.scenarios import Scenario


class Measured(NamedTuple):
    """A figure and its Monte Carlo error."""

    value: float = math.nan
    error: float = math.nan


class Moments:
    """Sums of powers about the mean of the first values, so that little cancels later."""

    def __init__(self) -> None:
        self.count, self._centre, self._sums = 0, 0.0, np.zeros(4)

    def add(self, values: np.ndarray) -> None:
        if len(values) and not self.count:
            self._centre = values.mean()
        x = values - self._centre
        square = x * x
        self._sums += x.sum(), square.sum(), (square * x).sum(), (square * square).sum()
        self.count += len(values)

    @property
    def mean(self) -> Measured:
        mean, m2, *_ = self._central()
        return Measured(mean, math.sqrt(m2 / self.count)) if self.count else Measured()

    def accuracy(self, truth: float) -> dict[str, Measured]:
        """Of the values as estimates of `truth`."""
        mean, m2, m3, m4 = self._central()
        errors = monte_carlo_errors(self.count, mean - truth, m2, m3, m4)
        correction = self.count / (self.count - 1) if self.count > 1 else math.nan
        values = mean - truth, math.sqrt(m2 * correction), math.sqrt((mean - truth) ** 2 + m2)
        return dict(zip(errors._fields, map(Measured, values, map(float, errors)), strict=True))

    def _central(self) -> tuple[np.float64, ...]:
        """The mean, and the next three moments about it."""
        d, s2, s3, s4 = self._sums / (self.count or math.nan)
        m3, m4 = s3 - 3 * d * s2 + 2 * d**3, s4 - 4 * d * s3 + 6 * d**2 * s2 - 3 * d**4
        return self._centre + d, np.maximum(s2 - d**2, 0), m3, m4


@dataclasses.dataclass
class Tally:
    """The rows of one analysis, in one scenario and at one sample size."""

    true_pi: float
    true_pi_certified: bool
    uncertified: int = 0
    moments: dict[str, Moments] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(Moments)
    )
    quantiles: dict[str, Measured] = dataclasses.field(
        default_factory=lambda: dict.fromkeys(QUANTILES, Measured())
    )

    @property
    def count(self) -> int:
        return self.moments["pi"].count

    def add(self, rows: dict[str, np.ndarray], scenario: Scenario, slack: float) -> None:
        self.uncertified += int((~rows.pop("certified")).sum())
        if scenario.interval:
            low, high = rows.pop("low"), rows.pop("high")
            rows["coverage"] = (low - slack <= self.true_pi) & (self.true_pi <= high + slack)
            rows["width"] = high - low
        if scenario.test:
            pvalue = rows.pop("pvalue")
            rows |= {f"power at {x}": pvalue <= x for x in listed(scenario.significance_level)}
        for name, values in rows.items():
            self.moments[name].add(values)


def tally_parts(folder: Path, manifest: Manifest, number: int, size: int) -> list[Tally]:
    """One for each analysis of a scenario at a sample size, from two passes over its parts."""
    scenario, plan = manifest.study.scenarios[number], manifest.plans[number]
    models, slack = list(scenario.models), precision.tolerance(plan.dtype)
    truths = [size * len(models) + models.index(x.model) for x in scenario.analyses]
    tallies = [Tally(plan.true_pi[k], plan.true_pi_certified[k]) for k in truths]
    # Analyses that differ only in their interval are neighbours, and have the same estimates.
    alike = max(len(scenario.requests), 1)
    quantiles = {k: Quantiles() for k in range(0, len(tallies), alike)}

    def read(part: Part, names: list[str]) -> list[dict[str, np.ndarray]]:
        table = open_part(folder, manifest, part).read(names, use_threads=False)
        rows = {name: column(table.slice(0, manifest.rows(part)), name) for name in names}
        return [{x: rows[x][k :: len(tallies)] for x in names} for k in range(len(tallies))]

    seen = []
    for part in manifest.parts_of(number, size):
        try:
            each = read(part, ["pi", "certified", *scenario.columns])
        except FileNotFoundError:
            continue
        except DamagedPart as error:
            note(f"{error}, so it is left out. Running the study again replaces it.")
            continue
        for k, own in quantiles.items():
            own.count(each[k]["pi"])
        for tally, rows in zip(tallies, each, strict=True):
            tally.add(rows, scenario, slack)
        # A run that extends the study may lengthen this part before the second pass.
        seen.append(part._replace(replicates=len(each[0]["pi"])))
    if not seen:
        return tallies

    levels = np.array(list(QUANTILES.values()))
    for own in quantiles.values():
        own.aim(np.vstack([levels, quantile_band(levels, tallies[0].count)]))
    for part in seen:
        each = read(part, ["pi"])
        for k, own in quantiles.items():
            own.refine(each[k]["pi"])
    for k, own in quantiles.items():
        middle, low, high = own.result()
        found = dict(zip(QUANTILES, map(Measured, middle, (high - low) / 2), strict=True))
        for tally in tallies[k : k + alike]:
            tally.quantiles = found
    return tallies
