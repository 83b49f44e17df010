"""π under any model: each stratum solved by itself, then pooled."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar, get_args

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.messages import one_of
from jaxrank1.models.model import Model, quotient
from jaxrank1.options import Method
from jaxrank1.runtime.chunks import chunk_step, in_chunks, padded, unpadded
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.programs import Program
from jaxrank1.runtime.run import Run
from jaxrank1.solver.choice import choose_route, for_pi_alone
from jaxrank1.solver.driver import Route, Solved, certified, drive
from jaxrank1.solver.kernel import Kernel
from jaxrank1.solver.stack import Stack

Outcome = TypeVar("Outcome")


class Estimate(NamedTuple):
    """The results for N tables."""

    pi: np.ndarray
    upper_bound: np.ndarray
    certified: np.ndarray
    converged: np.ndarray
    stratum_pi: np.ndarray
    """(N · strata,). NaN for an empty stratum."""
    parameters: tuple[np.ndarray, ...]
    """Each (N · strata, size)."""


@dataclasses.dataclass(frozen=True)
class Estimator:
    """A model, with the way and the place to solve it. It is also a statistic of drawn tables."""

    model: Model
    route: Route
    place: Place

    @property
    def operations(self) -> float:
        """For one table."""
        return self.model.strata * self.route[0].operations

    @property
    def on_device(self) -> bool:
        """Whether drawn tables are solved where they lie, each without regard to the others."""
        return self._kernel is not None

    @property
    def _kernel(self) -> Kernel | None:
        """The first solver, if it needs no steering."""
        return first if isinstance(first := self.route[0], Kernel) else None

    def for_truth(self) -> "Estimator":
        """A method that proves nothing may be the subject of a study, but can't give its truth."""
        if self.route[0].proves:
            return self
        return Settings(dtype=self.place.dtype).estimator(self.model, 1)

    def for_slopes(self) -> "Estimator":
        """For values of π that only point a way: the local search, where a proof is much dearer."""
        if self.on_device or self.route[0].method != "branch":
            return self
        local = Settings("local", self.place.dtype).estimator(self.model, 1)
        return local if 2 * local.operations < self.operations else self

    def solve(self, tables: np.ndarray, run: Run) -> Estimate:
        """Solve tables (N, *shape). An invalid one gives NaN."""
        job = Job(self, Stack(tables, self.model.shape))
        with run.piece(len(tables)) as piece:
            job.work(piece)
        return job.estimate()

    def pi(self, tables: np.ndarray, run: Run) -> tuple[np.ndarray, np.ndarray]:
        """Only π and `certified`, which is quicker, for valid tables of a moderate scale."""
        found, slots = self.blank(len(tables)), self.slots(len(tables))

        def work(chunk: slice, piece: Run) -> None:
            some = tables[chunk].astype(self.place.dtype)
            found[0][chunk], found[1][chunk] = self(padded(some, slots), len(some), piece)

        step = (
            chunk_step(slots, self.operations, len(tables), self.place) if self.on_device else slots
        )
        in_chunks(work, len(tables), step, self.place, run, operations=self.operations)
        return found

    def slots(self, count: int) -> int:
        at_once = self._kernel.slots if self._kernel else self.route[0].step
        return max(at_once(max(count * self.model.strata, 2)) // self.model.strata, 1)

    def blank(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        return np.empty(count, self.place.dtype), np.empty(count, bool)

    def __call__(
        self, slots: jax.Array | np.ndarray, count: int, run: Run
    ) -> tuple[np.ndarray, np.ndarray]:
        first, model = self._kernel, self.model
        if first is None:
            quick = dataclasses.replace(self, route=for_pi_alone(self.route))
            found = quick.solve(unpadded(slots, count), run)
            return found.pi, found.certified
        if model.is_two_way:
            pi, left = first.pi(slots, count, run)
        else:
            strata, mass = _split(model, slots)
            pi, left = first.pi(strata, count * model.strata, run)
            pi, left = _pool(pi, unpadded(mass, count)), np.any(left.reshape(count, -1), axis=1)
        proven = ~left & first.proves
        if self.route[1:] and left.any() and not run.stop.is_set():
            later = dataclasses.replace(self, route=self.route[1:])
            found, pi = later.solve(unpadded(slots, count)[left], run), pi.copy()
            pi[left], proven[left] = np.maximum(found.pi, pi[left]), found.certified
        return pi, proven


class Job:
    """The solving of one stack. Its estimate is true however little of the work is done."""

    def __init__(self, estimator: Estimator, stack: Stack) -> None:
        self.estimator, model = estimator, estimator.model
        self._mass = None
        if not model.is_two_way:
            strata, self._mass = _strata_and_masses(model, stack.checked(slice(None)))
            stack = Stack(strata, model.stratum_shape)
        self._strata = stack
        self._solved = Solved.unsearched(len(stack), model.parameter_sizes, estimator.place.dtype)

    def work(self, run: Run) -> None:
        """Take up the whole of the run, and count it in strata."""
        run.planned = len(self._strata)
        drive(self.estimator.route, self._strata, self._solved, self.estimator.place, run)

    def estimate(self) -> Estimate:
        pi, upper_bound, converged, parameters = solved = self._solved
        proven = certified(pi, upper_bound) & self.estimator.route[0].proves
        if (mass := self._mass) is not None:
            pi, upper_bound = _pool(pi, mass), _pool(upper_bound, mass)
            proven, converged = (
                (flags.reshape(mass.shape) | (mass == 0)).all(1) for flags in (proven, converged)
            )
        return Estimate(pi, upper_bound, proven, converged, solved.pi, parameters)


@dataclasses.dataclass(frozen=True)
class Settings:
    """The options that say how to solve, checked."""

    method: Method = "auto"
    dtype: DTypeLike | None = None
    time_limit: float | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        one_of("method", self.method, get_args(Method))
        if (limit := self.time_limit) is None:
            return
        if isinstance(limit, bool) or not (isinstance(limit, numbers.Real) and float(limit) > 0):
            raise ValueError(f"time_limit must be a positive number of seconds, not {limit!r}.")
        one_of("With a time_limit, method", self.method, ("auto", "branch"))

    def divided(self, parts: int) -> "Settings":
        """For each of so many runs that share the time limit."""
        return dataclasses.replace(self, time_limit=self.time_limit and self.time_limit / parts)

    def estimator(self, model: Model, count: int) -> Estimator:
        """The estimator for about `count` tables. Raises ValueError past a limit."""
        return Estimator(model, *choose_route(model, self.method, self.dtype, count))

    def in_turn(
        self,
        estimators: Sequence[Estimator],
        counts: Sequence[int],
        work: Callable[[int, Run], Outcome],
    ) -> list[Outcome]:
        """The outcomes of `work` on each estimator's number, which solves so many tables."""
        outcomes = {}
        with Run.of_call(sum(counts), self.progress, self.time_limit) as run:
            # The cheap ones go first, and leave their time to the others.
            for k in sorted(range(len(counts)), key=lambda k: estimators[k].operations):
                with run.piece(counts[k]) as piece:
                    outcomes[k] = work(k, piece)
        return [outcomes[k] for k in range(len(counts))]


def _strata_and_masses(model: Model, tables: "jax.Array | np.ndarray") -> tuple:
    strata = model.split(tables)  # type: ignore[type-var]
    return strata, strata.reshape(-1, model.strata, math.prod(model.stratum_shape)).sum(2)


_split = Program(_strata_and_masses, static=1)


def _pool(pi: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The mean of the strata's π, weighted by their `mass` (N, strata)."""
    if mass.shape[1] == 1:
        return pi
    weighted = np.where(mass == 0, 0, pi.reshape(mass.shape) * mass)
    return quotient(weighted.sum(1), mass.sum(1)).astype(pi.dtype)
