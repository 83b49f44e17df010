"""Splitting a long batch into chunks, and keeping every core or device busy with them."""

import collections
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from jaxrank1.solver.devices import Place

Advance = Callable[[float], object]
"""Is told each time that so many more tables are done."""


@contextlib.contextmanager
def progress_bar(total: int, show: bool | None) -> Iterator[Advance]:
    """A bar on standard error. By default it appears on a terminal, once a run proves long."""
    if show is False or (show is None and total <= 1):
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(
        total=total,
        unit=" tables",
        unit_scale=True,
        leave=False,
        delay=0 if show else 1,
        disable=False if show else None,
    ) as bar:
        yield bar.update


def in_chunks(
    work: Callable[[int, int], int], total: int, step: int, place: Place, advance: Advance
) -> None:
    """Call `work(start, stop)` over range(total), and pass on how many tables each call did.

    If calls fail, the error is that of the earliest.
    """

    def run(start: int) -> int:
        with place.entered():
            return work(start, min(start + step, total))

    starts = range(0, total, step)
    if len(starts) == 1:
        advance(run(0))
        return
    pool = ThreadPoolExecutor(place.threads)
    pending: collections.deque[Future[int]] = collections.deque()
    try:
        for start in starts:
            pending.append(pool.submit(run, start))
            if len(pending) > 4 * place.threads:
                advance(pending.popleft().result())
        while pending:
            advance(pending.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)


class Shares:
    """How the items of one chunk lie in an array that gives each device `size` slots.

    Each device's items come first in its slots, and the rest is padding that it skips.
    """

    def __init__(self, count: int, size: int, devices: int) -> None:
        each = -(-count // devices)
        self.counts = np.array(
            [min(max(count - k * each, 0), each) for k in range(devices)], np.int32
        )
        self._slots = devices * size
        self._where: slice | np.ndarray = slice(count)
        if devices > 1 and each < size:
            device, position = np.divmod(np.arange(count), each)
            self._where = device * size + position

    def spread(self, items: np.ndarray) -> np.ndarray:
        """The items in their slots."""
        if len(items) == self._slots:
            return items
        slots = np.zeros((self._slots, *items.shape[1:]), items.dtype)
        slots[self._where] = items
        return slots

    def collect(self, slots: object) -> np.ndarray:
        """The items back out of their slots, on the host."""
        return np.asarray(slots)[self._where]
