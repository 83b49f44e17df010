"""Narrowing the bracket of one table, whether or not there is time to close it.

A depth-first search needs little memory, but proves nothing until it ends. So a table that resists
is searched at falling levels: each search that finds nothing above its level lowers the bound to
it. The levels are spaced so that each search costs a few times the last.
"""

import math

from jaxrank1.solver.budget import Allowance
from jaxrank1.solver.proof import Proof

_GROWTH = 6
_FEW_BOXES = 500  # Searches smaller than this say nothing about the next one's cost.
_MORE_EXPLORING = 3


def narrow(proof: Proof, allowance: Allowance, first_try: float) -> None:
    """Close the bracket within `first_try` boxes, or else lower its top as far as possible."""
    proof.explore(allowance)
    proof.branch(allowance, limit=lambda: min(first_try, allowance.left / 8))
    for _ in range(_MORE_EXPLORING if proof.open[0] and proof.S.shape[1] <= 50 else 0):
        if allowance.used < 1 / 8:
            proof.explore(allowance)

    def width() -> float:
        return math.log(proof.upper[0] / proof.pi[0])

    step, last = width() / 8, _FEW_BOXES
    while proof.open[0] and allowance.left > last - _FEW_BOXES:
        step, before = min(step, width()), allowance.spent
        level = float(proof.upper[0]) * math.exp(-step)
        # A search that runs far over its forecast is dropped, while that wastes little.
        limit = last * _GROWTH**2 if last * _GROWTH**2 < allowance.left / 8 else math.inf
        ended = proof.branch(allowance, level, lambda limit=limit: limit)  # type: ignore[misc]
        cost = max(allowance.spent - before, _FEW_BOXES)
        if not ended:
            step, last = step / 3, max(last, cost // _GROWTH**2)
            continue
        slope, last = math.log(max(cost / last, 1.1)) / step, cost
        affordable = math.log(max(0.7 * allowance.left / cost, 1.1))
        step = min(2 * step, min(affordable, math.log(_GROWTH)) / slope)
        if width() < min(2 * step, affordable / slope):
            step = math.inf  # A level just above the incumbent would cost as much as the proof.
