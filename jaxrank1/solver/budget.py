"""What the search of one table, or one group, may spend."""

import math
import threading
import time


class Allowance:
    """So many boxes or so many seconds, unless `stop` is set first."""

    def __init__(self, boxes: float, seconds: float, stop: threading.Event) -> None:
        self.spent = 0
        self._boxes, self._seconds, self._stop = boxes, max(seconds, 1e-9), stop
        self._began = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def used(self) -> float:
        """The fraction that has gone."""
        if self._stop.is_set():
            return 1
        return min(max(self.spent / self._boxes, self.elapsed / self._seconds), 1)

    @property
    def left(self) -> float:
        """The boxes that remain. Under a time limit, this is a forecast."""
        if self._seconds == math.inf and not self._stop.is_set():
            return self._boxes - self.spent
        used = self.used
        return max(self.spent, 1) * (1 - used) / max(used, 1e-9)
