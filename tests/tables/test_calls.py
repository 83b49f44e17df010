"""Labels, keys and doubts reach the public calls."""

import numpy as np
import pandas as pd
import pytest

from jaxrank1 import bootstrap, independence_test, jackknife, read_table, solve
from tests.oracles import HAIR_EYE, HAIR_EYE_PI, true_pi
from tests.tables.forms import CODED_RECORDS, LONG, NAMES, RECORDS, WIDE

SQUARE = pd.DataFrame(HAIR_EYE, list("abcd"), list("abcd"))
SHUFFLED = SQUARE.iloc[[2, 0, 3, 1], [1, 3, 0, 2]]


def test_every_form_has_one_pi():
    forms = {
        "grouped": LONG.groupby(["Eye", "Hair"])[["Freq"]].sum(),
        "reset": WIDE.reset_index(),
        "coded": read_table(CODED_RECORDS, **NAMES),
        "array": HAIR_EYE,
    }
    fit = solve(forms)
    np.testing.assert_allclose(fit.pi, HAIR_EYE_PI)
    assert list(fit.residual) == list(forms)
    assert fit.residual["reset"].loc["Blue", "Blond"] == pytest.approx(89.06, abs=0.01)
    with pytest.raises(ValueError, match="read_table"):
        solve(CODED_RECORDS)


def test_each_table_gets_its_own_diagonal():
    tables = [
        SQUARE,
        SHUFFLED,
        SHUFFLED.rename(index=str.upper, columns=str.upper).add_prefix("X "),
    ]
    expected = true_pi(HAIR_EYE, np.eye(4, dtype=bool))
    np.testing.assert_allclose(solve(tables, free="diagonal").pi, expected)
    np.testing.assert_allclose(solve(tables[:2], free="diagonal").pi, expected)


def test_equal_tables_in_another_order_do_not_differ():
    result = independence_test([SQUARE, SHUFFLED], groups=[0, (1, 2)], n_resamples=19, seed=1)
    assert result.pvalue == 1


@pytest.mark.parametrize("south", [WIDE, WIDE.rename({"Blue": "Grey"})], ids=["alike", "unlike"])
def test_sizes_and_seeds_go_by_key(south):
    tables = {"north": WIDE / 592, "south": south / 592}
    sizes, seeds = pd.Series({"south": 900, "north": 300}), {"south": 2, "north": 1}
    by_key = bootstrap(tables, n=sizes, seed=seeds, n_resamples=19, interval="percentile")
    in_order = bootstrap(tables, n=[300, 900], seed=[1, 2], n_resamples=19, interval="percentile")
    assert by_key.n.tolist() == [300, 900]
    np.testing.assert_array_equal(by_key.bootstrap_distribution, in_order.bootstrap_distribution)


def test_weights_are_fitted_but_not_resampled():
    table = read_table(RECORDS.assign(wt=1000), **NAMES, count="wt")
    assert solve(table).pi == pytest.approx(HAIR_EYE_PI)
    for call in (bootstrap, jackknife, independence_test):
        with pytest.raises(ValueError, match="sampling weights"):
            call(table)
