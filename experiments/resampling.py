"""Time the calls that draw tables, beside NumPy's or SciPy's sampler with the compiled Levin loop.

    python -m experiments.resampling [SECTION ...]

Each case has a true table of its own, with exponential cells. Figures are medians in float64,
without compilation.
"""

import numpy as np
from scipy import stats

import jaxrank1
from experiments import peers
from experiments.measuring import HAIR_EYE, heading, medians, row, run_sections

RNG = np.random.default_rng(14)
TABLES = {(3, 3): 800_000, (4, 4): 400_000, (5, 4): 200_000, (5, 5): 100_000, (6, 6): 50_000}


def truth(shape):
    p = RNG.exponential(size=shape)
    return p / p.sum()


def leads(sizes, calls):
    """How many times as long the peer takes, for each shape and sample size."""
    heading("Tables", *(f"n = {n:,}" for n in sizes))
    for shape, count in TABLES.items():
        times = (medians(*calls(truth(shape), n, count), repeats=3) / count for n in sizes)
        cells = (f"{theirs / ours:.1f}x ({ours * 1e9:,.0f} ns)" for ours, theirs in times)
        row("x".join(map(str, shape)), *cells)


def simulate():
    def calls(p, n, count):
        def by_hand():
            tables = RNG.multinomial(n, p.ravel(), count).reshape(-1, *p.shape)
            return peers.compiled_levin(tables.astype(float))

        return lambda: jaxrank1.simulate(p, n, count, progress=False), by_hand

    leads([20, 200, 5_000, 10**6, 10**12], calls)


def independence_test():
    def calls(p, n, many):
        table = RNG.multinomial(n, p.ravel()).reshape(p.shape)
        null = stats.random_table(table.sum(1), table.sum(0), seed=RNG)
        return (
            lambda: jaxrank1.independence_test(table, n_resamples=many, progress=False),
            lambda: peers.compiled_levin(null.rvs(many).astype(float)),
        )

    leads([20, 200, 5_000], calls)


def defaults():
    null = stats.random_table(HAIR_EYE.sum(1), HAIR_EYE.sum(0), seed=RNG)
    batch = RNG.multinomial(592, HAIR_EYE.ravel() / 592, 5_000).reshape(-1, 4, 4)

    def resampled(table, count):
        return RNG.multinomial(592, table.reshape(-1, 16) / 592, (count, table.size // 16))

    def solved(tables):
        return peers.compiled_levin(tables.reshape(-1, 4, 4).astype(float))

    heading("Work on hair_eye", "jaxrank1, ms", "Peer, ms", "Lead")
    row("`bootstrap`", medians(lambda: jaxrank1.bootstrap(HAIR_EYE), repeats=11)[0] * 1e3, "", "")
    pairs = {
        "`bootstrap`, percentile": (
            lambda: jaxrank1.bootstrap(HAIR_EYE, interval="percentile"),
            lambda: np.quantile(solved(resampled(HAIR_EYE, 9999)), [0.025, 0.975]),
        ),
        "`independence_test`": (
            lambda: jaxrank1.independence_test(HAIR_EYE),
            lambda: solved(null.rvs(9999)),
        ),
        "`simulate`, 39 from each of 5,000 tables": (
            lambda: jaxrank1.simulate(batch, 592, 39, progress=False),
            lambda: solved(resampled(batch, 39)),
        ),
    }
    for label, calls in pairs.items():
        ours, theirs = medians(*calls, repeats=11) * 1e3
        row(label, ours, theirs, f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    run_sections(__doc__, simulate, independence_test, defaults)
