import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jaxrank1 import bootstrap, independence_test, jackknife, simulate
from tests.oracles import COUNTEREXAMPLE, HAIR_EYE, HAIR_EYE_PI, true_pi


def all_tables(n):
    cells = [c for c in itertools.product(range(n + 1), repeat=3) if sum(c) <= n]
    return np.array([(*c, n - sum(c)) for c in cells]).reshape(-1, 2, 2)


def test_jackknife_of_hair_eye():
    assert jackknife(HAIR_EYE).standard_error == pytest.approx(0.039422, abs=5e-7)
    assert jackknife(HAIR_EYE / 592, n=592).standard_error == pytest.approx(0.039422, abs=5e-7)


def test_jackknife_is_leaving_out_each_observation():
    table = np.array([[5, 0], [1, 5]])
    without = [
        table - np.eye(4, dtype=int)[k].reshape(2, 2) for k in np.repeat(range(4), table.flat)
    ]
    values = np.array([true_pi(t) for t in without])
    result = jackknife([table, table.T])
    np.testing.assert_allclose(result.bias, 10 * (values.mean() - true_pi(table)))
    np.testing.assert_allclose(result.standard_error, np.sqrt(10 * values.var()))
    assert np.isnan(result.jackknife_values[0, 0, 1])
    with pytest.raises(ValueError, match="from 2 to"):
        jackknife([[1, 0], [0, 0]])


def test_the_pvalue_is_that_of_the_exact_conditional_test():
    table = np.array([[7, 2], [3, 8]])
    others = [[[k, 9 - k], [10 - k, 1 + k]] for k in range(10)]
    extreme = [true_pi(t) <= true_pi(table) + 1e-12 for t in others]
    expected = stats.hypergeom.pmf(range(10), 20, 9, 10) @ extreme
    result = independence_test(table, n_resamples=99_999, seed=0)
    assert result.pvalue == pytest.approx(expected, abs=0.003)
    assert result.statistic == pytest.approx(true_pi(table))


def test_pvalues_at_the_extremes():
    result = independence_test([HAIR_EYE, np.outer([1, 2, 3, 0], [2, 2, 1, 5])], n_resamples=999)
    assert result.pvalue.tolist() == [0.001, 1]


@pytest.mark.parametrize("n", [16, 400])
def test_the_test_keeps_its_size(n):
    tables = np.random.default_rng(0).multinomial(n, np.full(16, 1 / 16), 1500).reshape(-1, 4, 4)
    pvalue = independence_test(tables, n_resamples=39, seed=np.arange(1500)).pvalue
    assert np.mean(pvalue <= 0.05) <= 0.06
    assert np.mean(pvalue <= 0.5) > 0.3


def test_simulate_matches_the_exact_sampling_distribution():
    p, tables = np.array([[0.4, 0.1], [0.2, 0.3]]), all_tables(9)
    weight = stats.multinomial.pmf(tables.reshape(-1, 4), 9, p.ravel())
    error = np.array([true_pi(t) for t in tables]) - true_pi(p)
    result = simulate(p, 9, 100_000, seed=0)
    expected = (
        weight @ error,
        np.sqrt(np.cov(error, aweights=weight, ddof=0)),
        np.sqrt(weight @ error**2),
    )
    found = result.bias, result.standard_deviation, result.rmse
    assert (np.abs(np.subtract(found, expected)) < 4 * np.array(result.monte_carlo_error)).all()
    assert result.true_pi == pytest.approx(true_pi(p))


def test_monte_carlo_errors_match_the_spread_between_runs():
    runs = simulate(HAIR_EYE, 592, 960, seed=np.arange(300))
    spreads = [x.std() for x in (runs.bias, runs.standard_deviation, runs.rmse, runs.quantile(0.1))]
    stated = [x.mean() for x in (*runs.monte_carlo_error, runs.quantile_error(0.1))]
    np.testing.assert_allclose(stated, spreads, rtol=0.15)


def test_sample_sizes_broadcast_and_the_bias_shrinks():
    result = simulate(HAIR_EYE, [50, 500, 10**7], 2000, seed=0)
    assert result.pi.shape == (3, 2000)
    assert result.bias[0] < result.bias[1] < -0.01
    assert result.mean[2] == pytest.approx(HAIR_EYE_PI, abs=1e-4)
    assert "10,000,000" in repr(result)


def test_the_truth_is_the_optimum_whatever_the_method():
    result = simulate(COUNTEREXAMPLE, 10**9, 50, seed=0, method="levin")
    assert (result.true_pi, result.pi.min()) == pytest.approx((37 / 60, 20 / 33), abs=1e-4)


def test_dataframes_go_into_every_call():
    frame = pd.DataFrame(HAIR_EYE, list("abcd"), list("wxyz"))
    assert jackknife(frame).jackknife_values.loc["b", "z"] < 1
    assert "0.704063" in repr(simulate(frame, 592, 100))
    assert "0.704063" in repr(independence_test(frame, n_resamples=99))
    report = repr(bootstrap({"north": frame, "south": 2 * frame}, n_resamples=99))
    assert "south" in report
