"""Write jaxrank1/core/random/quantiles.json, the coefficients of two quantile functions.

    python scripts/derive_quantiles.py

Needs mpmath. docs/sampling.md has the equation that the series solves.
"""

import collections
import json
import math
from fractions import Fraction
from pathlib import Path

import mpmath

ORDER = 10
DEGREE = 14
TARGET = Path(__file__).parents[1] / "jaxrank1/core/random/quantiles.json"

# A polynomial maps the powers of (1 / σ, z, skew, bend) to a fraction, and stops at ORDER.
Z = {(0, 1, 0, 0): 1}


def plus(*polynomials):
    total = collections.defaultdict(Fraction)
    for polynomial in polynomials:
        for powers, value in polynomial.items():
            total[powers] += value
    return {powers: value for powers, value in total.items() if value}


def times(a, b):
    return plus(
        *(
            {tuple(map(sum, zip(i, j, strict=True))): x * y}
            for i, x in a.items()
            for j, y in b.items()
            if i[0] + j[0] <= ORDER
        )
    )


def slope(a, power=1):
    """The derivative of a φ^power, over φ^power, where φ is the normal density."""
    plain = {(m, j - 1, b, c): j * value for (m, j, b, c), value in a.items() if j}
    return plus(plain, times(a, {(0, 1, 0, 0): -power}))


def residual(excess):
    """What G = Φ + φ excess leaves of the difference equation, over φ."""
    derivative, first, second = plus({(0, 0, 0, 0): 1}, slope(excess)), {}, {}
    for m in range(0, ORDER + 1, 2):
        first = plus(first, times(derivative, {(m, 0, 0, 0): Fraction(1, math.factorial(m + 1))}))
        derivative = slope(derivative)
        second = plus(second, times(derivative, {(m, 0, 0, 0): Fraction(2, math.factorial(m + 2))}))
        derivative = slope(derivative)
    return plus(times(second, {(0, 0, 0, 0): 1, (1, 1, 1, 0): 1, (2, 2, 0, 1): 1}), times(first, Z))


def urn_series():
    """The Edgeworth series, order by order, and then its inverse by Lagrange's formula."""
    excess = {}
    for order in range(1, ORDER + 1):
        left = {powers: x for powers, x in residual(excess).items() if powers[0] == order}
        while left:
            m, j, b, c = max(left)
            value = left.pop((m, j, b, c))
            excess[m, j, b, c] = value / (j + 1)
            left = plus(left, {(m, j - 2, b, c): j * (j - 1) * excess[m, j, b, c]})
    quantile, power = Z, {(0, 0, 0, 0): 1}
    for r in range(1, ORDER + 1):
        term = power = times(power, times(excess, {(0, 0, 0, 0): Fraction(-1, r)}))
        for j in range(r - 1, 0, -1):
            term = slope(term, j)
        quantile = plus(quantile, term)
    return [[*powers, float(value)] for powers, value in sorted(quantile.items())]


def normal_ratio():
    """Φ⁻¹(u) / (2u − 1), as a ratio of polynomials in √(4 − log 4u(1 − u)) − 2."""
    mpmath.mp.dps = 60
    points = [2.15 * (1 - mpmath.cospi((k + 0.5) / 120)) for k in range(120)]
    centred = [mpmath.sqrt(-mpmath.expm1(4 - (x + 2) ** 2)) for x in points]
    values = [mpmath.sqrt(2) * mpmath.erfinv(v) / v for v in centred]
    below = [1]
    for _ in range(5):  # Least squares, weighted by the last denominator.
        weights = [1 / mpmath.polyval(below[::-1], x) for x in points]
        rows = [
            [w * x**k / y for k in range(DEGREE + 1)] + [-w * x**k for k in range(1, DEGREE + 1)]
            for x, y, w in zip(points, values, weights, strict=True)
        ]
        found = list(mpmath.qr_solve(mpmath.matrix(rows), mpmath.matrix(weights))[0])
        above, below = found[: DEGREE + 1], [1, *found[DEGREE + 1 :]]
    return [list(map(float, above)), list(map(float, below))]


if __name__ == "__main__":
    TARGET.write_text(json.dumps({"normal": normal_ratio(), "urn": urn_series()}) + "\n")
