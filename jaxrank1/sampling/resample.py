"""The one loop that draws tables, and hands them to statistics without leaving the device."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import profile
from jaxrank1.core.lanes import map_tiles
from jaxrank1.core.random.uniform import Streams
from jaxrank1.runtime.chunks import chunk_slots, chunk_step, in_chunks, padded, unpadded
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.designs import Populations, Sampling

BLOCK = 48
"""Replicates of one population are drawn in runs of this many. It divides the usual tiles."""

_TILE_BLOCKS = 10
_OPERATIONS_PER_CELL = 1_500


class Statistic(Protocol):
    """A function of tables, a chunk at a time. An `Estimator` is one."""

    @property
    def operations(self) -> float:
        """Roughly the arithmetic for one table."""

    @property
    def on_device(self) -> bool:
        """Whether a table's values can't depend on which others share its chunk."""

    def slots(self, count: int) -> int:
        """How many of `count` tables it would take at once."""

    def blank(self, count: int) -> tuple[np.ndarray, ...]:
        """Room for its values."""

    def __call__(self, slots: jax.Array, count: int, run: Run) -> tuple[np.ndarray, ...]:
        """The values for the first `count` slots."""


class Counts(NamedTuple):
    """The drawn tables themselves, as a statistic."""

    shape: tuple[int, ...]
    place: Place
    operations: float = 1
    on_device: bool = True

    def slots(self, count: int) -> int:
        cells = math.prod(self.shape)
        with self.place.entered():
            return chunk_slots(profile.current().tile(64 * cells), cells, 1, count, self.place)

    def blank(self, count: int) -> tuple[np.ndarray]:
        return (np.empty((count, *self.shape), np.int64),)

    def __call__(self, slots: jax.Array, count: int, run: Run) -> tuple[np.ndarray]:
        return (unpadded(slots, count),)


def resample(
    sampling: Sampling,
    populations: Populations,
    statistics: Sequence[Statistic],
    count: int,
    place: Place,
    run: Run,
    first: int = 0,
) -> list[tuple[np.ndarray, ...]]:
    """Each statistic's values (T, count, ...), for the replicates from number `first` on.

    Replicate k of a population depends only on that population, its key and k.
    """
    tables, blocks_each = len(populations.p), -(-count // BLOCK)
    blocks = tables * blocks_each
    size = max(min(statistic.slots(tables * count) for statistic in statistics) // BLOCK, 1)
    outputs = [statistic.blank(blocks * BLOCK) for statistic in statistics]

    def work(chunk: slice, piece: Run) -> None:
        table, block = np.divmod(np.arange(chunk.start, chunk.stop), blocks_each)
        prepared = sampling.prepare(populations[table[0] : table[-1] + 1], place.dtype)
        inputs = (
            populations.keys[table],
            (first + block * BLOCK).astype(np.uint32),
            *(x[table - table[0]] for x in prepared),
        )
        drawn = _draw(sampling, np.int32(len(table)), *(padded(x, size) for x in inputs))
        wanted = (block[:, None] * BLOCK + np.arange(BLOCK) < count).ravel()
        for statistic, wholes in zip(statistics, outputs, strict=True):
            where: slice | np.ndarray = slice(chunk.start * BLOCK, chunk.stop * BLOCK)
            slots = drawn
            if not statistic.on_device:  # A search is too dear to spend on the ends of blocks.
                where = chunk.start * BLOCK + np.flatnonzero(wanted)
                slots = unpadded(drawn, len(wanted))[wanted]
            used = len(wanted) if statistic.on_device else len(slots)
            with piece.piece(piece.planned / len(statistics)) as own:
                for whole, values in zip(wholes, statistic(slots, used, own), strict=True):
                    whole[where] = values

    drawing = math.prod(populations.p.shape[1:]) * _OPERATIONS_PER_CELL
    operations = BLOCK * (drawing + sum(statistic.operations for statistic in statistics))
    step = size
    if all(statistic.on_device for statistic in statistics):
        step = chunk_step(size, operations, blocks, place)
    in_chunks(work, blocks, step, place, run, operations=operations, tables=count / blocks_each)
    return [
        tuple(x.reshape(tables, blocks_each * BLOCK, *x.shape[1:])[:, :count] for x in wholes)
        for wholes in outputs
    ]


def _tables(sampling: Sampling, count: jax.Array, *blocks: jax.Array) -> jax.Array:
    """The tables of the first `count` blocks."""

    def draw_tile(blocks: tuple[jax.Array, ...]) -> jax.Array:
        keys, first, *prepared = blocks
        return sampling.draw(prepared, Streams.runs(keys, first, BLOCK)).reshape(len(keys), -1)

    size = len(blocks[0])
    tile = size if profile.current().needs_wide_tiles else _TILE_BLOCKS
    blank = jnp.zeros_like(blocks[2], shape=(size, BLOCK * math.prod(sampling.shape)))
    return map_tiles(draw_tile, blocks, blank, tile, count).reshape(-1, *sampling.shape)


_draw = Program(_tables, static=1)
