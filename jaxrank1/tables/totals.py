"""Find what people add to a table: totals, subtotals, bases, percentages and statistics.

Read as data, these hide its dependence. A row, a column or any other slice is judged by two
signs, its name and its numbers. With both it is left out, and with one the user is asked.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from jaxrank1.messages import note, option, quote
from jaxrank1.tables.derived import (
    BY_CHANCE,
    SUM_OF_OTHERS,
    SURE,
    Suspects,
    find_base_of_percentages,
    find_percentages,
    find_statistics,
    find_sums,
    marked,
)
from jaxrank1.tables.shares import means_percent

_SUM = (
    "totals?|totale[ns]?|totaal|totalt|sums?|summe|summa|suma|somme|som|soma|gesamt|insgesamt"
    "|gesamtergebnis|razem|celkem|toplam|итого|всего|合计|总计|合計|総計|計|합계|σ"
)
_MEANS_TOTAL = re.compile(
    rf"\W*((grand|sub|rows?|col|columns?)\W?)?({_SUM})\W*(n\W*)?|.+[ _](sub\W?)?totals?"
)
_MEANS_SUMMARY = re.compile(
    r"mean|median|share|rate|(un)?weighted (n|base)|sample size|year|rank|(.+[ _])?(id|code)"
)
# "All" and "Total knee" can be categories, and "N" can be "no", so these need the numbers' word.
_MAY_MEAN_TOTAL = re.compile(rf"\W*(sub\W?)?({_SUM}|all|overall|margins?|marginal)\b.*")
_MAY_MEAN_BASE = re.compile(r"\W*(n|base|all|overall|both|(all|both) \w+|persons|respondents)\W*")


def means_total(label: str) -> bool:
    return _MEANS_TOTAL.fullmatch(label.strip().casefold()) is not None


def may_mean_total(label: str) -> bool:
    folded = label.strip().casefold()
    return means_total(label) or bool(
        _MAY_MEAN_TOTAL.fullmatch(folded) or re.match(r"both\b", folded)
    )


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
        found = [{i: why for i, why in axis.items() if why != BY_CHANCE} for axis in found]

    def name(k: int, i: int) -> str:
        return f"{nouns[k]} {quote((texts[k] or ())[i])}"

    doubts = [(k, i, why) for k, axis in enumerate(found) for i, why in axis.items() if why]
    if totals is None and doubts:
        margins = [(k, i) for k, i, why in doubts if why in (BY_CHANCE, SUM_OF_OTHERS)]
        if len(margins) > 1:
            both = " and the ".join(f"{'last' if i else 'first'} {nouns[k]}" for k, i in margins)
            raise ValueError(f"The {both} look like totals: each {BY_CHANCE}. {remedy()}")
        k, i, why = doubts[0]
        more = f" In all, {len(doubts):,} are in doubt." if len(doubts) > 1 else ""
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
    found = dict.fromkeys(marked(summary), "has the name of a summary, and not of counts")
    found |= dict.fromkeys(marked(total), "has the name of a total, but doesn't add up")
    found |= dict.fromkeys(marked(total & np.isnan(rows).all(axis=1)), SURE)
    if typed_in:
        percentages = find_percentages(rows, ~total)
        found |= {i: SURE if summary[i] else "may hold percentages" for i in percentages}

    def others() -> np.ndarray:
        marks = np.ones(len(rows), bool)
        marks[[*found]] = False
        return marks

    # A sum of all the other rows shows that they are data. Without one, subtotals go first,
    # since a grand total is the sum of what they leave.
    sums, proven = find_sums(rows, others(), hinted, total)
    found |= sums
    if sums:
        more, _ = find_sums(rows, others(), hinted, total)
        found |= {i: why for i, why in more.items() if hinted[i] or not proven}
    for i in [] if proven else marked(matching(_MAY_MEAN_BASE.fullmatch) & others()):
        rest = rows[others() & (np.arange(len(rows)) != i)]
        sizes = np.nansum(rest, axis=0)
        covers = not (rows[i] < 0.9 * sizes).any()
        if covers and sizes.any() and (folded[i] != "n" or (typed_in and len(rest) > 1)):
            found[i] = "may be the base of the others, and not a category"
            break
    if typed_in and not proven:
        bases = find_base_of_percentages(rows, others())
        found |= dict.fromkeys(bases, "may be the base of percentages: the others sum to 100")
    if typed_in:
        found |= dict.fromkeys(
            find_statistics(rows, others()),
            "has fractions beside whole counts, which may be statistics or percentages",
        )
    return found
