"""The options that say how to read a file or a frame, and the error that asks for one."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from jaxrank1.messages import Blank, check_choice, option

CHOICES = {
    "totals": ("drop", "keep"),
    "labels": ("both", "rows", "cols", "none"),
    "unit": ("counts", "shares"),
    "missing": ("drop", "drop-blank", "keep", "fill"),
    "spellings": ("merge", "keep"),
    "decimal": (".", ","),
}
CHARACTER = Blank("CHARACTER")


class Question(ValueError):
    """The input has two readings, and an option of `read_table` chooses between them."""


def weights_option(name: Hashable) -> str:
    """How to say that a column holds sampling weights. In Python, that takes a call of its own."""
    said = option("weights", name)
    return said if said.startswith("--") else f"{said} to jaxrank1.survey"


@dataclass(frozen=True, kw_only=True)
class Reading:
    """`read_table` explains the fields."""

    rows: Hashable | None = None
    cols: Hashable | None = None
    count: Hashable | None = None
    by: Hashable | None = None
    totals: str | None = None
    labels: str | None = None
    unit: str | None = None
    missing: str | None = None
    missing_codes: str | float | Iterable[str | float] | None = None
    spellings: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)
