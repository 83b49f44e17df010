import tracemalloc

import numpy as np
import pytest
from scipy import optimize, stats

from jaxrank1 import bootstrap, simulate, solve
from tests.oracles import HAIR_EYE, HAIR_EYE_PI, shared_table


def sampled(truth, n, samples=300, **options):
    tables = np.random.default_rng(0).multinomial(n, truth.ravel() / truth.sum(), samples)
    return bootstrap(
        tables.reshape(-1, *truth.shape), n_resamples=199, seed=np.arange(samples), **options
    )


def coverage(truth, n, **options):
    low, high = sampled(truth, n, **options).confidence_interval
    pi = solve(truth).pi
    return np.mean((low <= pi + 1e-12) & (pi <= high + 1e-12)), np.mean(high - low)


@pytest.mark.parametrize(
    ("truth", "n", "widest"),
    [
        (np.outer(HAIR_EYE.sum(1), HAIR_EYE.sum(0)), 592, 0.18),
        (0.7 / 16 + 0.3 / 4 * np.eye(4), 1000, 0.19),
        (HAIR_EYE, 592, 0.195),
        (np.array([[4, 1], [1, 4]]), 200, 0.15),
        (1 + 20 * np.eye(4), 400, 0.1),
        (0.8 / 9 + np.diag([0.2, 0, 0]), 500, 0.19),
        (1 + np.outer(np.arange(40) < 4, [5, 0]), 2000, 0.16),
    ],
)
def test_the_default_covers_where_the_percentile_interval_does_not(truth, n, widest):
    covered, width = coverage(truth, n)
    assert covered >= 0.93
    assert width < widest
    assert coverage(truth, n, interval="percentile")[0] < 0.9


def test_it_covers_where_many_optima_cancel_the_bias():
    """The table looks nearly independent, but its estimate is not low."""
    truth = 1 - 0.2 * np.eye(4)
    result = sampled(truth, 1600, samples=600)
    assert np.mean(result.confidence_interval.low > solve(truth).pi) < 0.07
    reflected = 2 * result.estimate - np.quantile(result.bootstrap_distribution, 0.975, axis=1)
    assert np.mean(reflected > solve(truth).pi) > 0.1


def test_the_lower_limit_holds_where_many_optima_tie():
    truth = 1 + 40 * np.eye(6)
    assert np.mean(sampled(truth, 1500).confidence_interval.low > solve(truth).pi) < 0.07


@pytest.mark.parametrize(
    ("truth", "n", "most"),
    [
        (1 + 20 * np.eye(4), 400, 0.6),
        (np.ones((4, 4)), 1000, 0.5),
        (1 + np.diag([3, 0, 0, 0]), 1000, 0.72),
        (HAIR_EYE, 59_200, 1.2),
    ],
)
def test_the_adjusted_estimate_has_less_error_where_there_is_bias(truth, n, most):
    result = sampled(truth, n)
    plain, adjusted, textbook = (
        np.sqrt(np.mean((x - solve(truth).pi) ** 2))
        for x in (result.estimate, result.adjusted_estimate, result.estimate - result.bias)
    )
    assert adjusted < most * plain
    assert adjusted < textbook or most > 1
    low, high = result.confidence_interval
    assert ((low <= result.adjusted_estimate) & (result.adjusted_estimate <= high)).all()


def test_the_adjusted_estimate_does_not_follow_the_level():
    usual = bootstrap(HAIR_EYE, seed=1)
    other = bootstrap(HAIR_EYE, seed=1, confidence_level=0.99, alternative="less")
    assert usual.adjusted_estimate == other.adjusted_estimate == 1 - usual.pi_star.adjusted_estimate


def test_empty_rows_and_columns_hardly_matter():
    table = np.array([[60, 20], [25, 40]])
    plain, padded = (bootstrap(x, seed=1) for x in (table, np.pad(table, (0, 2))))
    assert padded.confidence_interval == pytest.approx(plain.confidence_interval, abs=0.012)


def test_a_table_of_thousands_of_cells_gets_an_interval():
    truth = 1 + np.outer(np.arange(1500) < 150, [5, 0])
    table = np.random.default_rng(0).poisson(20 * truth)
    result = bootstrap(table, n_resamples=19, seed=0)
    assert result.estimate < result.confidence_interval.low < 0.8 < result.confidence_interval.high
    assert result.confidence_interval.high < 0.83


def test_ties_in_many_strata_add_up():
    truth = np.repeat([[[4], [1]], [[1], [4]]], 60, 2)
    result = sampled(truth, 6000, samples=20, groups=[-3, -2], given=-1)
    assert (result.estimate - 2 * result.standard_error > 0.625).all()
    assert np.mean(result.confidence_interval.low <= 0.625) >= 0.9


def test_a_long_sparse_table_is_covered():
    truth = 1 + np.outer(np.arange(100) < 20, [3.75, 0, 0])
    assert np.mean(sampled(truth, 1500, samples=20).confidence_interval.high >= 0.8) >= 0.9


def test_the_distribution_is_that_of_numpy_resamples():
    result = bootstrap(HAIR_EYE, seed=1)
    tables = np.random.default_rng(0).multinomial(592, HAIR_EYE.ravel() / 592, 20_000)
    expected = solve(tables.reshape(-1, 4, 4)).pi
    assert result.estimate == pytest.approx(HAIR_EYE_PI)
    assert result.bootstrap_distribution.shape == (9999,)
    assert stats.ks_2samp(result.bootstrap_distribution, expected).pvalue > 0.001
    assert result.bias == pytest.approx(expected.mean() - HAIR_EYE_PI, abs=0.001)
    assert result.standard_error == pytest.approx(result.bootstrap_distribution.std(ddof=1))
    assert result.n_uncertified == 0


def test_in_a_large_sample_the_interval_is_the_normal_one():
    result = bootstrap(HAIR_EYE * 10**9, seed=0)
    halves = np.abs(np.array(result.confidence_interval) - result.estimate)
    np.testing.assert_allclose(halves / result.standard_error, 1.96, atol=0.2)


def test_pi_star_mirrors_pi():
    result = bootstrap(HAIR_EYE, seed=1, alternative="less")
    star = result.pi_star
    assert result.confidence_interval.low == 0
    assert star.confidence_interval == (1 - result.confidence_interval.high, 1)
    assert (star.estimate, star.bias) == (1 - result.estimate, -result.bias)
    assert star.alternative == "greater"
    assert star.bootstrap_distribution.mean() == pytest.approx(star.estimate + star.bias)
    assert repr(star) == repr(result)
    assert "0.295937" in result._repr_html_()


def test_levels_and_sides_nest():
    def limits(**options):
        return bootstrap(HAIR_EYE, seed=2, **options).confidence_interval

    narrow, wide = limits(confidence_level=0.9), limits(confidence_level=0.999)
    assert wide.low < narrow.low < HAIR_EYE_PI < narrow.high < wide.high < 1
    lower, upper, both = limits(alternative="greater"), limits(alternative="less"), limits()
    assert both.low < lower.low < narrow.low
    assert narrow.high < upper.high < both.high
    assert (lower.high, upper.low) == (1, 0)


def test_the_seed_repeats_a_run_alone_or_in_a_batch():
    first = bootstrap(HAIR_EYE, n_resamples=500)
    batch = bootstrap([[np.eye(4), HAIR_EYE]], n_resamples=500, seed=first.seed)
    np.testing.assert_array_equal(batch.bootstrap_distribution[0, 1], first.bootstrap_distribution)
    np.testing.assert_allclose(
        np.array(batch.confidence_interval)[:, 0, 1], first.confidence_interval
    )
    assert bootstrap(HAIR_EYE, n_resamples=500).seed != first.seed
    low, high = (simulate(HAIR_EYE, 592, 9, seed=s).pi for s in (1, 1 + 2**64))
    assert (low != high).any()


def test_textbook_intervals():
    percentile, basic = (bootstrap(HAIR_EYE, seed=3, interval=i) for i in ("percentile", "basic"))
    ends = np.percentile(percentile.bootstrap_distribution, [2.5, 97.5])
    np.testing.assert_allclose(percentile.confidence_interval, ends)
    np.testing.assert_allclose(basic.confidence_interval, 2 * HAIR_EYE_PI - ends[::-1])


@pytest.mark.parametrize(("name", "limit"), [("hair_eye", 0.2356), ("income_children", 0.0908)])
def test_likelihood_limits_match_r_pistar(name, limit):
    table = HAIR_EYE if name == "hair_eye" else shared_table(name)
    result = bootstrap(table, interval="likelihood", n_resamples=2, seed=0).pi_star
    assert result.confidence_interval == pytest.approx((limit, 1), abs=5e-5)
    assert "Near the model" in " ".join(repr(result).split())


def test_the_likelihood_limit_has_the_critical_deviance():
    table = np.array([[40, 10], [15, 35]])
    high = bootstrap(table, interval="likelihood", n_resamples=2).confidence_interval.high

    def deviance(x):
        rest = np.append(x[2:], 1 - x[2:].sum()).reshape(2, 2)
        p = high * np.outer([x[0], 1 - x[0]], [x[1], 1 - x[1]]) + (1 - high) * rest
        return 2 * (table * np.log(table / 100 / np.maximum(p, 1e-9))).sum()

    inside = {"type": "ineq", "fun": lambda x: 1 - x[2:].sum()}
    least = min(
        optimize.minimize(deviance, start, bounds=[(0, 1)] * 5, constraints=inside, tol=1e-12).fun
        for start in np.random.default_rng(0).uniform(0.05, 0.3, (10, 5)) * [3, 3, 1, 1, 1]
    )
    assert least == pytest.approx(2.7055, abs=1e-3)


@pytest.mark.parametrize("interval", ["calibrated", "percentile", "basic", "likelihood"])
@pytest.mark.parametrize("fixed", ["total", "rows"])
def test_degenerate_tables_give_intervals(interval, fixed):
    tables = np.zeros((6, 4, 4))
    tables[0] = np.outer([1, 2, 3, 4], [5, 1, 1, 3])
    tables[1] = 10 * np.eye(4)
    tables[2, :3, :2] = [[2, 0], [1, 1], [0, 1]]
    tables[3, 0, 0] = 1
    tables[4, 0] = 50
    tables[5] = 30
    result = bootstrap(tables, n_resamples=199, seed=0, interval=interval, fixed=fixed)
    low, high = result.confidence_interval
    assert ((low >= 0) & (low <= high) & (high <= 1)).all()
    if interval == "calibrated":
        assert ((low <= result.estimate) & (result.estimate <= high)).all()
        assert (high - low)[[0, 2, 5]].min() > 0.03


def test_proportions_need_a_sample_size():
    with pytest.raises(ValueError, match=r"proportions.*n="):
        bootstrap(HAIR_EYE / 592)
    stated, counted = bootstrap(HAIR_EYE / 5.92, n=592, seed=4), bootstrap(HAIR_EYE, seed=4)
    assert stated.confidence_interval == pytest.approx(counted.confidence_interval, abs=1e-4)


def test_uncertified_resamples_are_counted():
    result = bootstrap(HAIR_EYE, n_resamples=99, method="levin", interval="percentile")
    assert result.n_uncertified == 100
    assert "100 solutions are not certified" in repr(result)


def test_tables_with_too_many_cells_are_refused():
    with pytest.raises(ValueError, match="cells is past the limit"):
        bootstrap(np.ones((2, 60_000)))


def test_an_empty_batch():
    assert bootstrap(np.ones((0, 4, 4))).bootstrap_distribution.shape == (0, 9999)


def test_memory_is_that_of_the_results():
    def overhead(count):
        tracemalloc.start()
        result = bootstrap(HAIR_EYE[:2, :2], n_resamples=count, seed=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / result.bootstrap_distribution.nbytes

    bootstrap(HAIR_EYE[:2, :2])
    assert overhead(2_000_000) < 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence_level": 95}, "confidence_level"),
        ({"alternative": "both"}, "alternative"),
        ({"interval": "bca"}, "interval"),
        ({"method": "percentile"}, 'interval="percentile"'),
        ({"interval": "likelihood", "alternative": "greater"}, "upper limit"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"n_resamples": 10**12}, "past the limit"),
        ({"n": 0.5}, "1 or more"),
        ({"n": np.inf}, "past the limit"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"seed": [1, 2], "n": [5, 6, 7]}, "one for each table"),
        ({"fixed": "both"}, "fixed"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        bootstrap(HAIR_EYE, **options)
