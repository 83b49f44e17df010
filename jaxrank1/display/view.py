"""What reports, plots and saved files need to know of a fit."""

import math
from typing import Any, Protocol

import numpy as np

from jaxrank1.tables.labels import Labels


class Bounded(Protocol):
    """The bounds on π for one table or a stack, under any model."""

    @property
    def pi(self) -> Any: ...
    @property
    def upper_bound(self) -> Any: ...
    @property
    def certified(self) -> Any: ...
    @property
    def method(self) -> str: ...
    @property
    def free(self) -> Any: ...


class FitLike(Bounded, Protocol):
    """A two-way result. `model` and `residual` are read for one table only."""

    @property
    def r(self) -> Any: ...
    @property
    def s(self) -> Any: ...
    @property
    def model(self) -> Any: ...
    @property
    def residual(self) -> Any: ...


def model_name(fit: FitLike) -> str:
    return "Independent part" if fit.free is None else "Independent part and free cells"


def bracket(low: float, high: float, certified: bool, decimals: int = 6, scale: int = 1) -> str:
    """One number if it is proven, and otherwise a range, rounded outwards."""
    if math.isnan(low):
        return "NaN"
    unit = "%" if scale == 100 else ""
    if certified:
        return f"{max(low, 0) * scale:.{decimals}f}{unit}"
    steps = 10**decimals
    ends = math.floor(max(low, 0) * scale * steps), math.ceil(min(high, 1) * scale * steps)
    return " to ".join(f"{end / steps:.{decimals}f}{unit}" for end in ends)


def shares(pi: float, upper_bound: float, certified: bool) -> tuple[str, str]:
    """π and π* as text."""
    pi, upper_bound = float(pi), float(upper_bound)
    star = bracket(1 - (pi if certified else upper_bound), 1 - pi, certified)
    return bracket(pi, upper_bound, certified), star


def table_names(shape: tuple[int, ...], labels: Labels | None) -> list[str]:
    """A name for each table of a stack whose leading axes have this shape."""
    labels = labels or Labels.numbered(shape)
    texts = [labels.texts(axis) for axis in range(len(shape))]
    return [", ".join(t[i] for t, i in zip(texts, at, strict=True)) for at in np.ndindex(shape)]


def count_texts(values: np.ndarray, largest: float) -> list[list[str]]:
    """Counts to one precision, that of the table's largest cell. Rounding error shows as 0."""
    decimals = max(1, 3 - math.floor(math.log10(largest)))
    spec = f",.{decimals}f" if 1e-6 <= largest < 1e12 else ".3e"
    return [[format(x, spec) if x > 1e-12 * largest else "0" for x in row] for row in values]


def largest_cells(residual: np.ndarray, total: float, most: int) -> list[tuple[int, int]]:
    """The largest residuals in order, until they hold two thirds of the whole residual."""
    flat = residual.ravel()
    order = np.argsort(-flat, kind="stable")[:most]
    before = np.cumsum(flat[order]) - flat[order]
    smallest = flat[order[before < flat.sum() * 2 / 3]].min(initial=np.inf)
    chosen = order[(flat[order] >= smallest * (1 - 1e-9)) & (flat[order] > 1e-6 * total)]
    return [divmod(int(k), residual.shape[1]) for k in chosen]
