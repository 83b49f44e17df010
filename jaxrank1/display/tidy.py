"""A result as a tidy table, from which its frame, its report and its saved files are all made."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Tidy:
    """A line for each combination of the `keys`, of which there may be none."""

    keys: Labels
    columns: Mapping[str, ArrayLike]
    """Each broadcasts to the shape of the keys."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.keys.levels))

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, name: str) -> np.ndarray:
        """A column, in the shape of the keys."""
        return np.broadcast_to(self.columns[name], self.shape)

    def with_columns(self, columns: Mapping[str, ArrayLike]) -> Tidy:
        return Tidy(self.keys, {**self.columns, **columns})

    def names(self, most: int | None = None) -> list[str]:
        """What to call each of the first lines."""
        first = self.keys.take([np.arange(size)[:most] for size in self.shape])
        texts = itertools.product(*map(first.texts, range(len(self.shape))))
        return [", ".join(line) for line in itertools.islice(texts, most)]

    @property
    def heading(self) -> str:
        """What to write above those names."""
        return str(self.keys.names[0] or "table") if self.shape else ""

    def frame(self, titles: Sequence[Hashable] = ()) -> pd.DataFrame:
        """The keys and then the columns. `titles` are for the keys that have no name to use."""
        import pandas as pd

        axes = len(self.shape)
        titles = titles or (["table"] if axes == 1 else [f"table_{k}" for k in range(axes)])
        keys: dict[Hashable, pd.Index] = {}
        places = np.indices(self.shape).reshape(axes, len(self))
        for own, title, levels, at in zip(
            self.keys.names, titles, self.keys.axes, places, strict=True
        ):
            usable = own is not None and own not in (*self.columns, *keys, *titles)
            keys[own if usable else title] = levels.to_flat_index()[at]
        return pd.DataFrame(keys | {name: self[name].ravel() for name in self.columns})


def with_pi_star(
    name: str, pi: ArrayLike, limits: Mapping[str, ArrayLike] | None = None
) -> dict[str, ArrayLike]:
    """The columns for a π and its π*. `limits` has π's lower and upper one, by their suffixes."""
    star = name.replace("pi", "pi_star", 1)
    columns = {name: pi, star: 1 - np.asarray(pi)}
    if limits:
        columns |= {f"{name}_{end}": values for end, values in limits.items()}
        mirrored = zip(limits, reversed(list(limits.values())), strict=True)
        columns |= {f"{star}_{end}": 1 - np.asarray(values) for end, values in mirrored}
    return columns


def design_effect_column(effect: ArrayLike | None) -> dict[str, ArrayLike]:
    """Only the results of surveys have it."""
    return {} if effect is None else {"design_effect": effect}
