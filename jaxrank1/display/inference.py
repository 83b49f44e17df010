"""What is said about a bootstrap, a jackknife, a test and a simulation."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.tidy import Tidy

_MOST_TABLES = 60


def draws(distribution: np.ndarray, seed: int | np.ndarray) -> str:
    seeds = "a seed for each table" if np.ndim(seed) else f"seed {seed}"
    return f"{distribution.shape[-1]:,} draws ({seeds})"


def simulation_report(
    tables: Tidy, title: str, quantiles: Sequence[float], statistics: Sequence[str]
) -> list[Block]:
    means = {f"mean_{name}": f"mean {name}" for name in statistics}
    shown = {"pi_bias": "bias", "standard_deviation": "standard deviation", "rmse": "RMSE"}
    if tables.shape:
        return table_report(tables, title, {"n": "n", "true_pi": "true pi", **shown, **means})
    shown |= {f"pi_quantile_{q}": f"{q:.1%} quantile" for q in quantiles} | means
    rows = [[text, number(tables[x]), number(tables[f"{x}_error"])] for x, text in shown.items()]
    return [
        f"{title} The true pi is {number(tables['true_pi'])}, and n = {number(tables['n'])}.",
        Sheet("", ["", "value", "Monte Carlo error"], rows),
        *unproven(tables),
    ]


def table_report(tables: Tidy, title: str, shown: Mapping[str, str]) -> list[Block]:
    """A line for each table, or for the first few of many. `shown` maps columns to headings."""
    if "design_effect" in tables.columns:
        shown = {**shown, "n": "respondents", "design_effect": "design effect"}
    if len(tables) > _MOST_TABLES:
        title += f" These are the first {_MOST_TABLES} of {len(tables):,} tables."
    rows = [
        [name, *(number(tables[column].flat[k]) for column in shown)]
        for k, name in enumerate(tables.names(_MOST_TABLES))
    ]
    header = [tables.heading, *shown.values()]
    return [title, Sheet("", header, rows), *unproven(tables)]


def unproven(tables: Tidy) -> list[Block]:
    count = int(tables["n_uncertified"].sum())
    return [f"{count:,} solutions are not certified, so their pi may be too low."] if count else []


def number(value: np.ndarray | np.number) -> str:
    if value.dtype.kind == "U":
        return str(value)
    return f"{value.item():,}" if value.dtype.kind in "iu" else f"{value.item():z.6f}"
