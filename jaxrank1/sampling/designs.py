"""Sampling designs: what the host prepares for each population, and what the device draws."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Protocol, get_args

import jax
import numpy as np

from jaxrank1.core.random import hypergeometric, multinomial
from jaxrank1.core.random.uniform import Streams
from jaxrank1.core.random.urns import MAX_N
from jaxrank1.messages import one_of, option
from jaxrank1.models.model import Array, Model, mass, quotient
from jaxrank1.options import Fixed


@dataclasses.dataclass(frozen=True)
class Populations:
    """T distributions to draw tables from."""

    p: np.ndarray
    """(T, *shape). Only the proportions within each fixed total matter."""
    totals: np.ndarray
    """(T, lines): the observations in each row or column, or (T, 1) in the whole table."""
    keys: np.ndarray
    """(T, 2), uint32."""
    spreads: np.ndarray | None = None
    """(T,): for surveys, each one's `Spread`. Its `totals` are then effective ones."""

    def __getitem__(self, which: slice | np.ndarray) -> "Populations":
        spreads = None if self.spreads is None else self.spreads[which]
        return Populations(self.p[which], self.totals[which], self.keys[which], spreads)

    @property
    def least_n(self) -> np.ndarray:
        """A sample size that overstates the precision of no share of the cells."""
        if self.spreads is None:
            return self.totals.sum(1)
        return np.array([spread.least_n for spread in self.spreads])

    def check(self, dtype: np.dtype) -> None:
        """Refuse what can't be drawn from exactly."""
        if (n := self.totals.sum(1).max(initial=0)) > MAX_N[dtype]:
            remedy = f" Give {option('dtype', 'float64')}." if dtype == np.float32 else ""
            raise ValueError(
                f"A sample size of {n:,.0f} is past the limit of {MAX_N[dtype]:,} for exact "
                f"draws in {dtype}.{remedy}"
            )
        if not (np.isfinite(self.p) & (self.p >= 0)).all():
            raise FloatingPointError("A population to draw from is not valid. This is a bug.")


class Sampling(Protocol):
    """A way to draw tables. It is hashable, and equal ones share a compiled program."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one table."""

    def prepare(self, populations: Populations, dtype: np.dtype) -> list[np.ndarray]:
        """On the host: what `draw` needs to know of each population, along the first axes."""

    def draw(self, prepared: Sequence[jax.Array], streams: Streams) -> jax.Array:
        """On the device: a table (B L, *shape) for each of B populations' L streams."""


@dataclasses.dataclass(frozen=True)
class Multinomial:
    """One multinomial sample in the whole table, or one in each row or column."""

    shape: tuple[int, ...]
    fixed: Fixed = "total"

    def __post_init__(self) -> None:
        one_of("fixed", self.fixed, get_args(Fixed))
        if self.fixed != "total" and len(self.shape) != 2:
            raise ValueError(f"{option('fixed', self.fixed)} needs a two-way table.")

    def totals(self, p: np.ndarray, n: np.ndarray) -> np.ndarray:
        """Each fixed total's share of n."""
        return _apportion(self._lines(p).sum(2), n)

    def expected(self, populations: Populations) -> np.ndarray:
        """The mean of the draws, summing to 1: `p`, scaled to the fixed totals."""
        lines, totals = self._lines(populations.p), populations.totals
        weights = quotient(totals / totals.sum(1, keepdims=True), lines.sum(2))
        return self._tables(lines * weights[..., None])

    def prepare(self, populations: Populations, dtype: np.dtype) -> list[np.ndarray]:
        """Each line's shares of its own total, and that total."""
        populations.check(dtype)
        lines = self._lines(populations.p)
        shares = quotient(lines, lines.sum(2, keepdims=True))
        return [shares.astype(dtype), populations.totals.astype(dtype)]

    def draw(self, prepared: Sequence[jax.Array], streams: Streams) -> jax.Array:
        shares, totals = prepared
        return self._tables(multinomial.draw(shares, totals, streams))

    def _lines(self, p: np.ndarray) -> np.ndarray:
        """Tables as (T, lines, cells), where each line has a fixed total."""
        if self.fixed == "total":
            return p.reshape(len(p), 1, math.prod(p.shape[1:]))
        return p if self.fixed == "rows" else p.swapaxes(1, 2)

    def _tables(self, lines: Array) -> Array:
        if self.fixed == "columns":
            return lines.reshape(-1, *self.shape[::-1]).swapaxes(1, 2)
        return lines.reshape(-1, *self.shape)


@dataclasses.dataclass(frozen=True)
class Shuffled:
    """The groups' labels shuffled within each stratum, which keeps every margin of the model."""

    model: Model

    @property
    def shape(self) -> tuple[int, ...]:
        return self.model.shape

    def prepare(self, populations: Populations, dtype: np.dtype) -> list[np.ndarray]:
        """Each group's margins, (T, strata, size)."""
        populations.check(dtype)
        strata, tables = self.model.split(populations.p), len(populations.p)
        axes, masses = set(range(1, strata.ndim)), mass(strata).reshape(-1, 1)
        sizes = _apportion(masses.reshape(tables, -1), populations.totals.sum(1)).ravel()
        shares = (quotient(strata.sum(tuple(axes - {axis})), masses) for axis in sorted(axes))
        return [_apportion(x, sizes).astype(dtype).reshape(tables, -1, x.shape[1]) for x in shares]

    def draw(self, prepared: Sequence[jax.Array], streams: Streams) -> jax.Array:
        return self.model.join(hypergeometric.draw(prepared, streams))


def _apportion(shares: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Whole numbers that sum to n. The largest remainders are rounded up."""
    exact = shares * n[:, None]
    whole = np.floor(exact)
    rank = np.argsort(np.argsort(whole - exact, 1, kind="stable"), 1)
    return whole + (rank < (n - whole.sum(1))[:, None])
