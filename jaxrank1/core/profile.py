"""All that depends on the kind of device. No other module asks which kind it runs on.

The CPU's numbers are measured. An accelerator's are worked out from its memory and bandwidth.
"""

import contextlib
import contextvars
import dataclasses
import functools
import os
from collections.abc import Iterator
from typing import Any

import jax

_DISABLED = "xla_disable_hlo_passes"


@dataclasses.dataclass(frozen=True)
class Profile:
    """How to divide work on one kind of device. No number here changes a proven result."""

    has_float64: bool
    keeps_barriers: bool
    """Whether the compiler heeds `lax.optimization_barrier` when it fuses."""
    needs_plain_loops: bool
    """Whether reductions, fused transposes and minima that heed NaN make slow vector code."""
    branches_are_cheap: bool
    """Whether a branch, or a loop of unknown length, runs without a wait for the host."""
    steps_between_checks: int
    """The fewest short steps of a search that pass between two tests for its end."""
    compiler_options: tuple[tuple[str, str | int], ...]

    cache_bytes: int
    """A tile's working memory should fit in this."""
    memory_bytes: int
    """It must fit in this."""
    most_tile: int
    """The most tables in a tile."""
    needs_wide_tiles: bool
    """Whether the many starts of one table's search are too few to fill the device."""

    chunk_operations: int
    """The arithmetic in a chunk: long beside a call from Python, short beside a batch."""
    chunk_cells: int
    least_tiles: int
    """In a chunk. Each call pays for fresh pages of working memory, once for all its tiles."""
    least_slots: int
    """A small batch gets a smaller program, down to this size, where padding is not free."""
    threads: int
    """Chunks in flight on each device."""

    operations_per_second: float
    """What one thread does at the least. It says which work is long enough to be watched."""
    peak_operations_per_second: float
    """What a kernel does within the cache. With the next, it chooses among the exact methods."""
    box_cells_per_second: float
    most_boxes: int
    """How many a search has in hand at once."""

    def tile(self, table_bytes: int, lanes: int = 1) -> int:
        """How many tables to work on at once, given the working memory and vector lanes of each."""
        # Short loops are vectorised badly, which costs more than cache misses do.
        cached = max(self.cache_bytes // table_bytes, min(48, 128 // lanes))
        limit = min(cached, self.most_tile, self.memory_bytes // table_bytes)
        # Three times a power of two: rows a power of two apart would all compete for one cache set.
        return 3 << (limit // 3).bit_length() - 1 if limit >= 3 else 1


def cpu(devices: int = 1) -> Profile:
    """The host's cores, shared among so many devices."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Profile(
        has_float64=True,
        keeps_barriers=jax.__version_info__ >= (0, 11, 1),
        needs_plain_loops=True,
        branches_are_cheap=True,
        steps_between_checks=1,
        # Host threads already keep each core on a chunk of its own, and the kernels are small:
        # handing them to further threads or to a library only costs. A tiny loop would be made
        # into one kernel, which can't hold a barrier.
        compiler_options=(
            (_DISABLED, "cpu-parallel-task-assigner,small-while-loop-hoisting"),
            ("xla_cpu_experimental_ynn_fusion_type", ""),
            ("xla_cpu_prefer_vector_width", 512),
        ),
        cache_bytes=2**19,
        memory_bytes=100_000_000,
        most_tile=192,
        needs_wide_tiles=False,
        chunk_operations=50_000_000,
        chunk_cells=2**17,
        least_tiles=4,
        least_slots=2**62,
        threads=-(-(cores or 1) // devices),
        operations_per_second=4e9,
        peak_operations_per_second=1e11,
        box_cells_per_second=3e8,
        most_boxes=192,
    )


def accelerator(memory: int = 2**33, has_float64: bool = True) -> Profile:
    """A GPU or a TPU with so many bytes."""
    tile_bytes = min(memory // 32, 2**31)
    return Profile(
        has_float64=has_float64,
        keeps_barriers=True,
        needs_plain_loops=False,
        branches_are_cheap=False,
        steps_between_checks=8,
        compiler_options=(),
        cache_bytes=tile_bytes,
        memory_bytes=tile_bytes,
        most_tile=2**30,
        needs_wide_tiles=True,
        chunk_operations=0,
        chunk_cells=0,
        least_tiles=1,
        least_slots=768,
        threads=3,  # One coming, one running and one going.
        operations_per_second=3e11,
        peak_operations_per_second=3e12,
        box_cells_per_second=2e9,
        most_boxes=3072,
    )


_assumed: contextvars.ContextVar[Profile] = contextvars.ContextVar("profile")


def current() -> Profile:
    """The profile of the device that JAX computes on by default."""
    return _assumed.get(None) or _of(default_devices()[0])


@contextlib.contextmanager
def assuming(profile: Profile) -> Iterator[None]:
    """Lay out work for a device that is not at hand, to test it or to count its cost."""
    token = _assumed.set(profile)
    try:
        yield
    finally:
        _assumed.reset(token)


@contextlib.contextmanager
def compiling() -> Iterator[dict[str, Any]]:
    """The options for a program that is traced inside this context, and compiled with them."""
    kind = current()
    options = dict(kind.compiler_options)
    if not kind.keeps_barriers and jax.__version_info__ < (0, 11):
        options[_DISABLED] = f"{options[_DISABLED]},cse_barrier_expander"
        kind = dataclasses.replace(kind, keeps_barriers=True)
    with assuming(kind):
        yield options


def default_devices() -> list[jax.Device]:
    """Every local device of the default kind, or the one that `jax.default_device` names."""
    named = jax.config.jax_default_device  # type: ignore[attr-defined]
    return [named] if isinstance(named, jax.Device) else jax.local_devices(backend=named)


@functools.cache
def _of(device: jax.Device) -> Profile:
    if device.platform == "cpu":
        return cpu(jax.local_device_count("cpu"))
    memory = (device.memory_stats() or {}).get("bytes_limit", 2**33)
    return accelerator(memory, has_float64=device.platform != "tpu")
