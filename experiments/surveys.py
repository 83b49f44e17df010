"""Coverage and size under survey designs, and the false discoveries and speed of `pairs`.

    python -m experiments.surveys [coverage] [size] [plain] [discoveries] [speed] [--samples 1000]

The samples are of people in clusters, from NumPy's generator. They share nothing with the way in
which jaxrank1 draws a survey's tables.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

import jaxrank1
from experiments.measuring import HAIR_EYE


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


DESIGNS = [
    Design("weights alone", 1000, 1, informative=6, noise=0.6),
    Design("200 clusters of 5", 200, 5, 10, alike=0.05, informative=2, noise=0.2),
    Design("60 of 40", 60, 40, 1, alike=0.05),
    Design("60 of 20, margins", 60, 20, 30, margins=0.6, informative=3, noise=0.3),
    Design("40 of 50, strength", 40, 50, 4, alike=0.01, strength=1, informative=2),
    Design("40 of 30, whole rows", 40, 30, 1, alike=0.03, whole_rows=True),
    Design("20 of 50, no effect", 20, 50, 4),
    Design("20 of 100", 20, 100, 4, alike=0.03, margins=0.3, informative=3, noise=0.2),
    Design("20 of 15, sparse", 20, 15, 2, alike=0.05, informative=2, noise=0.3),
]


def independent(table):
    return np.outer(table.sum(1), table.sum(0)) / table.sum() ** 2


H = HAIR_EYE / HAIR_EYE.sum()
TRUTHS = {
    "E": independent(H),
    "H": H,
    "0.7 U + diagonal": 0.7 / 16 + 0.3 * np.eye(4) / 4,
    "2x2": np.array([[0.35, 0.15], [0.2, 0.3]]),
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
    rng, names = np.random.default_rng(seed), {"rows": "a", "cols": "b", "weights": "weight"}
    return [
        jaxrank1.survey(
            draw_records(truth, design, rng), **names, clusters="cluster", strata="stratum"
        )
        for _ in range(count)
    ]
