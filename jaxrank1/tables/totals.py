"""Find the margins that people leave on a table. Read as data, they hide its dependence."""

import re
from collections.abc import Sequence

import numpy as np

from jaxrank1.messages import check_choice, note, option, quote

TOTALS = ("drop", "keep")

_WORDS = (
    "totals?|totale[ns]?|totaal|totalt|sums?|summe|summa|suma|somme|som|soma|gesamt|insgesamt"
    "|gesamtergebnis|razem|celkem|toplam|итого|всего|合计|总计|合計|総計|計|합계|σ"
)
_SUMMARIES = "%|percent|percentage|pct|proportion|mean"
_MEANS_TOTAL = re.compile(
    rf"((grand|sub|rows?|col|columns?)\W?)?({_WORDS}|{_SUMMARIES})\W*|.+[ _]totals?"
)
# "All" and "Total knee" can be categories, so the numbers have to agree as well.
_MAY_MEAN_TOTAL = re.compile(rf"\W*({_WORDS}|all|overall|margins?|marginal)\b.*")

# Below this, whole counts add up by chance too often for one unlabelled margin to mean much.
_SMALLEST_SUSPECT_TOTAL = 10


def remedy() -> str:
    return (
        f"Give {option('totals', 'drop')} to leave totals out, or {option('totals', 'keep')} to "
        "read all as data."
    )


def means_total(label: str) -> bool:
    return _MEANS_TOTAL.fullmatch(label.strip().casefold()) is not None


def data_positions(
    values: np.ndarray,
    texts: Sequence[Sequence[str]],
    nouns: Sequence[str],
    totals: str | None,
) -> list[np.ndarray]:
    """For each axis, the positions that hold data and not totals.

    `texts` are the labels along each axis, and `nouns` say what a slice of it is called.
    A slice that is labelled as a total and adds up is left out. With one of the two signs
    alone, `totals` has to settle it. A NaN in a margin is ignored.
    """
    check_choice("totals", totals, TOTALS)
    if totals == "keep" or values.size == 0:
        return [np.arange(size) for size in values.shape]

    slices = [np.moveaxis(values, k, 0).reshape(n, -1) for k, n in enumerate(values.shape)]
    labelled = [_labelled(rows, labels) for rows, labels in zip(slices, texts, strict=True)]
    summing = [
        [] if found else _unlabelled(rows) for rows, found in zip(slices, labelled, strict=True)
    ]
    if totals is None and sum(map(bool, [*labelled, *summing])) == 1:
        summing = [
            [i for i in found if not _could_be_chance(rows[i])]
            for rows, found in zip(slices, summing, strict=True)
        ]

    sure = [
        f"{nouns[k]} {quote(texts[k][i])}"
        for k, found in enumerate(labelled)
        for i, adds_up in found.items()
        if adds_up
    ]
    unequal = [
        f"{nouns[k]} {quote(texts[k][i])}"
        for k, found in enumerate(labelled)
        for i, adds_up in found.items()
        if not adds_up
    ]
    unnamed = [
        f"the {'last' if i else 'first'} {nouns[k]}"
        for k, found in enumerate(summing)
        for i in found
    ]
    if totals is None and unequal:
        raise ValueError(
            f"The {unequal[0]} has the name of a total or summary, but is not the sum of the "
            f"others. {remedy()}"
        )
    if totals is None and unnamed:
        verb = "look like totals: each is" if len(unnamed) > 1 else "looks like totals: it is"
        subject = " and ".join(unnamed)
        raise ValueError(f"T{subject[1:]} {verb} the sum of the others. {remedy()}")
    if dropped := sure + unequal + unnamed:
        note(f"The totals were left out: {' and '.join(dropped)}.")
    return [
        np.delete(np.arange(size), [*labelled[k], *summing[k]])
        for k, size in enumerate(values.shape)
    ]


def rows_before_statistics(values: np.ndarray, rows: Sequence[str], totals: str | None) -> int:
    """How many rows are data, if fractions such as χ² and p follow whole counts."""
    fractional = (np.isfinite(values) & (values != np.round(values))).any(axis=1)
    counted = int(fractional.argmax())
    if totals == "keep" or 2 * counted <= len(values) or not fractional[counted:].all():
        return len(values)
    if totals is None:
        raise ValueError(
            f"From row {quote(rows[counted])} on there are fractions, below whole counts, so these "
            f"may be statistics and not data. {remedy()}"
        )
    note(f"Left out as statistics: the rows from {quote(rows[counted])} on.")
    return counted


def _labelled(rows: np.ndarray, labels: Sequence[str]) -> dict[int, bool]:
    """The rows that are labelled as totals, and whether each is the sum of the rest."""
    named = [i for i, label in enumerate(labels) if means_total(label)]
    found = {i: _adds_up(rows[i], np.delete(rows, named, 0), rounded=True) for i in named}
    for i, label in enumerate(labels):
        hinted = i not in found and _MAY_MEAN_TOTAL.fullmatch(label.casefold())
        if hinted and _adds_up(rows[i], np.delete(rows, [*named, i], 0), rounded=True):
            found[i] = True
    return found


def _unlabelled(rows: np.ndarray) -> list[int]:
    """The last or first row, if it is the sum of two or more others."""
    if np.count_nonzero(rows.any(axis=1)) < 3 or rows.shape[1] < 2:
        return []
    for i in (len(rows) - 1, 0):
        percentages = np.nanmax(rows[i], initial=0) == 100 or abs(np.nansum(rows[i]) - 100) <= 2
        if _adds_up(rows[i], np.delete(rows, i, 0), rounded=percentages or not _whole(rows)):
            return [i]
    return []


def _adds_up(total: np.ndarray, parts: np.ndarray, *, rounded: bool) -> bool:
    given = np.isfinite(total)
    total, parts = total[given], parts[:, given]
    if not total.any():
        return False
    # A sum over a blank cell proves nothing, and the blank gets its own message later.
    known = np.isfinite(parts).all(axis=0)
    gap = np.abs(total[known] - parts[:, known].sum(axis=0))
    if not rounded:
        return bool(known.any() and not gap.any())
    unit = next((10.0**-d for d in range(10) if _whole(parts * 10.0**d)), 0.0)
    slack = (len(parts) + 1) * unit / 2 + 1e-6 * total[known]
    return bool(known.any() and (gap <= slack).all() and gap.sum() <= 0.03 * total[known].sum())


def _could_be_chance(total: np.ndarray) -> bool:
    return _whole(total) and np.nansum(total) < _SMALLEST_SUSPECT_TOTAL


def _whole(values: np.ndarray) -> bool:
    finite = values[np.isfinite(values)]
    return bool(np.allclose(finite, np.round(finite), rtol=1e-12, atol=0))
