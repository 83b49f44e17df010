"""Slow, independent answers in rational arithmetic, and the tables to ask them about."""

import itertools
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
SHARED_TABLES = Path(__file__).parents[2] / "shared" / "tables"
HAIR_EYE = np.array([[68, 119, 26, 7], [20, 84, 17, 94], [15, 54, 14, 10], [5, 29, 14, 16]])
HAIR_EYE_PI = 0.704063044137
COUNTEREXAMPLE = np.array([[4, 4, 2], [2, 4, 5], [1, 1, 1], [1, 1, 7]])


def shared_path(name):
    if not SHARED_TABLES.is_dir():
        pytest.skip("The published tables are not part of the repository.")
    return SHARED_TABLES / f"{name}.csv"


def shared_table(name):
    return pd.read_csv(shared_path(name), index_col=0).to_numpy()


def shared_counts(name):
    lines = pd.read_csv(shared_path(f"multiway/{name}"))
    return lines.set_index(list(lines.columns[:-1]))["count"]


def rational(table):
    return [[Fraction(cell) for cell in row] for row in np.asarray(table).tolist()]


def tree_factors(p):
    """Each S that a tree of tight cells gives, on any subset of the columns."""
    columns = range(len(p[0]))
    level = {tuple(Fraction(j == root) for j in columns) for root in columns}
    while level:
        yield from level
        grown = set()
        for S, row, j, k in itertools.product(level, p, columns, columns):
            if S[j] and not S[k] and row[j] and row[k]:
                factor = (*S[:k], S[j] * row[k] / row[j], *S[k + 1 :])
                grown.add(tuple(x / next(filter(None, factor)) for x in factor))
        level = grown


def true_pi(table, free=None):
    """The best of all spanning trees. Free cells get a huge bound, and zeros a tiny one."""
    table = np.asarray(table)
    free = np.zeros(table.shape, bool) if free is None else free
    if len(table) < table.shape[1]:
        table, free = table.T, free.T
    p = bounds = rational(table)
    if free.any():
        tiny, huge = Fraction(1, 10**30), Fraction(10**200)
        bounds = [
            [huge if free[i, j] else cell or tiny for j, cell in enumerate(row)]
            for i, row in enumerate(p)
        ]

    def value(S):
        R = [min(cell / S_j for cell, S_j in zip(row, S, strict=True) if S_j) for row in bounds]
        return sum(p[i][j] if free[i, j] else R[i] * S[j] for i, j in np.ndindex(free.shape))

    return float(max(map(value, tree_factors(bounds))) / sum(map(sum, p)))


def awkward_tables(shape, each, seed=0):
    """Smooth, tied, sparse, 0/1 and wide-ranging tables, `each` of every kind."""
    rng, size = np.random.default_rng(seed), (each, *shape)
    tables = np.concatenate(
        [
            rng.exponential(size=size),
            rng.integers(1, 4, size),
            rng.poisson(1.0, size),
            rng.random(size) < 0.6,
            10.0 ** -rng.uniform(0, 100, size),
            10.0 ** -rng.uniform(0, 40, size) + (rng.random(size) < 0.7),
        ]
    )
    tables[tables.sum((1, 2)) == 0, 0, 0] = 1
    return tables


def assert_feasible(tables, solution, rounding=1e-13):
    """π r s' is a scaled pair of distributions under the table, and exactly 0 on its zeros."""
    pi, r, s = (np.asarray(x, float) for x in (solution.pi, solution.r, solution.s))
    p = tables / tables.sum((-2, -1), keepdims=True)
    model = pi[..., None, None] * r[..., :, None] * s[..., None, :]
    assert (r >= 0).all()
    assert (s >= 0).all()
    np.testing.assert_allclose([r.sum(-1), s.sum(-1)], 1, rtol=rounding)
    assert (model <= p * (1 + rounding)).all()
