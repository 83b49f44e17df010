"""Splitting a long batch into chunks, and keeping every core or device busy with them."""

import collections
import contextvars
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import jax
import numpy as np

from jaxrank1.runtime.place import Place
from jaxrank1.runtime.run import Run

_BRIEF_SECONDS = 0.05
_MANY_CHUNKS = 48
_GROWTH = 16  # From one size of program to the next.
_in_chunk = contextvars.ContextVar("in_chunk", default=False)


def in_chunks(
    work: Callable[[slice, Run], None],
    count: int,
    step: int,
    place: Place,
    run: Run,
    *,
    operations: float,
    tables: float = 1,
) -> None:
    """Call `work` on each `step` of `count` items, with its piece of the run and its device.

    Each item takes about so many `operations`, and counts for so many `tables`. The calling thread
    only waits, and so hears Ctrl-C. If chunks fail, the error is that of the earliest.
    """
    starts = range(0, count, step)

    def do(start: int, threads: int) -> None:
        chunk = slice(start, min(start + step, count))
        with run.piece((chunk.stop - start) * tables, threads) as piece:
            work(chunk, piece)

    def do_in_turn(start: int) -> None:
        with place.entered(start // step):
            token = _in_chunk.set(True)
            try:
                do(start, min(place.threads, len(starts)))
            finally:
                _in_chunk.reset(token)

    def collect(job: Future[None]) -> None:
        while not wait([job], _BRIEF_SECONDS).done:
            run.show()
        job.result()
        run.show()

    if _in_chunk.get():  # The chunks of a chunk stay on its thread and its device.
        for start in starts:
            if not run.stop.is_set():
                do(start, 1)
    elif len(starts) == 1 and is_brief(count * operations, place):
        do_in_turn(0)
        run.show()
    else:
        pool = ThreadPoolExecutor(place.threads)
        pending: collections.deque[Future[None]] = collections.deque()
        try:
            for start in starts:
                pending.append(pool.submit(contextvars.copy_context().run, do_in_turn, start))
                if len(pending) > 4 * place.threads:
                    collect(pending.popleft())
            while pending:
                collect(pending.popleft())
        except BaseException:
            run.stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)  # It waits for the chunks in hand to be stored.


def is_brief(operations: float, place: Place) -> bool:
    """Whether work ends too soon to need progress or Ctrl-C."""
    return operations < _BRIEF_SECONDS * place.profile.operations_per_second


def chunk_slots(tile: int, cells: int, operations: float, count: int, place: Place) -> int:
    """How many items a program takes, if `count` will come. It has very few values for a shape."""
    profile = place.profile
    wanted = min(int(profile.chunk_operations / operations), profile.chunk_cells // cells)
    if count >= _MANY_CHUNKS * wanted:  # Longer ones spend less time in Python.
        wanted *= 4
    slots = tile * max(wanted // tile, profile.least_tiles)
    while slots // _GROWTH >= max(count / len(place.devices), profile.least_slots):
        slots //= _GROWTH
    return slots


def chunk_step(slots: int, operations: float, count: int, place: Place) -> int:
    """How many of `count` items go in each chunk. A few costly ones are shared among the cores."""
    if count * operations > place.profile.chunk_operations / 4:
        return min(slots, -(-count // place.threads))
    return slots


def padded(items: np.ndarray, slots: int) -> np.ndarray:
    """The items in the first of so many slots."""
    if len(items) == slots:
        return items
    whole = np.zeros((slots, *items.shape[1:]), items.dtype)
    whole[: len(items)] = items
    return whole


def unpadded(slots: jax.Array | np.ndarray, count: int) -> np.ndarray:
    """The first so many slots, on the host."""
    return np.asarray(slots)[:count]
