import functools
import itertools

import numpy as np
import pytest

from jaxrank1 import solve_multiway
from jaxrank1.models.options import ModelOptions
from jaxrank1.runtime.place import choose_place
from jaxrank1.solver import block_search
from jaxrank1.solver.polytope import Polytope
from tests.oracles import shared_counts

# Each shape costs a compilation, so these are the shapes of the real tables too.
CUBE, HAIR_EYE_SEX, TITANIC, DAYTON = (2, 2, 2), (4, 4, 2), (4, 2, 2, 2), (2, 2, 2, 2, 2)
shapes = pytest.mark.parametrize("shape", [CUBE, HAIR_EYE_SEX, TITANIC, DAYTON], ids=str)


def solve(arrays):
    arrays = np.asarray(arrays)
    return solve_multiway(arrays, range(1 - arrays.ndim, 0), invalid="nan")


def outer(factors):
    return functools.reduce(np.multiply.outer, factors)


def assert_proven(arrays, solved):
    assert solved.certified.all()
    assert (solved.pi <= solved.upper_bound).all()
    assert (solved.upper_bound <= np.minimum(solved.pi * (1 + 1e-6), 1)).all()
    for array, pi, *factors in zip(arrays, solved.pi, *solved.factors, strict=True):
        assert all(factor.min() >= 0 and abs(factor.sum() - 1) < 1e-14 for factor in factors)
        assert (pi * outer(factors) <= array / array.sum() * (1 + 2e-12)).all()


def largest_by_qhull(array):
    """The best vertex of each block of positive cells that can't be widened. Nothing is floored."""
    from scipy.spatial import HalfspaceIntersection

    def best_vertex(block):
        block = block.squeeze()
        if block.ndim < 2:
            return block.sum()
        # The coordinates are the logarithms of all the factors, less each later factor's first.
        parts = [np.eye(n)[:, min(k, 1) :] for k, n in enumerate(block.shape)]
        terms = np.array([np.concatenate(rows) for rows in itertools.product(*parts)])
        logs = np.log(block.ravel())
        inside = np.where(np.arange(terms.shape[1]) < len(block), logs.min() - 1, 0)
        # One more half-space, far from every vertex, closes the polyhedron.
        lid = np.append(-terms.mean(0), -1000)
        points = HalfspaceIntersection(np.vstack([np.c_[terms, -logs], lid]), inside).intersections
        return np.exp(points @ terms.T).sum(1).max()

    subsets = [
        [c for k in range(n) for c in itertools.combinations(range(n), k + 1)] for n in array.shape
    ]
    positive = [block for block in itertools.product(*subsets) if array[np.ix_(*block)].all()]
    sets = [{(k, level) for k, axis in enumerate(block) for level in axis} for block in positive]
    widest = (b for b, own in zip(positive, sets, strict=True) if not any(own < s for s in sets))
    return max(best_vertex(array[np.ix_(*block)]) for block in widest) / array.sum()


def varied(shape, each):
    rng = np.random.default_rng(0)
    size = (each, *shape)
    arrays = [
        rng.exponential(size=size),
        rng.integers(1, 4, size),
        rng.integers(0, 5, size),
        rng.integers(0, 2, size),
        rng.poisson(200, size) * (rng.random(size) < 0.9),
    ]
    return np.array([array for array in np.concatenate(arrays) if array.any()])


def independent(shape, count):
    """Rank-one arrays, some with empty slices."""
    rng = np.random.default_rng(1)
    factors = [rng.integers(0, 4, (count, n)) * rng.choice([1, 1e3], (count, n)) for n in shape]
    for factor in factors:
        factor[~factor.any(1), -1] = 1
    factors = [factor / factor.sum(1, keepdims=True) for factor in factors]
    return np.array([outer(own) for own in zip(*factors, strict=True)]), factors


@shapes
def test_agrees_with_qhull_on_arrays_with_zeros_and_ties(shape):
    arrays = varied(shape, 4)
    solved = solve(arrays)
    assert_proven(arrays, solved)
    np.testing.assert_allclose(solved.pi, [largest_by_qhull(a) for a in arrays], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "pi"),
    [
        ("hair_eye_sex", 0.607086),
        ("bartlett", 0.671697),
        ("titanic", 0.679518),
        ("dayton_survey", 0.618122),
    ],
)
def test_real_tables(name, pi):
    counts = shared_counts(name)
    array = np.zeros(counts.index.levshape)
    array[tuple(counts.index.codes)] = counts
    solved = solve([array])
    assert_proven([array], solved)
    assert solved.pi[0] == pytest.approx(pi, abs=1e-6)


@shapes
def test_independent_arrays_are_fitted_whole(shape):
    arrays, factors = independent(shape, 50)
    solved = solve(arrays)
    assert_proven(arrays, solved)
    assert (solved.pi == 1).all()
    for found, true in zip(solved.factors, factors, strict=True):
        np.testing.assert_allclose(found, true, rtol=1e-11)


@pytest.mark.parametrize("noise", [1e-4, 1e-6, 1e-8, 1e-10])
def test_near_ties_are_parted(noise):
    rng = np.random.default_rng(2)
    exact = independent(HAIR_EYE_SEX, 30)[0]
    arrays = exact * (1 + noise * rng.random(exact.shape))
    solved = solve(arrays)
    assert_proven(arrays, solved)
    assert (solved.upper_bound >= 1 / arrays.sum((1, 2, 3))).all()


@shapes
def test_tiny_cells_act_as_zeros(shape):
    arrays = varied(shape, 10)
    tiny = arrays + 10 ** np.random.default_rng(3).uniform(-100, -60, arrays.shape)
    solved = solve(tiny)
    assert_proven(tiny, solved)
    np.testing.assert_allclose(solved.pi, solve(arrays).pi, rtol=1e-10)


def test_cells_of_every_size_are_proven():
    arrays = 10 ** (-100 * np.random.default_rng(4).random((200, *TITANIC)) ** 3)
    assert_proven(arrays, solve(arrays))


def test_results_do_not_depend_on_the_batch():
    arrays = varied(HAIR_EYE_SEX, 100)
    whole = solve(arrays)
    assert_proven(arrays, whole)
    for chosen in (slice(None, None, -1), slice(5, None, 7), slice(350, 351)):
        part = solve(arrays[chosen])
        np.testing.assert_array_equal(part.pi, whole.pi[chosen])
        for found, expected in zip(part.factors, whole.factors, strict=True):
            np.testing.assert_array_equal(found, expected[chosen])


def test_invalid_arrays_give_nan_and_spare_the_rest():
    arrays = np.ones((5, *CUBE))
    arrays[0], arrays[2, 1, 1, 1], arrays[3, 0, 1, 0] = 0, -1, np.inf
    solved = solve(arrays)
    np.testing.assert_array_equal(solved.pi, [np.nan, 1, np.nan, np.nan, 1])
    np.testing.assert_array_equal(solved.upper_bound, solved.pi)
    np.testing.assert_array_equal(solved.certified, solved.pi == 1)
    assert all(np.isnan(factor[[0, 2, 3]]).all() for factor in solved.factors)
    assert np.isnan(solve(arrays[:1]).pi).all()
    assert solve(arrays[:0]).factors[2].shape == (0, 2)


@pytest.fixture
def ties(monkeypatch):
    """Sets the nudges that the walks may try, and leaves their brackets as they are."""
    monkeypatch.setattr(block_search.Plan, "_bracket", lambda *_: None)
    return lambda *nudges: monkeypatch.setattr(block_search, "_TIES", [(x, 4096) for x in nudges])


def test_a_walk_that_meets_a_tie_claims_nothing_until_another_succeeds(ties):
    arrays = np.random.default_rng(5).integers(1, 3, (40, *HAIR_EYE_SEX))
    truth = solve(arrays).pi
    ties(0.0)
    tied = solve(arrays)
    assert not tied.certified.any()
    assert (tied.upper_bound > 1 - 1e-12).all()
    assert (tied.pi <= truth * (1 + 1e-12)).all()
    ties(0.0, 1e-5)
    np.testing.assert_allclose(solve(arrays).pi, truth, rtol=1e-12)


def test_the_bound_holds_however_far_the_cells_are_nudged(ties):
    arrays = varied(TITANIC, 20)
    truth = solve(arrays).pi
    ties(0.5)
    rough = solve(arrays)
    assert not rough.certified.all()
    assert (rough.pi <= truth * (1 + 1e-12)).all()
    assert (rough.upper_bound >= truth - 1e-12).all()


@pytest.mark.parametrize("shape", [(7, 7, 6), (5, 5, 4, 4), (2,) * 10, (150, 2, 2)], ids=str)
def test_the_stated_shapes_are_walked(shape):
    model = ModelOptions(every_axis=True).describe(shape)
    assert Polytope.of(model, must_prove=True, place=choose_place()).method == "exact"
