"""What a solver is, and the one loop that feeds any of them."""

import functools
import itertools
from typing import NamedTuple, Protocol

import numpy as np

from jaxrank1.runtime.chunks import in_chunks
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.run import Run
from jaxrank1.solver.stack import Stack

CERTIFIED_GAP = 1e-6
"""A table is certified when upper_bound ≤ pi (1 + CERTIFIED_GAP)."""


class Solved(NamedTuple):
    """The results for N strata. An invalid one has NaN."""

    pi: np.ndarray
    upper_bound: np.ndarray
    converged: np.ndarray
    """Whether the solver came to its own end."""
    parameters: tuple[np.ndarray, ...]
    """Each (N, size), as the model reads them."""

    @classmethod
    def unsearched(cls, count: int, sizes: tuple[int, ...], dtype: np.dtype) -> "Solved":
        """What is known without a look at the tables: 0 ≤ π ≤ 1."""
        parameters = tuple(np.zeros((count, size), dtype) for size in sizes)
        return cls(np.zeros(count, dtype), np.ones(count, dtype), np.zeros(count, bool), parameters)

    def store(self, which: slice | np.ndarray, new: "Solved") -> None:
        arrays = zip((*self[:3], *self.parameters), (*new[:3], *new.parameters), strict=True)
        for whole, values in arrays:
            whole[which] = values

    def improve(self, which: np.ndarray, new: "Solved") -> None:
        """Keep the better solution and the lower bound."""
        upper_bound = np.minimum(self.upper_bound[which], new.upper_bound)
        better = ~(new.pi < self.pi[which])
        for whole, values in zip(
            (self.pi, *self.parameters), (new.pi, *new.parameters), strict=True
        ):
            whole[which[better]] = values[better]
        self.upper_bound[which] = np.maximum(upper_bound, self.pi[which])
        self.converged[which] = new.converged


class Solver(Protocol):
    """A way to solve strata of one shape, a chunk at a time, on the default device."""

    @property
    def method(self) -> str:
        """The name that the result reports."""

    @property
    def operations(self) -> float:
        """Roughly the arithmetic for one stratum. That of a search can only be guessed."""

    @property
    def proves(self) -> bool:
        """Whether its `upper_bound` is meant to close on `pi`."""

    @property
    def open_ended(self) -> bool:
        """Whether it heeds a time limit, and so may end with a bracket."""

    def step(self, count: int) -> int:
        """How many of `count` strata to take at once."""

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        """Solve a chunk of the `count` strata. Each is in float64, and valid or all NaN."""


Route = tuple[Solver, ...]
"""Each solver takes the strata on which the one before did not converge."""


def drive(route: Route, stack: Stack, solved: Solved, place: Place, run: Run) -> None:
    """Fill `solved` chunk by chunk, so that Ctrl-C leaves in it all that was found."""
    first, *later = route
    if run.timed and not later and first.open_ended and len(stack) > 1:
        later = [first]  # The time that the easy tables left goes to the hard ones.

    def begin(chunk: slice, piece: Run) -> None:
        solved.store(chunk, first(stack.checked(chunk), len(stack), piece))

    def carry_on(solver: Solver, numbers: np.ndarray, chunk: slice, piece: Run) -> None:
        new = solver(stack.checked(numbers[chunk]), len(numbers), piece)
        # A whole budget's result stands alone, so that the rest of the batch has no part in it.
        (solved.improve if run.timed or run.stop.is_set() else solved.store)(numbers[chunk], new)

    in_chunks(begin, len(stack), first.step(len(stack)), place, run, operations=first.operations)
    for before, solver in itertools.pairwise([first, *later]):
        numbers = np.flatnonzero(~solved.converged & ~np.isnan(solved.pi))
        out_of_time = before.open_ended and solver.open_ended and run.time_used == 1
        if not len(numbers) or out_of_time or run.stop.is_set():
            return
        run.planned += len(numbers)
        work, step = functools.partial(carry_on, solver, numbers), solver.step(len(numbers))
        in_chunks(work, len(numbers), step, place, run, operations=solver.operations)


def certified(pi: np.ndarray, upper_bound: np.ndarray) -> np.ndarray:
    """Where a proving solver's bracket is narrow enough."""
    if (closed := upper_bound <= pi).all():  # The usual case, which needs no further memory.
        return closed
    return upper_bound <= pi * np.float64(1 + CERTIFIED_GAP)
