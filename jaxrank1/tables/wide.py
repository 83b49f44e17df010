"""Read a frame as a two-way table: tell its labels from its counts, or ask."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from jaxrank1.messages import NAME, listing, note, option, quote
from jaxrank1.tables.categories import code_set, plain, shown
from jaxrank1.tables.frame import Column, Frame
from jaxrank1.tables.labels import Labelled, Labels, check_cells, text_of
from jaxrank1.tables.numerals import (
    fault,
    in_order,
    is_error,
    is_number,
    is_series,
    means_missing,
    read_numbers,
    rises,
)
from jaxrank1.tables.reading import CHARACTER, Question, Reading
from jaxrank1.tables.records import name_distinct_cells
from jaxrank1.tables.shares import judge_unit, means_count, means_percent
from jaxrank1.tables.totals import data_positions

_MOST_CODES = 20


def read_wide(frame: Frame, reading: Reading, invalid: str = "raise") -> Labelled:
    """The table without its totals. A cell that is no count raises, unless `invalid` is "nan"."""
    if not len(frame) or len(frame.columns) == frame.indexed:
        raise ValueError("A table needs at least one row and one column.")
    check_cells((len(frame), len(frame.columns) - frame.indexed - 1))
    stubs, data = _split(frame, reading.labels)
    if not data:
        raise ValueError("It has labels, but no counts.")
    values, percent = read_numbers(data, reading.decimal, frame.delimiter)
    labels = _labels(frame, stubs, data)
    texts = [labels.texts(0), labels.texts(1)]
    if broken := next(filter(is_error, [*texts[0], *texts[1]]), None):
        raise ValueError(f"A label {fault(np.nan, broken)}")

    marked = texts if percent.all() else [_signed(texts[0], percent), _signed(texts[1], percent.T)]
    kept = data_positions(values, marked, ("row", "column"), reading.totals, typed_in=True)
    if reading.totals == "drop" and tuple(map(len, kept)) == values.shape:
        raise ValueError(
            f"{option('totals', 'drop')} found no totals: nothing is labelled as one or is the "
            "sum of the rest."
        )
    if codes := code_set(reading.missing_codes):
        kept = [at[[plain(texts[k][i]) not in codes for i in at]] for k, at in enumerate(kept)]
    block, labels = np.ix_(*kept), labels.take(kept)
    values, percent = values[block], percent[block]
    if not values.size:
        raise ValueError("Nothing is left without the totals and the missing codes.")
    if invalid == "raise":
        _refuse_faults(values, labels, [data[j].take(kept[0]) for j in kept[1]], percent)
    if values.shape[1] == 1 < len(values) and not (reading.labels or _is_crossed(frame)):
        raise _ask_for_names(frame, "It has one column of counts, so π would be 1.", stubs)

    for axis, noun in enumerate(("rows", "columns")):
        if repeated := [text for text, n in Counter(labels.texts(axis)).items() if n > 1]:
            note(f"Several {noun} are labelled {listing(repeated)}. They were kept apart.")
    titled = any(map(means_percent, frame.caption.split() + [stub.title for stub in stubs]))
    named = any(all(map(means_percent, labels.texts(axis))) for axis in (0, 1))
    in_percent = bool(percent.any() or named or (titled and abs(values.sum() - 100) <= 5))
    counted = frame.axes is not None and (_is_crossed(frame) or not (frame.headed or stubs))
    counted = counted and all(column.cells.dtype.kind in "iu" for column in data)
    doubt = judge_unit(values[None], reading.unit, percent=in_percent, counted=counted)
    return Labelled(values, labels, doubt)


def _signed(labels: Sequence[str], percent: np.ndarray) -> list[str]:
    """Percent signs all along a row say as much as one in its label."""
    signs = map(all, percent)
    return [f"{text} (%)" if sign else text for text, sign in zip(labels, signs, strict=True)]


def _split(frame: Frame, labels: str | None) -> tuple[list[Column], list[Column]]:
    """The columns of row labels, and those of counts."""
    columns = list(frame.columns)
    wordy = [c for j, c in enumerate(columns) if j < frame.indexed or _is_wordy(c, first=j == 0)]
    first, last = columns[0], columns[-1]
    if frame.headed and not first.title and len(columns) > 2:
        if wordy == [first, last] and len(columns) > 3 and not frame.axes:
            note(f"Left out as remarks: the last column, {quote(last.title)}.")
            columns, wordy = columns[:-1], [first]
        elif not _is_wordy(first, first=True) and frame.indexed < 2:
            labelled = set(wordy) - {first} or is_series(columns[1].sample.lines())
            if labelled and not frame.indexed:  # R and pandas number the lines that they save.
                columns = columns[1:]

    if labels is None:
        _refuse_lines(frame, columns, wordy)
        stubs = wordy or columns[: _starts_with_labels(frame, columns)]
    elif labels in ("both", "rows"):
        end = max((j for j, column in enumerate(columns[:-1]) if column in wordy), default=-1)
        stubs = [c for j, c in enumerate(columns) if j <= end or c in wordy] or columns[:1]
    else:
        stubs = columns[: frame.indexed]
    return stubs, [column for column in columns if column not in stubs]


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


def _starts_with_labels(frame: Frame, columns: Sequence[Column]) -> bool:
    """Whether a first column of numbers holds the row labels."""
    first, rest = columns[0], [column.title for column in columns[1:]]
    if not frame.headed and frame.axes:
        return False
    cells = first.sample.lines()
    words = [cell for cell in cells if not (is_number(cell) or means_missing(cell))]
    banded = any(word[-1] == "+" or word[0] not in "<#" for word in words) and in_order(cells)
    if not frame.headed:
        doubtful = is_series(cells) or banded
    elif not first.title or banded:
        return True
    elif all(map(is_number, rest)) and is_number(first.title):
        doubtful = bool(frame.axes) and isinstance(first.name, str)
        doubtful = doubtful and not rises([first.title, *rest])
    elif len(rest) > 1 and all(map(is_number, rest)) and (in_order(cells) or is_series(cells)):
        return True
    else:
        # Without its first column, a 2×2 table would be no table.
        doubtful = len(frame) > 1 and (len(frame), len(rest)) != (2, 1)
    if doubtful and rest:
        with_labels, without = ("both", "cols") if frame.headed else ("rows", "none")
        raise Question(
            f"The first column ({listing(cells, 5)}) could be row labels or counts. Give "
            f"{option('labels', with_labels)} if it is labels, or {option('labels', without)} if "
            f"it is counts. {_names_remedy(frame)}"
        )
    return False


def _refuse_lines(frame: Frame, columns: Sequence[Column], wordy: Sequence[Column]) -> None:
    """Ask for column names if the lines look like cells or records, and not like rows."""
    if _is_crossed(frame) and len(wordy) == frame.indexed:
        return
    height = len(columns[0].sample.cells)
    numeric = [column for column in columns if column not in wordy]

    def repeats(column: Column) -> bool:
        return 3 * len(column.sample.values) <= 2 * height

    def coded() -> bool:
        """Numbers that only count the lines are no sign of a table, but words are."""
        named = frame.headed and not all(is_number(column.title) for column in numeric[1:])
        worded = any(_is_wordy(column, first=True) or column.title for column in wordy)
        if (worded and not wordy[0].title) or (frame.headed and not named):
            return False
        few = [c for c in numeric if repeats(c) and len(c.sample.values) <= _MOST_CODES]
        tall = height >= (50 if worded else (3 if named else 4) * len(columns))
        factors = [column for column in few if column is not columns[-1]]
        crossed = named and not worded and len(factors) > 1 and name_distinct_cells(factors)
        return crossed or (len(few) > 1 and tall)

    if len(wordy) > max(frame.indexed, 1):
        reason = f"Several of its columns hold text, such as {quote(wordy[-1].sample.texts[0])}."
    elif len(wordy) == 1 and repeats(wordy[0]):
        reason = "Its row labels repeat."
    elif wordy and wordy[0] not in (columns[0], columns[-1]):
        reason = f"It has text between numbers (or needs {option('delimiter', CHARACTER)})."
    elif sum(means_count(c.title) for c in numeric) == 1 and any(map(repeats, columns[:-1])):
        reason = "Its lines look like the cells of a table, one a line."
    elif height >= 4 and coded():
        reason = "Its columns repeat a few values, as the codes of categories do."
    else:
        return
    raise _ask_for_names(frame, reason, wordy or [c for c in columns[:1] if not c.title])


def _is_crossed(frame: Frame) -> bool:
    """Whether pandas made this by crossing variables, and so named both of its axes."""
    return frame.axes is not None and all(axis.names[-1] is not None for axis in frame.axes)


def _ask_for_names(frame: Frame, reason: str, stubs: Sequence[Column]) -> Question:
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


def _labels(frame: Frame, stubs: Sequence[Column], data: Sequence[Column]) -> Labels:
    numbered = Labels.numbered((len(frame), len(data)), start=1).levels
    rows, cols = numbered[0], [column.name for column in data] if frame.headed else numbered[1]
    names: list[Hashable] = [None, None]
    if frame.axes:
        own = frame.columns[frame.indexed :]
        rows, cols = frame.axes[0], frame.axes[1][np.isin(own, data)]  # type: ignore[arg-type]
        names = [axis.name for axis in frame.axes]
    if len(stubs) > frame.indexed:
        lines = zip(*map(shown, stubs), strict=True)
        rows = [text_of(line) if len(stubs) > 1 else line[0] for line in lines]
        names[0] = text_of(tuple(stub.name for stub in stubs)) or None
    return Labels((rows, cols), tuple(names))


def _refuse_faults(
    values: np.ndarray, labels: Labels, columns: Sequence[Column], percent: np.ndarray
) -> None:
    def cell(i: int, j: int) -> str:
        return columns[j].take(slice(i, i + 1)).texts[0]

    if len(faults := np.argwhere(~(np.isfinite(values) & (values >= 0)))):
        (i, j), *rest = faults[:5]
        errors = [text for k, m in rest if is_error(text := cell(k, m))]
        also = f", among them {', '.join(errors)}" if errors else ""
        others = f" {len(faults):,} cells are at fault in all{also}." if rest else ""
        place = f"row {quote(labels.texts(0)[i])}, column {quote(labels.texts(1)[j])}"
        raise ValueError(f"The cell in {place} {fault(values[i, j], cell(i, j))}{others}")
    if percent.any() and len(plain_cells := np.argwhere(~percent & (values > 0))):
        raise ValueError(
            f"Percentages ({quote(cell(*np.argwhere(percent)[0]))}) are mixed with plain numbers "
            f"({quote(cell(*plain_cells[0]))}). Keep one kind."
        )
