"""Read a grid as a two-way table: tell its labels from its counts, or ask."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jaxrank1.tables import numerals
from jaxrank1.tables.edges import Line, rectangle
from jaxrank1.tables.grid import Grid
from jaxrank1.tables.labels import Labels, settle
from jaxrank1.tables.long import means_count
from jaxrank1.tables.messages import check_choice, listing, note
from jaxrank1.tables.numerals import is_number, means_missing, rough_value

LABELS = ("both", "rows", "cols", "none")


def read_wide(
    grid: Grid, *, labels: str | None, totals: str | None, decimal: str | None
) -> tuple[np.ndarray, Labels]:
    """`labels` says which labels the table has; None works it out, or asks."""
    check_choice("labels", labels, LABELS)
    if not any(is_number(cell) for line in grid.lines for cell in line):
        raise _long_form(grid.lines[0], "It holds no counts.")
    lines, named = rectangle(grid)
    has_header = labels in ("both", "cols") if labels else named or _starts_with_header(lines)
    header, body = (lines[0], lines[1:]) if has_header else (None, lines[named:])
    if not body:
        raise ValueError("It has a header, but no counts.")

    columns = list(zip(*body, strict=True))
    wordy = [j for j, column in enumerate(columns) if _is_wordy(column, first=j == 0)]
    if header and not header[0] and wordy == [0, len(columns) - 1] and len(columns) > 3:
        note(f"Left out as remarks: the last column, {listing(header[-1:])}.")
        columns, wordy = columns[:-1], [0]
    if labels is None:
        _refuse_long_form(header, columns, wordy)
        stubs = wordy or ([0] if _starts_with_labels(header, columns[0]) else [])
    else:
        stubs = (wordy or [0]) if labels in ("both", "rows") else []
    data = [j for j in range(len(columns)) if j not in stubs]
    if not data:
        raise ValueError("It has labels, but no counts.")

    cells = np.array(body, object)[:, data]
    values = numerals.parse(list(cells.flat), decimal, grid.delimiter).reshape(cells.shape)
    numbered = Labels.numbered(cells.shape, start=1).levels
    rows = [" / ".join(filter(None, (line[j] for j in stubs))) for line in body]
    name = " / ".join(filter(None, (header[j] for j in stubs))) if header else ""
    found = Labels(
        (rows if stubs else numbered[0], [header[j] for j in data] if header else numbered[1]),
        (name or None, None),
    )
    values, found = settle(values, found, totals, cells)
    numerals.check_units(list(cells.flat))
    for axis, noun in enumerate(("rows", "columns")):
        if repeated := [text for text, n in Counter(found.texts(axis)).items() if n > 1]:
            note(f"Several {noun} are labelled {listing(repeated)}. They were kept apart.")
    return values, found


def _starts_with_header(lines: Sequence[Line]) -> bool:
    """Whether a first line that has numbers in it holds the column labels."""
    corner, *rest = lines[0]
    below = [line[0] for line in lines[1:]]
    if not below or not rest:
        return False
    if not corner and all(below[:-1]) and below[0]:
        if _rises(rest) or _rises(below) or not all(map(is_number, below)):
            return True
        doubtful = True  # Or else the first count is missing.
    elif any(map(means_missing, rest)):
        return False
    elif is_number(corner) and all(map(is_number, rest)):
        doubtful = _counts_up(lines[0])
    elif not is_number(corner) and all(map(is_number, below)):
        return bool(corner)
    elif all(map(is_number, rest)):
        doubtful = _is_ordered(rest)
    else:
        words = [j for j, cell in enumerate(lines[0]) if j and not is_number(cell)]
        if not any(is_number(line[j]) for line in lines[1:] for j in words):
            return False
        if _is_ordered(rest) and not is_number(corner):
            return True
        doubtful = True
    if doubtful:
        with_header, without = ("cols", "none") if is_number(corner) else ("both", "rows")
        without = without if corner else "none"
        raise ValueError(
            f"The first line ({listing(lines[0], 5)}) could be column labels or counts. Give "
            f'`labels="{with_header}"` if it is labels, or `labels="{without}"` if it is counts.'
        )
    return False


def _starts_with_labels(header: Line | None, column: Line) -> bool:
    """Whether a first column that has numbers in it holds the row labels."""
    words = [cell for cell in column if not is_number(cell) and not means_missing(cell)]
    if header is None:
        doubtful = _counts_up(column) or (bool(words) and _is_ordered(column))
    elif (
        not header[0]
        or (not is_number(header[0]) and all(map(is_number, header[1:])))
        or (words and _is_ordered(column))
    ):
        return True
    else:
        doubtful = _is_ordered(column) and len(column) > 1
    if doubtful:
        with_labels, without = ("both", "cols") if header else ("rows", "none")
        raise ValueError(
            f"The first column ({listing(column, 5)}) could be row labels or counts. Give "
            f'`labels="{with_labels}"` if it is labels, or `labels="{without}"` if it is counts.'
        )
    return False


def _refuse_long_form(header: Line | None, columns: Sequence[Line], wordy: list[int]) -> None:
    """Ask for column names if the lines look like cells or records, and not like rows."""
    height = len(columns[0])
    repetitive = [j for j, column in enumerate(columns) if 3 * len(set(column)) <= 2 * height]
    # A column that only numbers the lines is no sign of a two-way table.
    counter = _counts_up(columns[0]) or any(re.search(r"\d", cell) for cell in columns[0])
    labelled = bool(wordy) or (header is not None and not header[0] and not counter)
    coded = len(repetitive) >= 2 and (height >= 4 * len(columns) or _cross(columns, repetitive))
    if len(wordy) > 1:
        reason = "Several of its columns hold text."
    elif wordy and wordy[0] in repetitive:
        reason = "Its row labels repeat."
    elif header and repetitive and len(columns) > 2 and any(map(means_count, header)):
        reason = "Its lines look like the cells of a table, one a line."
    elif coded and (header is not None or height >= 8) and (not labelled or height >= 50):
        reason = "Its columns repeat a few values, as the codes of categories do."
    else:
        return
    wide = ("both" if labelled or (header and not header[0]) else "cols") if header else None
    raise _long_form(header, reason, wide or ("rows" if wordy else "none"))


def _long_form(header: Line | None, reason: str, labels: str | None = None) -> ValueError:
    names = f"The columns are {listing(filter(None, header))}." if header else "Add a header."
    wide = f' If it is a two-way table as it stands, give `labels="{labels}"`.' if labels else ""
    return ValueError(
        f"{reason} If each line is a record or a cell, name the columns with `rows=NAME`, "
        f"`cols=NAME` and, if there are counts, `count=NAME`. {names}{wide}"
    )


def _cross(columns: Sequence[Line], chosen: list[int]) -> bool:
    """Whether the chosen columns name a different cell on each line, and leave one for counts."""
    chosen = [j for j in chosen if j < len(columns) - 1]
    cells = set(zip(*(columns[j] for j in chosen), strict=True))
    possible = np.prod([float(len(set(columns[j]))) for j in chosen])
    return len(cells) == len(columns[0]) >= possible * 0.6


def _is_wordy(column: Line, *, first: bool) -> bool:
    """Whether the column holds labels. Past the first, "<5" is a count that was withheld."""
    numbers = sum(map(is_number, column))
    words = [cell for cell in column if not is_number(cell) and not means_missing(cell)]
    if first:
        return len(words) >= max(numbers, 1)
    return not numbers and not all(word[0] in "<*#" or word in "xX" for word in words)


def _is_ordered(cells: Line) -> bool:
    """Whether the numbers among the cells rise or fall throughout, as numeric labels do."""
    return _rises(cells) or _rises(cells[::-1])


def _rises(cells: Line) -> bool:
    values = [value for cell in cells if (value := rough_value(cell)) is not None]
    return all(a < b for a, b in pairwise(values))


def _counts_up(cells: Line) -> bool:
    """Whether the cells run 0, 1, 2, ... or 1, 2, 3, 4, ... or through consecutive years."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    start = int(cells[0])
    enough = 2 if 1900 <= start <= 2100 else 3 if start == 0 else 4
    return len(cells) >= enough and all(int(a) + 1 == int(b) for a, b in pairwise(cells))
