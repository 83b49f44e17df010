"""How often intervals hold the true π, the adjusted estimate's error, and the size of the test.

    python -m experiments.coverage [--tables FOLDER] [--samples 2000] [--only TEXT] [--slow]

Some truths are published tables that this repository does not ship. They are used if FOLDER holds
them as CSV files.
"""

from pathlib import Path

import numpy as np

import jaxrank1
from experiments.measuring import heading, row
from experiments.truths import MODEL_OPTIONS, arguments, interval_cases, null_cases, slow_cases

ROUNDING = 1e-9


def measure(case, samples, n_resamples):
    """A line of the table, and the coverage of the default and percentile intervals."""
    pi, (tables, seeds) = case.fit.pi, case.draw(samples // 4 if case.large else samples, 1)
    result = jaxrank1.bootstrap(tables, n_resamples=n_resamples, seed=seeds, **case.options)
    low, high = result.confidence_interval
    above, below = np.mean(low > pi + ROUNDING), np.mean(high < pi - ROUNDING)
    spread = np.ptp(np.quantile(result.estimate, [(1 - case.level) / 2, (1 + case.level) / 2]))
    plain, adjusted = (
        np.sqrt(np.mean((x - pi) ** 2)) for x in (result.estimate, result.adjusted_estimate)
    )

    miss, side = 1 - case.level, result.alternative
    levels = {"two-sided": [miss / 2, 1 - miss / 2], "less": [0, 1 - miss], "greater": [miss, 1]}
    ends = np.quantile(result.bootstrap_distribution, levels[side], axis=1)
    percentile = np.mean(
        ((ends[0] <= pi + ROUNDING) | (side == "less"))
        & ((ends[1] >= pi - ROUNDING) | (side == "greater"))
    )
    cells = [
        case.name + " †" * case.tuned,
        f"{case.n:,}",
        f"{pi:.3f}",
        *(f"{share:.1%}" for share in (1 - above - below, above, below)),
        f"{np.mean(high - low):.3f}",
        f"{np.mean(high - low) / spread:.1f}" if side == "two-sided" else "",
        f"{percentile:.0%}",
        likelihood_coverage(case, tables[: len(tables) // 10], pi),
        f"{np.mean(result.estimate - pi) / result.estimate.std():+z.1f}",
        f"{adjusted / plain:.2f}",
    ]
    return cells, 1 - above - below, percentile


def likelihood_coverage(case, tables, pi):
    if not set(case.options) <= set(MODEL_OPTIONS):
        return ""
    limit = jaxrank1.bootstrap(tables, n_resamples=2, seed=0, interval="likelihood", **case.options)
    return f"{np.mean(limit.confidence_interval.high >= pi - ROUNDING):.0%}"


def plot(lines, path):
    from matplotlib.figure import Figure

    figure = Figure((7.5, 1.2 + 0.2 * len(lines)), layout="constrained")
    axes, y = figure.subplots(), np.arange(len(lines))
    names, levels, calibrated, percentile = zip(*lines, strict=True)
    axes.plot(100 * np.array(levels), y, "|", color="black", markersize=12, label="nominal")
    axes.plot(100 * np.array(percentile), y, "x", color="#d55e00", label="percentile")
    axes.plot(100 * np.array(calibrated), y, "o", color="#0072b2", markersize=4, label="default")
    axes.set_yticks(y, names, size=8)
    axes.set(xlabel="intervals that hold the true π (%)", ylim=(len(lines) - 0.5, -0.5))
    axes.grid(color="0.92")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="a part of the names of the truths to run")
    parser.add_argument("--slow", action="store_true", help="the largest tables instead")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()

    heading(
        *("Truth", "n", "π", "Covers", "Too high", "Too low", "Width", "Over spread"),
        *("Percentile", "Likelihood", "Bias", "Adjusted RMSE"),
    )
    lines = []
    for case in (slow_cases if options.slow else interval_cases)(options.tables):
        if options.only in case.name:
            cells, *coverage = measure(case, options.samples, options.n_resamples)
            row(*cells)
            lines.append((f"{case.name}, n = {case.n:,}", case.level, *coverage))
    if options.plot:
        plot(lines, options.plot)
    if options.slow:
        return

    heading("Null", "n", "Rejected at 5%")
    for case in null_cases():
        if options.only in case.name:
            tables, seeds = case.draw(2 * options.samples, 2)
            test = jaxrank1.independence_test(tables, n_resamples=999, seed=seeds, **case.options)
            row(case.name, f"{case.n:,}", f"{np.mean(test.pvalue <= 0.05):.1%}")


if __name__ == "__main__":
    main()
