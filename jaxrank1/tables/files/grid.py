"""Lines of text cells, from text or a workbook, and where the frame lies among titles and notes."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, count

import numpy as np

from jaxrank1.messages import listing, note, option
from jaxrank1.tables.frame import Column, Frame, describe_line, tidy
from jaxrank1.tables.labels import text_of
from jaxrank1.tables.numerals import in_order, is_error, is_number, is_series, means_missing, rises
from jaxrank1.tables.reading import CHARACTER, Question

Line = tuple[str, ...]

_LOWEST_HEADER = 100


@dataclass(frozen=True)
class Grid:
    """The lines that aren't empty, each with its number in the file."""

    lines: list[Line]
    numbers: list[int]
    delimiter: str = ","

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]], delimiter: str = ",") -> "Grid":
        lines = [tuple(map(str.strip, row)) for row in rows]
        filled = list(map(any, lines))
        if not any(filled):
            raise ValueError("It is empty.")
        return cls(list(compress(lines, filled)), list(compress(count(1), filled)), delimiter)

    def records(self, names: Sequence[Hashable]) -> Frame:
        """All that is below the line that has the most of these names, and is no mere title."""
        wanted = {text_of(tidy(name)).casefold() for name in names}
        top = max(
            range(min(len(self.lines), _LOWEST_HEADER)),
            key=lambda i: (
                len(wanted & {cell.casefold() for cell in self.lines[i]}),
                sum(map(bool, self.lines[i])) > 1,
                -i,
            ),
        )
        if top + 1 == len(self.lines):
            raise ValueError("It has a header, but no lines below it.")
        return self._frame(self._padded(top, top + 1), range(top + 1, len(self.lines)))

    def table(self, labels: str | None) -> Frame:
        """The block of numbers with its labels, and without the text around it."""
        if not any(is_number(cell) for line in self.lines for cell in line):
            return self.records(())
        first, last, top = self._extent()
        body = range(first, last + 1)
        around = [i for i in range(len(self.lines)) if i not in body and i != top]
        header = self._padded(first if top is None else top, min(first + (top is None), last))
        if top is not None and top - 1 in around and len(set(header)) < len(header) - 1:
            header = _under_groups(self.lines[around.pop(around.index(top - 1))], header)
        if around:
            more = f" and {len(around) - 1:,} more" if len(around) > 1 else ""
            note(f"Left out as text around the table: {self._describe(around[0])}{more}.")
        caption = " ".join(cell for i in around for cell in self.lines[i])
        below = self._frame(header, body[top is None :], caption)
        if labels in ("both", "cols") or (labels is None and self._is_header(header, below, top)):
            if not len(below):
                raise ValueError("It has a header, but no counts.")
            frame = below
        else:
            frame = self._frame(("",) * len(header), body, caption, headed=False)
        filled = [column for column in frame.columns if column.title or any(column.texts)]
        return Frame(filled, frame.numbers, frame.headed, self.delimiter, caption)

    def _frame(self, header: Line, body: range, caption: str = "", headed: bool = True) -> Frame:
        width, lines = len(header), self.lines[body.start : body.stop]
        for i, line in enumerate(lines):
            if len(line) == width:
                continue
            if any(line[width:]) or (self.delimiter == " " and len(line) < width):
                raise ValueError(
                    f"There are {len(line)} cells on {self._describe(body[i])}, where {width} were "
                    "expected. Put quotes around a cell that holds the separator, or give "
                    f"{option('delimiter', CHARACTER)}."
                )
            lines[i] = (*line, *[""] * width)[:width]
        cells = np.array(lines, object).reshape(len(lines), width)
        columns = [Column(name, column) for name, column in zip(header, cells.T, strict=True)]
        numbers = np.array(self.numbers[body.start : body.stop])
        return Frame(columns, numbers, headed, self.delimiter, caption)

    def _padded(self, top: int, first: int) -> Line:
        """The line at `top`. R and printed tables have no cell in it above the row labels."""
        header, below = self.lines[top], self.lines[first : first + _LOWEST_HEADER]
        width = Counter(map(len, below)).most_common(1)[0][0]
        longer = [line for line in below if len(line) == width == len(header) + 1]
        shifted = header[0] and 2 * len(longer) > len(below) and any(line[-1] for line in longer)
        return ("", *header) if shifted else header

    def _extent(self) -> tuple[int, int, int | None]:
        """The first and last lines of the table's body, and the line of words that heads it."""
        lines, printed = self.lines, self.delimiter == " "
        numbers = [sum(is_number(cell) or is_error(cell) for cell in line) for line in lines]
        # Titles and footnotes may hold a number, but not several, and seldom mostly numbers.
        enough = min(2, max(numbers))
        full = [
            i for i, n in enumerate(numbers) if n >= max(enough, printed * len(lines[i]) / 2)
        ] or [i for i, n in enumerate(numbers) if n]
        first, last = full[0], full[-1]

        def adjoins(i: int, j: int) -> bool:
            """Whether line i, though it has gaps or words, is one more row next to line j."""
            if not 0 <= i < len(lines) or abs(self.numbers[i] - self.numbers[j]) > 1:
                return False
            if printed:
                return is_number(lines[i][-1]) and len(lines[i]) <= len(lines[j])
            return numbers[i] > 0 or (bool(lines[i][0]) and any(lines[i][1:]))

        def heads(i: int) -> bool:
            if numbers[i] or all(map(means_missing, lines[i][1:] or lines[i])):
                return False
            if printed:
                fits = len(lines[i]) >= len(lines[first]) - 1 and not lines[i][0].startswith("#")
                apart = self.numbers[i + 1] - self.numbers[i] > 1
                return fits and not (apart and len(lines[i]) > len(lines[first]))
            return len(set(lines[i][1:]) - {""}) >= min(2, len(lines[first]) - 1)

        top = next(filter(heads, reversed(range(first))), None)
        cornered = not lines[first][0] and lines[min(first + 1, last)][0]
        if top is not None and cornered and not lines[top][0]:
            top = None  # The first line of numbers is the header, under the names of groups.
        while first - 1 != top and (
            adjoins(first - 1, first) or (top is not None and any(numbers[top:first]))
        ):
            first -= 1
        while adjoins(last + 1, last):
            last += 1
        return first, last, top

    def _is_header(self, line: Line, below: Frame, top: int | None) -> bool:
        """Whether the line holds the column labels. `top` is None if it has numbers in it."""
        pairs = [(x, c) for x, c in zip(line, below.columns, strict=True) if x or any(c.texts)]
        (corner, stub), rest = pairs[0], [cell for cell, _ in pairs[1:]]
        if not len(below) or not rest:
            return top is not None
        stubs = stub.sample.lines()
        numeric = all(map(is_number, stubs))
        if top is not None:
            # A title may happen to have one word for each column of a printed table but the first.
            doubtful = self.delimiter == " " and not corner and numeric and not rises(stubs)
            header, readings = not doubtful, ("rows", "none")
        elif not corner and all(stubs[:-1]) and stubs[0]:
            header = rises(rest) or rises(stubs) or not numeric
            doubtful, readings = not header, ("both", "none")  # The first count may be missing.
        elif any(map(means_missing, rest)) or any(map(is_error, line)):
            return False
        elif not is_number(corner) and numeric:
            return bool(corner)
        else:
            worded = [c for x, c in pairs[1:] if not is_number(x) and any(map(is_number, c.texts))]
            header = bool(worded) and in_order(rest) and not is_number(corner)
            if is_number(corner):
                doubtful, readings = bool(worded) or is_series([corner, *rest]), ("cols", "none")
            else:
                regular = all(map(is_number, rest)) and (in_order(rest) or is_series(rest))
                doubtful, readings = not header and (bool(worded) or regular), ("both", "rows")
        if doubtful:
            what = "line" if top is None else "column"
            raise Question(
                f"The first {what} ({listing(line if top is None else stubs, 5)}) could be "
                f"{'column' if top is None else 'row'} labels or counts. Give "
                f"{option('labels', readings[0])} if it is labels, or "
                f"{option('labels', readings[1])} if it is counts."
            )
        return header

    def _describe(self, i: int) -> str:
        return describe_line(self.numbers[i], self.lines[i], self.delimiter)


def _under_groups(groups: Line, header: Line) -> Line:
    """Labels that repeat, such as n and %, each after the name of the group that it is under."""
    if len(groups) != len(header) or sum(map(bool, groups[1:])) < 2:
        return header
    spread: Iterable[str] = accumulate(groups[1:], lambda before, name: name or before)
    return (header[0], *map(text_of, zip(spread, header[1:], strict=True)))
