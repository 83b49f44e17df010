"""What the search of one chunk may spend."""

from jaxrank1.runtime.run import Run


class Allowance:
    """So many boxes, and the run's time if that counts, unless the run is stopped first."""

    def __init__(self, boxes: float, run: Run, timed: bool) -> None:
        self.run, self.spent = run, 0
        self._boxes, self._timed = boxes, timed

    @property
    def used(self) -> float:
        """The fraction that has gone."""
        if self.run.stop.is_set():
            return 1
        return min(max(self.spent / self._boxes, self._timed * self.run.time_used), 1)

    @property
    def left(self) -> float:
        """The boxes that remain. Under a time limit, this is a forecast."""
        if not (used := self.used):
            return self._boxes
        return max(self.spent, 1) * (1 - used) / used
