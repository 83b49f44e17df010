"""Find a two-way table in a grid: its header, its row labels and its counts."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jaxrank1.tables import numerals
from jaxrank1.tables.grid import Grid
from jaxrank1.tables.labels import Labels, settle
from jaxrank1.tables.long import means_count
from jaxrank1.tables.messages import check_choice, listing, note
from jaxrank1.tables.numerals import is_number, means_missing, rough_value

LABELS = ("both", "rows", "cols", "none")

Line = Sequence[str]


def read_wide(
    grid: Grid, *, labels: str | None, totals: str | None, decimal: str | None
) -> tuple[np.ndarray, Labels]:
    """`labels` says which labels the table has; None works it out, or asks."""
    check_choice("labels", labels, LABELS)
    lines, named = _rectangle(grid)
    has_header = labels in ("both", "cols") if labels else named or _starts_with_header(lines)
    header, body = (lines[0], lines[1:]) if has_header else (None, lines[named:])
    if not body:
        raise ValueError("It has a header, but no counts.")

    columns = list(zip(*body, strict=True))
    wordy = [j for j, column in enumerate(columns) if _is_wordy(column)]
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


def _rectangle(grid: Grid) -> tuple[list[Line], bool]:
    """The table's lines, all of one length, and whether the first is a header of words."""
    first, last, header = _extent(grid)
    chosen = [*([] if header is None else [header]), *range(first, last + 1)]
    if skipped := sorted(set(range(len(grid.lines))).difference(chosen)):
        more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        note(f"Left out as text around the table: {grid.describe(skipped[0])}{more}.")

    lines: list[Line] = [grid.lines[i] for i in chosen]
    width = Counter(map(len, lines[1:] or lines)).most_common(1)[0][0]
    if len(lines[0]) == width - 1 and lines[0][0] and any(line[-1] for line in lines[1:]):
        lines[0] = ("", *lines[0])  # R and printed tables have no cell above the row labels.
    if grid.delimiter != " ":
        width = max(len(lines[0]), 1)
    for i, line in zip(chosen, lines, strict=True):
        if any(line[width:]) or (grid.delimiter == " " and len(line) < width):
            raise ValueError(
                f"There are {len(line)} cells on {grid.describe(i)}, where {width} were expected. "
                "Put quotes around a cell that holds the separator, or give `delimiter=CHARACTER`."
            )
    padded = [(*line[:width], *[""] * (width - len(line))) for line in lines]
    columns = [column for column in zip(*padded, strict=True) if any(column)]
    return list(zip(*columns, strict=True)), header is not None


def _extent(grid: Grid) -> tuple[int, int, int | None]:
    """The first and last lines of the table's body, and the line of words that heads it."""
    lines = grid.lines
    numbers = [sum(map(is_number, line)) for line in lines]
    if not any(numbers):
        raise _long_form(lines[0], "It holds no counts.")
    # Titles and footnotes may hold a number, but not several, and seldom mostly numbers.
    full = [
        i
        for i, n in enumerate(numbers)
        if n >= min(2, max(numbers)) and (grid.delimiter != " " or 2 * n >= len(lines[i]))
    ] or [i for i, n in enumerate(numbers) if n]
    first, last = full[0], full[-1]

    def adjoins(i: int, j: int) -> bool:
        """Whether line i, though it has gaps or words, is one more row next to line j."""
        if not 0 <= i < len(lines) or abs(grid.numbers[i] - grid.numbers[j]) > 1:
            return False
        if grid.delimiter == " ":
            return is_number(lines[i][-1]) and len(lines[i]) <= len(lines[j])
        return numbers[i] > 0 or (bool(lines[i][0]) and any(lines[i][1:]))

    def heads(i: int) -> bool:
        names = {cell for cell in lines[i] if not means_missing(cell)}
        if grid.delimiter == " ":
            fits = len(lines[i]) >= len(lines[first]) - 1 and not lines[i][0].startswith("#")
            apart = grid.numbers[i + 1] - grid.numbers[i] > 1
            return not numbers[i] and fits and not (apart and len(lines[i]) > len(lines[first]))
        return not numbers[i] and len(names - {lines[i][0]}) >= min(2, len(lines[first]) - 1)

    header = next(filter(heads, reversed(range(first))), None)
    if header is not None and lines[first][0] == "" and lines[min(first + 1, last)][0] != "":
        header = None if lines[header][0] == "" else header  # Numbers under group names.
    while first - 1 != header and (adjoins(first - 1, first) or _holds_data(grid, first, header)):
        first -= 1
    while adjoins(last + 1, last):
        last += 1
    return first, last, header


def _holds_data(grid: Grid, first: int, header: int | None) -> bool:
    """Whether any line between the header and the body has a number in it."""
    between = grid.lines[header + 1 : first] if header is not None else []
    return any(is_number(cell) for line in between for cell in line)


def _starts_with_header(lines: Sequence[Line]) -> bool:
    """Whether a first line that has numbers in it holds the column labels."""
    corner, *rest = lines[0]
    below = [line[0] for line in lines[1:]]
    if not below or not rest:
        return False
    if not corner and all(below[:-1]) and below[0]:
        return True
    if any(map(means_missing, rest)):
        return False
    if is_number(corner) and all(map(is_number, rest)):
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


def _is_wordy(column: Line) -> bool:
    words = sum(not is_number(cell) and not means_missing(cell) for cell in column)
    return words > 0 and words >= sum(map(is_number, column))


def _is_ordered(cells: Line) -> bool:
    """Whether the numbers among the cells rise or fall throughout, as numeric labels do."""
    values = [value for cell in cells if (value := rough_value(cell)) is not None]
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _counts_up(cells: Line) -> bool:
    """Whether the cells run 0, 1, 2, ... or 1, 2, 3, 4, ... or through consecutive years."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    start = int(cells[0])
    enough = 2 if 1900 <= start <= 2100 else 3 if start == 0 else 4
    return len(cells) >= enough and all(int(a) + 1 == int(b) for a, b in pairwise(cells))
