import dataclasses

import numpy as np
import pytest
from scipy import stats

from jaxrank1.core.random import multinomial
from jaxrank1.inference.samples import read_samples
from jaxrank1.models.options import ModelOptions
from jaxrank1.runtime.place import choose_place
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.designs import Shuffled
from jaxrank1.sampling.resample import Counts, resample
from jaxrank1.sampling.seeds import Stream
from jaxrank1.solver.estimator import Settings
from tests.oracles import HAIR_EYE, true_pi

DRAWS = 200_000


def draw(p, n, count=DRAWS, first=0, dtype=None, given=(), fixed="total", shuffled=False):
    [samples] = read_samples(p, ModelOptions(given=given), n, 7, fixed).samples
    sampling = Shuffled(samples.model) if shuffled else samples.sampling
    population, place = samples.populations(Stream.SIMULATION), choose_place(dtype)
    counts = Counts(samples.model.shape, place)
    return resample(sampling, population, [counts], count, place, Run(), first)[0][0][0]


def assert_follows(draws, law):
    """A chi-squared test on bins that reach far into both tails."""
    tails = np.array([1e-4, 1e-3, 1e-2])
    edges = np.unique(law.ppf([*tails, *np.linspace(0.03, 0.97, 48), *(1 - tails)]))
    edges = edges[law.sf(edges) > 5e-5]
    expected = np.diff(law.cdf(edges), prepend=0, append=1) * len(draws)
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    assert stats.chisquare(observed, expected).pvalue > 1e-4


@pytest.mark.parametrize(
    ("n", "dtype"),
    [
        (5, None),
        (24, None),
        (100, None),
        (592, None),
        (10**12, None),
        (10**6, np.float32),
        (50, np.float32),
    ],
)
def test_cells_and_their_sums_are_binomial(n, dtype):
    p = np.array([[0.099, 0.6], [0.101, 0.2]])
    tables = draw(p, n, dtype=dtype)
    assert (tables.sum((1, 2)) == n).all()
    for cells in ([0], [1], [2], [3], [0, 3], [1, 3]):
        assert_follows(tables.reshape(-1, 4)[:, cells].sum(1), stats.binom(n, p.flat[cells].sum()))


def test_rare_and_empty_cells_in_a_huge_sample():
    tables = draw([[1, 3e-12], [-0.0, 2e-11]], 10**12)
    assert not tables[:, 1, 0].any()
    assert_follows(tables[:, 0, 1], stats.poisson(3))
    assert_follows(tables[:, 1, 1], stats.poisson(20))


def test_whole_tables_have_their_multinomial_probabilities():
    p = np.array([0.1, 0.2, 0.3, 0.4])
    seen, counts = np.unique(draw(p.reshape(2, 2), 4).reshape(-1, 4), axis=0, return_counts=True)
    assert len(seen) == 35
    assert stats.chisquare(counts, DRAWS * stats.multinomial.pmf(seen, 4, p)).pvalue > 1e-4


@pytest.mark.parametrize(("fixed", "axis"), [("rows", 1), ("columns", 0)])
def test_fixed_totals(fixed, axis):
    table = np.array([[30, 10, 0], [5, 25, 0]])
    tables = draw(table, 70, fixed=fixed)
    assert (tables.sum(1 + axis) == table.sum(axis)).all()
    line = table.sum(axis)[1]
    assert_follows(tables[:, 1, 1], stats.binom(line, 25 / line))


@pytest.mark.parametrize(
    "table", [[[1, 0, 2], [0, 30, 1]], [[3, 5, 2], [4, 1, 6]], [[900, 5, 70], [400, 3000, 1]]]
)
def test_shuffled_tables_are_hypergeometric(table):
    table = np.array(table)
    tables = draw(table, table.sum(), shuffled=True)
    assert (tables.sum(1) == table.sum(0)).all()
    assert (tables.sum(2) == table.sum(1)).all()
    for j in range(3):
        assert_follows(
            tables[:, 0, j], stats.hypergeom(table.sum(), table[0].sum(), table[:, j].sum())
        )


def test_whole_shuffled_tables_have_their_probabilities():
    table = np.array([[3, 0, 1], [1, 1, 0], [0, 1, 2]])
    seen, counts = np.unique(draw(table, 9, shuffled=True), axis=0, return_counts=True)
    chances = stats.random_table(table.sum(1), table.sum(0)).pmf(seen)
    assert chances.sum() == pytest.approx(1)
    assert stats.chisquare(counts, DRAWS * chances).pvalue > 1e-4


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_single_cell(shuffled):
    assert (draw([[3]], 7, 5, shuffled=shuffled) == 7).all()


def test_a_large_table_draws_the_same_with_many_splits_at_a_step(monkeypatch):
    p = np.random.default_rng(0).exponential(size=(3, 1001))
    tables = draw(p, 30_000, 200, fixed="rows")
    expected = tables[0].sum(1, keepdims=True) * p / p.sum(1, keepdims=True)
    assert stats.chisquare(tables.sum(0).ravel(), 200 * expected.ravel(), ddof=2).pvalue > 1e-4
    monkeypatch.setattr(multinomial, "draws_at_once", lambda: 1)
    monkeypatch.setattr(Counts, "slots", lambda *_: 7)
    np.testing.assert_array_equal(draw(p, 30_000, 9, 150, fixed="rows"), tables[150:159])


def test_draws_move_smoothly_with_the_population():
    [samples] = read_samples(np.ones((2, 2)), ModelOptions(), 10_000, 7).samples
    one, place = samples.populations(Stream.TRIALS), choose_place()
    nudged = 0.25 + 1e-5 * np.multiply.outer([-1, 1], [[3, -1], [0, -2]])
    both = dataclasses.replace(one[np.array([0, 0])], p=nudged)
    [[tables]] = resample(samples.sampling, both, [Counts((2, 2), place)], 1000, place, Run())
    assert abs(tables[0] - tables[1]).max() <= 2


def test_shuffled_strata_and_groups_are_independent():
    array = np.broadcast_to(np.array([1, 2])[:, None, None, None] * 3, (2, 2, 2, 2))
    arrays = draw(array, array.sum(), 50_000, shuffled=True, given=(3,))
    assert (arrays.sum((2, 3)) == array.sum((1, 2))).all()
    assert_follows(arrays[:, 0, :, 0, 1].sum(1), stats.hypergeom(36, 12, 18))
    assert abs(np.corrcoef(arrays[:, 0, 0, 0].T)[0, 1]) < 0.02


def test_a_replicate_depends_only_on_its_number():
    [samples] = read_samples(HAIR_EYE, ModelOptions(), 30, 7).samples
    population = samples.populations(Stream.SIMULATION)
    estimator = Settings().estimator(samples.model, 20_000)
    whole = samples.draw_pi(population, estimator, 20_000, Run())[0][0]
    for first, count in [(0, 1), (5, 100), (8000, 9001)]:
        part = samples.draw_pi(population, estimator, count, Run(), first)[0][0]
        np.testing.assert_array_equal(part, whole[first : first + count])
    tables = draw(HAIR_EYE, 30, 5, first=12_345)
    np.testing.assert_allclose(whole[12_345:12_350], [true_pi(t) for t in tables], rtol=1e-13)


@pytest.mark.parametrize(("n", "dtype"), [(10**12 + 1, np.float64), (10**6 + 1, np.float32)])
def test_sizes_past_exact_draws_are_refused(n, dtype):
    with pytest.raises(ValueError, match="past the limit"):
        draw(HAIR_EYE, n, dtype=dtype)
