"""Read a frame as a two-way table of counts, with its labels and without its totals."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from jaxrank1.messages import listing, note, option, quote
from jaxrank1.tables.categories import code_set, plain, shown
from jaxrank1.tables.frame import Column, Frame
from jaxrank1.tables.labels import Labelled, Labels, check_cells, text_of
from jaxrank1.tables.layout import ask_for_names, is_crossed, split_columns
from jaxrank1.tables.numerals import (
    fault,
    is_error,
    read_numbers,
)
from jaxrank1.tables.reading import Reading
from jaxrank1.tables.shares import judge_unit, means_percent
from jaxrank1.tables.totals import data_positions


def read_wide(frame: Frame, reading: Reading, invalid: str = "raise") -> Labelled:
    """The table without its totals. A cell that is no count raises, unless `invalid` is "nan"."""
    if not len(frame) or len(frame.columns) == frame.indexed:
        raise ValueError("A table needs at least one row and one column.")
    check_cells((len(frame), len(frame.columns) - frame.indexed - 1))
    stubs, data = split_columns(frame, reading)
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
        _refuse_faults(values, labels, percent, data, kept)
    if values.shape[1] == 1 < len(values) and not (reading.labels or is_crossed(frame)):
        raise ask_for_names(frame, "It has one column of counts, so π would be 1.", stubs)

    for axis, noun in enumerate(("rows", "columns")):
        if repeated := [text for text, n in Counter(labels.texts(axis)).items() if n > 1]:
            note(f"Several {noun} are labelled {listing(repeated)}. They were kept apart.")
    with np.errstate(over="ignore"):
        in_percent = bool(percent.any()) or _says_percent(frame, labels, values.sum())
    # Integers that pandas crossed, or that were an array, are no printed percentages.
    computed = is_crossed(frame) or not (frame.headed or stubs)
    counted = computed and all(column.cells.dtype.kind in "iu" for column in data)
    doubt = judge_unit(values[None], reading.unit, percent=in_percent, counted=counted)
    return Labelled(values, labels, doubt)


def _signed(labels: Sequence[str], percent: np.ndarray) -> list[str]:
    """Percent signs all along a row say as much as one in its label."""
    signs = map(all, percent)
    return [f"{text} (%)" if sign else text for text, sign in zip(labels, signs, strict=True)]


def _says_percent(frame: Frame, labels: Labels, total: float) -> bool:
    """Whether all labels on an axis say so, or else the title does and the total agrees."""
    words = [*frame.caption.split(), frame.columns[0].title]
    titled = any(map(means_percent, words)) and abs(total - 100) <= 5
    return titled or any(all(map(means_percent, labels.texts(axis))) for axis in (0, 1))


def _labels(frame: Frame, stubs: Sequence[Column], data: Sequence[Column]) -> Labels:
    numbered = Labels.numbered((len(frame), len(data)), start=1).levels
    rows, cols = numbered[0], [column.name for column in data] if frame.headed else numbered[1]
    names: list[Hashable] = [None, None]
    if frame.axes:
        own, chosen = frame.columns[frame.indexed :], set(data)
        (rows, cols), kept = frame.axes, [column in chosen for column in own]
        cols = cols if all(kept) else cols[kept]  # In pandas 2, a selection is never a RangeIndex.
        names = [axis.name for axis in frame.axes]
    if len(stubs) > frame.indexed:
        lines = zip(*map(shown, stubs), strict=True)
        rows = [text_of(line) if len(stubs) > 1 else line[0] for line in lines]
        names[0] = text_of(tuple(stub.name for stub in stubs)) or None
    return Labels((rows, cols), tuple(names))


def _refuse_faults(
    values: np.ndarray,
    labels: Labels,
    percent: np.ndarray,
    data: Sequence[Column],
    kept: Sequence[np.ndarray],
) -> None:
    def cell(i: int, j: int) -> str:
        return data[kept[1][j]].take(kept[0][i : i + 1]).texts[0]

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
