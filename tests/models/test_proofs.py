"""Each kind of model against an oracle. Designs of one size share a program, so few sizes occur."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import jaxrank1
from jaxrank1 import LogLinear, solve, solve_multiway
from jaxrank1.core import profile
from jaxrank1.core.polytope import walk
from jaxrank1.models.options import ModelOptions
from jaxrank1.solver import block_search
from tests.models import designs
from tests.models.designs import NO_THREE_WAY, assert_in_model, awkward, design, two_way
from tests.oracles import shared_counts, shared_path, shared_table

U, V = [2.5, 7, 19.1, 30], [2001, 2002.3, 2007, 2008.5]
UNIFORM = two_way((4, 4), lambda i, j: {"β": i * j})
_rng = np.random.default_rng(1)
DENSE, OFFSET = _rng.integers(-3, 4, (16, 7)) @ _rng.normal(size=(7, 9)), _rng.normal(size=16)
CORNER = np.arange(15).reshape(5, 3) == 2
BENFORD = np.log(np.log10(1 + 1 / np.arange(1, 10)))

CASES = {
    "symmetry": ((4, 4), {"model": "symmetry"}, design((4, 4), designs.pair)),
    "quasi-symmetry": ((4, 4), {"model": "quasi-symmetry"}, two_way((4, 4), designs.pair)),
    "uniform": ((4, 4), {"model": "uniform-association"}, UNIFORM),
    "real scores": (
        (4, 4),
        {"model": "uniform-association", "scores": (U, V)},
        two_way((4, 4), lambda i, j: {"β": U[i] * (V[j] - 2000)}),
    ),
    "row effects, a free cell": (
        (5, 3),
        {"model": "row-effects", "scores": U[:3], "free": CORNER},
        np.c_[two_way((5, 3), lambda i, j: {i: U[j]}), CORNER.ravel()],
    ),
    "column effects": ((3, 4), {"model": "column-effects"}, two_way((3, 4), lambda i, j: {j: i})),
    "common odds ratio": ((2, 2, 4), {"groups": NO_THREE_WAY}, designs.no_three_way((2, 2, 4))),
    "a chain": (
        (2, 3, 2),
        {"groups": [(-1, -2), (-2, -3)]},
        design((2, 3, 2), lambda i, j, k: (i, j), lambda i, j, k: (j, k)),
    ),
    "dense, with an offset": ((4, 4), {"model": LogLinear(DENSE, OFFSET)}, DENSE),
    "Benford": ((1, 9), {"model": LogLinear(np.empty((9, 0)), BENFORD)}, np.empty((9, 0))),
}
cases = pytest.mark.parametrize("case", CASES)


def unpack(case):
    shape, options, matrix = CASES[case]
    return shape, options, matrix, getattr(options.get("model"), "offset", 0.0)


def fit_of(tables, options):
    return (solve_multiway if "groups" in options else solve)(tables, **options)


@cases
def test_the_optimum_is_proven_on_sparse_and_tied_tables(case):
    shape, options, matrix, offset = unpack(case)
    tables = awkward(shape)
    fit = fit_of(tables, options)
    assert fit.certified.all()
    np.testing.assert_allclose(fit.pi, designs.true_pi(tables, matrix, offset), atol=2e-9, rtol=0)
    rank = np.linalg.matrix_rank(np.c_[np.ones(len(matrix)), matrix])
    assert (fit.degrees_of_freedom == len(matrix) - rank).all()
    assert (fit.residual >= 0).all()
    for table, part, pi in zip(tables, fit.model, fit.pi, strict=True):
        assert part.sum() == pytest.approx(pi * table.sum(), rel=1e-10)
        assert_in_model(part, matrix, offset)


@cases
def test_the_most_likely_table_keeps_the_sufficient_statistics(case):
    shape, options, matrix, offset = unpack(case)
    model = ModelOptions(**options).describe(shape)
    tables = awkward(shape)
    closest = model.closest(tables)
    moved = (closest - tables).reshape(len(tables), -1) / tables.reshape(len(tables), -1).sum(1)[
        :, None
    ]
    assert abs(moved @ np.c_[matrix, np.ones(len(matrix))]).max() < 1e-8
    assert_in_model(closest[-2], matrix, offset)
    stepped = model.closest(tables[-3:-1] + 5)
    for _ in range(30):
        stepped = model.closest(tables[-3:-1], stepped)
    np.testing.assert_allclose(stepped, closest[-3:-1], rtol=1e-8)


@cases
def test_a_study_can_store_the_model(case):
    shape, options, *_ = unpack(case)
    model = ModelOptions(**options).describe(shape)
    assert ModelOptions(**json.loads(json.dumps(model.stored()))).describe(shape) == model


@pytest.mark.parametrize(
    "name", ["visual_acuity_women", "jobsat", "mammograms", "bartlett", "ucb_admissions"]
)
def test_published_values(name):
    """`experiments/loglinear.py` checks the tables of other sizes."""
    rows = pd.read_csv(shared_path("loglinear")).query("table.str.endswith(@name)")
    assert len(rows)
    for row in rows.itertuples():
        if row.table.startswith("multiway"):
            counts = shared_counts(name)
            fit = solve_multiway(counts, list(itertools.combinations(counts.index.names, 2)))
        else:
            fit = solve(shared_table(name), model=row.model.replace(" ", "-"))
        assert fit.certified
        assert fit.pi == pytest.approx(row.pi, abs=1e-8)


def test_a_table_in_the_model_is_fitted_whole_and_gives_back_its_parameters():
    i, j = np.indices((4, 4))
    base = np.exp(np.sin(i) + np.cos(j))
    scores = np.take(U, i) * np.take(V, j)
    uniform = solve(base * np.exp(0.01 * scores), model="uniform-association", scores=(U, V))
    assert uniform.parameters == pytest.approx({"association": 0.01, "odds ratio": np.exp(0.01)})
    shifted = solve(2.0**i * (1 + i * j), model="quasi-symmetry")
    assert list(shifted.parameters.values()) == pytest.approx([2, 4, 8])
    effects = solve((base * np.exp(i * j**2 / 10))[:3], model="column-effects")
    assert list(effects.parameters.values()) == pytest.approx([0.1, 0.4, 0.9])
    strata = np.exp(np.sin(np.arange(8).reshape(2, 1, 4))) * [[[3], [1]], [[1], [2]]]
    common = solve_multiway(strata, NO_THREE_WAY)
    assert common.parameters["odds ratio of axis 0 and axis 1"] == pytest.approx(6)
    frame = pd.DataFrame(np.c_[UNIFORM, UNIFORM[:, 0]]).add_prefix("x")
    own = solve(base * 1.5 ** (i * j), model=LogLinear(frame))
    assert own.parameters["x2"] == pytest.approx(np.log(1.5))
    assert np.isnan(own.parameters["x0"])
    assert [x.pi for x in (uniform, shifted, effects, common, own)] == [1] * 5


def test_an_infinite_odds_ratio_is_not_quoted_as_a_number():
    fit = solve_multiway(np.ones((2, 2, 4)) * [[[5], [0]], [[3], [4]]], NO_THREE_WAY)
    assert fit.pi == 1
    assert np.isnan(fit.parameters["odds ratio of axis 0 and axis 1"])
    assert "undetermined" in repr(fit)


def test_many_strata_with_a_common_odds_ratio():
    (a, b), (c, d) = counts = np.random.default_rng(0).poisson(20, (2, 2, 40))
    observed = a * d / (b * c)
    ratio = observed[:, None] / observed
    left = np.where(ratio < 1, np.minimum(a, d) * (1 - ratio), np.minimum(b, c) * (1 - 1 / ratio))
    fit = solve_multiway(counts, NO_THREE_WAY)
    assert fit.certified
    assert fit.pi == pytest.approx(1 - left.sum(1).min() / counts.sum(), abs=1e-12)
    best = observed[left.sum(1).argmin()]
    assert fit.parameters["odds ratio of axis 0 and axis 1"] == pytest.approx(best)


def test_a_named_model_holds_in_each_stratum():
    tables = awkward((4, 4))[-5:]
    fit = solve_multiway(np.moveaxis(tables, 0, 1), given=1, model="uniform-association")
    alone = solve(tables, model="uniform-association")
    np.testing.assert_allclose(fit.stratum_pi, alone.pi)
    np.testing.assert_allclose(fit.parameters["association"], alone.parameters["association"])
    np.testing.assert_allclose(np.moveaxis(fit.model, 1, 0), alone.model)
    assert fit.degrees_of_freedom == 5 * 8


def test_a_walk_that_is_given_up_claims_no_proof(monkeypatch):
    tables = awkward((4, 4))[-5:-1]
    monkeypatch.setattr(
        block_search, "_OVERRUN", 10 * walk.operations(8, 8) / block_search.MAX_OPERATIONS
    )
    monkeypatch.setattr(block_search.Plan, "_bracket", lambda *_: None)
    fit = solve(tables, model="uniform-association")
    assert not fit.certified.any()
    assert (fit.pi <= designs.true_pi(tables, UNIFORM) + 1e-12).all()


def test_an_accelerators_layout_gives_the_same_fit():
    tables = awkward((4, 4))
    expected = solve(tables, model="quasi-symmetry")
    with profile.assuming(profile.accelerator(2**26)):
        found = solve(tables, model="quasi-symmetry")
    assert found.certified.all()
    np.testing.assert_allclose(found.pi, expected.pi, atol=1e-12)


def test_the_test_of_fit_takes_the_model():
    skewed = [[40, 30, 9, 9], [5, 40, 30, 9], [2, 5, 40, 30], [1, 2, 5, 40]]
    options = {"n_resamples": 199, "seed": 0}
    assert jaxrank1.independence_test(skewed, model="symmetry", **options).pvalue < 0.01
    assert jaxrank1.independence_test(skewed, model="quasi-symmetry", **options).pvalue > 0.05


def test_a_report_says_which_way_an_odds_ratio_points():
    levels = {"group": ["focal", "other"], "answer": ["right", "wrong"], "band": list("abcd")}
    index = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    counts = pd.Series(np.repeat([30, 10, 10, 20], 4), index)
    fit = solve_multiway(counts, [("group", "answer"), ("group", "band"), ("answer", "band")])
    assert fit.parameters["odds ratio of group and answer"] == pytest.approx(6)
    assert "above 1 if first levels go together: group = focal, answer = right." in repr(fit)
