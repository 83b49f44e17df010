import pickle

import numpy as np
import pandas as pd
import pytest

from jaxrank1 import bootstrap, solve
from tests.inference.test_compare import QUICK, SPIKE, samples
from tests.oracles import HAIR_EYE


def test_only_the_real_residual_is_clear():
    tables = samples(SPIKE, 1000, seed=3, count=60)
    found, truth = bootstrap(tables, **QUICK).residuals, np.diag([150, 0, 0, 0])
    np.testing.assert_allclose(found.estimate, solve(tables).residual, atol=1e-9)
    assert (found.estimate > 1e-9)[:, truth == 0].mean() > 0.4
    assert (found.low > 0)[:, truth == 0].mean() < 0.025
    assert (found.low > 0)[:, 0, 0].mean() > 0.9
    assert ((found.low <= truth) & (truth <= found.high)).mean(0).min() > 0.9
    assert (found.stability[found.low > 0] > 0.97).all()


def test_a_split_that_the_bias_hides_still_counts():
    """Most samples are fitted best by a split that leaves nothing in the one true cell."""
    truth = np.diag([100, 0, 0])
    found = bootstrap(samples(400 / 9 + truth, 500, seed=3, count=100), **QUICK).residuals
    assert (found.estimate[:, 0, 0] < 1e-9).mean() > 0.5
    assert ((found.low <= truth) & (truth <= found.high)).mean(0).min() > 0.85


def test_under_independence_few_are_clear():
    tables = samples(np.outer(HAIR_EYE.sum(1), HAIR_EYE.sum(0)), 592, seed=4, count=60)
    assert (bootstrap(tables, **QUICK).residuals.low > 0).mean() < 0.015
    assert "No cell has a residual" in repr(bootstrap(np.full((4, 4), 30), **QUICK))


def test_an_empty_cell_may_hold_a_residual_and_a_free_one_may_not():
    table = [[60, 10, 0], [9, 50, 11], [10, 12, 70]]
    found = bootstrap(table, free="diagonal", **QUICK).residuals
    assert found.high[0, 2] == pytest.approx(-np.log(0.025))
    assert not np.diag(found.high).any()
    assert not np.diag(found.stability).any()


def test_labels_come_back_and_the_result_can_be_stored():
    frame = pd.DataFrame(HAIR_EYE, pd.Index(list("abcd"), name="eye"), list("wxyz"))
    result = pickle.loads(pickle.dumps(bootstrap(frame, **QUICK)))
    largest = solve(frame).residual.stack().idxmax()
    assert result.residuals.stability.loc[largest] == 1
    assert result.residuals.to_frame().set_index(["eye", "col"]).low.idxmax() == largest
    assert ", ".join(largest) in repr(result)
    mixed = bootstrap({"big": frame, "small": [[40, 10], [10, 30]]}, **QUICK).residuals
    assert mixed.to_frame().table.tolist() == ["big"] * 16 + ["small"] * 4
    pd.testing.assert_frame_equal(mixed.low["big"], result.residuals.low)


def test_a_textbook_interval_has_none():
    with pytest.raises(ValueError, match="percentile interval doesn't tell"):
        _ = bootstrap(HAIR_EYE, interval="percentile", **QUICK).residuals
