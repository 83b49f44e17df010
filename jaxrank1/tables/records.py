"""Cross-tabulate a frame whose lines are single records, or cells with a column of counts."""

import math
from collections.abc import Sequence

import numpy as np

from jaxrank1.messages import listing, note, option, quote
from jaxrank1.tables.categories import categorize, crossed
from jaxrank1.tables.frame import Column, Frame
from jaxrank1.tables.labels import MAX_CELLS, Doubt, Labelled, Labels
from jaxrank1.tables.numerals import fault, is_number, is_series, means_missing, read_numbers
from jaxrank1.tables.reading import Question, Reading, weights_option
from jaxrank1.tables.shares import judge_unit, means_count, means_percent, means_weight
from jaxrank1.tables.totals import data_positions, means_total, remedy

# With more variables than this, the lines are people and not cells, and so have no totals.
_MOST_FACTORS = 12
_MOST_FOOTNOTES = 50


def tabulate(
    frame: Frame,
    factors: Sequence[int],
    count: int | None,
    reading: Reading,
    invalid: str = "raise",
) -> Labelled:
    """An array with an axis for each of the columns at `factors`, summed over all other columns.

    `count` is the position of the column of counts, or None to count each line once.
    """
    weights, percent = None, False
    if count is not None:
        frame, weights, percent = _counted_lines(frame, factors, count, reading, invalid)
    elif reading.count is None:
        refuse_forgotten_counts(frame, factors)
    columns = [frame.columns[j] for j in factors]
    # Levels are taken before missing values go, so that a group with nothing left is still shown.
    found = [categorize(frame, c, reading, beside_counts=count is not None) for c in columns]
    labels = Labels(tuple(f.levels for f in found), tuple(c.name or None for c in columns))
    shape, cells = tuple(map(len, labels.levels)), crossed(found)
    keep = cells >= 0
    if not keep.any():
        raise ValueError(f"No line has a value in each of {listing(c.title for c in columns)}.")
    note_missing(keep)
    cells = cells.clip(0)
    if count is None or weights is None:
        values = np.bincount(cells, keep, math.prod(shape)).reshape(shape)
        return Labelled(values, labels, "shares" if reading.unit == "shares" else None)

    others = [c for j, c in enumerate(frame.columns) if j not in (*factors, count) and _groups(c)]
    weights = np.where(keep, weights, 0)
    for column in others if len(others) <= _MOST_FACTORS else ():
        weights = _without_pooled_levels(column, cells, weights, reading.totals)
    values = np.bincount(cells, weights, math.prod(shape)).reshape(shape)
    texts = [labels.texts(k) for k in range(len(shape))]
    kept = data_positions(values, texts, [_noun(column) for column in columns], reading.totals)
    values = values[np.ix_(*kept)]
    title = frame.columns[count].title
    doubt: Doubt | None = judge_unit(
        values if reading.by is not None else values[None],
        reading.unit,
        percent=percent or means_percent(title),
        counted=means_count(title) or not title,
    )
    if not (doubt == "shares" or reading.unit or means_count(title)):
        shared = len(frame) >= 2 * np.count_nonzero(values) and weights.max() > 1
        if means_weight(title) or (shared and not name_distinct_cells([*columns, *others])):
            doubt = "weights"
    return Labelled(values, labels.take(kept), doubt)


def note_missing(answered: np.ndarray) -> None:
    if lost := np.count_nonzero(~answered):
        note(f"Left out for a missing value: {lost:,} of {len(answered):,} lines.")


def without_notes(frame: Frame, *, counted: bool) -> Frame:
    """The frame without the lines below it that hold one new text, or that sum up single records.

    If the lines are `counted`, their total is left for `tabulate` to check.
    """
    first, end = frame.columns[0], len(frame)
    while end > max(len(frame) - _MOST_FOOTNOTES, 1) and len(frame.columns) > 1:
        text, *rest = frame.line(end - 1)
        summing = not counted and means_total(text) and all(map(is_number, filter(None, rest)))
        if not text or is_number(text) or first.typed or (any(rest) and not summing):
            break
        if np.count_nonzero(first.codes == first.codes[end - 1]) > 1:
            break
        end -= 1
    if end < len(frame):
        note(f"Left out as text below the table: {frame.describe(end)}.")
    return frame if end == len(frame) else frame.take(slice(end))


def refuse_second_header(frame: Frame, columns: Sequence[Column]) -> None:
    if all(column.title and column.title in column.texts for column in columns):
        again = np.all([c.codes == c.texts.index(c.title) for c in columns], axis=0)
        if again.any():
            raise ValueError(f"The header comes again on {frame.describe(int(again.argmax()))}.")


def name_distinct_cells(columns: Sequence[Column]) -> bool:
    """Whether no two lines agree in all these columns, where some records surely would."""
    lines = len(columns[0].sample.cells)
    possible = math.prod(len(column.sample.values) for column in columns)
    # Records that are spread over the possible cells make lines² / (2 × possible) equal pairs.
    if possible > max(2 * lines, lines**2 // 6):
        return False
    return len(set(zip(*(column.sample.codes for column in columns), strict=True))) == lines


def _groups(column: Column) -> bool:
    """Whether the column's values repeat, as those of a variable that is summed over do."""
    return 2 * len(column.sample.values) <= len(column.sample.cells) and len(column.values) > 1


def _noun(column: Column) -> str:
    return f"{quote(column.title)} level" if column.title else "level"


def holds_numbers(column: Column) -> bool:
    """Whether the column has numbers and nothing else, and they are not declared to be codes."""
    texts = column.sample.texts
    return (
        not column.categorical
        and any(map(is_number, texts))
        and all(is_number(text) or means_missing(text) for text in texts)
    )


def refuse_forgotten_counts(frame: Frame, factors: Sequence[int], *, records: bool = False) -> None:
    """Counting each line of a file of cells once would give a table of ones.

    If the caller expects `records`, only a column's name can raise the doubt.
    """
    chosen = [frame.columns[j] for j in factors]
    others = [column for column in frame.columns if column not in chosen]
    numeric = [column for column in others if column.title and holds_numbers(column)]
    named = (means_count, means_weight, means_percent, lambda name: name.casefold() == "value")
    suspects = [column for test in named for column in numeric if test(column.title)]
    if not (suspects or records) and (
        rest := [c for c in numeric if not is_series(c.sample.lines())]
    ):
        grouping = [column for column in others if column is not rest[-1] and _groups(column)]
        lines = list(zip(*(column.sample.codes for column in chosen), strict=True))
        if len(set(lines)) == len(lines) or name_distinct_cells([*chosen, *grouping]):
            suspects = rest[-1:]
    if suspects:
        name = suspects[0].title
        kind = "counts. Give"
        if means_weight(name):
            kind = f"weights. Give {weights_option(name)} if they are sampling weights,"
        raise Question(
            f"Column {quote(name)} looks like {kind} {option('count', name)} to add them up, or "
            f"{option('count', 1)} to count each line once."
        )


def _counted_lines(
    frame: Frame, factors: Sequence[int], count: int, reading: Reading, invalid: str
) -> tuple[Frame, np.ndarray, bool]:
    """The lines that are cells, their counts, and whether those have percent signs."""
    blanks = np.array([_is(frame.columns[j], "") for j in factors])
    column = frame.columns[count]
    counts, percent = (x[:, 0] for x in read_numbers([column], reading.decimal, frame.delimiter))
    # A line with nothing in the named columns belongs to a longer table beside this one.
    keep = ~(blanks.all(axis=0) & _is(column, "")) if blanks.any() else np.ones(len(frame), bool)
    bad = keep & ~(np.isfinite(counts) & (counts >= 0))
    if bad.any() and invalid == "raise":
        i = int(bad.argmax())
        raise ValueError(
            f"The count on {frame.describe(i)} {fault(counts[i], frame.line(i)[count])}"
        )
    counts = np.where(bad, np.nan, counts)
    if percent.any() and (plain := ~percent & (counts > 0)).any():
        raise ValueError(
            f"Percentages are mixed with plain numbers, as on {frame.describe(int(plain.argmax()))}"
            ". Keep one kind."
        )
    if reading.totals != "keep" and blanks.any():
        keep &= ~_total_lines(frame, keep & blanks.any(axis=0), keep * counts, reading.totals)
    return frame if keep.all() else frame.take(keep), counts[keep], bool(percent.any())


def _is(column: Column, text: str) -> np.ndarray:
    return column.spread([found == text for found in column.texts])


def _total_lines(
    frame: Frame, partial: np.ndarray, counts: np.ndarray, totals: str | None
) -> np.ndarray:
    """Those of the lines that name no whole cell and say "Total" somewhere."""
    found, lines = partial.copy(), frame.take(partial)
    said = [c.spread(list(map(means_total, c.texts))) for c in lines.columns if not c.typed]
    found[partial] = np.any(said, axis=0)
    if found.any():
        line, rest = frame.describe(int(found.argmax())), np.nansum(counts[~found])
        copies = counts[found].sum() / rest if rest else 0
        if totals is None and not (copies > 0.5 and math.isclose(copies, round(copies))):
            raise ValueError(f"The total on {line} is not the sum of the other lines. {remedy()}")
        note(f"The totals were left out: {line}{' and others like it' * int(found.sum() > 1)}.")
    return found


def _without_pooled_levels(
    column: Column, cells: np.ndarray, weights: np.ndarray, totals: str | None
) -> np.ndarray:
    """A column that is summed over may have a level such as "All", which would count twice."""
    levels, size = len(column.values), int(cells.max()) + 1
    # The check loses nothing that matters if distant cells of a huge table share a place.
    size = min(size, max(MAX_CELLS // levels, 1))
    by_level = np.bincount(column.codes * size + cells % size, weights, levels * size)
    by_level = by_level.reshape(levels, size)
    present = np.flatnonzero(by_level.any(axis=1))
    texts = [column.texts[k] for k in present]
    kept = data_positions(by_level[present], [texts, None], [_noun(column), ""], totals)[0]
    return weights * np.isin(np.arange(levels), present[kept])[column.codes]
