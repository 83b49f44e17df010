"""Sampling designs: what the host prepares for each population, and what the device draws."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core.random import hypergeometric, multinomial
from jaxrank1.core.random.uniform import Streams
from jaxrank1.messages import one_of
from jaxrank1.solver.models import Model, quotient

Fixed = Literal["total", "rows", "columns"]


@dataclasses.dataclass(frozen=True)
class Populations:
    """T distributions to draw tables from."""

    p: np.ndarray
    """(T, *shape). Only the proportions within each fixed total matter."""
    totals: np.ndarray
    """(T, lines): the observations in each row or column, or (T, 1) in the whole table."""
    keys: np.ndarray
    """(T, 2), uint32."""

    def __getitem__(self, which: Any) -> "Populations":
        return Populations(self.p[which], self.totals[which], self.keys[which])


@dataclasses.dataclass(frozen=True)
class Multinomial:
    """One multinomial sample in the whole table, or one in each row or column."""

    model: Model
    fixed: Fixed

    def __post_init__(self) -> None:
        one_of("fixed", self.fixed, get_args(Fixed))
        if self.fixed != "total" and len(self.model.shape) != 2:
            raise ValueError(f"`fixed={self.fixed!r}` needs a two-way table.")

    def totals(self, p: np.ndarray, n: np.ndarray) -> np.ndarray:
        """Each fixed total's share of n."""
        return _apportion(self._lines(p).sum(2), n)

    def expected(self, populations: Populations) -> np.ndarray:
        """The mean of the draws, summing to 1: `p`, scaled to the fixed totals."""
        lines, totals = self._lines(populations.p), populations.totals
        weights = quotient(totals / totals.sum(1, keepdims=True), lines.sum(2))
        return self._tables(lines * weights[..., None])

    def prepare(self, populations: Populations, dtype: np.dtype) -> list[np.ndarray]:
        """The fields of `Urns`, from sums in float64 in which nothing cancels."""
        lines = self._lines(populations.p)
        later, refill = np.zeros_like(lines), np.zeros_like(lines)
        later[..., :-1] = np.cumsum(lines[..., :0:-1], 2)[..., ::-1]
        refill[..., 0] = populations.totals
        chance = quotient(np.minimum(lines, later), lines + later)
        fields = chance.astype(dtype), lines > later, refill.astype(dtype)
        return [field.reshape(len(lines), -1) for field in fields]

    def draw(self, prepared: Sequence[jax.Array], streams: Streams) -> jax.Array:
        """The parts of a table for each stream."""
        return self.model.split(
            self._tables(multinomial.draw(multinomial.Urns(*prepared), streams))
        )

    def _lines(self, p: np.ndarray) -> np.ndarray:
        """Tables as (T, lines, cells), where each line has a fixed total."""
        if self.fixed == "total":
            return p.reshape(len(p), 1, math.prod(p.shape[1:]))
        return p if self.fixed == "rows" else p.swapaxes(1, 2)

    def _tables(self, lines: Any) -> Any:
        if self.fixed == "columns":
            return lines.reshape(-1, *self.model.shape[::-1]).swapaxes(1, 2)
        return lines.reshape(-1, *self.model.shape)


@dataclasses.dataclass(frozen=True)
class Shuffled:
    """The groups' labels shuffled within each stratum, which keeps every margin of the model."""

    model: Model

    def prepare(self, populations: Populations, dtype: np.dtype) -> list[np.ndarray]:
        """Each group's margins, (T, strata, size)."""
        p, model = populations.p, self.model
        counts = _apportion(p.reshape(len(p), -1), populations.totals.sum(1)).reshape(p.shape)
        parts = model.split(counts).reshape(len(p), model.strata, *model.part_shape)
        axes = set(range(2, parts.ndim))
        return [parts.sum(tuple(axes - {axis})).astype(dtype) for axis in sorted(axes)]

    def draw(self, prepared: Sequence[jax.Array], streams: Streams) -> jax.Array:
        """The parts of a table for each stream."""
        each = len(streams.replicate) // len(prepared[0])
        margins = [jnp.repeat(x, each, 0).reshape(-1, x.shape[-1]) for x in prepared]
        return hypergeometric.draw(margins, streams.split(self.model.strata, purpose=0))


def _apportion(shares: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Whole numbers that sum to n. The largest remainders are rounded up."""
    exact = shares * n[:, None]
    whole = np.floor(exact)
    rank = np.argsort(np.argsort(whole - exact, 1, kind="stable"), 1)
    return whole + (rank < (n - whole.sum(1))[:, None])
