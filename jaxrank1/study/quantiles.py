"""Quantiles of any number of values in [0, 1], from two passes and in fixed memory."""

import numpy as np

_COARSE, _FINE = 20, 16  # Bits that each pass settles, which leaves an error under 2e-11.


class Quantiles:
    """Give all the values to `count`, name the levels to `aim`, and give them all to `refine`."""

    def __init__(self) -> None:
        self._coarse = np.zeros(2**_COARSE + 1, np.int64)

    def count(self, values: np.ndarray) -> None:
        self._coarse += np.bincount(_fixed_point(values) >> _FINE, minlength=len(self._coarse))

    def aim(self, levels: np.ndarray) -> None:
        ends = np.cumsum(self._coarse)
        position = levels * (ends[-1] - 1)
        self._weight = position % 1
        ranks = np.stack([np.floor(position), np.ceil(position)]).astype(np.int64)
        bins = np.searchsorted(ends, ranks, side="right")
        self._bins = np.unique(bins)
        self._slot = np.full(len(ends), -1, np.int32)
        self._slot[self._bins] = np.arange(len(self._bins))
        # Each rank among only the values that lie in the chosen bins.
        self._ranks = ranks - ends[bins] + np.cumsum(self._coarse[self._bins])[self._slot[bins]]
        self._fine = np.zeros(len(self._bins) << _FINE, np.int64)

    def refine(self, values: np.ndarray) -> None:
        points = _fixed_point(values)
        slots = self._slot[points >> _FINE]
        chosen = slots >= 0
        np.add.at(self._fine, (slots[chosen] << _FINE) + points[chosen] % 2**_FINE, 1)

    def result(self) -> np.ndarray:
        """Interpolated as by `numpy.quantile`, in the shape of the levels."""
        found = np.searchsorted(np.cumsum(self._fine), self._ranks, side="right")
        slot, offset = np.divmod(found, 2**_FINE)
        low, high = ((self._bins[slot] << _FINE) + offset) / 2 ** (_COARSE + _FINE)
        return low + self._weight * (high - low)


def _fixed_point(values: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(values, 0, 1) * 2 ** (_COARSE + _FINE)).astype(np.int64)
