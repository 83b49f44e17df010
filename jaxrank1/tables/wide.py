"""Read a grid as a two-way table: tell its labels from its counts, or ask."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jaxrank1.messages import NAME, check_choice, listing, note, option
from jaxrank1.tables import numerals
from jaxrank1.tables.edges import Line, rectangle
from jaxrank1.tables.grid import CHARACTER, Grid, transpose
from jaxrank1.tables.labels import Labels, settle
from jaxrank1.tables.long import means_count
from jaxrank1.tables.numerals import is_number, means_missing, rough_value

LABELS = ("both", "rows", "cols", "none")

_MOST_CODES = 20
_NAME_OF_CODES = re.compile(r"(.+[ _.])?(id|code|no|index|year|age|dose|level|group|class)\.?")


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

    columns = transpose(body)
    last = len(columns) - 1
    wordy = [j for j, column in enumerate(columns) if _is_wordy(column, first=j == 0)]
    ignored = []
    if header and not header[0] and wordy == [0, last] and last > 2:
        note(f"Left out as remarks: the last column, {listing(header[-1:])}.")
        ignored = [wordy.pop()]
    elif header and not header[0] and wordy and wordy[0] > 0:
        ignored = [0]  # R and pandas number the lines that they save.
    if labels is None:
        _refuse_long_form(header, columns, wordy, len(ignored))
        printed = grid.delimiter == " "
        stubs = wordy or ([0] if _starts_with_labels(header, columns, printed) else [])
    elif labels in ("both", "rows"):
        leading = range(max((j for j in wordy if j < last), default=-1) + 1)
        stubs = sorted({*leading, *wordy}.difference(ignored)) or [0]
    else:
        stubs = []
    data = sorted(set(range(last + 1)).difference(stubs, ignored))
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
            f"{option('labels', with_header)} if it is labels, or "
            f"{option('labels', without)} if it is counts."
        )
    return False


def _starts_with_labels(header: Line | None, columns: Sequence[Line], printed: bool) -> bool:
    """Whether a first column that has numbers in it holds the row labels."""
    column = columns[0]
    words = [cell for cell in column if not is_number(cell) and not means_missing(cell)]
    ordered = len(column) > 1 and _is_ordered(column)
    if header is None:
        doubtful = _counts_up(column) or (bool(words) and ordered)
    elif printed and not header[0] and not words and not _rises(column):
        header, doubtful = None, True  # A title may happen to have one word for each column.
    elif not header[0] or (words and ordered) or all(map(is_number, header[1:])):
        return bool(words) or not is_number(header[0])
    else:
        coded = _NAME_OF_CODES.fullmatch(header[0].casefold()) or _counts_up(sorted(column))
        doubtful = len(columns) > 2 and bool(ordered or coded)
    if doubtful:
        with_labels, without = ("both", "cols") if header else ("rows", "none")
        raise ValueError(
            f"The first column ({listing(column, 5)}) could be row labels or counts. Give "
            f"{option('labels', with_labels)} if it is labels, or "
            f"{option('labels', without)} if it is counts."
        )
    return False


def _refuse_long_form(
    header: Line | None, columns: Sequence[Line], wordy: list[int], ignored: int
) -> None:
    """Ask for column names if the lines look like cells or records, and not like rows."""
    height = len(columns[0])
    repetitive = [j for j, column in enumerate(columns) if 3 * len(set(column)) <= 2 * height]
    cornered = header is not None and not header[0]
    # A column that only numbers the lines is no sign of a two-way table.
    labelled = bool(wordy) or (cornered and not _counts_up(columns[0]))
    few = [j for j in repetitive if len(set(columns[j])) <= _MOST_CODES]
    tall = height >= (50 if labelled else (3 if header else 4) * len(columns))
    crossed = header is not None and not labelled and _cross(columns, repetitive)
    coded = (len(few) >= 2 and tall and not (cornered and wordy)) or crossed
    if len(wordy) > 1:
        reason = "Several of its columns hold text."
    elif wordy and wordy[0] in repetitive:
        reason = "Its row labels repeat."
    elif wordy and ignored < wordy[0] < len(columns) - 1:
        reason = f"It has text between numbers (or needs {option('delimiter', CHARACTER)})."
    elif header and repetitive and len(columns) > 2 and any(map(means_count, header)):
        reason = "Its lines look like the cells of a table, one a line."
    elif (
        coded
        and (header is not None or height >= 4 * len(columns))
        and (not labelled or height >= 50)
    ):
        reason = "Its columns repeat a few values, as the codes of categories do."
    else:
        return
    wide = ("both" if labelled or cornered else "cols") if header else None
    raise _long_form(header, reason, wide or ("rows" if wordy else "none"))


def _long_form(header: Line | None, reason: str, labels: str | None = None) -> ValueError:
    names = f"The columns are {listing(filter(None, header))}." if header else "Add a header."
    wide = f" If it is a two-way table, give {option('labels', labels)}." if labels else ""
    return ValueError(
        f"{reason} If each line is a record or a cell, name the columns with "
        f"{option('rows', NAME)}, {option('cols', NAME)} and, if there are counts, "
        f"{option('count', NAME)}. {names}{wide}"
    )


def _cross(columns: Sequence[Line], chosen: list[int]) -> bool:
    """Whether the chosen columns name a different cell on each line, and leave one for counts."""
    chosen = [j for j in chosen if j < len(columns) - 1]
    cells = set(zip(*(columns[j] for j in chosen), strict=True))
    possible = np.prod([float(len(set(columns[j]))) for j in chosen])
    return len(chosen) > 1 and len(cells) == len(columns[0]) >= possible * 0.6


def _is_wordy(column: Line, *, first: bool) -> bool:
    """Whether the column holds labels. Past the first, "<5" is a count that was withheld."""
    cells = set(column)
    numbers = sum(map(is_number, cells))
    words = [cell for cell in cells if not is_number(cell) and not means_missing(cell)]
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
