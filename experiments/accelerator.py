"""Check the default JAX device's results, and time it beside the targets for an H100.

    python -m experiments.accelerator [SECTION ...]

The exit status is 1 if results differ. A missed target is only shown. No file is read.
"""

import sys
import tempfile

import jax
import numpy as np
import pandas as pd

import jaxrank1
from experiments.measuring import HAIR_EYE, heading, medians, row, run_sections
from jaxrank1 import core

# Tables a second in float64.
KERNEL_TARGETS = [
    (core.exact, 4, 1e9),
    (core.exact, 6, 5e7),
    (core.exact, 8, 2e6),
    (core.levin, 4, 5e7),
]
SIMULATE_TARGET = 2e8


def scaled(count):
    """So many on an H100, and fewer where there is less memory."""
    memory = (jax.devices()[0].memory_stats() or {}).get("bytes_limit", 6e8)
    return int(count * min(memory / 6e10, 1))


def targets():
    """The kernels have their tables on the device, and `simulate` brings its results back."""
    print(f"jax {jax.__version__} on {jax.device_count()} x {jax.devices()[0].device_kind}")
    heading("Work in float64", "Tables a second", "Target for an H100", "Share of it")

    def show(label, count, call, target):
        rate = count / medians(call, repeats=3)[0]
        row(label, f"{rate:.2e}", f"{target:.0e}", f"{rate / target:.1%}")

    draws = scaled(SIMULATE_TARGET / 4)
    show(
        "`simulate` 4x4",
        draws,
        lambda: jaxrank1.simulate(HAIR_EYE, 592, draws, progress=False),
        SIMULATE_TARGET,
    )
    with jax.enable_x64(True):
        for function, side, target in KERNEL_TARGETS:
            tables = jax.random.exponential(jax.random.key(0), (scaled(target / 50), side, side))
            show(
                f"`core.{function.__name__}` {side}x{side}",
                len(tables),
                lambda f=function, x=tables: jax.block_until_ready(f(x)),
                target,
            )


def agreement():
    """Small parts get smaller programs, which the compiler may fuse in another way."""
    count = scaled(2_000_000)

    def rows(device=None, part_size=count):
        scenarios = [
            {"name": "estimates", "n": [20, 592, 10**6], "replicates": count},
            {"name": "tests", "n": [100], "replicates": 100, "test": True, "n_resamples": 199},
        ]
        shared = {"table": HAIR_EYE.tolist(), "part_size": part_size}
        study = {"seed": 1, "replicates": 1, "scenario": [x | shared for x in scenarios]}
        with tempfile.TemporaryDirectory() as folder, jax.default_device(device):
            jaxrank1.run_study(study, folder, progress=False)
            return pd.read_parquet(folder).select_dtypes("number").to_numpy(float)

    def differing(found, tolerance=0):
        return int((~np.isclose(found, whole, 0, tolerance, equal_nan=True)).any(1).sum())

    whole, devices = rows(), jax.local_devices()
    others = {f"Parts of {count // 97:,}, not {count:,}": differing(rows(part_size=count // 97))}
    if len(devices) > 1:
        others[f"One device, not {len(devices)}"] = differing(rows(devices[-1]))
    if devices[0].platform != "cpu":
        others["The CPU, to 1e-12"] = differing(rows(jax.devices("cpu")[0]), 1e-12)
    heading("A study's rows with", "Rows", "Of which differ")
    for label, different in others.items():
        row(label, f"{len(whole):,}", different)
    if len(devices) == 1:
        print("\nThere is one device, so the number of devices was not varied.")
    if any(others.values()):
        sys.exit("The rows differ.")


if __name__ == "__main__":
    run_sections(__doc__, targets, agreement)
