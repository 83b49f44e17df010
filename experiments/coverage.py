"""How often the default interval holds the true π, and how often the test rejects a true null.

    python -m experiments.coverage [--tables FOLDER] [--samples 2000] [--plot FILE]

The samples come from NumPy's generator, not from jaxrank1's. Three of the truths are published
tables that this repository does not ship; they are used if FOLDER holds them as CSV files.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxrank1
from experiments.measuring import EXAMPLES


class Case(NamedTuple):
    name: str
    truth: np.ndarray | None
    n: int
    options: dict | None = None
    baseline_width: float | None = None
    """The mean width of plain test inversion for the upper limit with a normal lower limit."""

    @property
    def level(self):
        return (self.options or {}).get("confidence_level", 0.95)


def read(folder, name, added=0):
    path = folder / f"{name}.csv"
    return jaxrank1.read_table(path).to_numpy() + added if path.exists() else None


def unit(table):
    return np.asarray(table, float) / np.sum(table)


def interval_cases(folder):
    H, glass = unit(read(EXAMPLES, "hair_eye")), read(EXAMPLES, "glass")
    E, U = np.outer(H.sum(1), H.sum(0)), unit(np.ones((4, 4)))
    one_cell, diagonal = 0.85 * U + np.diag([0.15, 0, 0, 0]), 0.7 * U + 0.3 * unit(np.eye(4))
    two_tied, four_tied = np.array([[4, 1], [1, 4]]), 1 + 20 * np.eye(4)
    banded = np.array([[30, 8, 0, 0], [6, 20, 4, 0], [0, 5, 15, 3], [0, 0, 2, 7]])
    admissions = jaxrank1.read_table(
        EXAMPLES / "ucb_admissions.csv", rows="Admit", cols="Gender", count="count", by="Dept"
    )
    ucb = np.stack(list(admissions.values()), 2)
    ucb_null = ucb.sum(1, keepdims=True) * ucb.sum(0, keepdims=True) / ucb.sum((0, 1))
    stayers = E + 0.1 * np.eye(4)
    free, given = {"free": "diagonal"}, {"groups": [-3, -2], "given": -1}
    ninety, ninety_nine = {"confidence_level": 0.9}, {"confidence_level": 0.99}
    less, greater = {"alternative": "less"}, {"alternative": "greater"}
    return [
        Case("E", E, 592, None, 0.163),
        Case("0.8 E + 0.2 H", 0.8 * E + 0.2 * H, 592, None, 0.185),
        Case("0.85 U + one cell", one_cell, 1000, None, 0.187),
        Case("0.7 U + diagonal", diagonal, 1000, None, 0.164),
        Case("H", H, 592, None, 0.166),
        Case("H", H, 5920, None, 0.051),
        Case("jobsat + 0.5", read(folder, "jobsat", 0.5), 96, None, 0.381),
        Case("income_children", read(folder, "income_children"), 25263, None, 0.030),
        Case("visual_acuity_women", read(folder, "visual_acuity_women"), 7477, None, 0.025),
        Case("[[4, 1], [1, 4]]", two_tied, 200, None, 0.125),
        Case("glass", glass, 3500, None, 0.068),
        Case("H", H, 40),
        Case("[[4, 1], [1, 4]]", two_tied, 20),
        Case("banded 4x4, six zeros", banded, 100),
        Case("diagonal 3x3", np.eye(3), 90),
        Case("four tied optima", four_tied, 400),
        Case("five tied optima", 1 + 30 * np.eye(5), 900),
        Case("2x6 trend", np.array([[5, 4, 3, 2, 1, 1], [1, 1, 2, 3, 4, 5]]), 150),
        Case("6x3, half of draft1970", read(EXAMPLES, "draft1970")[::2], 183),
        Case("H, rows fixed", H, 592, {"fixed": "rows"}),
        Case("0.7 U + diagonal, 90%", diagonal, 1000, ninety),
        Case("[[4, 1], [1, 4]], 90%", two_tied, 200, ninety),
        Case("0.85 U + one cell, 99%", one_cell, 1000, ninety_nine),
        Case("[[4, 1], [1, 4]], 99%", two_tied, 200, ninety_nine),
        Case("0.7 U + diagonal, upper limit", diagonal, 1000, less),
        Case("[[4, 1], [1, 4]], lower limit", two_tied, 200, greater),
        Case("four tied optima, lower limit", four_tied, 400, greater),
        Case("E + stayers, free diagonal", stayers, 1000, free),
        Case("ucb_admissions, given Dept", ucb, 4526, given),
        Case("its conditional independence fit", ucb_null, 4526, given),
    ]


def null_cases():
    H = unit(read(EXAMPLES, "hair_eye"))
    E = np.outer(H.sum(1), H.sum(0))
    return [
        Case("E", E, 592),
        Case("E", E, 40),
        Case("U", np.ones((4, 4)), 16),
        Case("uniform 2x2", np.ones((2, 2)), 50),
        Case("skewed 3x5", np.outer([20, 5, 1], [10, 3, 2, 1, 1]), 300),
        Case("E + stayers, free diagonal", E + 0.1 * np.eye(4), 1000, {"free": "diagonal"}),
    ]


def draw(case, samples, rng):
    p = unit(case.truth)
    if (case.options or {}).get("fixed") == "rows":
        totals = np.round(case.n * p.sum(1)).astype(int)
        return rng.multinomial(totals, p / p.sum(1, keepdims=True), (samples, len(p)))
    return rng.multinomial(case.n, p.ravel(), samples).reshape(samples, *p.shape)


def measure(case, samples, rng):
    """True π, the shares of intervals above and below it, mean width and percentile coverage."""
    options = case.options or {}
    model = {key: options[key] for key in ("free", "groups", "given") if key in options}
    pi = jaxrank1.solve_multiway(case.truth, **model).pi
    seeds = rng.integers(2**62, size=samples)
    result = jaxrank1.bootstrap(draw(case, samples, rng), seed=seeds, **options)
    low, high = result.confidence_interval
    miss = 1 - case.level
    levels = {"two-sided": [miss / 2, 1 - miss / 2], "less": [0, 1 - miss], "greater": [miss, 1]}
    ends = np.quantile(result.bootstrap_distribution, levels[result.alternative], axis=1)
    percentile = ((ends[0] <= pi + 1e-12) | (result.alternative == "less")) & (
        (ends[1] >= pi - 1e-12) | (result.alternative == "greater")
    )
    above, below = np.mean(low > pi + 1e-12), np.mean(high < pi - 1e-12)
    return pi, above, below, np.mean(high - low), percentile.mean()


def plot(rows, path):
    from matplotlib.figure import Figure

    figure = Figure((7.5, 1.2 + 0.22 * len(rows)), layout="constrained")
    axes, y = figure.subplots(), np.arange(len(rows))
    names, levels, calibrated, percentile = zip(*rows, strict=True)
    axes.plot(100 * np.array(levels), y, "|", color="black", markersize=12, label="nominal")
    axes.plot(100 * np.array(percentile), y, "x", color="#d55e00", label="percentile")
    axes.plot(100 * np.array(calibrated), y, "o", color="#0072b2", markersize=4, label="default")
    axes.set_yticks(y, names, size=8)
    axes.set(xlabel="intervals that hold the true π (%)", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(color="0.92")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, default=EXAMPLES)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()

    print("| Truth | n | π | Covers | Too high | Too low | Width | Against baseline | Percentile |")
    print("| --- |" + " ---: |" * 8)
    rows = []
    for number, case in enumerate(interval_cases(arguments.tables)):
        if case.truth is None:
            continue
        rng = np.random.default_rng([1, number])
        pi, above, below, width, percentile = measure(case, arguments.samples, rng)
        ratio = f"{width / case.baseline_width:.2f}" if case.baseline_width else ""
        print(
            f"| {case.name} | {case.n:,} | {pi:.3f} | {1 - above - below:.1%} | {above:.1%} "
            f"| {below:.1%} | {width:.3f} | {ratio} | {percentile:.0%} |",
            flush=True,
        )
        rows.append((f"{case.name}, n = {case.n:,}", case.level, 1 - above - below, percentile))
    if arguments.plot:
        plot(rows, arguments.plot)

    print("\n| Null | n | Rejected at 5% |\n| --- | ---: | ---: |")
    for number, case in enumerate(null_cases()):
        rng = np.random.default_rng([2, number])
        seeds = rng.integers(2**62, size=2 * arguments.samples)
        tables = draw(case, len(seeds), rng)
        test = jaxrank1.independence_test(tables, n_resamples=999, seed=seeds, **case.options or {})
        print(f"| {case.name} | {case.n:,} | {np.mean(test.pvalue <= 0.05):.1%} |", flush=True)


if __name__ == "__main__":
    main()
