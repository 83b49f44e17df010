import numpy as np
import pandas as pd
import pytest

import jaxrank1
from jaxrank1 import solve, solve_multiway
from tests.oracles import EXAMPLES, HAIR_EYE, HAIR_EYE_PI, shared_counts, shared_table, true_pi

UCB = pd.read_csv(EXAMPLES / "ucb_admissions.csv").set_index(["Admit", "Gender", "Dept"])["count"]
UCB_ARRAY = UCB.to_numpy().reshape(6, 2, 2).T
MASKS = {
    "diagonal": np.eye(3, 4),
    "triangle": np.tri(4, 3, -1),
    "blocks": [[0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]],
    "whole row and column": [[1, 1, 1], [0, 0, 1], [0, 0, 1], [0, 0, 1]],
    "tall": np.arange(40).reshape(20, 2) % 7 == 0,
}


@pytest.mark.parametrize(
    ("name", "pi"),
    [
        ("glass", 0.931461),
        ("hauser79", 0.897171),
        ("visual_acuity_women", 0.946529),
        ("occupational_status", 0.830524),
    ],
)
def test_published_free_diagonals(name, pi):
    fit = solve(shared_table(name), free="diagonal")
    assert fit.certified
    assert fit.pi == pytest.approx(pi, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "pi"),
    [
        ("ucb_admissions", {"given": "Dept"}, 0.978032),
        ("coalminers", {"given": "Age"}, 0.906440),
        ("hair_eye_sex", {"groups": [("Hair", "Eye"), "Sex"]}, 0.862968),
        ("bartlett", {}, 0.671697),
    ],
)
def test_published_arrays(name, options, pi):
    fit = solve_multiway(shared_counts(name), **options)
    assert fit.certified
    assert fit.pi == pytest.approx(pi, abs=1e-6)


@pytest.mark.parametrize("name", MASKS)
def test_free_cells_against_rational_arithmetic(name):
    free = np.array(MASKS[name], bool)
    rng = np.random.default_rng(0)
    tables = np.concatenate([rng.poisson(mean, (5, *free.shape)) for mean in (0.8, 2, 30)])
    fit = solve(tables, free=free)
    np.testing.assert_allclose(fit.pi, [true_pi(table, free) for table in tables], rtol=1e-11)
    np.testing.assert_allclose(fit.model.sum((1, 2)), fit.pi * tables.sum((1, 2)), rtol=1e-11)
    assert (fit.residual >= 0).all()
    assert not fit.residual[:, free].any()
    # Outside the free cells the model is proportional to r s'.
    product = fit.r[:, :, None] * fit.s[:, None] * ~free
    for model, expected in zip(fit.model * ~free, product, strict=True):
        np.testing.assert_allclose(
            model * expected.sum(), expected * model.sum(), atol=1e-9 * expected.sum()
        )


def test_tables_that_lie_in_the_free_cells():
    assert solve(np.diag([3, 1, 0, 2]), free="diagonal").model.sum() == 6
    assert solve([[1, 2], [3, 4]], free=np.ones((2, 2), bool)).pi == 1
    assert solve(HAIR_EYE, free=np.zeros((4, 4), bool)).pi == pytest.approx(HAIR_EYE_PI)


def test_labels_place_the_diagonal_and_masks():
    frame = pd.DataFrame(HAIR_EYE, list("abcd"), list("abcd"))
    mask, shuffled = pd.DataFrame(np.eye(4), list("abcd"), list("abcd")), frame[list("bcda")]
    expected = true_pi(HAIR_EYE, np.eye(4, dtype=bool))
    assert solve(shuffled, free="diagonal").pi == pytest.approx(expected)
    assert solve(shuffled, free=mask).pi == pytest.approx(expected)
    assert jaxrank1.jackknife(shuffled, free="diagonal").estimate == pytest.approx(expected)


def test_conditional_independence_pools_the_strata():
    array = np.concatenate([UCB_ARRAY, np.zeros((2, 2, 1))], 2)
    fit = solve_multiway(array, given=(2,))
    strata = [true_pi(table) for table in UCB_ARRAY.T]
    np.testing.assert_allclose(fit.stratum_pi, [*strata, np.nan])
    assert fit.pi == pytest.approx(np.average(strata, weights=UCB_ARRAY.sum((0, 1))))
    assert (fit.certified, fit.upper_bound) == (True, fit.pi)
    expected = np.einsum("k,ki,kj->ijk", fit.stratum_pi * array.sum((0, 1)), *fit.factors)
    np.testing.assert_allclose(fit.model, np.nan_to_num(expected))
    np.testing.assert_allclose(fit.model + fit.residual, array)
    assert "empty" in repr(fit)


def test_joint_independence_in_any_order_of_axes():
    array = np.random.default_rng(0).poisson(4, (2, 4, 2))
    fit = solve_multiway(array, [(2, 0), 1])
    assert fit.pi == pytest.approx(true_pi(array.transpose(0, 2, 1).reshape(4, 4)))
    expected = fit.pi * array.sum() * np.einsum("ki,j->ijk", *fit.factors)
    np.testing.assert_allclose(fit.model, expected)


def test_axes_of_length_one_and_batches():
    assert solve_multiway(HAIR_EYE[:, None, :, None]).pi == pytest.approx(HAIR_EYE_PI)
    batch = np.stack([UCB_ARRAY, 0 * UCB_ARRAY, 3 * UCB_ARRAY])
    fit = solve_multiway(batch, [-3, -2], -1, invalid="nan")
    np.testing.assert_allclose(fit.pi, [0.978032, np.nan, 0.978032], atol=1e-6)
    assert fit.certified.tolist() == [True, False, True]
    assert solve_multiway(batch[:0], [-3, -2], -1).factors[0].shape == (0, 6, 2)


def test_a_series_names_its_axes():
    fit = solve_multiway(UCB, given="Dept")
    assert "Admit and Gender can be independent given Dept" in " ".join(repr(fit).split())
    assert fit.residual.loc[("Admitted", "Female"), "A"] > 50


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (HAIR_EYE, {"free": "diagonal"}),
        (UCB_ARRAY, {"given": 2}),
        (UCB_ARRAY[..., :3], {"groups": [0, 1, 2]}),
    ],
)
def test_every_driver_takes_the_model(array, options):
    pi, n = solve_multiway(array, **options).pi, array.sum()
    samples = np.random.default_rng(0).multinomial(n, array.ravel() / n, 200)
    expected = [solve_multiway(x.reshape(array.shape), **options).pi for x in samples]
    result = jaxrank1.bootstrap(array, n_resamples=500, seed=0, **options)
    simulated = jaxrank1.simulate(array, n, 500, seed=0, **options)
    jackknifed = jaxrank1.jackknife(array, **options)
    assert (result.estimate, simulated.true_pi, jackknifed.estimate) == pytest.approx((pi,) * 3)
    assert result.confidence_interval.low < pi < result.confidence_interval.high
    for draws in (result.bootstrap_distribution, simulated.pi):
        assert draws.mean() == pytest.approx(np.mean(expected), abs=0.3 * np.std(expected))
    assert jackknifed.standard_error == pytest.approx(np.std(expected), rel=0.6)
    assert jaxrank1.independence_test(array, n_resamples=99, seed=0, **options).pvalue < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1]}, "axis 2 once, not 0"),
        ({"groups": [0, (1, 2)], "given": 1}, "axis 1 once, not 2"),
        ({"given": (0, 1)}, "at least two groups"),
        ({"given": 3}, "no axis 3"),
        ({"given": "Dept"}, "by their numbers"),
        ({"free": [[1, 0]]}, "table's shape"),
        ({"given": 0, "free": "diagonal"}, "no diagonal"),
        ({"given": 2, "free": [[1, 0]]}, "table's shape"),
        ({"given": 2, "free": "diagonal", "method": "levin"}, "With free cells"),
        ({"dtype": "float32"}, "float64"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        solve_multiway(UCB_ARRAY, **options)
