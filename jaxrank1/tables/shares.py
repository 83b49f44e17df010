"""Tell counts from percentages and weights, which don't give the sample size."""

import re

import numpy as np

from jaxrank1.messages import option
from jaxrank1.tables.labels import Doubt
from jaxrank1.tables.reading import Question

_MEANS_COUNT = re.compile(r"(.+[ _.])?(freq|frequency|counts?|n|size|len|cases)")
_MEANS_WEIGHT = re.compile(
    r".*(weight|wgt|wght|gewicht|pond).*|.*wt\d*|wt[_a-z\d]+|w\d*|poids|peso"
)
# "10%" and "under 5 percent" are categories.
_MEANS_PERCENT = re.compile(
    r"\D*%\D*|.*\(%\)|(\D*[\W_])?(percent(age)?s?|pct|proportions?)([\W_]\D*)?"
)


def means_count(name: str) -> bool:
    return _MEANS_COUNT.fullmatch(name.casefold()) is not None and not means_weight(name)


def means_weight(name: str) -> bool:
    folded = name.casefold()
    return _MEANS_WEIGHT.fullmatch(folded) is not None and "unweighted" not in folded


def means_percent(name: str) -> bool:
    return _MEANS_PERCENT.fullmatch(name.casefold()) is not None


def fractional(values: np.ndarray) -> np.ndarray:
    """Counts that were scaled and scaled back may be off in their last digits."""
    return abs(values - np.round(values)) > 1e-12 * abs(values)


def last_place(values: np.ndarray) -> float:
    """What the values were rounded to: 1, 0.1, 0.01, ..."""
    finite = values[np.isfinite(values)]
    for digits in range(9):
        if not fractional(finite * 10.0**digits).any():
            return 10.0**-digits
    return 1e-9 * float(abs(finite).max())


def judge_unit(
    tables: np.ndarray, unit: str | None, *, percent: bool = False, counted: bool = False
) -> Doubt | None:
    """Refuse percentages within rows or columns, and say whether the rest are shares.

    `tables` has one table for each position on its first axis. `percent` says that signs or
    names mark the values as percentages, and `counted` that whole values are surely counts.
    """
    if unit is not None:
        return "shares" if unit == "shares" else None
    with np.errstate(all="ignore"):
        within = [
            noun
            for axis, noun in ((-1, "row"), (-2, "column"))
            if _each_sums_to_a_whole(np.moveaxis(tables, axis, -1), counted and not percent)
        ]
        sums = tables.reshape(len(tables), -1).sum(axis=1)
    if within or (percent and tables.max() <= 100 and sums.max() > 110):
        noun = within[0] if within else "row or column"
        raise Question(
            f"These look like percentages or proportions within each {noun}, so the {noun} totals "
            f"are lost, and π depends on them. Use the counts. If these are counts, give "
            f"{option('unit', 'counts')}; to fit them as they stand, with the same weight for "
            f"each {noun}, give {option('unit', 'shares')}."
        )
    if percent:
        return "shares"
    return "hundred" if not counted and about_a_hundred(sums[sums > 0]) else None


def about_a_hundred(totals: np.ndarray) -> bool:
    """Whether these could be the totals of rounded percentages."""
    return totals.size > 0 and bool((abs(totals - 100) <= 2).all())


def _each_sums_to_a_whole(values: np.ndarray, counted: bool) -> bool:
    """Whether the sums along the last axis are all 100, or all 1, as far as rounding shows."""
    lines = values.reshape(-1, values.shape[-1])
    lines = lines[lines.any(axis=1)]
    if min(lines.shape) < 2 or not (abs(lines[0].sum() / [100, 1] - 1) <= 0.03).any():
        return False
    place = last_place(lines)
    # If the lines are all alike, π is 1 whatever their totals.
    if (lines == lines[0]).all() or (place == 1 and counted):
        return False
    slack = 2.5 * place * np.sqrt(lines.shape[1] / 12) + 1e-6
    wholes = (100,) if place == 1 else (100, 1)
    return any((abs(lines.sum(axis=1) - x) <= min(slack, 0.03 * x)).all() for x in wholes)
