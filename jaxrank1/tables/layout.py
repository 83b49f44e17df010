"""Whether a frame is a two-way table, and which of its columns hold labels and which counts."""

from collections.abc import Sequence

import numpy as np

from jaxrank1.messages import NAME, listing, note, option, quote
from jaxrank1.tables.frame import Column, Frame
from jaxrank1.tables.numerals import in_order, is_error, is_number, is_series, means_missing, rises
from jaxrank1.tables.reading import CHARACTER, Question, Reading
from jaxrank1.tables.records import name_distinct_cells
from jaxrank1.tables.shares import means_count

_MOST_CODES = 20


def split_columns(frame: Frame, reading: Reading) -> tuple[list[Column], list[Column]]:
    """The stubs, which hold the row labels, and the columns of counts."""
    columns, labels = list(frame.columns), reading.labels
    wordy = [c for j, c in enumerate(columns) if j < frame.indexed or _is_wordy(c, first=j == 0)]
    first, last = columns[0], columns[-1]
    if frame.headed and not first.title and len(columns) > 2:
        if wordy == [first, last] and len(columns) > 3 and not frame.axes:
            note(f"Left out as remarks: the last column, {quote(last.title)}.")
            columns, wordy = columns[:-1], [first]
        elif first not in wordy and (wordy or _counts_up(columns[1])):
            columns = columns[1:]  # R and pandas number the lines that they save.

    if labels is None:
        if reason := _why_not_a_table(frame, columns, wordy, reading.unit):
            raise ask_for_names(frame, reason, wordy or [c for c in columns[:1] if not c.title])
        stubs = wordy or columns[: _starts_with_labels(frame, columns)]
    elif labels in ("both", "rows"):
        end = max((j for j, column in enumerate(columns[:-1]) if column in wordy), default=-1)
        stubs = [c for j, c in enumerate(columns) if j <= end or c in wordy] or columns[:1]
    else:
        stubs = columns[: frame.indexed]
    data = [column for column in columns if column not in stubs]
    if labels is None and frame.axes and not frame.indexed:
        _refuse_lost_line(frame, data, stubs)
    return stubs, data


def is_crossed(frame: Frame) -> bool:
    """Whether pandas made this by crossing variables, and so named both of its axes."""
    return frame.axes is not None and all(axis.names[-1] is not None for axis in frame.axes)


def ask_for_names(frame: Frame, reason: str, stubs: Sequence[Column]) -> Question:
    if frame.headed:
        labels = "both" if stubs else "cols"
    else:
        labels = "rows" if any(_is_wordy(stub, first=True) for stub in stubs) else "none"
    return Question(
        f"{reason} {_names_remedy(frame)} If it is a two-way table as it stands, give "
        f"{option('labels', labels)}."
    )


def _names_remedy(frame: Frame) -> str:
    names = listing(filter(None, (column.title for column in frame.columns)))
    return (
        f"If each line is a record or a cell, name the columns with {option('rows', NAME)}, "
        f"{option('cols', NAME)} and, if there are counts, {option('count', NAME)}. "
        + (f"The columns are {names}." if names else "Add a header for that.")
    )


def _is_wordy(column: Column, *, first: bool) -> bool:
    """Whether the column holds labels. Past the first, "<5" is a count that was withheld."""
    if column.categorical or column.typed:
        return column.categorical
    texts = column.sample.texts
    numbers = sum(map(is_number, texts))
    words = [text for text in texts if not (is_number(text) or means_missing(text))]
    if first:
        return len([word for word in words if not is_error(word)]) >= max(numbers, 1)
    return not numbers and not all(word[0] in "<*#" or word in "xX" for word in words)


def _counts_up(column: Column) -> bool:
    cells = column.sample.lines()
    return len(cells) > 3 and not is_number(column.title) and is_series(cells) and rises(cells)


def _starts_with_labels(frame: Frame, columns: Sequence[Column]) -> bool:
    """Whether a first column of numbers holds the row labels."""
    first, rest = columns[0], [column.title for column in columns[1:]]
    if not rest or (frame.axes and not frame.headed):
        return False
    cells = first.sample.lines()
    words = [cell for cell in cells if not (is_number(cell) or means_missing(cell))]
    banded = any(word[0] not in "<#" for word in words) and in_order(cells)  # As in 1, 2, 3+.
    if not frame.headed:
        doubtful = is_series(cells) or banded
    elif not first.title or banded:
        return True
    elif all(map(is_number, [first.title, *rest])):
        return False
    elif len(rest) > 1 and all(map(is_number, rest)) and (in_order(cells) or is_series(cells)):
        return True
    else:
        # Without its first column, a 2×2 table would be no table.
        doubtful = len(frame) > 1 and (len(frame), len(rest)) != (2, 1)
    if doubtful:
        with_labels, without = ("both", "cols") if frame.headed else ("rows", "none")
        raise Question(
            f"The first column ({listing(cells, 5)}) could be row labels or counts. Give "
            f"{option('labels', with_labels)} if it is labels, or {option('labels', without)} if "
            f"it is counts. {_names_remedy(frame)}"
        )
    return False


def _refuse_lost_line(frame: Frame, data: Sequence[Column], stubs: Sequence[Column]) -> None:
    """Another reader takes the first line for a header, even if it holds counts."""
    titles = [column.name for column in data if isinstance(column.name, str)]
    numeric = len(titles) == len(data) > 1 and all(map(is_number, titles))
    if numeric and not rises(titles) and not is_series(titles) and all(s.title for s in stubs):
        raise Question(
            f"The names of the columns ({listing(titles, 5)}) could be a line of counts that was "
            "taken for a header. If so, read the original file. If they are labels, give "
            f"{option('labels', 'both' if stubs else 'cols')}."
        )


def _why_not_a_table(
    frame: Frame, columns: Sequence[Column], wordy: Sequence[Column], unit: str | None
) -> str | None:
    """Why the lines look like cells or records, and not like rows, if they do."""
    if is_crossed(frame) and len(wordy) == frame.indexed:
        return None
    height = len(columns[0].sample.cells)
    numeric = [column for column in columns if column not in wordy]
    if len(wordy) > max(frame.indexed, 1):
        return f"Several of its columns hold text, such as {quote(wordy[-1].sample.texts[0])}."
    if len(wordy) == 1:
        narrow = len(numeric) <= 2 < height and len(wordy[0].sample.values) < height
        if _repeats(wordy[0]) or (narrow and wordy[0].title):
            return "Its row labels repeat."
        if wordy[0] not in (columns[0], columns[-1]):
            return f"It has text between numbers (or needs {option('delimiter', CHARACTER)})."
    if height < max(len(columns), 3):
        return None
    titles = [column.title.casefold() for column in numeric]
    counted = sum(map(means_count, titles)) == 1 and "y" not in titles  # Y and N are answers.
    if counted and any(map(_repeats, columns[:-1])):
        return "Its lines look like the cells of a table, one a line."
    variables = not (frame.headed and all(map(is_number, titles[1:])))
    # Counts in a bare file would seldom be nothing but a few small numbers, each several times.
    bare = not (frame.headed or frame.axes or wordy) and height >= max(2 * len(numeric), 6)
    coded = (bare and all(map(_is_scale, numeric))) or _are_codes(numeric, wordy, frame.headed)
    if variables and unit is None and coded:
        return "Its columns repeat a few values, as the codes of categories do."
    return None


def _are_codes(numeric: Sequence[Column], stubs: Sequence[Column], headed: bool) -> bool:
    """Small counts repeat too, so the better the row labels are, the more it takes."""
    height = len(numeric[0].sample.cells)
    few = [c for c in numeric if _repeats(c) and len(c.sample.values) <= _MOST_CODES]
    if len(few) < 2:
        return False
    if any(stub.title or _is_wordy(stub, first=True) for stub in stubs):
        scales = height >= 12 and len(few) == len(numeric) and all(map(_is_scale, few))
        return scales or (height >= 50 and bool(stubs[0].title))
    factors = [column for column in few if column is not numeric[-1]]
    # Without a header, all columns but the last have to be codes.
    cells = len(factors) > 1 and (headed or all(map(_is_scale, numeric[:-1])))
    tall = height >= (3 if headed else 4) * (len(numeric) + len(stubs))
    return tall or (cells and name_distinct_cells(factors))


def _is_scale(column: Column) -> bool:
    """Whether the values run from 0 or 1 without a gap, and without the rare tail of counts."""
    texts, uses = set(column.sample.texts) - {""}, np.bincount(column.sample.codes)
    whole = any(texts == {str(start + k) for k in range(len(texts))} for start in (0, 1))
    return whole and uses.min() >= max(2, 0.03 * uses.sum())


def _repeats(column: Column) -> bool:
    return 3 * len(column.sample.values) <= 2 * len(column.sample.cells)
