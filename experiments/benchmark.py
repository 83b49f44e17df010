"""Time every interface beside its peer, on the default JAX device.

    python -m experiments.benchmark [SECTION ...] [--plot FILE]

Figures are medians without compilation, unless they say otherwise. SCIP is left out where it is
not installed.
"""

import argparse
import importlib.util
import os

import jax
import jax.numpy as jnp
import numpy as np

import jaxrank1
from experiments import peers
from experiments.measuring import (
    EXAMPLES,
    HAIR_EYE,
    figure,
    fresh_python,
    heading,
    medians,
    row,
    timed,
)
from jaxrank1 import core, solve
from jaxrank1.core.two_way import enumeration

RNG = np.random.default_rng(0)
SQUARES = {(3, 3): 1_000_000, (4, 4): 500_000, (5, 5): 100_000, (6, 6): 30_000, (8, 8): 3_000}
OTHERS = {
    (9, 2): 500_000,
    (5, 4): 200_000,
    (4, 7): 100_000,
    (12, 3): 100_000,
    (7, 5): 50_000,
    (20, 4): 10_000,
    (10, 10): 400,
}
FAMILIES = {
    "smooth": lambda size: RNG.exponential(size=size),
    "sparse": lambda size: RNG.poisson(1.0, size) + np.eye(1, size[2]) * np.eye(size[1], 1),
    "tied": lambda size: RNG.integers(1, 4, size).astype(float),
}


def name(shape):
    return "x".join(map(str, shape))


def resamples(count):
    return RNG.multinomial(592, HAIR_EYE.ravel() / 592, count).reshape(-1, 4, 4)


def against_peer(tables):
    """Microseconds a table for the default method, the sweep and the compiled loop."""
    tall = tables if tables.shape[1] >= tables.shape[2] else tables.swapaxes(1, 2).copy()
    calls = (
        lambda: solve(tables, progress=False),
        lambda: solve(tables, method="levin", progress=False),
        lambda: peers.compiled_levin(tall),
    )
    return medians(*calls) / len(tables) * 1e6


def throughput(plot=None):
    heading("Tables", "Default, µs", "Sweep, µs", "Peer, µs", "Default's lead", "Sweep's lead")
    cases = [(shape, count, "smooth") for shape, count in (SQUARES | OTHERS).items()]
    cases += [
        (shape, SQUARES[shape], kind) for shape in [(4, 4), (6, 6)] for kind in ("sparse", "tied")
    ]
    points = {}
    for shape, count, family in cases:
        label = f"{name(shape)} {family}".removesuffix(" smooth")
        default, sweep, peer = points[label] = against_peer(FAMILIES[family]((count, *shape)))
        row(label, default, sweep, peer, f"{peer / default:.1f}x", f"{peer / sweep:.1f}x")
    if plot:
        plot_throughput(points, plot)


def plot_throughput(points, path):
    from matplotlib.figure import Figure

    drawing = Figure((7.5, 3.6), layout="constrained")
    axes = drawing.subplots()
    labels = sorted(points, key=lambda label: points[label][2])
    series = (
        ("default (proven optimum)", "o"),
        ("method='levin'", "s"),
        ("compiled Levin loop", "x"),
    )
    for k, (legend, marker) in enumerate(series):
        axes.semilogy(labels, [1e6 / points[label][k] for label in labels], marker, label=legend)
    axes.set_ylabel("tables a second")
    axes.tick_params("x", rotation=50, labelsize=8)
    axes.grid(color="0.92")
    axes.legend()
    drawing.savefig(path, dpi=110)


def general_solver():
    if not importlib.util.find_spec("pyscipopt"):
        return
    heading("Tables", "Default, µs", "SCIP, ms", "Lead")
    for shape in [(3, 3), (4, 4), (6, 6), (8, 8)]:
        tables = RNG.exponential(size=(SQUARES[shape] // 3, *shape))
        ours, scip = medians(
            lambda t=tables: solve(t), lambda t=tables: list(map(peers.scip, t[:3])), repeats=3
        ) / [len(tables), 3]
        row(name(shape), ours * 1e6, scip * 1e3, f"{figure(scip / ours)}x")


def arithmetic_rate():
    """Multiplications and minima a second on the whole device, from a loop that does no more."""
    cpu = jax.default_backend() == "cpu"
    x, rounds = jnp.asarray(RNG.uniform(1, 2, (8, 384 if cpu else 2**21))), 2000 if cpu else 20

    def step(_, y):
        chains = list(x)
        for _ in range(8):
            chains = [jnp.where(c * y < y, c * y, y) for c in chains]
        return sum(chains)

    program = jax.jit(lambda y: jax.lax.fori_loop(0, rounds, step, y))
    seconds = min(timed(lambda: program(x[0]).block_until_ready())[1] for _ in range(200))
    return 2 * 8 * x.size * rounds / seconds * (os.cpu_count() if cpu else 1)


def kernels():
    """`core` under `jit`, with the tables already on the device."""
    heading("Kernel", "float64, tables/s", "Over the floor", "float32, tables/s", "Largest error")
    scale = 1 / 4 if jax.default_backend() == "cpu" else 20
    with jax.enable_x64(jax.default_backend() != "tpu"):
        rate = arithmetic_rate()
        for function, side in [(core.exact, n) for n in (4, 6, 8)] + [
            (core.levin, n) for n in (4, 8)
        ]:
            count = int(SQUARES[side, side] * scale)
            tables = RNG.exponential(size=(count, side, side))
            program = jax.jit(function)
            double, single = jnp.asarray(tables), jnp.asarray(tables, np.float32)
            times = medians(
                *(lambda x=x, f=program: jax.block_until_ready(f(x)) for x in (double, single))
            )
            error = np.abs(
                np.asarray(program(single).pi)
                - solve(tables, method=function.__name__, dtype=float).pi
            )
            # The least that a sweep can do is to score each subset once from each start.
            exact = function is core.exact
            work = (
                enumeration.planner(side, side).operations if exact else side * 2**side * 8 * side
            )
            row(
                f"{function.__name__} {side}x{side}",
                count / times[0] if double.dtype == np.float64 else "none",
                f"{times[0] / count / (work / rate):.1f}x",
                count / times[1],
                f"{error.max():.0e}",
            )
    print(f"\nThe floor is {figure(rate / 1e9)} billion operations a second.")


def latency():
    heading("Call", "Time")
    row("one 4x4 table", f"{figure(medians(lambda: solve(HAIR_EYE), repeats=501)[0] * 1e3)} ms")
    long = RNG.exponential(size=(2, 100_000))
    row("one 2x100,000 table", f"{figure(medians(lambda: solve(long))[0] * 1e3)} ms")
    for shape in [(4, 4), (8, 8), (1000, 4, 4), (1000, 8, 8)]:
        script = (
            "import time, numpy; from jaxrank1 import solve; start = time.perf_counter(); "
            f"solve(numpy.random.rand{shape}); print(time.perf_counter() - start)"
        )
        first = np.median([float(fresh_python("-c", script)[0]) for _ in range(3)])
        row(f"first call on {name(shape)}, with compilation", f"{figure(first)} s")
    table = str(EXAMPLES / "hair_eye.csv")
    readable = importlib.util.find_spec("clevercsv")
    for command in [["--help"], *([["fit", table], ["bootstrap", table]] if readable else [])]:
        whole = np.median([fresh_python("-m", "jaxrank1", *command)[1] for _ in range(3)])
        row(f"`jaxrank1 {command[0]}`, in all", f"{figure(whole)} s")


def scaling():
    heading("Work", "Seconds", "Peak memory, MB", "Of which input and output")
    for count in (10**6, 10**7):
        calls = {
            "solve": (f"tables = numpy.random.rand({count}, 4, 4)", "solve(tables)", 128 + 82),
            "simulate": (f"p = {HAIR_EYE.tolist()}", f"simulate(p, 592, {count})", 8),
        }
        for label, (setup, call, bytes_each) in calls.items():
            script = (
                "import numpy; from jaxrank1 import solve, simulate\n"
                "from experiments.measuring import medians\n"
                f"{setup}; print(medians(lambda: {call}, repeats=3)[0])"
            )
            output, _, peak = fresh_python("-c", script)
            row(f"`{label}`, {count:,} tables", float(output), peak, count * bytes_each / 2**20)


def stragglers():
    """Independent tables need no moves, while tall random ones need dozens."""
    count = 10_000
    easy = RNG.exponential(size=(count, 30, 1)) * RNG.exponential(size=(count, 1, 4))
    hard = RNG.exponential(size=(count, 30, 4))
    mixed = easy.copy()
    mixed[:: count // 20] = hard[:20]
    times = medians(*(lambda t=t: solve(t, method="levin") for t in (easy, mixed, hard)))
    heading("Sweep of 10,000 30x4 tables", "ms")
    for label, time in zip(("all quick", "20 of them slow", "all slow"), times, strict=True):
        row(label, time * 1e3)


def inference():
    million = resamples(10**6)

    def by_hand(count):
        return peers.compiled_levin(resamples(count).astype(float))

    heading("Work on hair_eye", "jaxrank1, ms", "NumPy and the peer, ms", "Lead")
    floats = million.astype(float)
    pairs = {
        "`solve`, a million resamples": (
            lambda: solve(million),
            lambda: peers.compiled_levin(floats),
        ),
        "`simulate`, a million": (
            lambda: jaxrank1.simulate(HAIR_EYE, 592, 10**6),
            lambda: by_hand(10**6),
        ),
        "`bootstrap`, percentile": (
            lambda: jaxrank1.bootstrap(HAIR_EYE, interval="percentile"),
            lambda: np.quantile(by_hand(9999), [0.025, 0.975]),
        ),
    }
    for label, calls in pairs.items():
        ours, theirs = medians(*calls) * 1e3
        row(label, ours, theirs, f"{theirs / ours:.1f}x")
    for call in (jaxrank1.bootstrap, jaxrank1.independence_test, jaxrank1.jackknife):
        row(f"`{call.__name__}`", medians(lambda f=call: f(HAIR_EYE), repeats=11)[0] * 1e3, "", "")
    if jax.default_backend() != "cpu":
        [time] = medians(lambda: jaxrank1.simulate(HAIR_EYE, 592, 10**8), repeats=3)
        row("`simulate`, a hundred million", time * 1e3, "", "")


def models():
    heading("Tables", "Plain, µs", "Free diagonal, µs", "Share of the plain rate")
    for shape in [(4, 4), (5, 5), (8, 8)]:
        tables = RNG.exponential(size=(SQUARES[shape], *shape))
        plain, free = medians(lambda t=tables: solve(t), lambda t=tables: solve(t, free="diagonal"))
        row(name(shape), plain / len(tables) * 1e6, free / len(tables) * 1e6, f"{plain / free:.0%}")
    heading("Mutual independence", "One array, ms", "In a batch, ms")
    for shape, count in {
        (2, 2, 2): 5000,
        (3, 3, 3): 500,
        (4, 4, 2): 500,
        (2,) * 5: 500,
        (4, 4, 4): 20,
    }.items():
        arrays, axes = RNG.poisson(20, (count, *shape)), range(-len(shape), 0)
        one, batch = medians(
            *(lambda x=x, a=axes: jaxrank1.solve_multiway(x, a) for x in (arrays[0], arrays)),
            repeats=3,
        )
        row(name(shape), one * 1e3, batch / count * 1e3)


def main():
    sections = throughput, general_solver, kernels, latency, scaling, stragglers, inference, models
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(by_name))
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(by_name):
        parser.error(f"unknown section {unknown.pop()!r}")
    device = jax.devices()[0]
    print(
        f"jax {jax.__version__}, {jax.device_count()} x {device.device_kind}, {os.cpu_count()} CPUs"
    )
    for section in map(by_name.get, arguments.sections or by_name):
        section(arguments.plot) if section is throughput else section()
    if peak := (device.memory_stats() or {}).get("peak_bytes_in_use"):
        print(f"\nPeak device memory: {peak / 2**20:,.0f} MB")


if __name__ == "__main__":
    main()
