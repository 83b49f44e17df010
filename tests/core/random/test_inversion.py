"""A draw is exact if its quantile steps up just where the distribution function says."""

import functools
import itertools
import re

import jax
import jax.extend
import numpy as np
import pytest
from scipy import special, stats

from jaxrank1.core import profile
from jaxrank1.core.random import inversion, series, uniform
from jaxrank1.core.random.urns import Binomial, Hypergeometric

LANES = 1024
MEANS = [0.01, 1, 3, 7.9, 8.3, 11, 20, 35, 70, 150, 295, 305, 610, 1250, 5000]
URNS = {
    Binomial: [(0, 0.3), (9, 0), (1, 0.5)]
    + [(np.ceil(mean / p), p) for mean in MEANS for p in (2**-7, 0.1875, 0.5)],
    Hypergeometric: [(0, 0, 0), (0, 2, 5), (1, 1, 2), (2, 3, 7)]
    + [
        (np.floor(total * f), np.floor(total * p), total)
        for mean, (f, p) in itertools.product(MEANS, [(0.5, 0.5), (0.2, 0.3), (0.01, 0.5)])
        for total in [np.ceil(mean / f / p) + 4]
    ],
}
RARE = {
    Binomial: [(1e12, mean * 1e-12) for mean in MEANS],
    Hypergeometric: [(1e6, np.ceil(mean * 1e6), 1e12) for mean in MEANS[1:]],
}


def tails(urn):
    """P(X ≤ k) and P(X > k), from the product formula in extended precision."""
    n, mean = urn.n, urn.mean
    k = np.arange(min(n, mean + 12 * mean**0.5 + 60), dtype=np.longdouble)
    if isinstance(urn, Binomial):
        ratios = (n - k) / (k + 1) * urn.p / (1 - np.longdouble(urn.p))
    else:
        ratios = (n - k) * (urn.marked - k) / (k + 1) / (urn.total - urn.marked - n + k + 1)
    terms = np.r_[
        np.cumprod(1 / ratios[ratios > 1][::-1])[::-1], 1, np.cumprod(ratios[ratios <= 1])
    ]
    terms /= terms.sum()
    return np.cumsum(terms).astype(float), np.r_[np.cumsum(terms[:0:-1])[::-1], 0].astype(float)


@functools.cache
def quantile_on(device):
    def quantile(urn, u):
        with profile.assuming(getattr(profile, device)()):
            return inversion.quantile(urn, u)

    return jax.jit(quantile)


def quantile(urn, u, device="cpu"):
    with jax.enable_x64(u.dtype == np.float64):
        fields = (np.full(1, x, u.dtype) for x in urn)
        return np.asarray(quantile_on(device)(type(urn)(*fields), u))


@pytest.mark.parametrize(
    ("law", "dtype", "device"),
    [
        (Binomial, np.float64, "cpu"),
        (Binomial, np.float32, "cpu"),
        (Binomial, np.float64, "accelerator"),
        (Hypergeometric, np.float64, "cpu"),
        (Hypergeometric, np.float32, "cpu"),
        (Hypergeometric, np.float32, "accelerator"),
    ],
)
def test_quantiles_step_within_rounding_of_the_distribution_function(law, dtype, device):
    rng, least = np.random.default_rng(0), np.finfo(dtype).eps / 2
    slack = 1e-14 if dtype == np.float64 else 4e-6
    for fields in URNS[law] + (RARE[law] if dtype == np.float64 else []):
        urn = law(*map(float, fields))
        below, _ = tails(urn)
        steps = below[(below > least) & (below < 1 - least)]
        edges = np.add.outer(rng.permutation(steps)[:300], [-2 * slack, 2 * slack]).ravel()
        u = np.r_[edges, special.ndtr(np.linspace(-8.3, 8.3, LANES - len(edges)))]
        u = np.clip(u, least, 1 - least).astype(dtype)
        k, u = quantile(urn, u, device), u.astype(float)
        assert ((k >= 0) & (k <= urn.n) & (k % 1 == 0)).all(), urn
        assert (below[k.astype(int)] >= u - slack).all(), urn
        assert (np.r_[0, below][k.astype(int)] <= u + slack).all(), urn


@pytest.mark.parametrize(("n", "p"), [(10**6, 0.3), (10**9, 0.5), (10**12, 0.123456789)])
def test_quantiles_of_huge_samples(n, p):
    u = special.ndtr(np.linspace(-7, 7, LANES))
    k, law = quantile(Binomial(n, p), u), stats.binom(n, p)
    low = u < 0.5
    assert ((law.cdf(k - 1) < u) & (u <= law.cdf(k)))[low].all()
    assert ((law.sf(k - 1) > 1 - u) & (1 - u >= law.sf(k)))[~low].all()


@pytest.mark.parametrize("law", URNS)
def test_the_series_errs_by_less_than_half_its_bound(law):
    @jax.jit
    def position_and_bound(urn, w):
        whole, offset, *shape = urn.shape()
        return whole + offset + series.deviation(w, *shape), series.error_bound(w, urn.mean)

    for urn in (law(*map(float, fields)) for fields in URNS[law] + RARE[law]):
        below, above = tails(urn)
        w = np.where(below < 0.5, special.ndtri(below), -special.ndtri(above))
        k = np.resize(np.flatnonzero(abs(w) < 8.3), LANES)
        if inversion.SMALL_MEAN <= urn.mean < 1300:
            with jax.enable_x64(True):
                x, bound = map(np.asarray, position_and_bound(urn, w[k]))
            assert (abs(x - k - 1) < bound / 2 + 1e-12)[bound < 0.5].all(), urn


def test_only_a_cpu_gets_branches_and_loops():
    def program(device):
        u = np.full(LANES, 0.5, np.float32)
        return str(jax.make_jaxpr(quantile_on(device))(Binomial(u[:1], u[:1]), u))

    assert re.search(r"\b(while|cond)\[", program("cpu"))
    assert not re.search(r"\b(while|cond)\[", program("accelerator"))


def test_the_normal_quantile():
    half = np.r_[np.linspace(0.001, 0.499, 499), 2 ** -np.arange(2, 53.1, 0.25)]
    u = np.r_[half, 1 - half]
    with jax.enable_x64(True):
        found = jax.jit(series.normal_quantile)(u)
    np.testing.assert_allclose(found, special.ndtri(u), rtol=2e-15)


@pytest.mark.parametrize("urn", [Binomial(np.nan, 0.3), Binomial(50, np.nan)])
def test_nan_gives_nan(urn):
    assert np.isnan(quantile(urn, np.linspace(0.01, 0.99, LANES))).all()


def test_the_generator_is_threefry():
    key, words = np.array([123, 2**32 - 5], np.uint32), np.arange(8, dtype=np.uint32) * 7654321
    found = uniform.threefry(jax.numpy.asarray(key), *jax.numpy.asarray(words.reshape(2, 4)))
    np.testing.assert_array_equal(np.ravel(found), jax.extend.random.threefry_2x32(key, words))
