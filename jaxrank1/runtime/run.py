"""A call's progress, time limit and Ctrl-C, shared out among the pieces of its work."""

import contextlib
import itertools
import math
import threading
import weakref
from collections.abc import Iterator

import jax
import numpy as np

from jaxrank1.core import profile
from jaxrank1.core.watch import Watch
from jaxrank1.runtime.bar import Bar
from jaxrank1.runtime.programs import clock

_SECONDS_BETWEEN_QUESTIONS = 0.1
_tickets = itertools.count()
_watched: "weakref.WeakValueDictionary[int, Run]" = weakref.WeakValueDictionary()


class Run:
    """A whole call, or one piece of it. Work is counted in tables."""

    def __init__(
        self, planned: float = 0, seconds: float = math.inf, whole: "Run | None" = None
    ) -> None:
        self.planned, self.done = planned, 0.0
        self.note = ""
        """What to show beside the bar."""
        self.timed: bool = whole.timed if whole else False
        """Whether a time limit replaces the searches' fixed budgets."""
        self.stop: threading.Event = whole.stop if whole else threading.Event()
        self._lock: threading.Lock = whole._lock if whole else threading.Lock()
        self._root: Run = whole._root if whole else self
        self._bar = Bar(False)
        self._began, self._seconds = clock.now(), seconds
        self._begun = 0.0
        self._pieces: dict[Run, float] = {}

    @classmethod
    @contextlib.contextmanager
    def of_call(
        cls, planned: float, progress: bool | None, time_limit: float | None = None
    ) -> Iterator["Run"]:
        run = cls(planned, time_limit or math.inf)
        run.timed, run._bar = time_limit is not None, Bar(progress)
        with contextlib.closing(run._bar):
            run.show()
            yield run

    @contextlib.contextmanager
    def piece(self, tables: float, threads: int = 1) -> Iterator["Run"]:
        """The run for so many of the tables. Time that it leaves goes to the later pieces."""
        with self._lock:
            self.planned = max(self.planned, self._begun + tables)
            share = tables * threads / max(self.planned - self._begun, tables * threads, 1)
            seconds = self._seconds - (clock.now() - self._began)
            piece = Run(tables, seconds * share if tables else seconds, self)
            self._begun += tables
            self._pieces[piece] = tables
        try:
            yield piece
        finally:
            with self._lock:
                self.done += self._pieces.pop(piece)

    @property
    def time_used(self) -> float:
        """The fraction of the time that has gone. It is 1 once the call is to stop."""
        if self.stop.is_set() or self._seconds <= 0:
            return 1
        return min((clock.now() - self._began) / self._seconds, 1)

    def report(self, fraction: float, note: str = "") -> None:
        """Say how far a run that has no pieces is."""
        self.done, self.note = max(self.done, fraction * self.planned), note

    def show(self) -> None:
        """Bring the call's bar up to date. Only the calling thread does this."""
        root = self._root
        if root._bar.due:
            with self._lock:
                fraction, note = root._standing()
            root._bar.show(max(fraction, root.time_used), root.planned, note)

    def ticket(self) -> np.int32:
        """What a compiled program passes to `watch`."""
        number = next(_tickets) % 2**31
        _watched[number] = self
        return np.int32(number)

    def _standing(self) -> tuple[float, str]:
        done, note = self.done, self.note
        for piece, tables in self._pieces.items():
            fraction, own = piece._standing()
            done, note = done + fraction * tables, note or own
        return min(done / max(self.planned, 1), 1), note


def watch(ticket: jax.Array, heeds_time: bool, share: float = 1) -> Watch:
    """Inside a program: the watch through which its loops speak to the run with this ticket.

    If it `heeds_time`, it stops the work once that `share` of the run's time has gone.
    """

    def answer(number: np.ndarray, fraction: np.ndarray) -> np.bool_:
        run = _watched[int(np.asarray(number))]
        run.report(float(np.asarray(fraction)), run.note)
        return np.bool_(not run.stop.is_set() and (not heeds_time or run.time_used < share))

    def ask(fraction: jax.Array) -> jax.Array:
        flag = jax.ShapeDtypeStruct((), bool)
        fraction = jax.numpy.asarray(fraction, np.float32)
        return jax.pure_callback(answer, flag, ticket, fraction, vmap_method="sequential")

    return Watch(ask, profile.current().operations_per_second * _SECONDS_BETWEEN_QUESTIONS)
