"""How soon long calls hear Ctrl-C, and how much memory large or many shapes take.

    python -m experiments.limits [interrupts] [one_table] [many_shapes]

Each line is a fresh process.
"""

from experiments.measuring import fresh_python, heading, row, run_sections

SETUP = """
import os, signal, threading, time
import numpy as np
from jaxrank1 import *
from jaxrank1.runtime.programs import clock
cells = lambda *shape: np.random.default_rng(0).exponential(size=shape)
"""
INTERRUPT = """
def interrupt(start=clock.now()):
    global sent
    while clock.now() < start + 2.5:
        time.sleep(0.05)
    sent = clock.now()
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt, daemon=True).start()
try:
    while True:
        {}
except KeyboardInterrupt:
    print(clock.now() - sent)
"""
LONG_CALLS = [
    "solve_multiway(cells(7, 7, 6))",
    "solve(cells(21, 21), method='levin')",
    "solve(cells(200, 21, 21), method='levin')",
    "solve(cells(8, 300, 4), method='exact')",
    "solve(cells(1000, 1000), method='local')",
    "solve(cells(1000, 1000))",
    "solve(cells(500, 25, 25))",
    "bootstrap(cells(20, 20), n=5000)",
    "simulate(cells(4, 4), 500, 10**9)",
]
LARGE_CALLS = [
    "solve(cells(13, 13), free='diagonal')",
    "solve(cells(18, 10), method='exact')",
    "solve(cells(300, 4), method='exact')",
    "solve(cells(1000, 1000), time_limit=5)",
    "solve(cells(2, 5_000_000)).residual",
    "solve_multiway(cells(7, 7, 6), time_limit=5)",
    "solve_multiway(cells(50, 50, 50), time_limit=5)",
]
MANY_SHAPES = "[solve(cells(15 + k, 14 + k % 5), time_limit=0.01) for k in range(100)]"


def interrupts():
    heading("Call", "Seconds from Ctrl-C to its end, compilation apart")
    for call in LONG_CALLS:
        row(f"`{call}`", float(fresh_python("-c", SETUP + INTERRUPT.format(call))[0]))


def one_table(calls=LARGE_CALLS):
    heading("Call", "Peak memory, MB")
    for call in calls:
        row(f"`{call}`", fresh_python("-c", SETUP + call)[2])


def many_shapes():
    one_table([MANY_SHAPES])


if __name__ == "__main__":
    run_sections(__doc__, interrupts, one_table, many_shapes)
