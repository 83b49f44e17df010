"""How often, and by how much, Levin's sweep misses the optimum; and its smallest failures.

python -m experiments.conjecture
"""

import itertools

import numpy as np

from experiments.measuring import heading, row
from jaxrank1 import solve

SHAPES = {
    (3, 3): 1_000_000,
    (4, 3): 1_000_000,
    (4, 4): 1_000_000,
    (5, 5): 200_000,
    (6, 6): 100_000,
    (8, 8): 20_000,
    (12, 3): 200_000,
    (20, 4): 40_000,
}
FAMILIES = {
    "flat": lambda rng, size: rng.exponential(size=size),
    "near independence": lambda rng, size: rng.poisson(50, size),
    "strong diagonal": lambda rng, size: rng.poisson(10 + 50 * np.eye(*size[1:]), size),
    "sparse": lambda rng, size: rng.poisson(2, size),
}


def shortfalls(tables):
    """The share of the true π that the sweep misses, with rounding error counted as none."""
    tables = tables[tables.any((1, 2))]
    missed = 1 - solve(tables, method="levin").pi / solve(tables, method="exact").pi
    return tables, np.where(missed > 1e-9, missed, 0)


def frequencies():
    heading("Shape", "Tables", *FAMILIES)
    for number, (shape, count) in enumerate(SHAPES.items()):
        cells = []
        for draw in FAMILIES.values():
            _, missed = shortfalls(draw(np.random.default_rng(number), (count, *shape)))
            rate = np.mean(missed > 0)
            error = np.sqrt(rate * (1 - rate) / count)
            digits = -int(np.floor(np.log10(100 * error or 1)))
            sizes = (
                f" ({100 * missed[missed > 0].mean():.2g}, {100 * missed.max():.2g})"
                if rate
                else ""
            )
            cells.append(
                f"{100 * rate:.{digits}f} ± {100 * error:.{digits}f}{sizes}" if rate else "none"
            )
        row("x".join(map(str, shape)), f"{count:,}", *cells)


def positive_tables(shape, total):
    """Every table of positive integers with this total."""
    cuts = np.array(list(itertools.combinations(range(1, total), shape[0] * shape[1] - 1)))
    return np.diff(cuts, prepend=0, append=total).reshape(-1, *shape)


def smallest(shape, largest_total):
    """A failure with the least total. The search is exhaustive up to `largest_total`."""
    for total in range(shape[0] * shape[1], largest_total + 1):
        tables, missed = shortfalls(positive_tables(shape, total))
        if missed.any():
            return f"total {total}, {tables[missed.argmax()].tolist()}"
    return f"none up to a total of {largest_total}"


if __name__ == "__main__":
    frequencies()
    print()
    for shape, largest_total in {(3, 3): 28, (4, 3): 26, (5, 3): 25, (4, 4): 25}.items():
        print(f"Smallest positive {shape[0]}x{shape[1]} failure: {smallest(shape, largest_total)}")
