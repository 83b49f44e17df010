"""Shares and counts as text."""

import math

import numpy as np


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


def percent(level: float) -> str:
    return f"{level * 100:g}%"


def shares(pi: float, upper_bound: float, certified: bool) -> tuple[str, str]:
    """π and π* as text."""
    pi, upper_bound = float(pi), float(upper_bound)
    star = bracket(1 - (pi if certified else upper_bound), 1 - pi, certified)
    return bracket(pi, upper_bound, certified), star


def count_texts(values: np.ndarray, largest: float) -> list[list[str]]:
    """Counts to one precision, that of the table's largest cell. Rounding error shows as 0."""
    decimals = max(1, 3 - math.floor(math.log10(largest)))
    spec = f",.{decimals}f" if 1e-6 <= largest < 1e12 else ".3e"
    # A count such as 9.75 must not be rounded up or down by the error in its last digit.
    nudged = values * (1 + 1e-12) if largest < 1e12 else values
    return [[format(x, spec) if x > 1e-12 * largest else "0" for x in row] for row in nudged]


def largest_cells(residual: np.ndarray, total: float, most: int) -> list[tuple[int, ...]]:
    """The largest residuals in order, until they hold two thirds of the whole residual."""
    flat = residual.ravel()
    order = np.argsort(-flat, kind="stable")[:most]
    before = np.cumsum(flat[order]) - flat[order]
    smallest = flat[order[before < flat.sum() * 2 / 3]].min(initial=np.inf)
    chosen = order[(flat[order] >= smallest * (1 - 1e-9)) & (flat[order] > 1e-6 * total)]
    return [tuple(map(int, np.unravel_index(k, residual.shape))) for k in chosen]
