"""The coverage of `compare` and of the gains in `compare_models`, and how the residuals fare.

python -m experiments.comparisons [--samples 2000] [SECTION ...]
"""

import itertools

import numpy as np

import jaxrank1
from experiments import truths
from experiments.measuring import heading, row
from experiments.truths import Case
from jaxrank1.inference.bootstrap import bootstrap_data
from jaxrank1.inference.intervals.difference import difference, requests_for
from jaxrank1.inference.intervals.request import Request
from jaxrank1.inference.samples import read_samples
from jaxrank1.models.options import ModelOptions
from jaxrank1.solver.estimator import Settings

ROUNDING = 1e-9
REQUEST = Request("calibrated", 0.95, "two-sided")


def limited(case, options, **model):
    """What `compare` finds for one sample. Each is made once, and then serves all of its pairs."""
    tables, seeds = case.draw(options.samples, 3)
    data = read_samples(tables, ModelOptions(**model), seed=seeds)
    return bootstrap_data(data, requests_for(REQUEST), options.n_resamples, Settings())


def covers(low, high, truth):
    return np.mean((low <= truth + ROUNDING) & (truth <= high + ROUNDING))


def in_quadrature(a, b):
    """Each limit's distances from the adjusted estimates, added as if they were noise (MOVER)."""
    below, above = (
        [np.abs(x.confidence_interval[end] - x.adjusted_estimate) for x in (a, b)] for end in (0, 1)
    )
    middle = a.adjusted_estimate - b.adjusted_estimate
    return middle - np.hypot(below[0], above[1]), middle + np.hypot(above[0], below[1])


def samples(options):
    cases = [
        Case("E", truths.E, 100),
        Case("E", truths.E, 10_000),
        Case("6x6, uniform", np.ones((6, 6)), 100),
        Case("0.85 U + one cell", truths.ONE_CELL, 300),
        Case("0.85 U + one cell", truths.ONE_CELL, 10_000),
        Case("0.7 U + diagonal", truths.DIAGONAL, 1000),
        Case("H", truths.H, 150),
        Case("H", truths.H, 5920),
        Case("four tied optima", truths.FOUR_TIED, 400),
        Case("U, diagonal 20% low", truths.LOW_DIAGONAL, 1600),
        Case("[[4, 1], [1, 4]]", truths.TWO_TIED, 200),
        Case("diagonal 3x3", np.eye(3), 90),
        Case("3x3, exp(xy)", truths.trend(3, 3, 1), 500),
        Case("5x5, 0.7 uniform + diagonal", truths.spiked(0.7, np.eye(5)), 1000),
    ]
    found, lines = [(case, case.fit.pi, limited(case, options)) for case in cases], []
    for (first, pi_a, a), (second, pi_b, b) in itertools.combinations(found, 2):
        ours, truth = difference(a, b, REQUEST, shared_draws=False), pi_a - pi_b
        mover = in_quadrature(a[0], b[0])
        draws = a[0].bootstrap_distribution - b[0].bootstrap_distribution
        ends = sum(np.ptp(x[0].confidence_interval, 0).mean() for x in (a, b))
        width = np.mean(ours.high - ours.low)
        lines.append(
            (
                covers(ours.low, ours.high, truth),
                covers(*mover, truth),
                covers(*np.quantile(draws, [0.025, 0.975], 1), truth),
                width / ends,
                width / np.ptp(mover, 0).mean(),
                f"{first.name} at {first.n:,} and {second.name} at {second.n:,}",
            )
        )
    ours, mover, percentile, of_ends, of_mover, names = map(np.array, zip(*lines, strict=True))
    heading(f"Of {len(lines)} pairs", "Median coverage", "Least", "Pairs under 93%")
    for name, x in (("`compare`", ours), ("In quadrature", mover), ("Percentile", percentile)):
        row(name, f"{np.median(x):.1%}", f"{x.min():.1%}", (x < 0.93).sum())
    print("\nThe least:", *(f"{names[k]}, {ours[k]:.1%}." for k in np.argsort(ours)[:4]))
    for name, x in (("the two intervals end to end", of_ends), ("quadrature", of_mover)):
        print(f"Width over that of {name}: median {np.median(x):.2f}, most {x.max():.2f}.")


def models(options):
    heading("Truth", "n", "Gain from a free diagonal", "Covers", "Width")
    for case in (
        Case("E", truths.E, 592),
        Case("E + stayers", truths.STAYERS, 1000),
        Case("H", truths.H, 592),
        Case("four tied optima", truths.FOUR_TIED, 400),
        Case("4x4, exp(2xy)", truths.trend(4, 4, 2), 2000),
    ):
        truth = case._replace(options={"free": "diagonal"}).fit.pi - case.fit.pi
        both = limited(case, options, free="diagonal"), limited(case, options)
        gain = difference(*both, REQUEST, shared_draws=True)
        low, high = np.maximum([gain.low, gain.high], 0)
        row(
            case.name,
            f"{case.n:,}",
            f"{truth:z.3f}",
            f"{covers(low, high, truth):.1%}",
            f"{np.mean(high - low):.3f}",
        )


def residuals(options):
    heading(
        *("Truth", "n", "Cells with none: in the fit", "Called clear", "In the worst cell"),
        *("Real ones found", "Intervals cover", "In the worst cell"),
    )
    for case in (
        Case("E", truths.E, 592),
        Case("0.85 U + one cell", truths.ONE_CELL, 1000),
        Case("0.7 U + diagonal", truths.DIAGONAL, 1000),
        Case("H", truths.H, 40),
        Case("H", truths.H, 592),
        Case("H", truths.H, 5920),
        Case("3x3, 0.8 uniform + one cell", truths.spiked(0.8, truths.first_cells(3, 3)), 500),
    ):
        (tables, seeds), truth = case.draw(options.samples, 4), case.fit.residual
        found = jaxrank1.bootstrap(tables, n_resamples=options.n_resamples, seed=seeds).residuals
        none, clear = truth < 1e-6, (found.low > 0).mean(0)
        covered = ((found.low <= truth + 1e-6) & (truth <= found.high + 1e-6)).mean(0)
        false = (found.estimate > 1e-6).mean(0)[none].mean(), clear[none].mean(), clear[none].max()
        row(
            case.name,
            f"{case.n:,}",
            *(f"{share:.1%}" for share in false),
            "" if none.all() else f"{clear[~none].mean():.0%}",
            f"{covered.mean():.1%}",
            f"{covered.min():.1%}",
        )


def main():
    sections = {section.__name__: section for section in (samples, models, residuals)}
    parser = truths.arguments(__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    options = parser.parse_args()
    for name in options.sections or sections:
        sections[name](options)


if __name__ == "__main__":
    main()
