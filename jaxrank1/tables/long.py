"""Cross-tabulate a grid whose lines are cells (with a column of counts) or single records."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import compress, filterfalse

import numpy as np

from jaxrank1.messages import check_choice, listing, note, option, quote
from jaxrank1.tables import numerals
from jaxrank1.tables.edges import find_column, split_header
from jaxrank1.tables.grid import Grid, transpose
from jaxrank1.tables.labels import Labels, fault, tally
from jaxrank1.tables.numerals import is_number, means_missing, rough_value
from jaxrank1.tables.totals import means_total, remedy

MISSING = ("drop", "drop-blank", "keep")
SPELLINGS = ("merge", "keep")

_COUNT_NAME = re.compile(r"(.+[ _.])?(freq|frequency|counts?|n|weights?|wt|values?|size|len)")
# A column with more levels than this, nearly one a line, identifies people and not categories.
_MOST_UNSHARED_LEVELS = 50

Column = Sequence[str]


def means_count(name: str) -> bool:
    return _COUNT_NAME.fullmatch(name.casefold()) is not None


def tabulate(
    grid: Grid,
    factors: Sequence[str],
    *,
    count: str | int | None,
    totals: str | None,
    missing: str | None,
    spellings: str | None,
    decimal: str | None,
) -> tuple[np.ndarray, Labels]:
    """An array with one axis for each of the named columns, summed over all other columns."""
    check_choice("missing", missing, MISSING)
    check_choice("spellings", spellings, SPELLINGS)
    header, body = split_header(grid, factors)
    columns = transpose(body.lines)
    chosen = [find_column(header, name) for name in factors]
    once = count is None or (str(count) == "1" and "1" not in header)
    counted = [] if once else [find_column(header, str(count))]
    if len({*chosen, *counted}) < len(chosen) + len(counted):
        raise ValueError("One column is named twice. Each option needs a column of its own.")
    names = [header[j] for j in chosen]

    keep = np.ones(len(body.lines), bool)
    if once:
        weights = np.ones(len(body.lines))
        if count is None:
            _refuse_forgotten_counts(header, columns, chosen)
    else:
        weights = _counts(body, columns[counted[0]], decimal)
        if totals != "keep":
            keep &= ~_total_lines(body, columns, chosen, weights, totals)
    present = _present(body, [columns[j] for j in chosen], names, keep, missing, records=once)

    # Levels are taken before missing values go, so that a group with nothing left is still shown.
    coded = [
        _encode(list(compress(columns[j], known)), name, spellings)
        for j, name, known in zip(chosen, names, present, strict=True)
    ]
    keep &= present.all(axis=0)
    if not keep.any():
        raise ValueError(f"No line has a value in each of {listing(names)}.")
    places = [codes[keep[known]] for (_, codes), known in zip(coded, present, strict=True)]
    labels = Labels(tuple(found for found, _ in coded), tuple(names))
    return tally(places, weights[keep], labels, "keep" if once else totals)


def _refuse_forgotten_counts(header: Column, columns: list[Column], chosen: list[int]) -> None:
    """Counting each line of a long file once would give a table of ones."""
    distinct = [set(column) for column in columns]
    numeric = [
        j
        for j, cells in enumerate(distinct)
        if j not in chosen
        and header[j]
        and any(map(is_number, cells))
        and all(map(means_missing, filterfalse(is_number, cells)))
    ]
    suspects = [j for j in numeric if means_count(header[j])]
    if numeric and not suspects:
        height = len(columns[0])
        factors = [
            column
            for j, column in enumerate(columns)
            if j in chosen or (j != numeric[-1] and 2 * len(distinct[j]) <= height)
        ]
        possible = math.prod(len(set(column)) for column in factors)
        if height <= possible <= 2 * height and len(set(zip(*factors, strict=True))) == height:
            suspects = numeric[-1:]
    if suspects:
        name = header[suspects[-1]]
        raise ValueError(
            f"Column {quote(name)} looks like counts. Give {option('count', name)} to add them "
            f"up, or {option('count', 1)} to count each line once."
        )


def _counts(body: Grid, cells: Column, decimal: str | None) -> np.ndarray:
    counts = numerals.parse(cells, decimal, body.delimiter)
    if len(faults := np.flatnonzero(~(np.isfinite(counts) & (counts >= 0)))):
        i = faults[0]
        raise ValueError(f"The count on {body.describe(i)} {fault(counts[i], cells[i])}")
    numerals.check_units(cells)
    return counts


def _total_lines(
    body: Grid, columns: list[Column], chosen: list[int], counts: np.ndarray, totals: str | None
) -> np.ndarray:
    """The lines that say "Total" where it would not become a level of the table."""
    blank = np.any([[not cell for cell in columns[j]] for j in chosen], axis=0)
    found = np.zeros(len(counts), bool)
    for j, column in enumerate(columns):
        if words := set(filter(means_total, set(column))):
            found |= np.array([cell in words for cell in column]) & (blank | (j not in chosen))
    if found.any():
        line, rest = body.describe(int(found.argmax())), counts[~found].sum()
        copies = counts[found].sum() / rest if rest else 0
        if totals is None and not (copies > 0.5 and math.isclose(copies, round(copies))):
            raise ValueError(f"The total on {line} is not the sum of the other lines. {remedy()}")
        note(f"The totals were left out: {line}{' and others like it' * int(found.sum() > 1)}.")
    return found


def _present(
    body: Grid,
    columns: list[Column],
    names: list[str],
    keep: np.ndarray,
    missing: str | None,
    *,
    records: bool,
) -> np.ndarray:
    """For each factor, which of the kept lines have a value for it."""
    present = np.tile(keep, (len(columns), 1))
    for column, name, known in zip(columns, names, present, strict=True):
        absent = set(filter(means_missing, set(compress(column, keep)))) - {"-", "–", "—"}
        # "NA" can be Namibia, and a blank beside a count can be a merged cell.
        if missing is None and (doubtful := absent - {""} if records else absent):
            i = next(i for i, cell in enumerate(column) if keep[i] and cell in doubtful)
            raise ValueError(
                f"Column {quote(name)} is {quote(column[i]) if column[i] else 'blank'} on "
                f"{body.describe(i)}. Give {option('missing', 'drop')} to leave such lines out, "
                f"or {option('missing', 'keep')} to count that as a category."
            )
        absent = set() if missing == "keep" else absent if missing == "drop" else absent & {""}
        if absent:
            known &= [cell not in absent for cell in column]
    if lost := int(keep.sum() - present.all(axis=0).sum()):
        note(f"Left out for a missing value: {lost:,} of {keep.sum():,} lines.")
    return present


def _encode(column: Column, name: str, spellings: str | None) -> tuple[list[str], np.ndarray]:
    """The column's levels, in order of appearance or of value, and each line's level."""
    cells = list(dict.fromkeys(column))
    if len(cells) > max(_MOST_UNSHARED_LEVELS, 0.9 * len(column)):
        raise ValueError(
            f"Column {quote(name)} has {len(cells):,} different values on {len(column):,} lines, "
            "so it holds identifiers or measurements and not categories. Choose another column."
        )
    firsts: dict[str, str] = {}
    same = {
        cell: cell if spellings == "keep" else firsts.setdefault(_plain(cell), cell)
        for cell in cells
    }
    if spellings is None and (other := next((c for c in cells if same[c] != c), None)):
        raise ValueError(
            f"Column {quote(name)} has both {quote(same[other])} and {quote(other)}. Give "
            f"{option('spellings', 'merge')} if they are one category, or "
            f"{option('spellings', 'keep')} if they are two."
        )
    levels = list(dict.fromkeys(same.values()))
    if all(map(is_number, levels)):
        levels.sort(key=lambda level: rough_value(level) or 0.0)
    position = {level: k for k, level in enumerate(levels)}
    codes = {cell: position[level] for cell, level in same.items()}
    return levels, np.fromiter(map(codes.__getitem__, column), int, len(column))


def _plain(cell: str) -> str:
    """What is left of a label without its case, its spacing and a final period or .0."""
    folded = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    return re.sub(r"(?<=.)\.0*$", "", folded)
