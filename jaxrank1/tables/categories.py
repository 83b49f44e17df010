"""From a column of answers to its levels and codes, with missing values and spellings settled."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from jaxrank1.messages import option, quote
from jaxrank1.tables.frame import Column, Frame, distinct
from jaxrank1.tables.labels import check_cells, text_of
from jaxrank1.tables.numerals import MERGED, fault, is_error, is_number, means_missing, rough_value
from jaxrank1.tables.reading import Question, Reading

# A column with more levels than this, nearly one a line, identifies people and not categories.
_MOST_UNSHARED_LEVELS = 50
_USUAL_MISSING_CODE = re.compile(r"-([789])\1*|-?9+[789]")
_LARGEST_USUAL_CODE = 50
_MARKUP = re.compile(r"</?[a-z]+>|&nbsp;|^\*\*(?=\w)|(?<=\w)\*\*$")


@dataclasses.dataclass(frozen=True)
class Categories:
    levels: list[Hashable]
    """In the column's own order if it has one, by value if all are numbers, or as they appear."""
    codes: np.ndarray
    """Each line's position in `levels`, or −1 where its value is missing."""


def categorize(
    frame: Frame, column: Column, reading: Reading, *, beside_counts: bool = False
) -> Categories:
    """Read one of the frame's columns as categories, or raise what has to be asked about it."""
    values, texts = column.values, column.texts
    if broken := next(filter(is_error, texts), None):
        raise ValueError(f"A cell of column {quote(column.title)} {fault(np.nan, broken)}")
    copied = {MERGED, ""} if reading.missing == "fill" else {MERGED}
    codes = _filled_down(column, copied)
    absent = _missing(frame, column, reading, beside_counts) | copied
    known = [k for k, text in enumerate(texts) if text not in absent]
    if not column.ordered and all(is_number(texts[k]) or not texts[k] for k in known):
        known.sort(key=lambda k: (not texts[k], rough_value(texts[k]) or 0.0))

    names = [_label(column, values[k]) for k in known]
    keys = names if reading.spellings == "keep" else [plain(text_of(name)) for name in names]
    _, merged = distinct(keys)
    firsts = np.unique(merged, return_index=True)[1]
    if reading.spellings is None and len(firsts) < len(known):
        other = int(np.flatnonzero(firsts[merged] != np.arange(len(known)))[0])
        raise Question(
            f"Column {quote(column.title)} has both {quote(names[firsts[merged[other]]])} and "
            f"{quote(names[other])}. Give {option('spellings', 'merge')} if they are one "
            f"category, or {option('spellings', 'keep')} if they are two."
        )
    level = np.full(len(values), -1)
    level[known] = merged
    return Categories([names[k] for k in firsts], level[codes])


def refuse_identifiers(column: Column) -> None:
    found, lines = len(column.values), len(column.cells)
    if found > max(_MOST_UNSHARED_LEVELS, 0.9 * lines):
        raise ValueError(
            f"Column {quote(column.title)} has {found:,} different values on {lines:,} lines, "
            "so it holds identifiers or measurements and not categories. Choose another column."
        )


def shown(column: Column) -> list[Hashable]:
    """Each cell as a label."""
    names = [_label(column, value) for value in column.values]
    return [names[code] for code in _filled_down(column, {MERGED})]


def plain(text: str) -> str:
    """What is left of a label without its case, spacing, markup and a final period or .0."""
    folded = " ".join(unicodedata.normalize("NFKC", _MARKUP.sub("", text)).casefold().split())
    return re.sub(r"(?<=.)\.0*$", "", folded.replace("−", "-"))


def code_set(codes: str | float | Iterable[str | float] | None) -> set[str]:
    """The `missing_codes` option as plain texts."""
    if codes is None:
        return set()
    if isinstance(codes, str):
        codes = codes.split(",")
    return {plain(str(code)) for code in (codes if isinstance(codes, Iterable) else [codes])}


def _label(column: Column, value: Hashable) -> Hashable:
    return column.value_labels.get(value, value)


def _filled_down(column: Column, copied: set[str]) -> np.ndarray:
    """The codes, where each cell that is among `copied` has that of the cell above it."""
    if copied.isdisjoint(column.texts):
        return column.codes
    own = column.spread([text not in copied for text in column.texts])
    return column.codes[np.maximum.accumulate(np.arange(len(own)) * own)]


def _missing(frame: Frame, column: Column, reading: Reading, beside_counts: bool) -> set[str]:
    """The texts that stand for no answer."""
    named = code_set(reading.missing_codes)
    declared = {
        text
        for value, text in zip(column.values, column.texts, strict=True)
        if named and not named.isdisjoint((plain(text), plain(text_of(_label(column, value)))))
    }
    texts = [text for text in column.texts if text not in declared]
    tokens = set(filter(means_missing, texts)) - {"", "-", "–", "—"}
    drop, keep = option("missing", "drop"), option("missing", "keep")

    def place(wanted: Iterable[str]) -> str:
        i = int(column.spread([text in wanted for text in column.texts]).argmax())
        text = column.texts[column.codes[i]]
        value = quote(text) if text else "blank"
        return f"Column {quote(column.title)} is {value} on {frame.describe(i)}"

    if reading.missing in (None, "fill") and tokens:  # "NA" can be Namibia.
        raise Question(
            f"{place(tokens)}. Give {drop} to leave such lines out, or {keep} to count that as a "
            "category."
        )
    if reading.missing is None and "" in texts and (beside_counts or _heads_blocks(column)):
        raise Question(
            f"{place({''})}. Give {option('missing', 'fill')} if a blank repeats the cell above "
            f"it, {drop} to leave such lines out, or {keep} to count that as a category."
        )
    if reading.missing is None and not named and (odd := _odd_codes(texts)):
        raise Question(
            f"{place(odd)}, which is a usual code for no answer. Give "
            f"{option('missing_codes', ','.join(odd))} to leave such lines out, or "
            f"{option('missing', 'drop-blank')} to count that as a category."
        )
    if reading.missing == "keep":
        return declared
    return declared | {""} | (tokens if reading.missing == "drop" else set())


def _heads_blocks(column: Column) -> bool:
    """Whether each value stands once above a run of blanks, as merged cells are exported."""
    filled = column.spread(list(map(bool, column.texts)))
    heads = column.codes[filled]
    return bool(filled[0] and 1 < len(heads) < len(filled) / 2 and np.diff(heads).all())


def _odd_codes(texts: list[str]) -> list[str]:
    """Those such as −9 and 99, if no other level is near them."""
    odd = [text for text in texts if _USUAL_MISSING_CODE.fullmatch(plain(text))]
    others = (rough_value(text) or 0 for text in texts if text not in odd)
    usual = len(odd) < len(texts) and all(0 <= value <= _LARGEST_USUAL_CODE for value in others)
    return odd if usual else []


def among(answers: Categories, lines: np.ndarray) -> Categories:
    """Only the levels that some of these lines have."""
    used = np.bincount(answers.codes[lines] + 1, minlength=len(answers.levels) + 1)[1:] > 0
    codes = np.append(np.where(used, used.cumsum() - 1, -1), -1)
    return Categories([answers.levels[k] for k in np.flatnonzero(used)], codes[answers.codes])


def crossed(found: Sequence[Categories]) -> np.ndarray:
    """Each line's place in the flattened table of these answers, or −1 if one is missing."""
    shape, codes = [len(x.levels) for x in found], [x.codes for x in found]
    check_cells(shape)
    if not all(shape):
        return np.full(len(codes[0]), -1)
    cells = np.ravel_multi_index(codes, shape, mode="clip")
    return np.where(functools.reduce(np.minimum, codes) >= 0, cells, -1)
