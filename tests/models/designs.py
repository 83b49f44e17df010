"""Designs written out cell by cell, and an oracle that tries every choice of tight cells."""

import itertools

import numpy as np

NO_THREE_WAY = [(-3, -2), (-3, -1), (-2, -1)]


def design(shape, *terms):
    """A term gives each cell a key, for a column of indicators, or a dict of columns' values."""
    rows = []
    for cell in np.ndindex(shape):
        found = (term(*cell) for term in terms)
        named = (x if isinstance(x, dict) else {x: 1} for x in found)
        rows.append({(k, key): x for k, own in enumerate(named) for key, x in own.items()})
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return np.array([[row.get(key, 0) for key in columns] for row in rows], float)


def two_way(shape, *terms):
    return design(shape, lambda i, j: i, lambda i, j: j, *terms)


def pair(i, j):
    return frozenset((i, j))


def no_three_way(shape):
    return design(shape, lambda i, j, k: (i, j), lambda i, j, k: (i, k), lambda i, j, k: (j, k))


def true_pi(tables, matrix, offset=0.0):
    """Each basis gives a table in the model, which is scaled to touch the data from below."""
    from scipy.linalg import orth

    X = orth(np.c_[np.ones(len(matrix)), matrix])
    bases = np.array(list(itertools.combinations(range(len(X)), X.shape[1])))
    bases = bases[abs(np.linalg.det(X[bases])) > 1e-9]
    weights = X @ np.linalg.inv(X[bases])
    found = []
    for table in tables:
        p = np.ravel(table) / np.sum(table)
        logs = np.log(p, out=np.full(len(p), -3e4), where=p > 0) - offset
        fits = np.einsum("bcd,bd->bc", weights, logs[bases])
        found.append(np.exp(fits + offset + (logs - fits).min(1, keepdims=True)).sum(1).max())
    return np.array(found)


def awkward(shape, each=4):
    """Sparse, tied, 0/1, wide-ranging and ordinary tables."""
    rng, size = np.random.default_rng(0), (each, *shape)
    tables = [
        rng.poisson(0.8, size),
        rng.integers(1, 3, size),
        rng.random(size) < 0.7,
        10 ** rng.uniform(-12, 0, size),
        rng.poisson(30, size),
        np.ones((1, *shape)),
    ]
    return np.array([table for table in np.concatenate(tables) if table.any()])


def assert_in_model(table, matrix, offset=0.0):
    """Its positive cells lie in the model, and its zeros are a limit that the model can reach."""
    from scipy.optimize import linprog

    X, live = np.c_[np.ones(len(matrix)), matrix], np.ravel(table) > 0
    logs = np.log(np.ravel(table)[live]) - np.broadcast_to(offset, live.shape)[live]
    np.testing.assert_allclose(X[live] @ np.linalg.lstsq(X[live], logs)[0], logs, atol=1e-8)
    if live.any() and not live.all():
        limit = X[~live], -np.ones((~live).sum()), X[live], np.zeros(live.sum())
        assert linprog(np.zeros(X.shape[1]), *limit, bounds=(None, None)).success
