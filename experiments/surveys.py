"""Coverage and size under survey designs, and the false discoveries and speed of `pairs`.

    python -m experiments.surveys [PART ...] [--samples 1000]

The parts are coverage, size, plain, comparisons, discoveries and speed. The samples are of people
in clusters, from NumPy's generator. They owe nothing to the way that jaxrank1 draws tables.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import jaxrank1
from experiments.measuring import HAIR_EYE, fresh_python, heading, row


class Design(NamedTuple):
    """Equal strata of clusters. Each effect has mean 0, so the population's table is the truth."""

    name: str
    clusters: int
    size: int
    """The mean number of respondents in a cluster."""
    strata: int = 1
    alike: float = 0
    """The correlation within a cluster, which each cell has for itself."""
    margins: float = 0
    """How far clusters differ in their margins, along one trend in each."""
    strength: float = 0
    """How far clusters differ in the strength of the association."""
    whole_rows: bool = False
    """Whether all of a cluster share a row, as they share a region."""
    informative: float = 1
    """How many times likelier the last row's first cell is to be sampled than the opposite one."""
    noise: float = 0
    """The standard deviation of the logarithm of the weights, beyond that."""


COLUMNS = {"weights": "weight", "clusters": "cluster", "strata": "stratum"}
DRAWS = {"n_resamples": 399, "seed": 1}
DESIGNS = [
    Design("weights alone", 1000, 1, informative=6, noise=0.6),
    Design("200 clusters of 5", 200, 5, 10, alike=0.05, informative=2, noise=0.2),
    Design("60 of 40", 60, 40, 1, alike=0.05),
    Design("60 of 20, margins", 60, 20, 30, margins=0.6, informative=3, noise=0.3),
    Design("40 of 50, strength", 40, 50, 4, alike=0.01, strength=1, informative=2),
    Design("40 of 30, whole rows", 40, 30, 1, alike=0.03, whole_rows=True),
    Design("20 of 200, strength", 20, 200, 2, strength=1, informative=2),
    Design("20 of 50, no effect", 20, 50, 4),
    Design("20 of 100", 20, 100, 4, alike=0.03, margins=0.3, informative=3, noise=0.2),
    Design("20 of 15, sparse", 20, 15, 2, alike=0.05, informative=2, noise=0.3),
]


def independent(table):
    return np.outer(table.sum(1), table.sum(0)) / table.sum() ** 2


H = HAIR_EYE / HAIR_EYE.sum()
TREND = np.exp(np.outer(*[np.linspace(-1, 1, 6)] * 2))
TRUTHS = {
    "E": independent(H),
    "H": H,
    "0.7 U + diagonal": 0.7 / 16 + 0.3 * np.eye(4) / 4,
    "2x2": np.array([[0.35, 0.15], [0.2, 0.3]]),
    "2x2, tied": np.array([[0.47, 0.03], [0.03, 0.47]]),
    "6x6 trend": TREND / TREND.sum(),
}
NULLS = {
    "E": independent(H),
    "2x2": independent(TRUTHS["2x2"]),
    "skewed 6x6": independent(np.outer(0.65 ** np.arange(6), 0.8 ** np.arange(6))),
}


def draw_records(truth, design, rng):
    """One sample: a line for each respondent."""
    m, (rows, cols) = design.clusters, truth.shape
    stratum = np.arange(m) % design.strata
    down, across = np.linspace(-1, 1, rows)[:, None], np.linspace(-1, 1, cols)

    def effect(pattern, size):
        """Tables (m, I, J) with mean 0 and sum 0. Strata explain some of their variation."""
        between = np.linspace(-1, 1, design.strata)[stratum] * (design.strata > 1)
        amount = 0.25 * between + 0.75 * rng.choice([-1, 1], m)
        return size * amount[:, None, None] * pattern

    trend = truth * ((down + across) - (truth * (down + across)).sum())
    lack = truth - independent(truth)
    tables = truth + sum(
        effect(pattern / max((abs(pattern) / truth).max(), 1), size)
        for pattern, size in ((trend, design.margins), (lack, design.strength))
    )
    if design.whole_rows:
        tables = tables * np.eye(rows)[rng.choice(rows, m, p=truth.sum(1))][..., None]
        tables /= tables.sum((1, 2), keepdims=True)
    if design.alike:
        tables = rng.gamma(tables * (1 / design.alike - 1))
        tables /= tables.sum((1, 2), keepdims=True)
    chance = design.informative ** ((2 + down - across + down * -across) / 4)
    counts = rng.poisson(tables * chance * design.size / (truth * chance).sum())
    cluster, i, j = np.unravel_index(np.repeat(np.arange(counts.size), counts.flat), counts.shape)
    weight = rng.lognormal(0, design.noise, len(i)) / chance[i, j]
    columns = {"a": i, "b": j, "weight": weight, "cluster": cluster, "stratum": stratum[cluster]}
    if design.size == 1:
        columns["cluster"] = np.arange(len(i))
    return pd.DataFrame(columns)


def draw_surveys(truth, design, count, seed):
    rng = np.random.default_rng(seed)
    return [
        jaxrank1.survey(draw_records(truth, design, rng), rows="a", cols="b", **COLUMNS)
        for _ in range(count)
    ]


def draw_groups(rng, clusters, opposed):
    """Two groups with one true table, whose association in each cluster is alike or opposed."""
    shift = rng.uniform(-0.2, 0.2, (clusters, 1)) * [1, -1 if opposed else 1]
    tables = [[0.42, 0.18], [0.12, 0.28]] + shift[..., None, None] * [[0.5, -0.5], [-0.5, 0.5]]
    counts = rng.poisson(100 * tables)
    lines = np.unravel_index(np.repeat(np.arange(counts.size), counts.flat), counts.shape)
    return pd.DataFrame(dict(zip(["cluster", "group", "a", "b"], lines, strict=True))).assign(
        weight=1, stratum=0
    )


def draw_answers(rng, n, levels, planted, clusters=None):
    """Skewed variables, of which the first `planted` pairs copy each other in 30% of people.

    In clusters, each variable leans its own way in each cluster, and the weights vary.
    """
    cluster = np.arange(n) % (clusters or 1)
    scores = rng.normal(size=(len(levels), n))
    if clusters:
        scores = 0.87 * scores + 0.5 * rng.normal(size=(len(levels), clusters))[:, cluster]
    for k in range(planted):
        scores[2 * k + 1] = np.where(rng.random(n) < 0.3, scores[2 * k], scores[2 * k + 1])
    answers = {}
    for k, size in enumerate(levels):
        shares = np.sort(rng.dirichlet([3] * size))
        answers[f"v{k}"] = np.digitize(scores[k], np.quantile(scores[k], shares.cumsum()[:-1]))
    if clusters:
        answers |= {"weight": rng.lognormal(0, 0.4, n), "cluster": cluster, "stratum": cluster % 4}
    return pd.DataFrame(answers)


def is_planted(screen, planted):
    first, second = (screen[side].str[1:].astype(int) for side in ("first", "second"))
    return (first % 2 == 0) & (second == first + 1) & (second < 2 * planted)


def ignoring_design(surveys):
    return {"counts": [x.values for x in surveys], "n": [x.n for x in surveys]}


def percent(flags):
    return f"{np.mean(flags):.1%}"


def coverage(count):
    def covers(truth, **options):
        low, high = jaxrank1.bootstrap(**options, **DRAWS).confidence_interval
        pi = jaxrank1.solve(truth).pi
        return percent((low <= pi + 1e-9) & (pi - 1e-9 <= high))

    heading("Design", "Design effect", *TRUTHS, "2x2, design ignored")
    for number, design in enumerate(DESIGNS):
        found, effects = [], []
        for name, truth in TRUTHS.items():
            surveys = draw_surveys(truth, design, count, seed=[number, len(found)])
            found.append(covers(truth, counts=surveys))
            effects.append(np.mean([x.design_effect for x in surveys]))
            if name == "2x2":
                ignored = covers(truth, **ignoring_design(surveys))
        row(design.name, f"{min(effects):.1f} to {max(effects):.1f}", *found, ignored)


def size(count):
    def rejects(**options):
        return percent(jaxrank1.independence_test(**options, **DRAWS).pvalue <= 0.05)

    heading("Design", *NULLS, "E, design ignored")
    for number, design in enumerate(DESIGNS):
        found = []
        for name, truth in NULLS.items():
            surveys = draw_surveys(truth, design, 2 * count, seed=[number, len(found), 1])
            found.append(rejects(counts=surveys))
            if name == "E":
                ignored = rejects(**ignoring_design(surveys))
        row(design.name, *found, ignored)


def plain(count):
    heading("Truth", "Width against the plain call's")
    for name, truth in TRUTHS.items():
        surveys = draw_surveys(truth, Design("", 500, 1), count // 5, seed=0)
        own, other = (
            np.subtract(*jaxrank1.bootstrap(**options, **DRAWS).confidence_interval).mean()
            for options in ({"counts": surveys}, ignoring_design(surveys))
        )
        row(name, f"{own / other:.3f}")


def comparisons(count):
    heading("Comparison", "Covers")
    rng = np.random.default_rng(0)
    for name, opposed in (("alike", False), ("opposed", True)):
        groups = [
            jaxrank1.survey(
                draw_groups(rng, 20, opposed), rows="a", cols="b", by="group", **COLUMNS
            )
            for _ in range(count)
        ]
        found = jaxrank1.compare(*([x[k] for x in groups] for k in (0, 1)), **DRAWS)
        low, high = found.confidence_interval
        row(f"Two groups in the same 20 clusters, {name}", percent((low <= 0) & (high >= 0)))
    gain, found = jaxrank1.solve(H, free="diagonal").pi - jaxrank1.solve(H).pi, []
    for sample in draw_surveys(H, DESIGNS[-2], count // 2, seed=0):
        result = jaxrank1.compare_models(sample, ["independence", {"free": "diagonal"}], **DRAWS)
        found.append(result.gain_interval.low[1] <= gain <= result.gain_interval.high[1])
    row(f"Freeing the diagonal of H, in {DESIGNS[-2].name}", percent(found))


def discoveries(count):
    """Six variables of 2 or 3 levels in planted pairs, among ten of 4 to 7 levels."""
    heading(
        "Sample",
        "False discovery rate",
        "Planted pairs found",
        "Planted among the first three",
        "The same, by the estimate",
    )
    levels = [2, 2, 3, 3, 2, 3, *np.resize([4, 5, 6, 7], 10)]
    for name, clusters in (("1,000 people", None), ("The same in 40 clusters", 40)):
        found, options, rng = [], COLUMNS if clusters else {}, np.random.default_rng(0)
        for seed in range(count // 10):
            answers = draw_answers(rng, 1000, levels, 3, clusters)
            screen = jaxrank1.pairs(answers, seed=seed, **options)
            planted, chosen = is_planted(screen, 3), screen.qvalue <= 0.05
            found.append(
                [
                    (chosen & ~planted).sum() / max(chosen.sum(), 1),
                    chosen[planted].mean(),
                    planted[:3].mean(),
                    planted[screen.pi_star.nlargest(3).index].mean(),
                ]
            )
        row(name, *map(percent, np.transpose(found)))


def speed(_):
    """Forty variables of 2 to 9 levels with ten planted pairs, from a file, in a new process."""
    heading("Sample", "Seconds", "Peak MB")
    flags = [f"--{option}={name}" for option, name in COLUMNS.items()]
    for n, clusters in ((2000, None), (100_000, None), (2000, 100), (100_000, 1000)):
        rng = np.random.default_rng(0)
        answers = draw_answers(rng, n, rng.permutation(np.resize(range(2, 10), 40)), 10, clusters)
        with tempfile.TemporaryDirectory() as folder:
            answers.to_csv(path := Path(folder) / "answers.csv", index=False)
            command = ["-m", "jaxrank1", "--no-cache", "pairs", path, *flags * bool(clusters)]
            name = f"{n:,} people" + (f" in {clusters:,} clusters" if clusters else "")
            row(name, *fresh_python(*command)[1:])


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (coverage, size, plain, comparisons, discoveries, speed)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--samples", type=int, default=1000)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.samples)
