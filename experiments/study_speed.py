"""Compare a study's rate with `simulate`'s, and its memory at two lengths.

Run: python experiments/study_speed.py

Each run is a fresh process, timed from before the import, so compilation counts on both sides.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TABLE = [[68, 119, 26, 7], [20, 84, 17, 94], [15, 54, 14, 10], [5, 29, 14, 16]]
N = 592


def measure(*arguments):
    """Seconds and peak megabytes of one Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def one_round(replicates):
    call = f"import jaxrank1; jaxrank1.simulate({TABLE}, {N}, {replicates}, seed=1)"
    found = {("simulate", replicates): measure("-c", call)}
    for count in (replicates, replicates // 10):
        with tempfile.TemporaryDirectory() as folder:
            file, out = Path(folder, "study.toml"), Path(folder, "out")
            scenario = f'name = "hair"\ntable = {TABLE}\nn = {N}'
            file.write_text(f"seed = 1\nreplicates = {count}\n[[scenario]]\n{scenario}\n")
            found["study", count] = measure("-m", "jaxrank1", "study", file, "--out", out)
            found["summary", count] = measure("-m", "jaxrank1", "summary", out)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [one_round(options.replicates) for _ in range(options.rounds)]
    print(f"{'':10}{'replicates':>12}{'seconds':>9}{'peak MB':>9}")
    for name, count in sorted(rounds[0]):
        seconds, memory = map(
            statistics.median, zip(*(r[name, count] for r in rounds), strict=True)
        )
        print(f"{name:10}{count:12,}{seconds:9.1f}{memory:9.0f}")
    ratios = [
        r["simulate", options.replicates][0] / r["study", options.replicates][0] for r in rounds
    ]
    each = ", ".join(f"{ratio:.0%}" for ratio in ratios)
    print(f"The study runs at {statistics.median(ratios):.0%} of simulate's rate ({each}).")


if __name__ == "__main__":
    main()
