"""Compare a study's rate with `simulate`'s, and its memory at two lengths.

Run: python -m experiments.study_speed

Each run is a fresh process, so the import and the compilation count on both sides.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np

from experiments.measuring import HAIR_EYE, fresh_python, heading, row

TABLE = HAIR_EYE.tolist()
N = 592


def cost(*arguments):
    """The seconds, CPU seconds and peak megabytes of a new Python process."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    _, seconds, megabytes = fresh_python(*arguments)
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes


def one_round(replicates):
    """The costs, by call and number of replicates."""
    call = f"import jaxrank1; jaxrank1.simulate({TABLE}, {N}, {replicates}, seed=1)"
    found = {("simulate", replicates): cost("-c", call)}
    for count in (replicates, replicates // 10):
        with tempfile.TemporaryDirectory() as folder:
            file, out = Path(folder, "study.toml"), Path(folder, "out")
            scenario = f'name = "hair"\ntable = {TABLE}\nn = {N}'
            file.write_text(f"seed = 1\nreplicates = {count}\n[[scenario]]\n{scenario}\n")
            found["study", count] = cost("-m", "jaxrank1", "study", file, "--out", out)
            found["summary", count] = cost("-m", "jaxrank1", "summary", out)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [one_round(options.replicates) for _ in range(options.rounds)]
    heading("Call", "Replicates", "Seconds", "CPU seconds", "Peak MB")
    for name, count in sorted(rounds[0]):
        row(name, f"{count:,}", *np.median([found[name, count] for found in rounds], 0))
    count = options.replicates
    for k, clock in enumerate(("the clock", "CPU time")):
        ratios = [found["simulate", count][k] / found["study", count][k] for found in rounds]
        each = ", ".join(f"{ratio:.0%}" for ratio in ratios)
        print(f"\nBy {clock}, a study has {np.median(ratios):.0%} of simulate's rate ({each}).")


if __name__ == "__main__":
    main()
