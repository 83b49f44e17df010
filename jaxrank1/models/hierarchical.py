"""Hierarchical models: the groups of axes overlap, and are the margins that may be anything."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from jaxrank1.models.model import Model
from jaxrank1.models.terms import Parameter, Term, margin
from jaxrank1.tables.labels import Labels


@dataclasses.dataclass(frozen=True)
class Hierarchical(Model):
    """A stratum keeps the table's own axes, in their order."""

    @property
    def mask_axes(self) -> tuple[tuple[int, ...], ...]:
        return tuple((axis,) for axis in range(len(self.shape)) if axis not in self.given)

    @property
    def terms(self) -> list[Term]:
        return [margin(self.stratum_shape, axes) for axes in self._margins]

    def closest(self, tables: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
        return self._closest_by_margins(self._margins, tables, guess)

    def claim(self, names: Sequence[str]) -> str:
        return f"the model with the terms {self._listed_groups(names)} can hold"

    def quoted(self, labels: Labels) -> list[Parameter]:
        """The odds ratios of neighbouring levels."""
        found = []
        for term in self._quoted_terms:
            rows, cols = (_neighbours(labels, axis) for axis in sorted(self.groups[term]))
            width = len(cols) + 1
            for (i, row), (j, col) in itertools.product(enumerate(rows), enumerate(cols)):
                at = i * width + j
                weights = {at: 1.0, at + 1: -1.0, at + width: -1.0, at + width + 1: 1.0}
                found.append(Parameter(f"odds ratio of {row} and {col}", term, weights, True))
        return found

    def notes(self, labels: Labels) -> list[str]:
        """An odds ratio's name gives no levels for an axis that has only two."""
        axes = sorted({axis for term in self._quoted_terms for axis in self.groups[term]})
        firsts = [f"{labels.names[k]} = {labels.texts(k)[0]}" for k in axes if self.shape[k] == 2]
        note = f"An odds ratio is above 1 if first levels go together: {', '.join(firsts)}."
        return [note] * bool(firsts) + super().notes(labels)

    @property
    def _quoted_terms(self) -> list[int]:
        """Each pair that no larger group holds, with the fewest odds ratios first."""
        ratios = {}
        for term, group in enumerate(self.groups):
            others = [*self.groups[:term], *(x for x in self.groups[term:] if len(x) > 2)]
            if len(group) == 2 and not any(set(group) <= set(other) for other in others):
                ratios[term] = math.prod(self.shape[axis] - 1 for axis in group)
        return sorted(filter(ratios.__getitem__, ratios), key=ratios.__getitem__)

    @property
    def _margins(self) -> list[tuple[int, ...]]:
        return [tuple(self.mask_axes.index((axis,)) for axis in group) for group in self.groups]


def _neighbours(labels: Labels, axis: int) -> list[str]:
    name, pairs = str(labels.names[axis]), list(itertools.pairwise(labels.texts(axis)))
    return [name] if len(pairs) == 1 else [f"{name} ({a} : {b})" for a, b in pairs]
