"""The populations on which intervals are measured.

The interval's few constants were chosen on those marked `tuned` and on others like them. The rest
were named beforehand and kept out of that choice.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxrank1
from experiments.measuring import EXAMPLES

MODEL_OPTIONS = ("model", "free", "groups", "given")


class Case(NamedTuple):
    name: str
    truth: np.ndarray | None
    n: int
    options: dict = {}  # noqa: RUF012
    tuned: bool = False
    large: bool = False
    """It gets a quarter of the samples."""

    @property
    def level(self):
        return self.options.get("confidence_level", 0.95)

    @property
    def fit(self):
        model = {key: self.options[key] for key in MODEL_OPTIONS if key in self.options}
        return jaxrank1.solve_multiway(unit(self.truth) * self.n, **model)

    def draw(self, samples, stream):
        """From NumPy's generator and not from jaxrank1's, with a seed for each sample."""
        p, rng = unit(self.truth), np.random.default_rng([stream, self.n, *self.name.encode()])
        if self.options.get("fixed") == "rows":
            totals = np.round(self.n * p.sum(1)).astype(int)
            tables = rng.multinomial(totals, p / p.sum(1, keepdims=True), (samples, len(p)))
        else:
            tables = rng.multinomial(self.n, p.ravel(), samples).reshape(samples, *p.shape)
        return tables, rng.integers(2**62, size=samples)


def arguments(description):
    """The options that the experiments share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tables", type=Path, default=EXAMPLES, help="published tables, as CSV")
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--n-resamples", type=int, default=199)
    return parser


def read(folder, name, added=0):
    path = folder / f"{name}.csv"
    return jaxrank1.read_table(path).to_numpy() + added if path.exists() else None


def unit(table):
    return np.asarray(table, float) / np.sum(table)


def spiked(share, cells):
    """A share of the uniform table, and the rest spread over the `cells` that are 1."""
    return share * unit(np.ones_like(cells)) + (1 - share) * unit(cells)


def first_cells(rows, cols, count=1):
    return np.outer(np.arange(rows) < count, np.arange(cols) == 0).astype(float)


def trend(rows, cols, slope):
    return np.exp(slope * np.outer(np.linspace(-1, 1, rows), np.linspace(-1, 1, cols)))


def rough(rows, cols, spread, seed):
    return np.exp(spread * np.random.default_rng(seed).standard_normal((rows, cols)))


H = unit(read(EXAMPLES, "hair_eye"))
E = np.outer(H.sum(1), H.sum(0))
ONE_CELL, DIAGONAL = spiked(0.85, first_cells(4, 4)), spiked(0.7, np.eye(4))
TWO_TIED, FOUR_TIED = np.array([[4, 1], [1, 4]]), 1 + 20 * np.eye(4)
LOW_DIAGONAL = 1 - 0.2 * np.eye(4)
STAYERS = E + 0.1 * np.eye(4)


def interval_cases(folder):
    banded = np.array([[30, 8, 0, 0], [6, 20, 4, 0], [0, 5, 15, 3], [0, 0, 2, 7]])
    admissions = jaxrank1.read_table(
        EXAMPLES / "ucb_admissions.csv", rows="Admit", cols="Gender", count="count", by="Dept"
    )
    ucb = np.stack(list(admissions.values()), 2)
    ucb_null = ucb.sum(1, keepdims=True) * ucb.sum(0, keepdims=True) / ucb.sum((0, 1))
    strata = np.repeat([[[1.2], [0.8]], [[0.8], [1.2]]], 100, 2)
    opposed = np.stack([1 + np.eye(2), 2 - np.eye(2)] * 10, 2)
    given = {"groups": [-3, -2], "given": -1}
    common = {"model": "common-odds-ratio", **given}
    ninety, ninety_nine = {"confidence_level": 0.9}, {"confidence_level": 0.99}
    less, greater = {"alternative": "less"}, {"alternative": "greater"}
    cases = [
        Case("E", E, 592, tuned=True),
        Case("0.8 E + 0.2 H", 0.8 * E + 0.2 * H, 592, tuned=True),
        Case("0.85 U + one cell", ONE_CELL, 1000, tuned=True),
        Case("0.7 U + diagonal", DIAGONAL, 1000, tuned=True),
        Case("H", H, 40, tuned=True),
        Case("H", H, 592, tuned=True),
        Case("H", H, 5920, tuned=True),
        Case("jobsat + 0.5", read(folder, "jobsat", 0.5), 96, tuned=True),
        Case("income_children", read(folder, "income_children"), 25263),
        Case("visual_acuity_women", read(folder, "visual_acuity_women"), 7477),
        Case("glass", read(EXAMPLES, "glass"), 3500, tuned=True),
        Case("hauser79", read(folder, "hauser79"), 19912),
        Case("danish_income_urban", read(folder, "danish_income_urban"), 5144),
        Case("arthritis", read(folder, "arthritis"), 84),
        Case("6x3, half of draft1970", read(EXAMPLES, "draft1970")[::2], 183),
        Case("[[4, 1], [1, 4]]", TWO_TIED, 20),
        Case("[[4, 1], [1, 4]]", TWO_TIED, 200, tuned=True),
        Case("diagonal 3x3", np.eye(3), 90, tuned=True),
        Case("four tied optima", FOUR_TIED, 400, tuned=True),
        Case("five tied optima", 1 + 30 * np.eye(5), 900, tuned=True),
        Case("seven tied optima", 1 + 60 * np.eye(7), 2000, tuned=True),
        Case("eight tied optima", 1 + 80 * np.eye(8), 2400, tuned=True),
        Case("banded 4x4, six zeros", banded, 100, tuned=True),
        Case("3x3, 0.8 uniform + one cell", spiked(0.8, first_cells(3, 3)), 500, tuned=True),
        Case("U, diagonal 20% low", LOW_DIAGONAL, 1600, tuned=True),
        Case("5x5, diagonal 25% low", 1 - 0.25 * np.eye(5), 2000, tuned=True),
        Case("7x7, diagonal 30% low", 1 - 0.3 * np.eye(7), 2500, tuned=True),
        Case("6x6, two tied blocks", np.kron(1 + 8 * np.eye(2), np.ones((3, 3))), 1000),
        Case("8x4, a low cell in each row", np.tile(1 - 0.3 * np.eye(4), (2, 1)), 1600),
        Case("8x8, diagonal 25% low", 1 - 0.25 * np.eye(8), 3840, tuned=True, large=True),
        Case("5x5, 0.7 uniform + three cells", spiked(0.7, first_cells(5, 5, 3)), 3000),
        Case("3x7, rough", rough(3, 7, 0.5, 4), 300),
        Case("4x6, exp(1.5xy)", trend(4, 6, 1.5), 400),
        Case("5x4, rough", rough(5, 4, 0.2, 1), 1200),
        Case("2x6 trend", np.array([[5, 4, 3, 2, 1, 1], [1, 1, 2, 3, 4, 5]]), 150, tuned=True),
        Case("5x5, exp(3xy)", trend(5, 5, 3), 200, tuned=True),
        Case("6x6, exp(xy)", trend(6, 6, 1), 1500, tuned=True),
        Case("6x6, uniform", np.ones((6, 6)), 100, tuned=True),
        Case("6x6, uniform", np.ones((6, 6)), 2000, tuned=True),
        Case("6x6, 0.7 uniform + diagonal", spiked(0.7, np.eye(6)), 5000, tuned=True),
        Case("6x6, 0.9 uniform + one cell", spiked(0.9, first_cells(6, 6)), 100_000, tuned=True),
        Case("H, rows fixed", H, 592, {"fixed": "rows"}),
        Case("0.7 U + diagonal, 90%", DIAGONAL, 1000, ninety),
        Case("[[4, 1], [1, 4]], 90%", TWO_TIED, 200, ninety),
        Case("0.85 U + one cell, 99%", ONE_CELL, 1000, ninety_nine),
        Case("[[4, 1], [1, 4]], 99%", TWO_TIED, 200, ninety_nine),
        Case("0.7 U + diagonal, upper limit", DIAGONAL, 1000, less),
        Case("[[4, 1], [1, 4]], lower limit", TWO_TIED, 200, greater),
        Case("four tied optima, lower limit", FOUR_TIED, 400, greater),
        Case("E + stayers, free diagonal", STAYERS, 1000, {"free": "diagonal"}),
        Case("ucb_admissions, given Dept", ucb, 4526, given),
        Case("its conditional independence fit", ucb_null, 4526, given),
        Case(
            "2x100, 0.8 uniform + ten cells",
            spiked(0.8, first_cells(100, 2, 10)).T,
            5000,
            tuned=True,
        ),
        Case("100 strata, odds ratio 2.25", strata, 10_000, given, tuned=True, large=True),
        Case("20 strata, odds ratios 4 and 1/4, one in common", opposed, 4000, common, large=True),
        Case(
            "100x3, sparse + 20 cells",
            spiked(0.8, first_cells(100, 3, 20)),
            1500,
            tuned=True,
            large=True,
        ),
        Case("100x3, rough", rough(100, 3, 0.3, 2), 9000, large=True),
        Case("occupational_status, 8x8", read(folder, "occupational_status"), 3498, large=True),
    ]
    return [case for case in cases if case.truth is not None]


def slow_cases(folder):
    """Each sample takes seconds."""
    cases = [
        Case("200x4, rough", rough(200, 4, 0.3, 3), 24_000, large=True),
        Case(
            "1000x3, 0.8 uniform + 100 cells",
            spiked(0.8, first_cells(1000, 3, 100)),
            90_000,
            large=True,
        ),
        Case("friend_15, 15x15", read(folder, "friend_15"), 2804, large=True),
        Case("author_letters, 26x12", read(folder, "author_letters"), 83_647, large=True),
    ]
    return [case for case in cases if case.truth is not None]


def null_cases():
    return [
        Case("E", E, 592),
        Case("E", E, 40),
        Case("U", np.ones((4, 4)), 16),
        Case("uniform 2x2", np.ones((2, 2)), 50),
        Case("skewed 3x5", np.outer([20, 5, 1], [10, 3, 2, 1, 1]), 300),
        Case("E + stayers, free diagonal", STAYERS, 1000, {"free": "diagonal"}),
    ]
