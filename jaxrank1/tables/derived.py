"""Rows whose numbers were computed from other rows. Each search is linear in the rows."""

from collections.abc import Iterator

import numpy as np

from jaxrank1.tables.shares import fractional, last_place

# Below this, whole counts add up by chance too often for one unlabelled margin to mean much.
_SMALLEST_SUSPECT_TOTAL = 10
# The most sums, on an axis, that chance may be expected to give for one to count as a sign.
_COINCIDENCES = 0.02

SURE = ""
BY_CHANCE = "is the sum of the others"
SUM_OF_OTHERS = "looks like totals: it is the sum of the others"

Suspects = dict[int, str]
"""Positions along an axis, each with the reason to ask about it, or `SURE`."""


def find_sums(
    rows: np.ndarray, parts: np.ndarray, hinted: np.ndarray, named: np.ndarray
) -> tuple[Suspects, bool]:
    """The rows that are sums of `parts`: of all the others, or of a run just above or below.

    The flag says that one of them is the sum of all the others.
    """
    # A sum over a blank or negative cell proves nothing, and the cell gets its own message later.
    rows = rows[:, (rows[parts] >= 0).all(axis=0)]
    if not rows.size:
        return {}, False
    own, unit = np.where(np.isnan(rows), 0, rows), last_place(rows[parts])
    size, several = own.sum(axis=1), rows.shape[1] > 1
    rounded = hinted | (unit < 1) | (own.max(axis=1) == 100) | (abs(size - 100) <= 2)
    edge = np.arange(len(rows)) % (len(rows) - 1) == 0
    found: Suspects = {}
    proven, asked = False, parts
    for of_all, sums, terms in _candidates(np.where(parts[:, None], own, 0), size):
        gap = np.where(np.isnan(rows), 0, rows - sums)
        close = (abs(gap).sum(axis=1) <= 0.03 * size) & (size > 0)
        if not close.any():
            continue
        slack = rounded[:, None] * ((terms[:, None] + 1) * unit / 2 + 1e-6 * own)
        fits = (abs(gap) <= slack).all(axis=1) & close
        # Two counts of about x agree with a chance of about 1 in √(4πx).
        chance = np.minimum((2 * slack / unit + 1) / np.sqrt(4 * np.pi * own / unit + 1), 1)
        telling = several & (2 * len(rows) * chance.prod(axis=1) < _COINCIDENCES)
        for i in marked(fits & (hinted | (asked & (terms > 1) & (telling | (edge & of_all))))):
            if hinted[i] and (of_all or named[i] or (telling[i] and terms[i] > 1)):
                found[i] = SURE
            elif of_all and edge[i] and several:
                small = unit == 1 and size[i] < _SMALLEST_SUSPECT_TOTAL
                found.setdefault(i, BY_CHANCE if small else SUM_OF_OTHERS)
            elif terms[i] > 1 and (hinted[i] or _stands_out(own, i)):
                found.setdefault(i, "may be a pooled level or subtotal: it is the sum of others")
        if of_all and found:
            proven, asked = True, np.zeros_like(parts)
            found = {i: why for i, why in found.items() if why == SURE} or found
        elif of_all and rows.shape[1] > 2:
            near = ((gap >= 0) & (gap <= 0.02 * own) & (own >= 20)).all(axis=1)
            for i in marked(near & edge & parts & (terms > 1)):
                found.setdefault(i, "may be a base: it is just above the sum of the others")
    return found, proven


def _candidates(
    parts: np.ndarray, size: np.ndarray
) -> Iterator[tuple[bool, np.ndarray, np.ndarray]]:
    """For each row, three sums that it could be, and how many parts that aren't empty are in each.

    Running sums only rise, so a search finds the one run on each side that has the row's size.
    """
    upto = np.concatenate([np.zeros_like(parts[:1]), parts.cumsum(axis=0)])
    used = np.concatenate([[0], parts.any(axis=1).cumsum()])
    sizes, here = upto.sum(axis=1), np.arange(len(parts))

    def nearest(targets: np.ndarray) -> np.ndarray:
        return np.fmax(np.interp(targets, sizes, np.arange(len(sizes))), 0).round().astype(int)

    yield True, upto[-1] - parts, used[-1] - np.diff(used)
    start = np.minimum(nearest(sizes[:-1] - size), here)
    yield False, upto[:-1] - upto[start], used[:-1] - used[start]
    stop = np.maximum(nearest(sizes[1:] + size), here + 1)
    yield False, upto[stop] - upto[1:], used[stop] - used[1:]


def _stands_out(rows: np.ndarray, i: int) -> bool:
    """False in a made-up table of rank one, whose rows add up whenever their factors do."""
    beside = rows[i - 1 if i else 1]
    return not np.allclose(beside * rows[i].sum(), rows[i] * beside.sum(), rtol=1e-6, atol=0)


def find_percentages(rows: np.ndarray, among: np.ndarray) -> list[int]:
    """The rows that give others as percentages: every other row, the second half or the last."""
    at = np.flatnonzero(among)
    half = len(at) // 2
    for counts, shares in (
        (rows[at[: 2 * half : 2]], at[1::2]),
        (rows[at[:half]], at[half : 2 * half]),
        (rows[at[:-1]].sum(axis=0, keepdims=True), at[-1:]),
    ):
        given = rows[shares]
        if half < 2 or given.size < 3 or not 0 < given.max() <= 100:
            continue
        bases = counts.sum(axis=0), counts.sum(axis=1, keepdims=True), counts.sum()
        gap = min(np.nan_to_num(abs(100 * counts / base - given), nan=1).max() for base in bases)
        if gap <= 0.5 and gap <= last_place(given) / 2 + 1e-6 and (abs(counts - given) > 1).any():
            return shares.tolist()
    return []


def find_base_of_percentages(rows: np.ndarray, among: np.ndarray) -> list[int]:
    """The last or first row, if the others sum to 100 without it."""
    at = np.flatnonzero(among)
    if len(at) < 3 or rows.shape[1] < 2:
        return []
    rest = rows[at].sum(axis=0) - rows[at[[-1, 0]]]
    fits = ((abs(rest - 100) <= 1) & (rows[at[[-1, 0]]] >= 10)).all(axis=1)
    return at[[-1, 0]][fits][:1].tolist()


def find_statistics(rows: np.ndarray, among: np.ndarray) -> list[int]:
    """The rows with fractions, if several others are whole and these are not just odd cells."""
    fractions = fractional(rows).sum(axis=1) * among
    filled = (rows > 0).sum(axis=1)
    whole, broken = marked(among & (filled > 0) & (fractions == 0)), marked(fractions > 0)
    if len(whole) < 2 or not broken or len(broken) > 2 * len(whole):
        return []
    trailing = broken[0] > whole[-1] and len(broken) < len(whole)
    return broken if trailing or 2 * fractions.sum() >= filled[broken].sum() else []


def marked(marks: np.ndarray) -> list[int]:
    return np.flatnonzero(marks).tolist()
