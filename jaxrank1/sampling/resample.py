"""The one loop that draws tables, and hands them to statistics without leaving the device."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core import profile
from jaxrank1.core.lanes import map_tiles
from jaxrank1.core.random.inversion import streams_at_once
from jaxrank1.core.random.uniform import Streams
from jaxrank1.runtime.chunks import chunk_slots, chunk_step, in_chunks, padded, unpadded
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.designs import Populations, Sampling

_LONGEST_BLOCK = 48  # It divides the usual tiles, and wastes little of a short run.
_MOST_PREPARED = 2**21
_OPERATIONS_PER_CELL = 40  # As many of a solver's as take the time of one draw.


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

    def __call__(
        self, slots: jax.Array | np.ndarray, count: int, run: Run
    ) -> tuple[np.ndarray, ...]:
        """The values for the first `count` slots."""


class Counts(NamedTuple):
    """The drawn tables themselves, as a statistic."""

    shape: tuple[int, ...]
    place: Place
    dtype: type = np.int64
    """A survey's draws need floats."""
    operations: float = 1
    on_device: bool = True

    def slots(self, count: int) -> int:
        cells = math.prod(self.shape)
        with self.place.entered():
            return chunk_slots(profile.current().tile(64 * cells), cells, 1, count, self.place)

    def blank(self, count: int) -> tuple[np.ndarray]:
        return (np.empty((count, *self.shape), self.dtype),)

    def __call__(self, slots: jax.Array | np.ndarray, count: int, run: Run) -> tuple[np.ndarray]:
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
    tables, cells = len(populations.p), math.prod(sampling.shape)
    slots = min(statistic.slots(tables * count) for statistic in statistics)
    length, size = blocks_in(slots, cells, place)
    if populations.spreads is not None:  # Each block brings its own copy of some matrices.
        size = min(size, max(_MOST_PREPARED // cells**2, 1))
    blocks_each = -(-count // length)
    blocks = tables * blocks_each
    outputs = [statistic.blank(blocks * length) for statistic in statistics]

    def work(chunk: slice, piece: Run) -> None:
        table, block = np.divmod(np.arange(chunk.start, chunk.stop), blocks_each)
        prepared = sampling.prepare(populations[table[0] : table[-1] + 1], place.dtype)
        inputs = (
            populations.keys[table],
            (first + block * length).astype(np.uint32),
            *(x[table - table[0]] for x in prepared),
        )
        drawn = _draw(sampling, length, np.int32(len(table)), *(padded(x, size) for x in inputs))
        start = chunk.start * length
        for statistic, wholes in zip(statistics, outputs, strict=True):
            slots: jax.Array | np.ndarray = drawn
            used = (len(block) - 1) * length + min(count - block[-1] * length, length)
            where: slice | np.ndarray = slice(start, start + used)
            if not statistic.on_device:  # A search is too dear to spend on the ends of blocks.
                wanted = np.flatnonzero(block[:, None] * length + np.arange(length) < count)
                slots, used, where = unpadded(drawn, used)[wanted], len(wanted), start + wanted
            with piece.piece(piece.planned / len(statistics)) as own:
                for whole, values in zip(wholes, statistic(slots, int(used), own), strict=True):
                    whole[where] = values

    operations = length * (cells * _OPERATIONS_PER_CELL + sum(x.operations for x in statistics))
    step = size
    if all(statistic.on_device for statistic in statistics):
        step = chunk_step(size, operations, blocks, place)
    counted = count / blocks_each
    in_chunks(work, blocks, step, place, run, operations=operations, tables=counted)
    return [
        tuple(x.reshape(tables, blocks_each * length, *x.shape[1:])[:, :count] for x in wholes)
        for wholes in outputs
    ]


def blocks_in(slots: int, cells: int, place: Place) -> tuple[int, int]:
    """The length and number of a chunk's blocks: runs of one population's replicates."""
    with place.entered():
        length = min(_LONGEST_BLOCK, slots, streams_at_once(cells))
    return length, slots // length


def draw_blocks(sampling: Sampling, length: int, count: jax.Array, *blocks: jax.Array) -> jax.Array:
    """The tables of the first `count` blocks, from their keys, first numbers and populations."""

    def draw_tile(blocks: tuple[jax.Array, ...]) -> jax.Array:
        keys, first, *prepared = blocks
        return sampling.draw(prepared, Streams.runs(keys, first, length)).reshape(len(keys), -1)

    size, cells = len(blocks[0]), math.prod(sampling.shape)
    tiles = 1 if profile.current().needs_wide_tiles else -(-size * length // streams_at_once(cells))
    blank = jnp.zeros_like(blocks[2], shape=(size, length * cells))
    return map_tiles(draw_tile, blocks, blank, -(-size // tiles), count).reshape(
        -1, *sampling.shape
    )


_draw = Program(draw_blocks, static=2)
