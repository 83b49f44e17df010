"""Symmetry and quasi-symmetry, for tables whose rows and columns are the same categories."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxrank1.models.model import Model
from jaxrank1.models.terms import Parameter, Term, margin
from jaxrank1.tables.labels import Labels


@dataclasses.dataclass(frozen=True, kw_only=True)
class Square(Model):
    """The fit of (i, j) is that of (j, i), under quasi-symmetry times a_i / a_j."""

    name: str
    pairs: tuple[int, ...]
    """For each row, the column of the same category."""

    @property
    def terms(self) -> list[Term]:
        i, j = np.ix_(np.arange(len(self.pairs)), np.argsort(self.pairs))
        low, high = np.minimum(i, j), np.maximum(i, j)
        pair = Term((high * (high + 1) // 2 + low).ravel())
        return [pair] if self.name == "symmetry" else [pair, margin(self.stratum_shape, [0])]

    def claim(self, names: Sequence[str]) -> str:
        return f"{self.name} can hold between {self._listed_groups(names)}"

    def quoted(self, labels: Labels) -> list[Parameter]:
        if self.name == "symmetry":
            return []
        first, *others = self.stratum_labels(labels).texts(0)
        return [
            Parameter(f"ratio of ({other}, {first}) to ({first}, {other})", 1, {i: 1, 0: -1}, True)
            for i, other in enumerate(others, 1)
        ]

    def stored(self) -> dict[str, object]:
        in_order = list(self.pairs) == sorted(self.pairs)
        model = self.name if in_order else {"name": self.name, "pairs": list(self.pairs)}
        return super().stored() | {"model": model}
