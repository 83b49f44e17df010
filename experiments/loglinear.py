"""Log-linear models: speed beside SCIP, bootstrap times, brackets, and the interval's coverage.

The published tables of a `shared` folder beside the repository are used where there is one.
"""

import functools
import itertools
import time

import numpy as np
import pandas as pd

import jaxrank1
from experiments.measuring import EXAMPLES, heading, medians, row, run_sections
from jaxrank1.models.options import ModelOptions

SHARED = EXAMPLES.parents[1] / "shared" / "tables"
CLASSES = ["Professional", "Managerial", "Supervisory", "Skilled", "Unskilled"]
GLASS = pd.read_csv(EXAMPLES / "glass.csv", index_col=0).loc[CLASSES, CLASSES].to_numpy()
NAMES = ["symmetry", "quasi-symmetry", "uniform-association", "row-effects", "column-effects"]
NO_THREE_WAY = {"groups": [(-3, -2), (-3, -1), (-2, -1)]}
SCIP_SECONDS = 10
SAMPLES, RESAMPLES = 500, 399


def read(path):
    lines = pd.read_csv(path)
    if "count" not in lines:
        return lines.iloc[:, 1:].to_numpy()
    counts = lines.set_index(list(lines.columns[:-1]))["count"]
    array = np.zeros(counts.index.levshape)
    array[tuple(counts.index.codes)] = counts
    return array


def published():
    """Each table's name, its counts, the model's name and options, and π if that is known."""
    if SHARED.is_dir():
        rows = pd.read_csv(SHARED / "loglinear.csv")[["table", "model", "pi"]].to_numpy()
    else:
        rows = [("glass", name, np.nan) for name in NAMES]
    for table, name, pi in rows:
        counts = read((SHARED if SHARED.is_dir() else EXAMPLES) / f"{table}.csv")
        options = {"model": name.replace("quasi-uni", "uni").replace(" ", "-")}
        if counts.ndim > 2:
            options = {"groups": list(itertools.combinations(range(counts.ndim), 2))}
        if "quasi-uni" in name:
            options["free"] = "diagonal"
        yield table.removeprefix("multiway/"), counts, name, options, pi


def scip(counts, options):
    """The best π that SCIP finds, and its bound, among fits within a factor e^40 of each cell."""
    import pyscipopt
    import scipy.linalg

    model = ModelOptions(**options).describe(counts.shape)
    columns = [np.eye(x.levels.max() + 1)[x.levels] * np.c_[x.values] for x in model.terms]
    X = np.hstack(columns + ([np.eye(counts.size)[:, model.mask.ravel()]] if model.free else []))
    X = X[:, np.sort(scipy.linalg.qr(X, pivoting=True)[2][: np.linalg.matrix_rank(X)])]
    p = counts.ravel() / counts.mean()
    problem = pyscipopt.Model()
    problem.hideOutput()
    problem.setParams({"limits/time": SCIP_SECONDS, "limits/gap": 1e-6, "timing/clocktype": 1})
    theta = [problem.addVar(lb=None) for _ in X.T]
    fits = [problem.addVar(ub=cell) for cell in p]
    for terms, fit, top in zip(X, fits, np.log(np.maximum(p, 1e-9)), strict=True):
        log = problem.addVar(lb=top - 40, ub=top)
        problem.addCons(
            log == pyscipopt.quicksum(x * t for x, t in zip(terms, theta, strict=True) if x)
        )
        problem.addCons(fit <= pyscipopt.exp(log))
    problem.setObjective(pyscipopt.quicksum(fits), "maximize")
    problem.optimize()
    return problem.getObjVal() / len(p), problem.getDualbound() / len(p)


def processor_seconds(function):
    start = time.process_time()
    return function(), time.process_time() - start


def speed():
    """Processor time, since SCIP uses one core."""
    heading("Table and model", "π", "Error", "ms", "SCIP, ms", "Ratio")
    ratios = []
    for table, counts, name, options, pi in published():
        solve = functools.partial(jaxrank1.solve_multiway, counts, **options)
        fit = solve()
        assert fit.certified
        ours = np.median([processor_seconds(solve)[1] for _ in range(5)])
        (found, bound), theirs = processor_seconds(functools.partial(scip, counts, options))
        ratios.append(theirs / ours)
        unproven = " (unproven)" * (bound - found > 1e-5)
        times = 1e3 * ours, f"{1e3 * theirs:,.0f}{unproven}"
        row(f"{table}, {name}", f"{fit.pi:.6f}", f"{abs(fit.pi - pi):.0e}", *times, ratios[-1])
    print(f"\nLeast ratio {min(ratios):.0f}, geometric mean {np.exp(np.log(ratios).mean()):.0f}.")


def bootstrap():
    heading("Default bootstrap", "Seconds")
    strata = np.random.default_rng(0).poisson([[[30], [20]], [[15], [25]]], (2, 2, 40))
    cases = {f"5x5, {name}": (GLASS, {"model": name}) for name in NAMES}
    for name, (counts, options) in {
        **cases,
        "2x2x40, one odds ratio": (strata, NO_THREE_WAY),
    }.items():
        call = functools.partial(jaxrank1.bootstrap, counts, seed=0, progress=False, **options)
        row(name, *medians(call, repeats=2))


def brackets():
    heading("Table and model", "π at least", "At most", "Gap", "Processor seconds")
    rng, cases = np.random.default_rng(0), {}
    if SHARED.is_dir():
        three = [read(SHARED / f"{x}.csv") for x in ("glass", "hauser79", "yamaguchi87_us")]
        cases["Three 5x5 mobility tables, no three-way term"] = np.stack(three, -1), NO_THREE_WAY
        cases["31x31 friendships, quasi-symmetry"] = (
            read(SHARED / "friend.csv"),
            {"model": NAMES[1]},
        )
    cases["30x30 of noise, free diagonal"] = rng.poisson(100, (30, 30)), {"free": "diagonal"}
    cases["10x10x10 of noise, mutual independence"] = rng.poisson(100, (10, 10, 10)), {}
    for name, (counts, options) in cases.items():
        solve = functools.partial(jaxrank1.solve_multiway, counts, progress=False, **options)
        fit, seconds = processor_seconds(solve)
        row(
            name,
            *(f"{x:.4f}" for x in (fit.pi, fit.upper_bound, fit.upper_bound - fit.pi)),
            seconds,
        )


def coverage():
    """The populations are real tables, and the most likely tables in the model for them."""
    heading("Model and population", "n", "π", "Covers", "Too low", "Too high", "Mean width")
    merged = np.add.reduceat(np.add.reduceat(GLASS, [0, 2, 3, 4], 0), [0, 2, 3, 4], 1)
    cases = {
        "Quasi-symmetry, 4x4": (merged, {"model": "quasi-symmetry"}),
        "Uniform association, 4x4": (merged, {"model": "uniform-association"}),
        "No three-way term, 2x2x6": (read(EXAMPLES / "ucb_admissions.csv"), NO_THREE_WAY),
    }
    rng = np.random.default_rng(0)
    for name, (counts, options) in cases.items():
        closest = ModelOptions(**options).describe(counts.shape).closest(counts[None])[0]
        for (holds, p), n in itertools.product(
            {"holds": closest, "fails": counts}.items(), (300, 5000)
        ):
            pi = jaxrank1.solve_multiway(p, **options).pi
            tables = rng.multinomial(n, p.ravel() / p.sum(), SAMPLES).reshape(-1, *p.shape)
            result = jaxrank1.bootstrap(tables, n_resamples=RESAMPLES, seed=1, **options)
            low, high = result.confidence_interval
            misses = np.mean(high < pi - 1e-9), np.mean(low > pi + 1e-9)
            shares = (f"{x:.1%}" for x in (1 - sum(misses), *misses))
            row(f"{name}, {holds}", f"{n:,}", f"{pi:.3f}", *shares, f"{np.mean(high - low):.3f}")


if __name__ == "__main__":
    run_sections(__doc__, speed, bootstrap, brackets, coverage)
