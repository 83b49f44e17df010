"""Find what people add to a table: totals, subtotals, bases, percentages and statistics.

Read as data, these hide its dependence. A row, a column or any other slice is judged by two
signs, its name and its numbers. With both it is left out, and with one the user is asked.
"""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxrank1.messages import note, option, quote
from jaxrank1.tables.shares import fractional, last_place, means_percent

_SUM = (
    "totals?|totale[ns]?|totaal|totalt|sums?|summe|summa|suma|somme|som|soma|gesamt|insgesamt"
    "|gesamtergebnis|razem|celkem|toplam|итого|всего|合计|总计|合計|総計|計|합계|σ"
)
_MEANS_TOTAL = re.compile(
    rf"\W*((grand|sub|rows?|col|columns?)\W?)?({_SUM})\W*(n\W*)?|.+[ _](sub\W?)?totals?"
)
_MEANS_SUMMARY = re.compile(
    r"mean|median|(un)?weighted (n|base)|sample size|year|rank|(.+[ _])?(id|code)"
)
# "All" and "Total knee" can be categories, and "N" can be "no", so these need the numbers' word.
_MAY_MEAN_TOTAL = re.compile(rf"\W*(sub\W?)?({_SUM}|all|overall|margins?|marginal)\b.*")
_MAY_MEAN_BASE = re.compile(r"\W*(n|base|all|overall|both|(all|both) \w+|persons|respondents)\W*")

# Below this, whole counts add up by chance too often for one unlabelled margin to mean much.
_SMALLEST_SUSPECT_TOTAL = 10
# The most sums, on an axis, that chance may be expected to give for one to count as a sign.
_COINCIDENCES = 0.02

_SURE = ""
_BY_CHANCE = "is the sum of the others"
_SUM_OF_OTHERS = "looks like totals: it is the sum of the others"

Suspects = dict[int, str]
"""Positions along an axis, each with the reason to ask about it, or `_SURE`."""


def means_total(label: str) -> bool:
    return _MEANS_TOTAL.fullmatch(label.strip().casefold()) is not None


def remedy() -> str:
    return (
        f"Give {option('totals', 'drop')} to leave out what is not counts, or "
        f"{option('totals', 'keep')} to read all as data."
    )


def data_positions(
    values: np.ndarray,
    texts: Sequence[Sequence[str] | None],
    nouns: Sequence[str],
    totals: str | None,
    *,
    typed_in: bool = False,
) -> list[np.ndarray]:
    """For each axis, the positions that hold data.

    `texts` are the labels along each axis, or None to pass it over, and `nouns` say what its
    slices are called. `typed_in` marks a two-way table as somebody laid it out, where fractions
    beside whole numbers are a sign too.
    """
    found: list[Suspects] = [{} for _ in values.shape]
    for k, labels in enumerate(texts if totals != "keep" and values.size else ()):
        if labels is not None and len(labels) > 1:
            with np.errstate(all="ignore"):
                rows = np.moveaxis(values, k, 0).reshape(len(labels), -1)
                found[k] = _suspects(np.where(np.isfinite(rows), rows, np.nan), labels, typed_in)
    if totals is None and sum(map(bool, found)) == 1:
        found = [{i: why for i, why in axis.items() if why != _BY_CHANCE} for axis in found]

    def name(k: int, i: int) -> str:
        return f"{nouns[k]} {quote((texts[k] or ())[i])}"

    doubts = [(k, i, why) for k, axis in enumerate(found) for i, why in axis.items() if why]
    if totals is None and doubts:
        margins = [(k, i) for k, i, why in doubts if why in (_BY_CHANCE, _SUM_OF_OTHERS)]
        if len(margins) > 1:
            both = " and the ".join(f"{'last' if i else 'first'} {nouns[k]}" for k, i in margins)
            raise ValueError(f"The {both} look like totals: each {_BY_CHANCE}. {remedy()}")
        k, i, why = doubts[0]
        more = f" So may {len(doubts) - 1:,} more be no counts." if len(doubts) > 1 else ""
        raise ValueError(f"The {name(k, i)} {why}.{more} {remedy()}")
    if dropped := [name(k, i) for k, axis in enumerate(found) for i in sorted(axis)]:
        rest = f" and {len(dropped) - 8:,} more" if len(dropped) > 8 else ""
        note(f"The totals were left out: {', '.join(dropped[:8])}{rest}.")
    return [np.delete(np.arange(n), [*axis]) for n, axis in zip(values.shape, found, strict=True)]


def _suspects(rows: np.ndarray, labels: Sequence[str], typed_in: bool) -> Suspects:
    folded = [label.strip().casefold() for label in labels]

    def matching(test: Callable[[str], object]) -> np.ndarray:
        """A name that all slices share tells nothing about any one."""
        marks = np.array([bool(test(label)) for label in folded])
        return marks & ~marks.all()

    total = matching(_MEANS_TOTAL.fullmatch)
    summary = matching(_MEANS_SUMMARY.fullmatch) | matching(means_percent)
    hinted = total | matching(_MAY_MEAN_TOTAL.fullmatch)
    found = dict.fromkeys(_positions(summary), "has the name of a summary, and not of counts")
    found |= dict.fromkeys(_positions(total), "has the name of a total, but doesn't add up")
    if typed_in:
        percentages = _percentages(rows, ~total)
        found |= {i: _SURE if summary[i] else "holds percentages of counts" for i in percentages}

    def others() -> np.ndarray:
        return ~np.isin(np.arange(len(rows)), [*found])

    # Subtotals come first, because a grand total is the sum of what is left without them.
    for _ in range(2):
        sums = _sums(rows, others(), hinted, total)
        found |= sums
        if not sums or not hinted.any():
            break
    for i in _positions(matching(_MAY_MEAN_BASE.fullmatch) & others()):
        rest = rows[others() & (np.arange(len(rows)) != i)]
        sizes = np.nansum(rest, axis=0)
        covers = not (rows[i] < 0.9 * sizes).any() or (abs(sizes - 100) <= 2).all()
        if covers and sizes.any() and len(rest) > (folded[i] == "n"):
            found[i] = "may be the base of the others, and not a category"
            break
    if typed_in:
        found |= dict.fromkeys(
            _statistics(rows, others()),
            "has fractions beside whole counts, which may be statistics or percentages",
        )
    return found


def _sums(rows: np.ndarray, parts: np.ndarray, hinted: np.ndarray, named: np.ndarray) -> Suspects:
    """The rows that are sums of `parts`: of all the others, or of a run just above or below."""
    # A sum over a blank or negative cell proves nothing, and the cell gets its own message later.
    rows = rows[:, (rows[parts] >= 0).all(axis=0)]
    if not rows.size:
        return {}
    own, unit = np.nan_to_num(rows), last_place(rows[parts])
    size, several = own.sum(axis=1), rows.shape[1] > 1
    rounded = hinted | (unit < 1) | (own.max(axis=1) == 100) | (abs(size - 100) <= 2)
    edge = np.isin(np.arange(len(rows)), (0, len(rows) - 1))
    found: Suspects = dict.fromkeys(_positions(named & np.isnan(rows).all(axis=1)), _SURE)
    for of_all, sums, terms in _candidates(np.where(parts[:, None], own, 0), size):
        gap = np.nan_to_num(rows - sums)
        slack = rounded[:, None] * ((terms[:, None] + 1) * unit / 2 + 1e-6 * own)
        fits = (abs(gap) <= slack).all(axis=1) & (abs(gap).sum(axis=1) <= 0.03 * size) & (size > 0)
        # Two counts of about x agree with a chance of about 1 in √(4πx).
        chance = np.minimum((2 * slack / unit + 1) / np.sqrt(4 * np.pi * own / unit + 1), 1)
        telling = several & (2 * len(rows) * chance.prod(axis=1) < _COINCIDENCES)
        for i in _positions(fits & (hinted | (parts & (terms > 1) & (telling | (edge & of_all))))):
            if hinted[i] and (of_all or named[i] or (telling[i] and terms[i] > 1)):
                found[i] = _SURE
            elif of_all and edge[i] and several:
                small = unit == 1 and size[i] < _SMALLEST_SUSPECT_TOTAL
                found.setdefault(i, _BY_CHANCE if small else _SUM_OF_OTHERS)
            elif terms[i] > 1 and (hinted[i] or _stands_out(own, i)):
                found.setdefault(i, "may be a pooled level or subtotal: it is the sum of others")
        if of_all and rows.shape[1] > 2:
            near = ((gap >= 0) & (gap <= 0.02 * own) & (own >= 20)).all(axis=1)
            for i in _positions(near & edge & parts & (terms > 1)):
                found.setdefault(i, "may be a base: it is just above the sum of the others")
    return found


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
        return np.nan_to_num(np.interp(targets, sizes, np.arange(len(sizes)))).round().astype(int)

    yield True, upto[-1] - parts, used[-1] - np.diff(used)
    start = np.minimum(nearest(sizes[:-1] - size), here)
    yield False, upto[:-1] - upto[start], used[:-1] - used[start]
    stop = np.maximum(nearest(sizes[1:] + size), here + 1)
    yield False, upto[stop] - upto[1:], used[stop] - used[1:]


def _stands_out(rows: np.ndarray, i: int) -> bool:
    """False in a made-up table of rank one, whose rows add up whenever their factors do."""
    beside = rows[i - 1 if i else 1]
    return not np.allclose(beside * rows[i].sum(), rows[i] * beside.sum(), rtol=1e-6, atol=0)


def _percentages(rows: np.ndarray, among: np.ndarray) -> list[int]:
    """Every other row, if each gives the one before it as percentages of some margin."""
    positions = np.flatnonzero(among)[: np.count_nonzero(among) // 2 * 2]
    counts, shares = rows[positions[::2]], rows[positions[1::2]]
    if len(counts) < 2 or not shares.any():
        return []
    bases = counts.sum(axis=0), counts.sum(axis=1, keepdims=True), counts.sum()
    slack = last_place(shares) / 2 + 1e-6
    fits = any((abs(100 * counts / base - shares) <= slack).all() for base in bases)
    return positions[1::2].tolist() if fits and (abs(counts - shares) > 1).any() else []


def _statistics(rows: np.ndarray, among: np.ndarray) -> list[int]:
    """The rows with fractions, if several others are whole and these are not just odd cells."""
    fractions = fractional(rows).sum(axis=1) * among
    filled = (rows > 0).sum(axis=1)
    whole, broken = _positions(among & (filled > 0) & (fractions == 0)), _positions(fractions > 0)
    if len(whole) < 2 or not broken or len(broken) > 2 * len(whole):
        return []
    trailing = broken[0] > whole[-1] and len(broken) < len(whole)
    return broken if trailing or 2 * fractions.sum() >= filled[broken].sum() else []


def _positions(marks: np.ndarray) -> list[int]:
    return np.flatnonzero(marks).tolist()
