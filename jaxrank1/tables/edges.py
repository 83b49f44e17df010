"""Find where a table starts and ends in a grid, among titles and footnotes."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from jaxrank1.messages import listing, note, option, quote
from jaxrank1.tables.grid import CHARACTER, Grid, transpose
from jaxrank1.tables.numerals import is_number, means_missing

Line = Sequence[str]


def rectangle(grid: Grid) -> tuple[list[Line], bool]:
    """A two-way table's lines, of one length, and whether the first is a header of words."""
    first, last, header = _extent(grid)
    chosen = [*([] if header is None else [header]), *range(first, last + 1)]
    if skipped := sorted(set(range(len(grid.lines))).difference(chosen)):
        more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        note(f"Left out as text around the table: {grid.describe(skipped[0])}{more}.")

    lines = [grid.lines[i] for i in chosen]
    width = Counter(map(len, lines[1:] or lines)).most_common(1)[0][0]
    if len(lines[0]) == width - 1 and lines[0][0] and any(line[-1] for line in lines[1:]):
        lines[0] = ("", *lines[0])  # R and printed tables have no cell above the row labels.
    if grid.delimiter != " ":
        width = max(len(lines[0]), 1)
    for i, line in zip(chosen, lines, strict=True):
        if any(line[width:]) or (grid.delimiter == " " and len(line) < width):
            raise ValueError(
                f"There are {len(line)} cells on {grid.describe(i)}, where {width} were expected. "
                "Put quotes around a cell that holds the separator, or give "
                f"{option('delimiter', CHARACTER)}."
            )
    columns = filter(any, transpose([_resized(line, width) for line in lines]))
    return list(zip(*columns, strict=True)), header is not None


def _resized(line: tuple[str, ...], width: int) -> tuple[str, ...]:
    return line if len(line) == width else (*line, *[""] * width)[:width]


def _extent(grid: Grid) -> tuple[int, int, int | None]:
    """The first and last lines of the table's body, and the line of words that heads it."""
    lines = grid.lines
    numbers = [sum(map(is_number, line)) for line in lines]
    # Titles and footnotes may hold a number, but not several, and seldom mostly numbers.
    enough = min(2, max(numbers))
    full = [
        i
        for i, n in enumerate(numbers)
        if n >= enough and (grid.delimiter != " " or 2 * n >= len(lines[i]))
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
        if numbers[i] or all(map(means_missing, lines[i][1:] or lines[i])):
            return False
        if grid.delimiter == " ":
            fits = len(lines[i]) >= len(lines[first]) - 1 and not lines[i][0].startswith("#")
            apart = grid.numbers[i + 1] - grid.numbers[i] > 1
            return fits and not (apart and len(lines[i]) > len(lines[first]))
        return len(set(lines[i][1:]) - {""}) >= min(2, len(lines[first]) - 1)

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


def split_header(grid: Grid, factors: Sequence[str]) -> tuple[Sequence[str], Grid]:
    """The line that names the most factors, and the lines below it, made as long as it is."""
    wanted = {name.strip().casefold() for name in factors}
    top = max(
        range(min(len(grid.lines), 100)),
        key=lambda i: (len(wanted & {cell.casefold() for cell in grid.lines[i]}), -i),
    )
    header, end = grid.lines[top], len(grid.lines)
    for name in factors:
        find_column(header, name)
    while end > top + 1 and _is_footnote(grid, end - 1):
        end -= 1
    if end == top + 1:
        raise ValueError("It has a header, but no lines below it.")
    if end < len(grid.lines):
        note(f"Left out as text below the table: {grid.describe(end)}.")
    body = Grid(grid.lines[top + 1 : end], grid.numbers[top + 1 : end], grid.delimiter)
    if all(len(line) == len(header) + 1 for line in body.lines) and any(
        line[-1] for line in body.lines
    ):
        header = ("", *header)  # R writes no name above its row names.

    width = len(header)
    for i, line in enumerate(body.lines):
        if len(line) != width:
            if any(line[width:]) or grid.delimiter == " ":
                raise ValueError(
                    f"There are {len(line)} cells on {body.describe(i)}, but {width} in the "
                    "header. Put quotes around a cell that holds the separator."
                )
            body.lines[i] = _resized(line, width)
    if header in body.lines:
        raise ValueError(f"The header comes again on {body.describe(body.lines.index(header))}.")
    return header, body


def _is_footnote(grid: Grid, i: int) -> bool:
    """Whether the line has one cell, and that is neither in its place nor seen elsewhere."""
    first, *rest = grid.lines[i]
    return not any(rest) and all(line[0] != first for line in grid.lines[:i])


def find_column(header: Sequence[str], name: str) -> int:
    name = unicodedata.normalize("NFC", name).strip()
    found = [j for j, cell in enumerate(header) if cell == name] or [
        j for j, cell in enumerate(header) if cell.casefold() == name.casefold()
    ]
    if len(found) != 1:
        how_many = "more than one" if found else "no"
        raise ValueError(
            f"There is {how_many} column {quote(name)}. The columns are {listing(header)}."
        )
    return found[0]
