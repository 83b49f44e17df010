"""What every limit starts from: the observed tables, their estimates, and ways to draw others."""

import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np

from jaxrank1.inference.samples import Samples
from jaxrank1.models.model import Model, mass, quotient
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.designs import Populations
from jaxrank1.sampling.resample import Counts, resample
from jaxrank1.solver.estimator import Estimator

_CELLS_AT_A_TIME, _LEAST_TABLES = 2**16, 16


@dataclasses.dataclass(frozen=True)
class Evidence:
    """For T observed tables. `which` numbers some of them, and may repeat."""

    samples: Samples
    """Only its model and its design are read, so it may hold more tables than these."""
    estimator: Estimator
    run: Run
    observed: Populations
    """Every trial has these keys, and so the same random numbers: noise can't reorder trials."""
    n: np.ndarray
    estimate: np.ndarray
    fitted: np.ndarray
    """The model's part of the observed proportions."""
    resampled: np.ndarray
    """The plain bootstrap's estimates, (T, n_resamples)."""
    bias: np.ndarray
    standard_error: np.ndarray
    uncertified: np.ndarray
    """The count of unproven solutions for each table, which the trials add to."""

    def __len__(self) -> int:
        return len(self.n)

    @property
    def model(self) -> Model:
        return self.samples.model

    @property
    def p(self) -> np.ndarray:
        return self.observed.p

    @property
    def n_resamples(self) -> int:
        return self.resampled.shape[1]

    @functools.cached_property
    def closest(self) -> np.ndarray:
        """The model's most likely tables."""
        return self.model.closest(self.p)

    @functools.cached_property
    def degrees_of_freedom(self) -> np.ndarray:
        """The model's, without the cells and the parameters of empty rows, columns and strata."""
        empty = self.model.split(self.closest == 0)
        axes = set(range(1, empty.ndim))
        lines = sum(empty.all(tuple(axes - {axis})).sum(1) for axis in axes)
        lost = mass(empty).ravel() - lines + (len(axes) - 1) * empty.all(tuple(axes))
        return np.maximum(self.model.degrees_of_freedom - lost.reshape(len(self), -1).sum(1), 0)

    @functools.cached_property
    def signal(self) -> np.ndarray:
        """The share of each table's X² that is not noise."""
        pearson = self.n * mass(quotient((self.p - self.closest) ** 2, self.closest)).ravel()
        return quotient(np.maximum(pearson - self.degrees_of_freedom, 0), pearson)

    def expected(self, which: np.ndarray, p: np.ndarray) -> np.ndarray:
        """The populations `p`, scaled to the totals that the design fixed."""
        return self.samples.sampling.expected(self._in_place_of(which, p))

    def pi(self, which: np.ndarray, p: np.ndarray) -> np.ndarray:
        """The true π of the populations `p`."""
        return self.estimator.pi(self.expected(which, p), self.run)[0].astype(float)

    def estimates(self, which: np.ndarray, p: np.ndarray, count: int) -> np.ndarray:
        """The estimates of π in `count` samples from each of the populations `p`."""
        trials = self._in_place_of(which, p)
        draws, certified = self.samples.draw_pi(trials, self.estimator, count, self.run)
        self.uncertified[which] += (~certified).sum(1)
        return draws

    def tables(self, p: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """`count` samples from a population for each table, as `drawn_tables` gives them."""
        populations = dataclasses.replace(self.observed, p=p)
        return drawn_tables(self.samples, populations, count, self.estimator, self.run)

    def _in_place_of(self, which: np.ndarray, p: np.ndarray) -> Populations:
        return dataclasses.replace(self.observed[which], p=p)


def drawn_tables(
    samples: Samples, populations: Populations, count: int, estimator: Estimator, run: Run
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The draws as proportions, in small stacks, each with its populations' numbers."""
    shape, place = samples.model.shape, estimator.place
    room = max(_CELLS_AT_A_TIME // math.prod(shape), _LEAST_TABLES)
    numbers, step = np.arange(len(populations.p)), max(room // count, 1)
    for start in numbers[::step]:
        which = numbers[start : start + step]
        for first in range(0, count, room):
            size, statistics = min(room, count - first), [Counts(shape, place, float)]
            [(tables,)] = resample(
                samples.sampling, populations[which], statistics, size, place, run, first
            )
            tables = tables.reshape(-1, *shape)
            yield which.repeat(size), quotient(tables, mass(tables))


def critical_value(draws: np.ndarray, z: float) -> np.ndarray:
    """The quantile of each row at the normal score `z`, from its median and the spread above that.

    This allows for skew, and needs far fewer draws than a count of the tail. NaN is left out.
    """
    ordered, count = np.sort(draws, 1), (~np.isnan(draws)).sum(1)
    middle = np.stack([(count - 1) // 2, count // 2], 1)
    median = np.take_along_axis(ordered, middle, 1).mean(1, dtype=float)
    ordered -= median[:, None]
    above = np.fmax(ordered, 0, out=ordered)
    return median + z * np.sqrt(quotient(2 * np.einsum("tk,tk->t", above, above), count))
