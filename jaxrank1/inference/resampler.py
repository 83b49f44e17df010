"""Drawing tables and solving them on the device, chunk by chunk."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import profile
from jaxrank1.core.lanes import map_tiles
from jaxrank1.core.random.uniform import Streams
from jaxrank1.inference.designs import Fixed, Multinomial, Populations, Shuffled
from jaxrank1.solver import batches
from jaxrank1.solver.chunks import Advance, Shares, in_chunks
from jaxrank1.solver.devices import compiled
from jaxrank1.solver.estimator import Estimator, pool
from jaxrank1.solver.models import Model

MAX_N = {np.dtype(np.float64): 10**12, np.dtype(np.float32): 10**6}
"""The largest sample size at which draws are exact in each precision."""

BLOCK = 48
"""Replicates of one population are drawn in runs of this many. It divides the usual tiles."""

_CPU_TILE_BLOCKS = 10
_HOST_CELLS = 2**21  # Drawn at once where the solver works from the host.
_OPERATIONS_PER_CELL = 1_500


@dataclasses.dataclass(frozen=True)
class Resampler:
    """Replicate k of a population depends only on that population, its key and k."""

    estimator: Estimator
    fixed: Fixed = "total"
    shuffled: bool = False
    """Whether to keep the model's margins and draw under independence, whatever is `fixed`."""

    def populations(self, p: np.ndarray, n: np.ndarray, keys: np.ndarray) -> Populations:
        """Samples of size n from p. Fixed rows or columns get their share of n, rounded."""
        dtype = self.estimator.place.dtype
        if (n > MAX_N[dtype]).any():
            raise ValueError(
                f"A sample size of {n.max():,.0f} is past the limit of {MAX_N[dtype]:,} for exact "
                f"draws in {dtype}." + (" Pass `dtype=float64`." if dtype == np.float32 else "")
            )
        return Populations(p, self._multinomial.totals(p, n), keys)

    def expected(self, populations: Populations) -> np.ndarray:
        """The table that each population's samples estimate."""
        return self._multinomial.expected(populations)

    def pi(
        self, populations: Populations, count: int, advance: Advance, first: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """π and `certified`, (T, count), for the replicates from number `first` on."""
        algorithm, route = self.estimator.algorithm, self.estimator.route
        if algorithm is None or route is None:
            return self._pi_on_host(populations, count, advance, first)
        place, strata, shape = self.estimator.place, self._model.strata, self.estimator.part_shape
        parts = batches.chunk_size(algorithm, shape, len(populations.p) * count * strata, place)
        size = max(parts // (BLOCK * strata), 1)
        solve = batches.program(algorithm, shape, size * BLOCK * strata, place)

        def solve_blocks(draws: Any, shares: Shares) -> np.ndarray:
            parts, mass = draws
            pi = np.asarray(solve(parts, shares.counts * (BLOCK * strata)).pi)
            pi = pool(pi, np.asarray(mass).reshape(-1, strata)) if strata > 1 else pi
            return shares.collect(pi.reshape(-1, BLOCK))

        cost = strata * algorithm.operations
        pi = self._draw(populations, first, count, size, cost, solve_blocks, (), advance)
        return pi, np.broadcast_to(route.proves, pi.shape)

    def tables(self, populations: Populations, count: int, first: int = 0) -> np.ndarray:
        """The drawn counts themselves, (T, count, *shape), in float64."""
        model = self._model

        def collect(draws: Any, shares: Shares) -> np.ndarray:
            tables = model.join(np.asarray(draws[0]))
            return shares.collect(tables.reshape(-1, BLOCK, *model.shape))

        size = max(2**17 // (BLOCK * math.prod(model.shape)), 1)
        drawn = self._draw(populations, first, count, size, 0, collect, model.shape, lambda _: None)
        return drawn.astype(float, copy=False)

    @property
    def _model(self) -> Model:
        return self.estimator.model

    @property
    def _multinomial(self) -> Multinomial:
        return Multinomial(self._model, self.fixed)

    def _pi_on_host(
        self, populations: Populations, count: int, advance: Advance, first: int
    ) -> tuple[np.ndarray, np.ndarray]:
        pi = np.empty((len(populations.p), count), self.estimator.place.dtype)
        certified = np.empty(pi.shape, bool)
        step = max(_HOST_CELLS // math.prod(self._model.shape), 1)
        together = max(step // max(count, BLOCK), 1)
        for table in range(0, len(pi), together):
            for start in range(0, count, step):
                piece = np.s_[table : table + together, start : start + step]
                rows, columns = pi[piece].shape
                drawn = self.tables(populations[piece[0]], columns, first + start)
                found = self.estimator.estimate(drawn.reshape(-1, *self._model.shape), advance)
                pi[piece] = found.pi.reshape(rows, columns)
                certified[piece] = found.certified.reshape(rows, columns)
        return pi, certified

    def _draw(
        self,
        populations: Populations,
        first: int,
        count: int,
        size: int,
        cost: int,
        keep: Callable[[Any, Shares], np.ndarray],
        kept_shape: tuple[int, ...],
        advance: Advance,
    ) -> np.ndarray:
        """Draw in chunks of `size` blocks a device, and gather what `keep` makes of each.

        `keep` takes `cost` operations for each table, and gives values of `kept_shape`.
        """
        place, cells = self.estimator.place, math.prod(self._model.shape)
        design = Shuffled(self._model) if self.shuffled else self._multinomial
        blocks_each = -(-count // BLOCK)
        blocks = len(populations.p) * blocks_each
        kept = np.empty((blocks, BLOCK, *kept_shape), place.dtype)

        def work(start: int, stop: int) -> int:
            table, block = np.divmod(np.arange(start, stop), blocks_each)
            prepared = design.prepare(populations[table[0] : table[-1] + 1], place.dtype)
            inputs = (
                populations.keys[table],
                (first + block * BLOCK).astype(np.uint32),
                *(x[table - table[0]] for x in prepared),
            )
            sampler = compiled(
                _sampler(design, self.estimator.part_shape),
                place,
                jax.ShapeDtypeStruct((1,), np.int32),
                *(jax.ShapeDtypeStruct((size, *x.shape[1:]), x.dtype) for x in inputs),
            )
            shares = Shares(stop - start, size, len(place.devices))
            kept[start:stop] = keep(sampler(shares.counts, *map(shares.spread, inputs)), shares)
            return np.minimum(count - block * BLOCK, BLOCK).sum().item()

        operations = BLOCK * (cost + cells * _OPERATIONS_PER_CELL)
        in_chunks(work, blocks, batches.chunk_step(blocks, size, operations, place), place, advance)
        return kept.reshape(len(populations.p), blocks_each * BLOCK, *kept_shape)[:, :count]


@functools.lru_cache(maxsize=128)
def _sampler(design: Multinomial | Shuffled, part_shape: tuple[int, ...]) -> Callable[..., Any]:
    """The traceable function from blocks and their count to parts, and each part's total."""

    def draw_tile(blocks: tuple[jax.Array, ...]) -> jax.Array:
        keys, first, *prepared = blocks
        return design.draw(prepared, Streams.runs(keys, first, BLOCK)).reshape(len(keys), -1)

    def sample(count: jax.Array, *blocks: jax.Array) -> tuple[jax.Array, jax.Array | None]:
        size, model = len(blocks[0]), design.model
        tile = size if profile.current().needs_wide_tiles else _CPU_TILE_BLOCKS
        blank = jnp.zeros_like(blocks[2], shape=(size, BLOCK * math.prod(model.shape)))
        parts = map_tiles(draw_tile, blocks, blank, tile, count[0]).reshape(-1, *part_shape)
        return parts, parts.reshape(len(parts), -1).sum(1) if model.strata > 1 else None

    return sample
