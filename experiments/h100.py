"""Compile the package's programs for an H100, with no GPU present, and print their counts.

    python -m experiments.h100 [WORD ...] [--dump FOLDER]

Needs `pip install . "jax[cuda13-local]" nvidia-cuda-nvcc` in an environment of its own. Words
select the calls whose names hold one. Nothing runs on a GPU, so these are counts and not times.
"""

import argparse
import functools
import importlib
import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies

import jaxrank1
from experiments import hlo_counts
from experiments.measuring import HAIR_EYE, figure, heading, row
from jaxrank1.core import profile
from jaxrank1.runtime.programs import Program

H100 = """
platform_name: "CUDA"
device_description_str: "H100"
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  memory_bandwidth: 3352320000000  device_memory_size: 84942979072
}
"""
LAYOUT = profile.accelerator(memory=63_000_000_000)  # JAX takes three quarters of the card.
MANY = 300_000  # Enough to be given the largest programs.


class Call(NamedTuple):
    """A public call. Its programs are noted as it asks for them."""

    name: str
    make: Callable[[], object]
    steered: bool = False
    """Whether the host reads results to choose its next step. If not, nothing needs to run."""


class Request(NamedTuple):
    program: Program
    settings: tuple
    shapes: tuple
    x64: bool


def calls():
    def cells(*shape):
        return np.random.default_rng(0).exponential(size=shape)

    def solving(*shape, **options):
        return lambda: jaxrank1.solve(np.broadcast_to(cells(*shape[1:]), shape), **options)

    def simulating(table, **options):
        return lambda: jaxrank1.simulate(table, 592, MANY, **options)

    def searching(table, **options):
        return lambda: jaxrank1.solve(table, **options)

    def testing():
        return jaxrank1.independence_test(HAIR_EYE, n_resamples=MANY)

    people = np.random.default_rng(0).integers(1, [[5], [5], [4]], (3, 600))
    records = dict(zip("abw", people, strict=True))
    return [
        Call("simulate 4x4", simulating(HAIR_EYE)),
        Call("simulate 4x4, float32", simulating(HAIR_EYE, dtype="float32")),
        Call("simulate 4x4, with G²", simulating(HAIR_EYE, statistics="g2")),
        Call("simulate 3x2x2, strata", simulating(cells(3, 2, 2), given=0)),
        Call("survey 4x4", simulating(jaxrank1.survey(records, rows="a", cols="b", weights="w"))),
        Call("independence_test 4x4", testing),
        *(Call(f"solve {n}x{n}", solving(MANY, n, n)) for n in (4, 6, 8)),
        Call("solve 50x2", solving(MANY, 50, 2)),
        Call("solve 60x4, tall", solving(MANY, 60, 4, method="branch")),
        Call("solve 4x4, free diagonal", solving(MANY, 4, 4, free="diagonal")),
        Call("sweep 4x4", solving(MANY, 4, 4, method="levin")),
        Call("local search 8x8", solving(MANY, 8, 8, method="local")),
        Call("multilogit", lambda: jaxrank1.multilogit.fit(cells(MANY, 8), n_rows=3)),
        Call("branch 12x12", searching(cells(12, 12), method="branch"), steered=True),
        Call("tensor 3x3x3", lambda: jaxrank1.solve_multiway(cells(3, 3, 3)), steered=True),
        Call("quasi-symmetry 3x3", searching(cells(3, 3), model="quasi-symmetry"), steered=True),
        Call(
            "uniform association 9x9",
            searching(cells(9, 9), model="uniform-association", time_limit=1),
            steered=True,
        ),
    ]


def requests_of(call):
    """The programs that a call compiles under the H100's layout, the largest of each."""
    found, compile_here = {}, Program.compile

    def note(program, *arguments):
        settings = arguments[: program.static]
        shapes = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments[program.static :]
        )
        size = sum(x.size for x in jax.tree.leaves(shapes))
        if size > found.get((program, settings), (-1,))[0]:
            request = Request(program, settings, shapes, jax.config.jax_enable_x64)
            found[program, settings] = size, request
        if call.steered:
            return compile_here(program, *arguments)
        results = jax.eval_shape(functools.partial(program.function, *settings), *shapes)
        return lambda *_: jax.tree.map(lambda x: np.ones(x.shape, x.dtype), results)

    with profile.assuming(LAYOUT), mock.patch.object(Program, "compile", note):
        call.make()
    return [request for _, request in found.values()]


def compile_for_h100(request):
    jax.devices()  # This loads the CUDA plug-in.
    card = topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x1")
    sharding = jax.sharding.make_single_device_sharding(card.devices[0])
    shapes = jax.tree.map(lambda x: x.update(sharding=sharding), request.shapes)
    function = functools.partial(request.program.function, *request.settings)
    # A call to Python can't be lowered without a real card, so a comparison stands in for it.
    question = mock.patch("jax.pure_callback", lambda _f, _flag, *x, **_: x[-1] >= x[0])
    with profile.assuming(LAYOUT), profile.compiling() as options, jax.enable_x64(request.x64):
        with question:
            lowered = jax.jit(function, donate_argnums=request.program.donated).lower(*shapes)
        return lowered.compile(options)


def every_program():
    """The package's programs, each with its name."""
    names = {}
    for found in pkgutil.walk_packages(jaxrank1.__path__, "jaxrank1."):
        if found.name.split(".")[1] not in ("__main__", "cli", "display", "tables"):
            for name, value in vars(importlib.import_module(found.name)).items():
                if isinstance(value, Program):
                    names[value] = f"{value.function.__module__.split('.')[-1]}.{name.strip('_')}"
    return names


def report(call, name, request, dump):
    compiled = compile_for_h100(request)
    text = compiled.as_text()
    if dump:
        (dump / re.sub(r"\W+", "-", f"{call.name} {name}")).with_suffix(".txt").write_text(text)
    counts = hlo_counts.count(text)
    at_once = jax.tree.leaves(compiled.out_info)[0].shape[0]

    def traffic(counts):
        if call.steered:
            return f"{figure(counts.bytes / 1e6)} MB in all"
        return f"{figure(counts.bytes / at_once / 1e3)} KB each"

    def turns(counts):
        return "; ".join(
            f"{loop.kernels} kernels, {traffic(loop)}"
            + (f", branches: {loop.branches}" if loop.branches else "")
            + (f" (within it: {turns(loop)})" if loop.loops else "")
            for loop in counts.loops
        )

    scratch = f"{compiled.memory_analysis().temp_size_in_bytes / 1e6:,.0f}"
    once = counts.kernels, traffic(counts), counts.branches
    row(call.name, f"`{name}`", scratch, *once, turns(counts) or "none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--dump", type=Path, help="where to write each program's optimised text")
    arguments = parser.parse_args()
    chosen = [call for call in calls() if any(w in call.name for w in arguments.words or [""])]
    if not chosen:
        parser.error("the calls are: " + "; ".join(call.name for call in calls()))
    if arguments.dump:
        arguments.dump.mkdir(parents=True, exist_ok=True)
    jax.config.update("jax_platforms", "cpu")
    names, seen = every_program(), set()
    columns = "Call", "Program", "Scratch, MB", "Kernels", "Traffic", "Branches"
    heading(*columns, "A turn of each loop that the host steers")
    for call in chosen:
        for request in requests_of(call):
            # `simulate` also solves its one true table, which tells nothing new.
            small = max(x.size for x in jax.tree.leaves(request.shapes)) < 10_000
            if request not in seen and (call.steered or not small):
                seen.add(request)
                report(call, names[request.program], request, arguments.dump)
    if not arguments.words and (missed := names.keys() - {request.program for request in seen}):
        sys.exit(f"No call here reaches {', '.join(sorted(map(names.get, missed)))}. Add one.")


if __name__ == "__main__":
    main()
