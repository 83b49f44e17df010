"""Records that stand in a file a second time, under a level such as "All"."""

from collections.abc import Hashable, Sequence

import numpy as np

from jaxrank1.messages import note, option, quote
from jaxrank1.tables.frame import Column, Frame
from jaxrank1.tables.totals import may_mean_total

_PROBES = 64  # Copies are half of the lines, so some of these few are sure to be among them.
_FEWEST_COPIES = 10


def without_repeats(frame: Frame, names: Sequence[Hashable], totals: str | None) -> Frame:
    """The frame without such copies, which would double n. `names` are the columns in use."""
    if totals == "keep":
        return frame
    probes = np.random.default_rng(0).integers(len(frame), size=_PROBES)
    kept = np.ones(len(frame), bool)
    for column in frame.columns:
        texts = () if column.typed else column.take(probes).texts
        for text in filter(may_mean_total, texts):
            pooled = kept & (column.codes == column.texts.index(text))
            others = [x for x in [*map(frame.column, names)] or frame.columns if x is not column]
            if not _are_copies(column, others, pooled, kept & ~pooled):
                continue
            level = f"{quote(text)} in column {quote(column.title)}"
            if totals is None:
                raise ValueError(
                    f"The lines with {level} repeat all the others, as a total does. Give "
                    f"{option('totals', 'drop')} to leave them out, or {option('totals', 'keep')} "
                    "if they are other people."
                )
            note(f"The totals were left out: the lines with {level}.")
            kept &= ~pooled
    return frame if kept.all() else frame.take(kept)


def _are_copies(
    column: Column, others: Sequence[Column], pooled: np.ndarray, rest: np.ndarray
) -> bool:
    """Whether the pooled lines stand for several levels, and match them in each other column."""
    if not pooled.sum() == rest.sum() >= _FEWEST_COPIES or np.ptp(column.codes[rest]) == 0:
        return False
    return all(np.array_equal(np.sort(x.codes[pooled]), np.sort(x.codes[rest])) for x in others)
