"""Limits for the difference of two values of π, from the limits for each.

An interval allows for two things: noise, and a bias that is only partly known. In a difference the
noises partly cancel, but the biases may add up. So the limits are those of the two intervals set
end to end, drawn in by the part of the noise that cancels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrank1.inference.bootstrap_result import BootstrapResult
from jaxrank1.inference.intervals.request import Request, normal_score
from jaxrank1.models.model import quotient
from jaxrank1.options import MIRRORED

# If π has its last possible value, the limit on that side is either exactly right or wrong. It has
# no slack to make up for a miss of the other sample's, so stricter limits are combined there.
_STRICT_SHARE = 0.6

Limited = Sequence[BootstrapResult]
"""One sample's results for the two `requests_for` it."""


class Difference(NamedTuple):
    estimate: np.ndarray
    adjusted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray
    pvalue: np.ndarray


def requests_for(request: Request, subtracted: bool = False) -> list[Request]:
    """What to ask of one sample: the interval to show for it, and a stricter one."""
    if request.interval == "likelihood":
        raise ValueError("The likelihood limit has no form for a difference.")
    if subtracted:
        request = request._replace(alternative=MIRRORED[request.alternative])
    level = 1 - (1 - request.confidence_level) * _STRICT_SHARE
    return [request, request._replace(confidence_level=level)]


def difference(
    a: Limited, b: Limited, request: Request, shared_draws: bool, correlation: ArrayLike = 0
) -> Difference:
    """π(a) − π(b). Unless the two have `shared_draws`, their estimates have this `correlation`.

    It is a rough one, and so may only widen the interval.
    """
    first, second = a[0], b[0]
    estimate = np.asarray(first.estimate - second.estimate)
    opposed = -np.minimum(correlation, 0) * first.standard_error * second.standard_error
    error = np.sqrt(first.standard_error**2 + second.standard_error**2 + 2 * opposed)
    if shared_draws or request.interval != "calibrated":
        # Equal tables with one seed have equal draws, but not in the opposite order.
        others = second.bootstrap_distribution[..., :: 1 if shared_draws else -1]
        draws = first.bootstrap_distribution.astype(float) - others
        error = draws.std(-1, ddof=1) if shared_draws else error
    adjusted = np.asarray(first.adjusted_estimate - second.adjusted_estimate)
    if request.interval == "calibrated":
        low, high, pvalue = _calibrated(a, b, request, adjusted, error)
    else:
        basic = request.interval == "basic"
        low, high, pvalue = _textbook(2 * estimate[..., None] - draws if basic else draws, request)
    low = np.full_like(low, -1) if request.alternative == "less" else np.maximum(low, -1)
    high = np.full_like(high, 1) if request.alternative == "greater" else np.minimum(high, 1)
    return Difference(estimate, np.clip(adjusted, low, high), low, high, error, pvalue)


def _calibrated(
    a: Limited, b: Limited, request: Request, adjusted: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # One limit alone is hardly nearer than one of two, so it holds as much noise.
    z = normal_score((1 - request.confidence_level) / 2)
    # The limits' errors are taken to combine as those of the estimates do.
    own = a[0]._limit_error, b[0]._limit_error
    joint = np.hypot(*own) * quotient(error, np.hypot(a[0].standard_error, b[0].standard_error))
    cancelled = z * np.maximum(sum(own) - joint, 0)

    def most(a: Limited, b: Limited) -> np.ndarray:
        usual, strict = (
            # A limit that stands at the last possible value has no noise in it to cancel.
            np.minimum(
                x.confidence_interval.high - y.confidence_interval.low,
                x._uncut.high - y._uncut.low - cancelled,
            )
            for x, y in zip(a, b, strict=True)
        )
        at_floor = b[1]._uncut.low < b[1].confidence_interval.low
        return np.where((a[1].confidence_interval.high == 1) | at_floor, strict, usual)

    low, high = -most(b, a), most(a, b)
    if request.alternative == "two-sided":
        # Where nothing cancels, as when both reach π = 1, the intervals as shown are enough.
        first, second = a[0].confidence_interval, b[0].confidence_interval
        plain = first.low - second.high, first.high - second.low
        narrower = (low < high) & (high - low < plain[1] - plain[0])
        low, high = np.where(narrower, (low, high), plain)
    sides = {"less": -high, "greater": low}
    beyond = sides.get(request.alternative, np.maximum(low, -high))
    reach = np.abs(adjusted) - beyond
    # The p-value is the interval's error rate where a limit is 0. From there it rises as fast as
    # noise alone would make it, and falls as slowly as if the whole interval were noise.
    scale = np.maximum(np.where(beyond > 0, np.maximum(reach / z, error), error), 1e-12)
    tails = np.vectorize(math.erfc, otypes=[float])((z + beyond / scale) / math.sqrt(2))
    return low, high, np.where((beyond == 0) & (error == 0), 1, np.minimum(tails, 1))


def _textbook(draws: np.ndarray, request: Request) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    low, high = np.quantile(draws, [request.alpha, 1 - request.alpha], axis=-1)
    less, greater = ((1 + x.sum(-1)) / (1 + x.shape[-1]) for x in (draws >= 0, draws <= 0))
    both = np.minimum(2 * np.minimum(less, greater), 1)
    return low, high, {"less": less, "greater": greater}.get(request.alternative, both)
