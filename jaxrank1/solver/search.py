"""Branch and bound over a stack of any length: groups, threads, time limits and Ctrl-C."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from jaxrank1.solver import checks, levels
from jaxrank1.solver.batches import Solved
from jaxrank1.solver.budget import Allowance
from jaxrank1.solver.chunks import Advance, in_chunks
from jaxrank1.solver.devices import Place
from jaxrank1.solver.programs import group_size, programs
from jaxrank1.solver.proof import CERTIFIED_GAP, Proof, bracketed

WORK = 3_000_000_000
"""The default budget of each table, in boxes times cells."""

_FIRST_TRY = 1 / 128  # The part of the budget that goes straight for a proof.
_GROUP_UP_TO_CELLS = 5000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search. If it came through `solve`, `fit` holds the brackets so far."""

    def __init__(self, solved: Solved) -> None:
        super().__init__()
        self.solved = solved
        self.fit: Any = None


def unsearched(stack: checks.Stack, place: Place) -> Solved:
    """What is known without a look at the tables: 0 ≤ π ≤ 1."""
    r, s = (np.full((len(stack), side), 1 / side, place.dtype) for side in stack.shape)
    pi = np.zeros(len(stack), place.dtype)
    return Solved(pi, r, s, pi > 0, pi + 1, pi > 0)


def search(
    stack: checks.Stack,
    place: Place,
    advance: Advance = lambda _: None,
    *,
    batch: int = 1,
    work: float = WORK,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Solved:
    """Certify each table's π, or bracket it as closely as the budget allows.

    Each table may use `work`. A `time_limit` in seconds replaces that, for the whole stack and
    apart from compilation. `batch` says how many tables will come, if the stack is only a part.
    """
    run = _Run(stack, place, 0.75 * CERTIFIED_GAP, work, time_limit)

    def passes() -> None:
        size = run.group_size(batch)
        run.visit(np.arange(len(stack)), size, advance)
        # These were given up for the sake of the others.
        if size > 1 or (len(stack) > 1 and time_limit is not None):
            run.visit(np.flatnonzero(run.open), 1, lambda _: None)

    run.supervise(passes, progress)
    return run.solved


def attempt(
    stack: checks.Stack, place: Place, advance: Advance, batch: int, gap: float, work: float
) -> tuple[Solved, np.ndarray]:
    """Go straight for `gap`. Also returns the numbers of the tables that need more than `work`."""
    run = _Run(stack, place, gap, work, None, persists=False)
    run.supervise(lambda: run.visit(np.arange(len(stack)), run.group_size(batch), advance), False)
    return run.solved, np.flatnonzero(run.open)


class _Stopped(Exception):
    """Ends the queue of chunks."""


class _Run:
    """The results for one stack, as they come in."""

    def __init__(
        self,
        stack: checks.Stack,
        place: Place,
        gap: float,
        work: float,
        time_limit: float | None,
        persists: bool = True,
    ) -> None:
        self.solved, self.open = unsearched(stack, place), np.zeros(len(stack), bool)
        self._stack, self._place, self._gap = stack, place.first_device(), gap
        self._shape, self._persists = (max(stack.shape), min(stack.shape)), persists
        self._boxes = work / max(math.prod(stack.shape), 200)  # A box is never free.
        self._group_starts = max(min(stack.shape) - 9, 1)  # More pay as a restart gets dearer.
        self._seconds = math.inf if time_limit is None else time_limit
        self._timed, self._stop = time_limit is not None, threading.Event()
        self._running: list[tuple[Proof, Allowance]] = []

    def group_size(self, batch: int) -> int:
        """A group shares a frontier. Its climbs cost the same however few its tables are."""
        many = max(batch, len(self._stack)) >= 8 * self._group_starts
        small = math.prod(self._shape) <= _GROUP_UP_TO_CELLS and self._shape[1] <= 20
        return group_size(*self._shape, self._place) if many and small else 1

    def supervise(self, work: Callable[[], None], progress: bool | None) -> None:
        """Run `work` in another thread, so that this one hears Ctrl-C and can ask it to stop."""
        with _gap_bar(progress) as show, ThreadPoolExecutor(1) as pool:
            job = pool.submit(work)
            try:
                while not wait([job], 0.1).done:
                    for oldest in self._running[:1]:
                        show(*oldest)
            except KeyboardInterrupt:
                raise Interrupted(self.solved) from None
            finally:
                self._stop.set()  # Leaving the pool waits for the work to store its results.
        job.result()

    def visit(self, numbers: np.ndarray, size: int, advance: Advance) -> None:
        """Search these tables, `size` consecutive ones at a time, in equal shares of time."""
        if not len(numbers) or self._seconds <= 0 or self._stop.is_set():
            return
        compiled, threads = programs(*self._shape, size, self._place), self._place.threads
        boxes = self._boxes if size == 1 and not self._timed else math.inf
        # A group's members move each other's last digits, so groups must not follow the cores.
        deadline, step = time.monotonic() + self._seconds, min(size, -(-len(numbers) // 2))

        def work(start: int, stop: int) -> int:
            if start and self._stop.is_set():
                raise _Stopped
            share = min(step * threads / (len(numbers) - start), 1)
            allowance = Allowance(boxes, share * (deadline - time.monotonic()), self._stop)
            where = slice(int(numbers[start]), int(numbers[stop - 1]) + 1)
            tables = self._stack.checked(where.start, where.stop)
            proof = Proof(compiled, tables, self._gap, self._place.dtype)
            self._search(proof, allowance, alone=size == 1)
            self._store(where, proof)
            return stop - start

        in_chunks(work, len(numbers), step, self._place, advance)
        self._seconds = deadline - time.monotonic()

    def _search(self, proof: Proof, allowance: Allowance, alone: bool) -> None:
        if alone and self._persists:
            self._running.append((proof, allowance))
            levels.narrow(proof, allowance, _FIRST_TRY * self._boxes)
            self._running.remove((proof, allowance))
        else:
            for _ in range(1 if alone else self._group_starts):
                proof.explore(allowance)
            proof.branch_all(allowance, self._boxes * (_FIRST_TRY if self._persists else 1))

    def _store(self, where: slice, proof: Proof) -> None:
        pi, r, s, upper = proof.result()
        # A full budget's result stands alone, so that the rest of the batch has no part in it.
        if self._timed or self._stop.is_set():
            old = Solved(*(x[where] for x in self.solved))
            kept = (old.pi > pi)[:, None]
            r, s = np.where(kept, old.r, r), np.where(kept, old.s, s)
            pi, upper = np.maximum(pi, old.pi), np.minimum(upper, old.upper_bound)
        for output, values in zip(self.solved, bracketed(pi, r, s, upper), strict=True):
            output[where] = values
        self.open[where] = proof.open


@contextlib.contextmanager
def _gap_bar(show: bool | None) -> Iterator[Callable[[Proof, Allowance], None]]:
    """Shows a table's bracket, and how much of its budget has gone, once it proves slow."""
    bar = None

    def update(proof: Proof, allowance: Allowance) -> None:
        nonlocal bar
        if show is False or allowance.elapsed < 0.5:
            return
        low, high = math.floor(proof.pi[0] * 1e6), math.ceil(proof.upper[0] * 1e6)
        text = f"{low / 1e6:.6f} <= pi <= {high / 1e6:.6f}"
        if bar is None:
            from tqdm import tqdm

            bar = tqdm(
                desc=text,
                total=1,
                leave=False,
                bar_format="{desc} |{bar}| {percentage:3.0f}% of the budget, {elapsed}",
                disable=False if show else None,
            )
        bar.n = allowance.used
        bar.set_description_str(text)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
