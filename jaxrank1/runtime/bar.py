"""The progress bar."""

import sys
import time
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

_QUIET_SECONDS, _SECONDS_A_FRAME = 1.0, 0.1


class Bar:
    """On standard error. By default it appears on a terminal, once a call proves long."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = wanted
        self._next = time.monotonic() + (0 if wanted else _QUIET_SECONDS)
        self._drawn: tqdm[NoReturn] | None = None

    @property
    def due(self) -> bool:
        return self._wanted is not False and time.monotonic() >= self._next

    def show(self, fraction: float, tables: float, note: str) -> None:
        if self._drawn is None:
            from tqdm import tqdm

            self._drawn = tqdm(
                total=1,
                initial=fraction,
                leave=False,
                file=sys.stderr,
                disable=False if self._wanted else None,
                bar_format="{desc}|{bar}| {percentage:3.0f}%{unit}, {remaining} to go",
                unit="",
            )
        self._drawn.n = fraction
        self._drawn.unit = f" of {tables:,.0f} tables" if tables > 1 else ""
        self._drawn.set_description_str(note and f"{note} ")
        self._next = time.monotonic() + _SECONDS_A_FRAME

    def close(self) -> None:
        if self._drawn is not None:
            self._drawn.close()
