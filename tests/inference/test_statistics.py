"""`draw`, and the statistics that `simulate` computes beside π."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import jaxrank1
from jaxrank1 import draw, simulate

TABLE = np.array([[9, 2, 1], [3, 8, 2], [1, 4, 7]])
ANY_MODEL = ["g2", "x2", "dissimilarity"]
ROW, COLUMN = (np.eye(3)[k] for k in np.indices((3, 3)).reshape(2, 9))
SCORES = np.c_[:3]


def measures(x, fit):
    """Of one table, by SciPy. Cells that are fitted at 0 hold 0, and drop out."""
    x, fit = x[fit > 0], fit[fit > 0]
    return {
        "g2": stats.power_divergence(x, fit, lambda_="log-likelihood").statistic,
        "x2": stats.chisquare(x, fit).statistic,
        "dissimilarity": np.abs(x - fit).sum() / 2 / x.sum(),
    }


def independent(x):
    return stats.contingency.expected_freq(x) if x.any() else x


def most_likely(x, design):
    """By scaling, on the cells that some table with the same statistics makes positive."""
    design = np.hstack([design - design.min(0), design.max(0) - design])
    target = x.ravel() @ design
    most = [-optimize.linprog(-cell, A_eq=design.T, b_eq=target).fun for cell in np.eye(x.size)]
    fit, rate = 1.0 * (np.array(most) > 1e-9), design[0].sum()
    for _ in range(100_000):
        ratio = np.divide(target, fit @ design, out=np.ones_like(target), where=target > 0)
        fit *= np.exp(design @ np.log(ratio) / rate)
        if np.abs(ratio - 1).max() < 1e-10:
            return fit.reshape(x.shape)
    raise AssertionError("The oracle did not converge.")


def assert_measures(found, tables, fit, **tolerance):
    expected = [measures(x, fit(x)) for x in tables]
    for name in ANY_MODEL:
        np.testing.assert_allclose(found[name].ravel(), [x[name] for x in expected], **tolerance)


@pytest.mark.parametrize("options", [{}, {"fixed": "rows"}])
def test_draw_gives_the_tables_that_simulate_solves(options):
    tables = draw(TABLE, [5, 300], 101, seed=7, **options)
    assert (tables.shape, tables.dtype) == ((2, 101, 3, 3), np.int64)
    assert (tables.sum((2, 3)).T == [5, 300]).all()
    expected = simulate(TABLE, [5, 300], 101, seed=7, **options).pi
    np.testing.assert_allclose(jaxrank1.solve(tables).pi, expected, rtol=1e-12)
    np.testing.assert_array_equal(draw(TABLE, 300, 50, seed=7, **options), tables[1, :50])


def test_unlike_tables_keep_their_keys():
    truths = {"a": TABLE, "b": [[4, 1], [1, 4]]}
    tables = draw(truths, 30, 5, seed=1)
    np.testing.assert_array_equal(tables["a"], draw(TABLE, 30, 5, seed=1))
    result = simulate(truths, 30, 5, seed=1, statistics=[jnp.diag, jnp.max])
    np.testing.assert_array_equal(result.statistics["diag"]["b"], tables["b"].diagonal(0, 1, 2))
    assert list(result.to_frame().mean_max) == [x.max((1, 2)).mean() for x in tables.values()]


def test_a_surveys_draws_stay_weights():
    rng = np.random.default_rng(0)
    records = pd.DataFrame(rng.integers(0, 3, (200, 2)), columns=["a", "b"])
    survey = jaxrank1.survey(records.assign(w=rng.random(200)), rows="a", cols="b", weights="w")
    found = jaxrank1.solve(draw(survey, 200, 20, seed=1)).pi
    np.testing.assert_allclose(found, simulate(survey, 200, 20, seed=1).pi, 1e-12)
    with pytest.raises(ValueError, match="hold weights"):
        simulate(survey, 200, 20, statistics="g2")
    scenario = {"name": "a", "table": survey, "replicates": 1}
    with pytest.raises(ValueError, match="simple random samples"):
        jaxrank1.run_study({"seed": 1, "scenario": scenario}, "never made")


def test_named_statistics_are_those_of_scipy():
    result = simulate(TABLE, [4, 300], 30, seed=1, statistics=[*ANY_MODEL, "cramers_v"])
    tables = draw(TABLE, [4, 300], 30, seed=1)
    np.testing.assert_array_equal(result.pi, simulate(TABLE, [4, 300], 30, seed=1).pi)
    assert_measures(result.statistics, tables.reshape(-1, 3, 3), independent, atol=1e-12)
    expected = [stats.contingency.association(x) for x in tables[1]]
    np.testing.assert_allclose(result.statistics["cramers_v"][1], expected)
    frame = result.to_frame()
    np.testing.assert_allclose(frame.mean_g2, result.statistics["g2"].mean(1))
    np.testing.assert_allclose(frame.mean_g2_error, stats.sem(result.statistics["g2"], 1))
    assert "mean cramers_v" in repr(result)


def test_statistics_keep_their_digits_in_huge_samples():
    found = simulate(np.outer([1, 2, 3], [3, 1, 1]), 10**12, 30, seed=1, statistics=ANY_MODEL)
    np.testing.assert_allclose(found.statistics["g2"], found.statistics["x2"], 1e-5)


def test_each_stratum_has_its_own_fit():
    table = np.stack([TABLE, TABLE[::-1] / 8], 1)
    found = simulate(table, 12, 30, seed=1, given=1, statistics=ANY_MODEL).statistics
    tables = draw(table, 12, 30, seed=1, given=1)
    assert not tables[:, :, 1].any((1, 2)).all()

    def fit(x):
        return np.stack([independent(x[:, k]) for k in range(2)], 1)

    assert_measures(found, tables, fit, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "design"),
    [
        ({"free": "diagonal"}, [ROW, COLUMN, ROW * COLUMN]),
        ({"model": "symmetry"}, [(ROW + COLUMN) * (ROW + COLUMN)[:, [k]] for k in range(3)]),
        ({"model": "row-effects"}, [ROW, COLUMN, ROW * (COLUMN @ SCORES)]),
    ],
)
def test_other_models_are_fitted_even_where_zeros_leave_no_maximum(model, design):
    found = simulate(TABLE, [12, 300], 8, seed=1, statistics=ANY_MODEL, **model).statistics
    tables = draw(TABLE, [12, 300], 8, seed=1).reshape(-1, 3, 3)
    assert_measures(found, tables, lambda x: most_likely(x, np.hstack(design)), atol=1e-6)


def test_a_fixed_distribution_gives_the_textbook_statistics():
    shares = np.arange(1, 10) / 45
    model = jaxrank1.LogLinear(np.ones((9, 1)), offset=np.log(shares))
    found = simulate(TABLE, 12, 8, seed=1, model=model, statistics=ANY_MODEL).statistics
    assert_measures(found, draw(TABLE, 12, 8, seed=1), lambda _: 12 * shares.reshape(3, 3))


def test_a_users_functions_get_each_table():
    def halvings(table):
        # It would never end on an empty table.
        return jax.lax.while_loop(lambda x: x < 1000, lambda x: 2 * x, table.sum())

    chosen = {
        "rows": lambda table: table.sum(1),
        "loop": halvings,
        "odd": lambda x: x[0, 0] % 2 > 0,
    }
    result, tables = simulate(TABLE, 30, 50, seed=1, statistics=chosen), draw(TABLE, 30, 50, seed=1)
    np.testing.assert_array_equal(result.statistics["rows"], tables.sum(2))
    np.testing.assert_array_equal(result.statistics["odd"], tables[:, 0, 0] % 2 > 0)
    assert (result.statistics["loop"] == 1920).all()
    assert "mean odd" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistics": "G2"}, "must be one of 'g2', 'x2'"),
        ({"statistics": [["g2"]]}, "must be one of"),
        ({"statistics": [lambda x: 1, lambda x: 2]}, "called '<lambda>'. A dict"),
        ({"statistics": {"mine": lambda x: np.linalg.det(x)}}, "'mine' must .* JAX can trace"),
        ({"statistics": lambda x: jnp.sum(x[x > 0])}, "JAX can trace"),
        ({"statistics": "cramers_v", "free": "diagonal"}, "only for independence"),
    ],
)
def test_what_cannot_be_computed_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(TABLE, 30, 5, **options)
