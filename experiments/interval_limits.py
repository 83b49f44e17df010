"""How narrow any interval could be at independence, and the time of the default on large tables.

python -m experiments.interval_limits [narrowest] [large]
"""

import itertools

import numpy as np
from scipy.special import logsumexp

import jaxrank1
from experiments.measuring import fresh_python, heading, row, run_sections
from experiments.truths import unit

SAMPLES = 4000
_LARGE = """
import numpy as np, jaxrank1
rng = np.random.default_rng(0)
cells = np.exp({spread} * rng.standard_normal({shape}))
result = jaxrank1.bootstrap(rng.poisson(30 * cells), seed=1)
print(len(result.bootstrap_distribution), result.n_uncertified)
"""


def narrowest():
    """A bound on the mean width, at the uniform table, of any interval that covers 93% (Pratt).

    Such an interval must hold the π of each table whose diagonal is low, in any order of the
    columns. So at the uniform table it holds that π at least as often as the best test between
    the two accepts it, and its mean width is the integral of that chance.
    """
    heading("Uniform table", "n", "Least mean width", "The default's")
    rng = np.random.default_rng(0)
    for size, n in ((3, 900), (4, 1600), (6, 2000)):
        orders = np.array(list(itertools.permutations(range(size))))

        def draw(dip, size=size, n=n, orders=orders):
            truth = unit(1 - dip * np.eye(size))
            tables = rng.multinomial(n, truth.ravel(), SAMPLES).reshape(-1, size, size)
            return jaxrank1.solve(truth).pi, tables, tables[:, range(size), orders].sum(2)

        _, uniform, null_diagonals = draw(0)
        pi, accepted = [1], [0.93]
        for dip in np.arange(0.02, 0.56, 0.02):
            truth, _, diagonals = draw(dip)
            own, null = (logsumexp(x * np.log1p(-dip), 1) for x in (diagonals, null_diagonals))
            pi.append(truth)
            accepted.append(np.mean(null > np.quantile(own, 0.07)))
        limits = jaxrank1.bootstrap(uniform[:200], n_resamples=199, seed=0).confidence_interval
        row(f"{size}x{size}", f"{n:,}", -np.trapezoid(accepted, pi), np.ptp(limits, 0).mean())


def large():
    """Each is a new process, so the time includes the imports and the compilation."""
    heading("Table", "Cells' log spread", "Resamples", "Unproven", "Seconds")
    for shape, spread in itertools.product(((15, 15), (26, 12), (200, 4), (1000, 3)), (0, 0.5)):
        output, seconds, _ = fresh_python("-c", _LARGE.format(shape=shape, spread=spread))
        row("{}x{}".format(*shape), str(spread), *output.split(), seconds)


if __name__ == "__main__":
    run_sections(__doc__, narrowest, large)
