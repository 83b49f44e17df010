import numpy as np
import pandas as pd
import pytest

from jaxrank1 import bootstrap, compare, compare_models, independence_test, solve
from tests.oracles import HAIR_EYE, true_pi

SPIKE = 0.85 / 16 + np.diag([0.15, 0, 0, 0])
STAYERS = np.array([[60, 10, 12], [9, 50, 11], [10, 12, 70]])
QUICK = {"n_resamples": 199, "seed": 1}


def samples(truth, n, seed, count=300):
    p = np.ravel(truth) / np.sum(truth)
    return np.random.default_rng(seed).multinomial(n, p, count).reshape(-1, *np.shape(truth))


@pytest.mark.parametrize(
    ("first", "second"),
    [((SPIKE, 400), (SPIKE, 40_000)), ((SPIKE, 1000), (np.array([[4, 1], [1, 4]]), 2000))],
)
def test_the_level_holds_where_the_biases_differ(first, second):
    truth = true_pi(first[0]) - true_pi(second[0])
    tables = samples(*first, seed=1), samples(*second, seed=2)
    result = compare(*tables, **QUICK)
    low, high = result.confidence_interval
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93
    assert ((low <= result.adjusted_estimate) & (result.adjusted_estimate <= high)).all()
    assert abs(result.adjusted_estimate.mean() - truth) < 0.7 * abs(result.estimate.mean() - truth)
    own = np.diff(result.a.confidence_interval, axis=0) + np.diff(
        result.b.confidence_interval, axis=0
    )
    assert (high - low <= own + 1e-12).all()
    np.testing.assert_array_equal(result.pvalue < 0.05, (low > 0) | (high < 0))

    low, high = compare(*tables, interval="percentile", **QUICK).confidence_interval
    assert np.mean((low <= truth) & (truth <= high)) < 0.5


def test_in_large_samples_it_is_nearly_the_normal_interval():
    other = HAIR_EYE + np.diag([0, 0, 0, 1])
    result = compare(HAIR_EYE * 10**6, other * 10**6, seed=0)
    assert result.estimate == pytest.approx(true_pi(HAIR_EYE) - true_pi(other))
    halves = np.abs(np.array(result.confidence_interval) - result.estimate) / result.standard_error
    assert ((halves > 1.9) & (halves < 2.25)).all()
    assert result.pvalue < 1e-6


def test_sides_mirror_and_nest():
    flat = [[50, 48], [49, 53]]
    both, less, greater = (
        compare(HAIR_EYE, flat, alternative=side, **QUICK)
        for side in ("two-sided", "less", "greater")
    )
    assert less.confidence_interval.low == -1
    assert greater.confidence_interval.high == 1
    assert less.confidence_interval.high < both.confidence_interval.high < 0
    assert less.pvalue < both.pvalue < 0.05 < greater.pvalue
    swapped = compare(flat, HAIR_EYE, **QUICK)
    assert swapped.confidence_interval == pytest.approx(both.pi_star.confidence_interval)
    assert both.a.confidence_interval == bootstrap(HAIR_EYE, **QUICK).confidence_interval
    assert repr(both.pi_star) == repr(both)
    assert both.to_frame().pi_star_difference_low[0] == -both.confidence_interval.high


@pytest.mark.parametrize("interval", ["calibrated", "percentile", "basic"])
def test_a_table_does_not_differ_from_itself(interval):
    for table in (HAIR_EYE, np.ones((2, 2)) * 50, [[7, 0], [0, 0]]):
        result = compare(table, table, interval=interval, **QUICK)
        assert result.confidence_interval.low <= 0 <= result.confidence_interval.high
        assert result.pvalue > 0.5
    assert compare(HAIR_EYE, HAIR_EYE, interval=interval, **QUICK).confidence_interval.high > 0.06


def test_batches_pair_up_by_key():
    men, women = {"x": HAIR_EYE, "y": 50 * np.eye(4)}, {"y": 40 * np.eye(4), "x": 2 * HAIR_EYE}
    result = compare(men, women, **QUICK)
    assert result.to_frame().table.tolist() == ["x", "y"]
    np.testing.assert_allclose(result.estimate, 0, atol=1e-12)
    assert result.b.n.tolist() == [1184, 160]
    against_one = compare(men, 2 * HAIR_EYE, **QUICK)
    assert against_one.confidence_interval.low[0] == pytest.approx(
        result.confidence_interval.low[0]
    )


def test_proportions_take_a_size_each():
    stated = compare(HAIR_EYE / 592, HAIR_EYE / 592, n=(592, 1184), **QUICK)
    counted = compare(HAIR_EYE, 2 * HAIR_EYE, **QUICK)
    assert stated.confidence_interval == pytest.approx(counted.confidence_interval, abs=1e-4)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        ([HAIR_EYE] * 2, [HAIR_EYE] * 3, {}, "don't pair up"),
        ({"x": HAIR_EYE}, {"y": HAIR_EYE}, {}, "different keys"),
        (HAIR_EYE, -HAIR_EYE, {}, "Sample b: .* negative"),
        (HAIR_EYE, HAIR_EYE, {"n": [1, 2, 3]}, "a pair"),
        (HAIR_EYE, HAIR_EYE, {"interval": "likelihood"}, "no form for a difference"),
    ],
)
def test_refusals(a, b, options, message):
    with pytest.raises(ValueError, match=message):
        compare(a, b, **options)


def test_each_line_is_that_models_own_analysis():
    lines = [{}, {"free": "diagonal"}, {"model": "symmetry"}]
    result = compare_models(STAYERS, ["independence", lines[1], "symmetry"], **QUICK)
    assert result.models == ("independence", "independence, free diagonal", "symmetry")
    assert result.degrees_of_freedom.tolist() == [4, 1, 3]
    frame = result.to_frame()
    for k, options in enumerate(lines):
        alone = bootstrap(STAYERS, **options, **QUICK)
        assert result.estimate[k] == pytest.approx(solve(STAYERS, **options).pi)
        assert result.pi_star.adjusted_estimate[k] == alone.pi_star.adjusted_estimate
        assert frame.pi_star_low[k] == alone.pi_star.confidence_interval.low
        assert result.pvalue[k] == independence_test(STAYERS, **options, **QUICK).pvalue
    np.testing.assert_allclose(result.gain, [np.nan, *np.diff(result.estimate)])
    assert result.gain_interval.low[1] > 0.3
    # In a 3x3 table, symmetry implies independence off the diagonal.
    assert result.gain_interval.low[2] < 0 == result.gain_interval.high[2]
    assert "independence, free diagonal" in repr(result)


def test_models_share_their_draws_and_a_larger_one_never_loses():
    table = pd.DataFrame([[30, 12, 20], [14, 9, 11], [25, 13, 19]], list("abc"), list("abc"))
    models = {"plain": "independence", "again": {}, "stayers": {"free": "diagonal"}}
    result = compare_models(table, models, **QUICK)
    plain, _, stayers = (x.bootstrap_distribution for x in result.results.values())
    assert (stayers >= plain - 1e-12).all()
    assert np.array(result.gain_interval)[:, 1].tolist() == [0, 0]
    assert result.gain_interval.low[2] == 0 < result.gain_interval.high[2]


@pytest.mark.parametrize(
    ("table", "models", "message"),
    [
        (STAYERS, [], "one model or more"),
        (STAYERS, "symmetry", "one model or more"),
        (STAYERS, ["symetry"], "Model 'symetry': model must be"),
        (STAYERS, [{"fre": "diagonal"}], "not 'fre'"),
        (STAYERS, [{"name": "m"}, {"name": "m"}], "Two models are called 'm'"),
        ([STAYERS] * 2, ["independence"], "on one table"),
    ],
)
def test_refusals_of_models(table, models, message):
    with pytest.raises(ValueError, match=message):
        compare_models(table, models)
