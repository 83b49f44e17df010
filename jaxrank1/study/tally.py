"""Means, moments and quantiles of a study's rows, gathered one part at a time."""

import collections
import functools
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


class Tally:
    """The rows of one scenario, at one sample size, for the analysis at one position."""

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        number: int,
        size: int,
        position: int,
        true_pi: float,
    ) -> None:
        self._folder, self._manifest, self._true_pi = folder, manifest, true_pi
        self._scenario = manifest.study.scenarios[number]
        self._own = slice(position, None, len(self._scenario.analyses))
        self._slack = precision.tolerance(manifest.plans[number].dtype)
        self._quantiles = Quantiles()
        self._seen: list[Part] = []
        self.uncertified = 0
        self.moments: dict[str, Moments] = collections.defaultdict(Moments)
        for part in manifest.parts_of(number, size):
            try:
                self._add(part)
            except FileNotFoundError:
                continue
            except DamagedPart as error:
                note(f"{error}, so it is left out. Running the study again replaces it.")

    @property
    def count(self) -> int:
        return self.moments["pi"].count

    @functools.cached_property
    def quantiles(self) -> dict[str, Measured]:
        """Of the estimates, which this reads a second time."""
        if not self.count:
            return dict.fromkeys(QUANTILES, Measured())
        levels = np.array(list(QUANTILES.values()))
        self._quantiles.aim(np.vstack([levels, quantile_band(levels, self.count)]))
        for part in self._seen:
            self._quantiles.refine(self._read(part, ["pi"])["pi"])
        middle, low, high = self._quantiles.result()
        return dict(zip(QUANTILES, map(Measured, middle, (high - low) / 2), strict=True))

    def _add(self, part: Part) -> None:
        scenario, true_pi = self._scenario, self._true_pi
        rows = self._read(part, ["pi", "certified", *scenario.columns])
        self.uncertified += int((~rows.pop("certified")).sum())
        if scenario.interval:
            low, high = rows.pop("low"), rows.pop("high")
            rows["coverage"] = (low - self._slack <= true_pi) & (true_pi <= high + self._slack)
            rows["width"] = high - low
        if scenario.test:
            pvalue = rows.pop("pvalue")
            rows |= {f"power at {x}": pvalue <= x for x in listed(scenario.significance_level)}
        for name, values in rows.items():
            self.moments[name].add(values)
        self._quantiles.count(rows["pi"])
        # A run that extends the study may lengthen this part before the second pass.
        self._seen.append(part._replace(replicates=len(rows["pi"])))

    def _read(self, part: Part, names: list[str]) -> dict[str, np.ndarray]:
        file = open_part(self._folder, self._manifest, part)
        table = file.read(names, use_threads=False).slice(0, self._manifest.rows(part))
        return {name: column(table, name)[self._own] for name in names}
