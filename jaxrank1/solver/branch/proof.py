"""The branch and bound of one chunk of tables, and its brackets so far."""

import math
from collections.abc import Callable, Iterator

import jax.numpy as jnp
import numpy as np

from jaxrank1.core import precision
from jaxrank1.core.branch import frontier, relaxation
from jaxrank1.core.two_way import local_search
from jaxrank1.solver.branch.budget import Allowance
from jaxrank1.solver.branch.programs import Programs
from jaxrank1.solver.driver import Solved

_FEWEST_BOXES = 48  # What a step is charged, however few lanes are busy.
# The host looks in on the clock, and for Ctrl-C, after about this much work.
_CELLS_AT_A_TIME = 2_000_000
_CLIMBING_AT_A_TIME = 100_000_000
_OPERATIONS_PER_CELL = 24  # So much climbing takes as long as one cell of one box.


class Proof:
    """The best solution and the least bound so far, for at most `programs.size` tables.

    Each is valid or all NaN.
    """

    def __init__(self, programs: Programs, tables: np.ndarray, gap: float) -> None:
        dtype = programs.dtype
        self._wide, self._valid = tables.shape[1] < tables.shape[2], ~np.isnan(tables[:, 0, 0])
        tables = np.where(self._valid[:, None, None], tables, 1)
        tables = tables.swapaxes(1, 2) if self._wide else tables
        self._count, rows, cols = tables.shape
        # Spare slots hold the tables again, and climb from other starts.
        tables = np.resize(tables, (programs.size, rows, cols))
        self._owner = np.arange(programs.size * programs.starts) % self._count
        self._starts = len(self._owner) // self._count
        self._tables = (tables / tables.sum((1, 2), keepdims=True)).astype(dtype)
        positive = np.maximum(self._tables, precision.floor(dtype))
        self._programs, self._p, self._margin = programs, jnp.asarray(positive), positive.sum(1)
        self._starts_used = 0
        self._gap = max(gap, 8 * relaxation.rounding((rows, cols), dtype))
        self._rough = np.zeros(programs.size, bool)
        self.S = self._margin.copy()
        self.pi = np.zeros(programs.size, dtype)
        self.upper = np.ones(programs.size, dtype)

    @property
    def open(self) -> np.ndarray:
        """Which brackets are wider than the gap, with its allowance for rounding."""
        return (self.upper > self.pi * (1 + 1.25 * self._gap))[: self._count]

    def explore(self, allowance: Allowance, starts: int = 1) -> None:
        """Climb from at least so many more of the fixed starts."""
        for _ in range(0, starts, self._starts):
            first, self._starts_used = self._starts_used, self._starts_used + self._starts
            factors = local_search.start_factors(self._starts_used, self.S.shape[1])[first:]
            factors = np.resize(factors.repeat(self._count, 0), (len(self._owner), self.S.shape[1]))
            S = np.maximum(self._margin[self._owner] * factors, precision.floor(self.S.dtype))
            self._climb(S.astype(self.S.dtype), allowance)
            if allowance.left <= 0:
                break

    def polish(self, allowance: Allowance) -> None:
        """Climb to a vertex from each incumbent that is not yet at one."""
        if self._rough.any():
            self._rough[:] = False
            self._climb(self.S[self._owner], allowance)

    def branch(
        self, allowance: Allowance, level: float = 0, limit: Callable[[], float] = lambda: math.inf
    ) -> bool:
        """Search a lone table for solutions above `level`, and say whether that came to an end.

        It stops once it has spent `limit()` boxes.
        """
        before = allowance.spent
        for _ in self._rounds(allowance, self.open, level, math.inf, self.pi + np.inf):
            # Boxes only creep up on a better vertex.
            self.polish(allowance)
            if allowance.left <= 0 or allowance.spent - before >= limit():
                return False
        self.polish(allowance)
        return True

    def branch_all(self, allowance: Allowance, quota: float) -> None:
        """Search every table, and give one up after `quota` boxes.

        A climb costs as much for one table as for them all. So a table whose incumbent is beaten
        waits until the others are done, and then begins again from a better vertex.
        """
        wanted = self.open
        while wanted.any():
            enough = self.pi * (1 + self._gap)
            for _ in self._rounds(allowance, wanted, 0, quota, enough):
                if allowance.left <= 0:
                    break
            wanted = (self.pi > enough)[: self._count] & (allowance.left > 0)
            self.polish(allowance)
            wanted &= self.open

    def result(self) -> Solved:
        """For the tables as they were given, zeros and all."""
        pi, r, s, _ = map(np.asarray, self._programs.finish(self._tables, self.S))
        pi, upper, r, s = (
            np.where(self._valid, x[: self._count].T, np.nan).T for x in (pi, self.upper, r, s)
        )
        factors = (s, r) if self._wide else (r, s)
        return Solved(pi, np.maximum(upper, pi), self._valid & ~self.open, factors)

    def _rounds(
        self,
        allowance: Allowance,
        wanted: np.ndarray,
        level: float,
        quota: float,
        enough: np.ndarray,
    ) -> Iterator[None]:
        """A search of the `wanted` tables, that pauses now and then while boxes are left."""
        run, (_, rows, cols) = self._programs, self._tables.shape
        number, narrow = self.pi.dtype.type, min(run.lanes, _FEWEST_BOXES)
        most = np.int32(min(quota, 2**31 - 1))
        goal = frontier.Goal(number(self._gap), number(level), most, jnp.asarray(enough))
        state = run.start(self._p, self.pi, self.S, np.pad(wanted, (0, run.size - self._count)))
        boxes = np.zeros(run.size, np.int32)
        while True:
            steps = max(int(min(_CELLS_AT_A_TIME / (rows * cols), allowance.left) / narrow), 1)
            state, standing, unfinished = run.advance(self._p, state, goal, np.int32(steps))
            pi, S, upper, counts = map(np.array, standing)
            self._rough |= pi > self.pi * (1 + 64 * np.finfo(number).eps)
            self._keep(pi, S)
            self.upper = np.minimum(self.upper, upper)
            done, boxes = int((counts - boxes).sum()), counts
            self._spend(allowance, max(done, steps * narrow if unfinished else 0))
            if not unfinished:
                return
            yield
            latest = state.standing._replace(pi=jnp.array(self.pi), S=jnp.array(self.S))
            state = state._replace(standing=latest)

    def _climb(self, S: np.ndarray, allowance: Allowance) -> None:
        _, rows, cols = self._tables.shape
        _, sweeps = local_search.effort(rows, cols)
        cost = local_search.sweep_operations(rows, cols, len(S))
        at_a_time = min(max(_CLIMBING_AT_A_TIME // cost, 1), sweeps)
        for done in range(0, sweeps, at_a_time):
            ticket = allowance.run.ticket()
            found = self._programs.climb(self._p, S, np.int32(done), np.int32(at_a_time), ticket)
            S, pi, converged, taken = map(np.asarray, found)
            self._spend(allowance, cost * int(taken) // (_OPERATIONS_PER_CELL * rows * cols))
            if converged.all() or taken < at_a_time or allowance.used > 1 / 2:
                break
        tried = pi[: self._starts * self._count].reshape(self._starts, self._count)
        best = np.resize(tried.argmax(0) * self._count + np.arange(self._count), len(self.pi))
        self._keep(pi[best], S[best])

    def _spend(self, allowance: Allowance, boxes: int) -> None:
        allowance.spent += boxes
        low, high = math.floor(self.pi[0] * 1e6) / 1e6, math.ceil(self.upper[0] * 1e6) / 1e6
        bracket = f"{low:.6f} <= pi <= {high:.6f}" if self._count == 1 else ""
        allowance.run.report(max(allowance.used, 1 - self.open.mean()), bracket)

    def _keep(self, pi: np.ndarray, S: np.ndarray) -> None:
        better = pi > self.pi
        self.pi, self.S = np.where(better, pi, self.pi), np.where(better[:, None], S, self.S)
