"""Timing, memory and Markdown tables, for every experiment."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"
HAIR_EYE = np.loadtxt(
    EXAMPLES / "hair_eye.csv", int, delimiter=",", skiprows=1, usecols=range(1, 5)
)
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(function, *arguments, **options):
    """The call's result, and its seconds."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def medians(*functions, repeats=5):
    """Median seconds of each function after a warm-up. They take turns, and so share any noise."""
    for function in functions:
        function()
    return np.median([[timed(function)[1] for function in functions] for _ in range(repeats)], 0)


def fresh_python(*arguments):
    """The output, seconds and peak megabytes of a new Python process."""
    # A child's peak starts at its parent's size, so a small process stands between.
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *arguments]
    output, _, last = subprocess.check_output(command, text=True).rstrip().rpartition("\n")
    seconds, kilobytes = map(float, last.split())
    return output, seconds, kilobytes / 1024


def run_sections(description, *sections):
    """Call the functions that the command line names, or else all of them."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(by_name))
    names = parser.parse_args().sections
    if unknown := set(names) - set(by_name):
        parser.error(f"unknown section {unknown.pop()!r}")
    for name in names or by_name:
        by_name[name]()


def heading(*columns):
    print("\n| " + " | ".join(columns) + " |\n| --- |" + " ---: |" * (len(columns) - 1))


def row(*cells):
    print(
        "| " + " | ".join(figure(c) if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def figure(value):
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,.{max(2 - int(np.floor(np.log10(abs(value) or 1))), 0)}f}"
