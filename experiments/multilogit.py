"""Compare `multilogit.fit` with the linear programme in HiGHS and with differential evolution.

Run: python -m experiments.multilogit
"""

import argparse
import statistics

import numpy as np
from scipy import optimize, sparse, special

from experiments.measuring import timed
from jaxrank1 import multilogit

K, N, EPS = 100, 10, 1e-9


def error_of(x, y):
    return np.abs(y - special.softmax(x, axis=-1).sum(axis=-2)).sum(axis=-1)


def linear_programme():
    """A function that solves for z and w, with the matrices built once, outside the timing."""
    sums, w = sparse.hstack([sparse.eye(K)] * N), sparse.eye(K)
    fixed = {
        "c": np.r_[np.zeros(N * K), np.ones(K)],
        "A_ub": sparse.bmat([[sums, -w], [-sums, -w]], "csc"),
        "A_eq": sparse.kron(sparse.eye(N, N + 1), np.ones((1, K)), "csc"),
        "b_eq": np.ones(N),
        "bounds": np.c_[np.r_[np.full(N * K, EPS), np.zeros(K)], np.full(N * K + K, np.inf)],
    }

    def solve(y):
        z = optimize.linprog(b_ub=np.r_[y, -y], method="highs", **fixed).x[: N * K].reshape(N, K)
        z = np.maximum(z, EPS)  # HiGHS may miss a bound by more than EPS.
        return np.log(z / z.min(axis=1, keepdims=True))

    return solve


def evolve(y, rng, generations):
    top = -np.log(EPS)
    return optimize.differential_evolution(
        lambda population: error_of(population.T.reshape(-1, N, K), y),
        [(0, top)] * (N * K),
        init=rng.uniform(0, top, (50, N * K)),
        maxiter=generations,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        seed=rng,
    ).x.reshape(N, K)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=5)
    parser.add_argument("--batch", type=int, default=10_000)
    parser.add_argument("--generations", type=int, default=1000)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    highs = linear_programme()

    # The rows give N in all. A target that sums to 5 N is easy: just stay under it everywhere.
    for name, scale in [("uniform on [0, 1]", 1), ("uniform on [0, 0.2]", 0.2)]:
        batch = scale * rng.uniform(size=(options.batch, K))
        targets = batch[: options.problems]
        for warm_up in (batch, batch[0]):
            multilogit.fit(warm_up, N)
        highs(batch[0])
        runs = {
            "fit, one problem": [timed(lambda y: multilogit.fit(y, N).x, y) for y in targets],
            "HiGHS": [timed(highs, y) for y in targets],
            "differential evolution": [timed(evolve, y, rng, options.generations) for y in targets],
        }
        runs["fit, in a batch"] = []
        for k in range(options.problems):
            result, seconds = timed(multilogit.fit, batch, N)
            runs["fit, in a batch"].append((result.x[k].copy(), seconds / len(batch)))

        print(f"\ny {name}: medians of {options.problems} problems")
        print(f"{'':24}{'error':>12}{'non-zero':>10}{'ms':>12}{'HiGHS / this':>14}")
        peer = statistics.median(seconds for _, seconds in runs["HiGHS"])
        for method, results in runs.items():
            x, seconds = map(np.array, zip(*results, strict=True))
            error, nonzero = np.median(error_of(x, targets)), np.median((x > 1e-6).sum((1, 2)))
            each = np.median(seconds)
            print(f"{method:24}{error:12.6f}{nonzero:10.0f}{each * 1e3:12.4f}{peer / each:14.3g}")


if __name__ == "__main__":
    main()
