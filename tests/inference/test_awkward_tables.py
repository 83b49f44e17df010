"""Every call ends with a sensible answer and no warning, whatever the table, model and design."""

import numpy as np
import pytest

from jaxrank1 import bootstrap, independence_test, jackknife, simulate, solve

STRATA = {"groups": [-2, -1], "given": -3}
CASES = {
    "2x2": ((2, 2), {}),
    "4x4": ((4, 4), {}),
    "rows fixed": ((3, 3), {"fixed": "rows"}),
    "columns fixed": ((4, 4), {"fixed": "columns"}),
    "free diagonal": ((3, 3), {"free": "diagonal"}),
    "free diagonal, rows fixed": ((3, 3), {"free": "diagonal", "fixed": "rows"}),
    "strata": ((4, 2, 2), STRATA),
    "joint": ((2, 2, 2), {"groups": [(-3, -2), -1]}),
    "mutual": ((2, 2, 2), {"groups": [-3, -2, -1]}),
    "uniform association": ((3, 3), {"model": "uniform-association"}),
    "common odds ratio": ((2, 2, 2), {"groups": [(-3, -2), (-3, -1), (-2, -1)]}),
}


def awkward_counts(shape, each=20):
    """Tables with one dominant cell, sparse ones, and ones whose lines differ by powers of ten."""
    rng, size = np.random.default_rng(0), (each, *shape)
    dominant = rng.poisson(rng.choice([0.3, 3, 30], each), size[::-1]).T.reshape(each, -1)
    dominant[range(each), rng.integers(dominant.shape[1], size=each)] = 10 ** rng.uniform(
        2, 9, each
    )
    lines = 10 ** rng.uniform(-1, 4, (each, shape[0], *[1] * (len(shape) - 1)))
    tables = [
        dominant.reshape(size),
        rng.poisson(0.5, size),
        rng.poisson(lines * rng.exponential(size=size) * (rng.random(size) < 0.7)),
    ]
    return np.array([table for table in np.concatenate(tables) if table.sum() > 1])


def assert_shares(*arrays):
    for values in arrays:
        assert ((values > 0) & (values <= 1)).all()


@pytest.mark.parametrize("case", CASES)
def test_every_call_gives_shares(case):
    shape, options = CASES[case]
    tables = awkward_counts(shape)
    result = bootstrap(tables, n_resamples=47, seed=1, **options)
    low, high = result.confidence_interval
    assert_shares(result.estimate, result.bootstrap_distribution, high)
    assert ((low >= 0) & (low <= high)).all()
    assert not result.n_uncertified.any()
    limit = bootstrap(tables[::10], n_resamples=2, seed=1, interval="likelihood", **options)
    assert_shares(limit.confidence_interval.high)
    assert (limit.confidence_interval.high >= limit.estimate - 1e-12).all()
    assert_shares(independence_test(tables, n_resamples=47, seed=1, **options).pvalue)
    assert_shares(simulate(tables, [[2], [10**9]], 47, seed=1, **options).pi)
    model = {key: value for key, value in options.items() if key != "fixed"}
    assert np.isfinite(jackknife(tables, **model).standard_error).all()


@pytest.mark.parametrize(
    ("table", "options", "least"),
    [
        ([[8548, 0], [0, 1]], {}, 0.998),
        ([[29, 1, 5322], [2, 3, 6], [0, 58, 1]], {"free": "diagonal"}, 0.97),
        (
            [[[36, 5], [63, 18]], [[12, 49], [10, 20]], [[1, 18], [0, 10]], [[0, 5], [1, 0]]],
            STRATA,
            0.7,
        ),
        ([[10**6, 1, 0], [1, 0, 2], [0, 3, 1]], {"fixed": "rows"}, 0.99999),
    ],
)
def test_lopsided_tables_get_limits_near_their_estimates(table, options, least):
    result = bootstrap(table, seed=1, **options)
    assert least < result.confidence_interval.low <= result.estimate
    assert result.estimate <= result.confidence_interval.high <= 1


@pytest.mark.parametrize(("fixed", "axis"), [("rows", 2), ("columns", 1), ("total", 2)])
def test_a_lower_limit_knows_what_one_line_proves(fixed, axis):
    tables = awkward_counts((4, 4) if fixed == "columns" else (3, 3))
    n = tables.sum((1, 2))
    fullest = tables.sum(axis).max(1) / n
    low = bootstrap(tables, n_resamples=47, seed=2, fixed=fixed).confidence_interval.low
    assert (fullest <= solve(tables).pi + 1e-12).all()
    assert (low >= fullest - (4 / np.sqrt(n) if fixed == "total" else 1e-12)).all()


def test_the_tables_of_a_batch_draw_independently():
    one, other = [[60, 20, 9], [20, 50, 22], [5, 20, 70]], [[62, 20, 9], [20, 51, 22], [5, 19, 70]]
    batch = [one, other, 2 * np.array(one)]
    for draws in (
        bootstrap(batch, seed=1, interval="basic").bootstrap_distribution,
        independence_test(batch, seed=1).null_distribution,
        simulate(one, [276, 277, 278], 9999, seed=1).pi,
    ):
        assert np.abs(np.corrcoef(draws) - np.eye(3)).max() < 0.04
    alone = bootstrap(other, seed=1, interval="basic").bootstrap_distribution
    together = bootstrap(batch, seed=1, interval="basic").bootstrap_distribution
    np.testing.assert_array_equal(alone, together[1])
