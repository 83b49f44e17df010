"""Time the solvers beside their peers, on the default JAX device, in about three minutes.

    python -m experiments.benchmark [SECTION ...]

Figures are medians without compilation, unless they say otherwise. It needs numba. SCIP and the C
peer are left out if they are missing.
"""

import functools
import importlib.util
import itertools
import os
import tempfile
from unittest import mock

import jax
import numpy as np

from experiments import peers, vector_c
from experiments.measuring import (
    EXAMPLES,
    HAIR_EYE,
    figure,
    fresh_python,
    heading,
    medians,
    row,
    run_sections,
    timed,
)
from jaxrank1 import solve

RNG = np.random.default_rng(2027)
SMALL = {
    (3, 3): 1_000_000,
    (4, 4): 1_000_000,
    (5, 4): 600_000,
    (6, 6): 100_000,
    (8, 8): 8_000,
    (12, 3): 200_000,
}
# How many tables jaxrank1 and the peer get. A brief call would not spread over the cores.
TALL = {
    (20, 4): (24_000, 12_000),
    (100, 3): (9_000, 2_000),
    (60, 4): (6_000, 2_000),
    (30, 5): (3_000, 3_000),
    (20, 6): (3_000, 3_000),
    (200, 4): (1_500, 300),
    (1000, 3): (600, 50),
}
START_JAX = "import jax.numpy; jax.numpy.zeros(1).block_until_ready()"
MIXED = """
import numpy, jaxrank1
rng = numpy.random.default_rng(0)
tables = [rng.poisson(20, shape) for shape in rng.integers(2, 10, (276, 2))]
assert jaxrank1.solve(tables).certified.all()
"""


def name(shape):
    return "x".join(map(str, shape))


def each(solver, tables):
    """A call that solves the tables, and their number."""
    return lambda: solver(tables), len(tables)


def microseconds(*calls, repeats=3):
    """For one table, by each of the calls."""
    functions, counts = zip(*calls, strict=True)
    return medians(*functions, repeats=repeats) / counts * 1e6


def limit():
    """Against the same recurrence in C. The calls are brief, so the best of twenty counts."""
    if not vector_c.available():
        return
    heading("Tables", "`solve`, µs", "C, µs", "Share of C's rate")
    for shape in [(4, 4), (5, 4), (6, 6), (8, 8)]:
        tables = RNG.exponential(size=(SMALL[shape], *shape))
        turns = [[timed(f, tables)[1] for f in (solve, vector_c.vector_c)] for _ in range(20)]
        ours, c = np.min(turns, 0) / len(tables) * 1e6
        row(name(shape), ours, c, f"{c / ours:.2f}")


def small():
    """Against the paper's loop. The slower solvers get a tenth of the tables."""
    heading("Tables", "Default, µs", "Sweep, µs", "Peer, µs", "Default's lead", "Sweep's lead")
    cases = {name(shape): RNG.exponential(size=(count, *shape)) for shape, count in SMALL.items()}
    cases["6x6, sparse"] = RNG.poisson(1.0, cases["6x6"].shape) + np.eye(6, 1) * np.eye(1, 6)
    for label, tables in cases.items():
        some = tables[: len(tables) // 10]
        default, sweep, peer = microseconds(
            each(solve, tables),
            each(lambda x: solve(x, method="levin"), some),
            each(peers.compiled_levin, some),
        )
        row(label, default, sweep, peer, f"{peer / default:.1f}x", f"{peer / sweep:.1f}x")


def tall():
    """Resamples of tables whose cells are Poisson counts with one mean."""
    heading("Tables", "Mean count", "Default, µs", "Peer, µs", "Lead", "The peer falls short on")
    for (shape, (count, fewer)), mean in itertools.product(TALL.items(), (50, 10)):
        table = RNG.poisson(mean, shape)
        draws = RNG.multinomial(table.sum(), table.ravel() / table.sum(), count)
        tables = draws.reshape(count, *shape).astype(float)
        some = tables[:fewer]
        ours, peer = microseconds(each(solve, tables), each(peers.compiled_levin, some))
        fit = solve(tables)
        assert fit.certified.all()
        short = (peers.compiled_levin(some) < fit.pi[: len(some)] * (1 - 1e-9)).mean()
        row(name(shape), mean, ours, peer, f"{peer / ours:.1f}x", f"{short:.0%}")


def general_solver():
    if not importlib.util.find_spec("pyscipopt"):
        return
    heading("Tables", "Default, µs", "SCIP, ms", "Lead")
    for shape in [(4, 4), (8, 8)]:
        tables = RNG.exponential(size=(SMALL[shape], *shape))
        ours, scip = microseconds(
            each(solve, tables), each(lambda x: list(map(peers.scip, x)), tables[:3]), repeats=1
        )
        row(name(shape), ours, scip / 1e3, f"{figure(scip / ours)}x")


def free_cells():
    heading("Tables", "Plain, µs", "Free diagonal, µs", "Share of the plain rate")
    for shape in [(4, 4), (8, 8)]:
        tables = RNG.exponential(size=(SMALL[shape], *shape))
        plain, free = microseconds(
            each(solve, tables), each(lambda x: solve(x, free="diagonal"), tables)
        )
        row(name(shape), plain, free, f"{plain / free:.0%}")


def one_table():
    heading("One table", "ms")
    row("4x4", medians(lambda: solve(HAIR_EYE), repeats=501)[0] * 1e3)
    for shape in [(1000, 3), (2, 100_000)]:
        table = RNG.poisson(20, shape)
        row(f"{shape[0]:,}x{shape[1]:,}", medians(lambda table=table: solve(table))[0] * 1e3)


def fresh_process():
    """The commands find their programs in a cache that an earlier run has filled."""
    table = str(EXAMPLES / "hair_eye.csv")
    runs = {
        "Starting JAX and making one array": ("-c", START_JAX),
        "`solve`, one 4x4 table": ("-c", f"import jaxrank1; jaxrank1.solve({HAIR_EYE.tolist()})"),
        "`solve`, 276 tables of mixed shapes up to 9x9": ("-c", MIXED),
        "`jaxrank1 fit`": ("-m", "jaxrank1", "fit", table),
        "`jaxrank1 bootstrap`": ("-m", "jaxrank1", "bootstrap", table),
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        # An installed package has its bytecode.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
        os.environ.update(XDG_CACHE_HOME=folder, PYTHONPYCACHEPREFIX=folder)
        seconds = medians(*(functools.partial(fresh_python, *x) for x in runs.values()), repeats=3)
    heading("In a fresh process", "Seconds", "Over starting JAX")
    for label, own in zip(runs, seconds, strict=True):
        row(label, own, f"{own / seconds[0]:.1f}x")


def scaling():
    heading("4x4 tables", "Seconds", "Peak memory, MB", "Of which input and output")
    for count in (10**6, 10**7):
        script = (
            "import numpy; from jaxrank1 import solve; from experiments.measuring import medians\n"
            f"tables = numpy.random.rand({count}, 4, 4)\n"
            "print(medians(lambda: solve(tables), repeats=3)[0])"
        )
        output, _, peak = fresh_python("-c", script)
        row(f"{count:,}", float(output), peak, count * (128 + 82) / 2**20)


if __name__ == "__main__":
    kind = jax.devices()[0].device_kind
    print(f"jax {jax.__version__}, {jax.device_count()} x {kind}, {os.cpu_count()} CPUs")
    sections = limit, small, tall, general_solver, free_cells, one_table, fresh_process, scaling
    run_sections(__doc__, *sections)
