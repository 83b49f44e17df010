"""Narrowing the bracket of one table, whether or not there is time to close it.

A depth-first search needs little memory, but proves nothing until it ends. So a table that resists
is searched at falling levels: a search that finds nothing above its level lowers the bound to it.
The levels are spaced so that each search costs a few times the last.
"""

import math

from jaxrank1.solver.branch.budget import Allowance
from jaxrank1.solver.branch.proof import Proof

_GROWTH = 4
_OVERRUN = 24  # A search is dropped once it costs this many times the last.
_FEW_BOXES = 500  # Smaller searches say nothing about the cost of the next.


def narrow(proof: Proof, allowance: Allowance, first_try: float) -> None:
    """Close the bracket within `first_try` boxes, or else lower its top as far as possible."""

    def search(level: float, limit: float) -> tuple[bool, float]:
        before = allowance.spent
        ended = proof.branch(allowance, level, lambda: limit)
        return ended, max(allowance.spent - before, _FEW_BOXES)

    def width() -> float:
        return math.log(proof.upper[0] / proof.pi[0])

    proof.explore(allowance)
    before = allowance.spent
    proof.branch(allowance, limit=lambda: min(first_try, allowance.left / 32))
    tried = allowance.spent - before

    step, last = width() / 8, float(_FEW_BOXES)
    while proof.open[0] and allowance.left > last - _FEW_BOXES:
        ended, cost = search(proof.upper[0] * math.exp(-step), _OVERRUN * last)
        if not ended:
            step, last = step / 2, 2 * last
            continue
        if allowance.used < 1 / 12:
            proof.explore(allowance)
        if not proof.open[0]:
            return
        # The logarithm of the cost is about linear in that of the level, but steepens near the end.
        slope, last = math.log(max(cost / last, 1.1)) / step, cost
        to_close = max(cost * math.exp(min(2 * slope * width(), 100)), tried)
        # Staking all that is left on a proof is safe once the bracket has had a fair part of it.
        fair = cost > allowance.left / 48
        if cost > 4 * _FEW_BOXES and to_close < (allowance.left if fair else _GROWTH * cost):
            search(0, math.inf)
            return
        growth = min(max(0.6 * allowance.left / cost, 1.1), _GROWTH)
        step = min(2 * step, width() / 2, math.log(growth) / slope)
