"""Tables of several shapes that share one compiled program, since zeros leave π as it is."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxrank1.core.two_way import enumeration
from jaxrank1.options import Method
from jaxrank1.runtime.place import Place
from jaxrank1.runtime.run import Run
from jaxrank1.solver.driver import Solved, Solver
from jaxrank1.solver.estimator import Estimator
from jaxrank1.solver.two_way import quickest, two_way_route

Shape = tuple[int, ...]

_FEWEST = 48  # A tile is solved whole, however few tables it holds.


@dataclasses.dataclass(frozen=True)
class Padded:
    """A solver for tables of the shape `room`, with I ≥ J, that takes smaller ones."""

    solver: Solver
    room: Shape

    @property
    def method(self) -> str:
        return self.solver.method

    @property
    def operations(self) -> float:
        return self.solver.operations

    @property
    def proves(self) -> bool:
        return self.solver.proves

    @property
    def open_ended(self) -> bool:
        return self.solver.open_ended

    def step(self, count: int) -> int:
        return self.solver.step(max(count, 2))  # One table alone would get a program of its own.

    def __call__(self, strata: np.ndarray, count: int, run: Run) -> Solved:
        wide = strata.shape[1] < strata.shape[2]
        tables = strata.swapaxes(1, 2) if wide else strata
        _, rows, cols = tables.shape
        room = np.zeros((len(tables), *self.room))
        room[:, :rows, :cols] = tables
        solved = self.solver(room, max(count, 2), run)
        r, s = solved.parameters[0][:, :rows], solved.parameters[1][:, :cols]
        return solved._replace(parameters=(s, r) if wide else (r, s))


class _Group(NamedTuple):
    room: Shape
    tables: int
    shapes: tuple[Shape, ...]

    def joined(self, other: "_Group") -> "_Group":
        room = tuple(map(max, self.room, other.room))
        return _Group(room, self.tables + other.tables, self.shapes + other.shapes)


def shared_shapes(
    counts: Mapping[Shape, int], place: Place, method: Method = "auto"
) -> dict[Shape, Shape]:
    """For so many tables of each shape: the shape, with I ≥ J, to pad them to for the least time.

    A shape that is best left alone is left out.
    """

    @functools.cache
    def seconds(room: Shape, count: int) -> float:
        if not enumeration.affordable(*room):
            return math.inf
        quote = quickest(method, room, count, place)
        return quote.compiling + quote.running

    def saving(a: _Group, b: _Group) -> float:
        together = seconds(*a.joined(b)[:2])
        return seconds(*a[:2]) + seconds(*b[:2]) - together if together < math.inf else 0

    groups = [_Group((max(x), min(x)), max(n, _FEWEST), (x,)) for x, n in counts.items()]
    groups.sort(key=lambda group: group.room[::-1])
    # Neighbours in this order are alike, so that few pairs need be tried.
    while len(groups) > 1:
        savings = list(itertools.starmap(saving, itertools.pairwise(groups)))
        best = int(np.argmax(savings))
        if savings[best] <= 0:
            break
        groups[best : best + 2] = [groups[best].joined(groups[best + 1])]
    return {x: group.room for group in groups if len(group.shapes) > 1 for x in group.shapes}


def sharing(
    estimators: Sequence[Estimator], counts: Sequence[int], method: Method
) -> list[Estimator]:
    """The estimators, with those padded whose tables are too few to pay for a compilation."""
    plain = {k: x.model.shape for k, x in enumerate(estimators) if _can_be_padded(x)}
    if len(plain) < 2:
        return list(estimators)
    place, found = estimators[min(plain)].place, list(estimators)
    rooms = shared_shapes({shape: counts[k] for k, shape in plain.items()}, place, method)
    for room in set(rooms.values()):
        members = [k for k, shape in plain.items() if rooms.get(shape) == room]
        route = two_way_route(method, room, sum(counts[k] for k in members), place)
        for k in members:
            found[k] = dataclasses.replace(found[k], route=tuple(Padded(x, room) for x in route))
    return found


def _can_be_padded(estimator: Estimator) -> bool:
    """Whether its route ends in the enumeration for plain independence."""
    model = estimator.model
    return model.is_two_way and model.is_plain and estimator.route[-1].method == "exact"
