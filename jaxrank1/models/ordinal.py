"""Goodman's association models, in which ordered categories have scores."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxrank1.messages import listing
from jaxrank1.models.model import Model
from jaxrank1.models.terms import Parameter, Term, margin
from jaxrank1.options import Scores
from jaxrank1.tables.alignment import positions
from jaxrank1.tables.labels import Labels, text_of

SCORED_AXES = {"uniform-association": (0, 1), "row-effects": (1,), "column-effects": (0,)}

_SIDES = ("row", "column")
_MOST_LISTED = 60


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ordinal(Model):
    """Independence times exp(β u_i v_j), where an axis without scores has free effects instead."""

    name: str
    scores: tuple[tuple[float, ...] | None, ...]
    """Of the rows and of the columns."""

    @property
    def terms(self) -> list[Term]:
        shape = self.stratum_shape
        u, v = (
            np.ones(n) if x is None else np.subtract(x, min(x))
            for x, n in zip(self.scores, shape, strict=True)
        )
        effects = margin(shape, [axis for axis in (0, 1) if self.scores[axis] is None])
        return [
            margin(shape, [0]),
            margin(shape, [1]),
            Term(effects.levels, np.outer(u, v).ravel()),
        ]

    def claim(self, names: Sequence[str]) -> str:
        return f"the {self.name} model can hold between {self._listed_groups(names)}"

    def quoted(self, labels: Labels) -> list[Parameter]:
        if None not in self.scores:
            return [Parameter("association", 2, {0: 1}), Parameter("odds ratio", 2, {0: 1}, True)]
        axis = self.scores.index(None)
        first, *others = self.stratum_labels(labels).texts(axis)
        return [
            Parameter(f"effect of {other} against {first}", 2, {k: 1, 0: -1})
            for k, other in enumerate(others, 1)
        ]

    def notes(self, labels: Labels) -> list[str]:
        lines = []
        for axis in SCORED_AXES[self.name]:
            pairs = sorted(
                zip(self.scores[axis] or (), self.stratum_labels(labels).texts(axis), strict=True),
                key=lambda x: x[0],
            )
            texts = [f"{label} = {score:.10g}" for score, label in pairs]
            if len(texts) > _MOST_LISTED:
                texts[_MOST_LISTED - 1 : -1] = ["..."]
            lines.append(f"Scores of the {_SIDES[axis]}s, in order: {', '.join(texts)}.")
        return lines + super().notes(labels)

    def stored(self) -> dict[str, object]:
        scores = [x and list(x) for x in self.scores]
        return super().stored() | {"model": self.name, "scores": scores}


def read_scores(
    name: str, scores: "Scores | None", shape: tuple[int, ...], labels: Labels | None
) -> tuple[tuple[float, ...] | None, ...]:
    """The scores of the rows and of the columns, or None for a side on which the model has none."""
    is_pair = (
        isinstance(scores, list | tuple | np.ndarray) and np.iterable(scores) and len(scores) == 2
    )
    if is_pair and all(x is None or np.iterable(x) for x in scores):  # type: ignore[union-attr]
        given, order = list(scores), None  # type: ignore[arg-type]
    else:
        given, order = [scores, scores], _shared_order(name, labels)
    found: list[tuple[float, ...] | None] = [None, None]
    for axis in SCORED_AXES[name]:
        found[axis] = _one_side(given[axis], axis, shape[axis], labels)
    if order is not None and (rows := found[0]):
        found[1] = tuple(rows[k] for k in order)
    return tuple(found)


def _shared_order(name: str, labels: Labels | None) -> np.ndarray | None:
    """If both sides have the same categories, each has one score: the row of each column."""
    if len(SCORED_AXES[name]) < 2 or not (labels and labels.given(0) and labels.given(1)):
        return None
    order = positions(labels.texts(1), labels.texts(0))
    return order if sorted(order) == list(range(len(labels.levels[0]))) else None


def _one_side(scores: object, axis: int, size: int, labels: Labels | None) -> tuple[float, ...]:
    side = _SIDES[axis]
    if scores is None:
        return tuple(map(float, range(1, size + 1)))
    keyed = isinstance(scores, Mapping) or (
        hasattr(scores, "items") and Labels((scores.index,), (None,)).given(0)  # type: ignore[attr-defined]
    )
    if keyed and labels and labels.given(axis):
        keys, values = zip(*scores.items(), strict=True) if len(scores) else ((), ())  # type: ignore[attr-defined, arg-type]
        places = positions(labels.texts(axis), list(map(text_of, keys)))
        if absent := np.compress(places < 0, labels.texts(axis)).tolist():
            raise ValueError(f"scores has no value for the {side}s {listing(absent)}.")
        scores = [values[k] for k in places]
    elif isinstance(scores, Mapping):
        raise ValueError(f"scores has keys, but the {side}s have no labels. Give a list.")
    try:
        numbers = np.asarray(scores, float)
    except (TypeError, ValueError):
        raise ValueError(f"scores must be numbers, but got {scores!r}.") from None
    if numbers.shape != (size,):
        raise ValueError(
            f"scores must have one number for each of the {size} {side}s, but has shape "
            f"{numbers.shape}. To score rows and columns differently, give a pair of lists."
        )
    if not (abs(numbers) < 1e100).all() or (size > 1 and np.ptp(numbers) < 1e-100):
        raise ValueError(f"The {side}s' scores must be finite and not all equal: {numbers}.")
    return tuple(numbers.tolist())
