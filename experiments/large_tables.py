"""Branch and bound beside SCIP and enumeration, and the quality of the local search.

Run: python -m experiments.large_tables [FOLDER] [--parts PART ...] [--tables NAME ...]

FOLDER holds labelled CSV tables. Those of `REAL` that it lacks are skipped.
"""

import argparse
import statistics
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.measuring import timed
from experiments.peers import scip
from jaxrank1 import solve
from jaxrank1.runtime.place import choose_place
from jaxrank1.solver.branch.search import bracketing
from tests.solver.routes import solve_by

REAL = ("friend_12", "friend_15", "author_letters", "crimtab")
RESAMPLED = {
    "erikson_ew": 3840,
    "bundesliga_goals": 3840,
    "friend_12": 768,
    "friend_15": 384,
    "author_letters": 384,
}


def random_tables(rng, shape):
    """A stack of each kind. `shape` is (count, I, J)."""
    count, rows, cols = shape
    margins = rng.uniform(0.5, 1.5, (count, rows, 1)) * rng.uniform(0.5, 1.5, (count, 1, cols))
    kinds = {
        "flat": rng.exponential(size=shape),
        "near independence": rng.poisson(200 * margins),
        "sparse": rng.poisson(1.5, shape),
    }
    return {kind: tables.astype(float) for kind, tables in kinds.items()}


def against_scip(real, options):
    """The time to a proof, once compiled."""
    rng = np.random.default_rng(options.seed)
    tables = {name: real[name] for name in REAL if name in real}
    for side in (12, 15):
        for kind, stack in random_tables(rng, (1, side, side)).items():
            tables[f"{kind} {side}"] = stack[0]
    ratios = []
    for name, table in tables.items():
        if options.tables and name not in options.tables:
            continue
        fit, first = timed(solve, table)
        ours = statistics.median(timed(solve, table)[1] for _ in range(5))
        (low, high), theirs = timed(scip, table, time_limit=60)
        ratios.append(theirs / ours)
        print(
            f"{name:22} pi {fit.pi:.6f}, certified {fit.certified}, {ours * 1e3:.0f} ms "
            f"(first call {first:.1f} s); SCIP {low:.6f} to {high:.6f}, {theirs:.1f} s; "
            f"ratio {ratios[-1]:.0f}"
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}, least {min(ratios):.0f}")


def friend(real, _):
    """The 31x31 table: by default, in a few seconds, and in SCIP's minute."""
    if "friend" not in real:
        return
    solve(real["friend"], time_limit=0.01)
    for limit in (2, None):
        fit, seconds = timed(solve, real["friend"], time_limit=limit)
        print(
            f"time_limit={limit}: {fit.pi:.8f} to {fit.upper_bound:.8f}, "
            f"certified {fit.certified}, {seconds:.1f} s"
        )
    (low, high), seconds = timed(scip, real["friend"], time_limit=60)
    print(f"SCIP: {low:.6f} to {high:.6f}, {seconds:.1f} s")


def budget(_, options):
    """Where the default budget runs out on exponential cells, and how long it lasts."""
    rng = np.random.default_rng(options.seed)
    for side in (20, 25, 30, 35):
        table = rng.exponential(size=(side, side))
        solve(table, time_limit=0.01)
        fit, seconds = timed(solve, table)
        print(f"{side}x{side}: {fit.pi:.6f} to {fit.upper_bound:.6f}, {seconds:.1f} s")


def batches(real, options):
    """Resamples of a table, by each method that takes them."""
    rng = np.random.default_rng(options.seed)
    for name, count in RESAMPLED.items():
        if (table := real.get(name)) is None:
            continue
        draws = rng.multinomial(table.sum(), (table / table.sum()).ravel(), count)
        draws = draws.reshape(-1, *table.shape)
        for method, tables in (("branch", draws), ("exact", draws[: count // 16])):
            if method == "branch" or max(table.shape) <= 13:
                solve(np.ones_like(tables), method=method)
                fit, seconds = timed(solve, tables, method=method)
                print(
                    f"{name:17} {method:6} {seconds / len(tables) * 1e3:.2f} ms a table, "
                    f"{fit.certified.sum()} of {len(tables)} certified"
                )


def local(_, options):
    """How often the local search finds the optimum, and its time on a huge table."""
    rng = np.random.default_rng(options.seed)
    for shape in ((8, 8), (20, 4)):
        for kind, tables in random_tables(rng, (3_000, *shape)).items():
            best = solve(tables, method="exact").pi
            fit, seconds = timed(solve, tables, method="local")
            misses = (~(fit.pi >= best * (1 - 1e-10))).sum()
            print(f"{shape} {kind:17} missed {misses} of {len(best)}, in {seconds:.1f} s")
    table = rng.exponential(size=(200, 200))
    first = timed(solve, table, method="local")[1]
    fit, seconds = timed(solve, table, method="local")
    excess = (fit.pi * np.outer(fit.r, fit.s) * table.sum() / table).max() - 1
    print(f"200x200: {seconds:.1f} s (first call {first:.1f} s), largest excess {excess:.0e}")


def agreement(_, options):
    """Against enumeration, at the default budget and at some that are far too small."""
    rng = np.random.default_rng(options.seed)
    for shape in ((5, 4), (9, 9), (7, 14)):
        size = (800, *shape)
        extra = rng.integers(1, 3, size), rng.random(size) < 0.7, 10 ** rng.uniform(-30, 0, size)
        tables = np.concatenate([*random_tables(rng, size).values(), *extra])
        best, fit = solve(tables, method="exact").pi, solve(tables, method="branch")
        print(
            f"{shape}: {fit.certified.sum()} of {len(best)} certified, largest error "
            f"{np.abs(fit.pi / best - 1).max():.0e}, bounds below {(fit.upper_bound < best).sum()}"
        )
        for work in (1, 3e5):
            cut = solve_by(bracketing(shape, len(best[::16]), choose_place(), work), tables[::16])
            below = (cut.upper_bound < best[::16]).sum()
            print(f"  work {work:g}: {(~cut.certified).sum()} brackets, bounds below {below}")


PARTS = {part.__name__: part for part in (against_scip, friend, budget, batches, local, agreement)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--tables", nargs="+", help="only these, against SCIP")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    files = [
        options.folder / f"{name}.csv" for name in (*REAL, *RESAMPLED, "friend") if options.folder
    ]
    real = {file.stem: pd.read_csv(file, index_col=0).to_numpy() for file in files if file.exists()}
    for part in options.parts:
        print(f"\n{PARTS[part].__doc__}")
        PARTS[part](real, options)
