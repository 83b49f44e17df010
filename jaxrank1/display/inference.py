"""What is said about a bootstrap, a jackknife, a test and a simulation."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.tidy import Tidy

_MOST_TABLES = 60
_INTERVAL_NOTES = {
    "calibrated": "Chance lowers the estimate of pi, and raises that of pi*. The adjusted estimate "
    "and the interval allow for it.",
    "percentile": "This interval often misses the true value. The calibrated one keeps its level.",
    "likelihood": "This is the limit of Rudas, Clogg and Lindsay, for reproducing published work. "
    "It is fit only for large samples from tables far from the model. Near the model it nearly "
    "always misses, so it can't show that pi* is above 0. The calibrated interval can.",
}


def draws(distribution: np.ndarray, seed: int | np.ndarray) -> str:
    seeds = "a seed for each table" if np.ndim(seed) else f"seed {seed}"
    return f"{distribution.shape[-1]:,} draws ({seeds})"


def bootstrap_report(tables: Tidy, title: str, interval: str) -> list[Block]:
    title = f"{title} {interval} interval."
    note = _INTERVAL_NOTES.get(interval, _INTERVAL_NOTES["percentile"])
    if tables.shape:
        shown = {"n": "n", "pi": "pi", "pi_star": "pi*", "adjusted_pi_star": "adjusted pi*"}
        shown |= {"pi_star_low": "pi* low", "pi_star_high": "pi* high"}
        return [*table_report(tables, title, shown | {"standard_error": "standard error"}), note]
    names = {"pi": "pi  (share that fits)", "pi_star": "pi* (mixture index of fit)"}
    shown = {"{}": "estimate", "adjusted_{}": "adjusted", "{}_low": "low", "{}_high": "high"}
    shown |= {"{}_bias": "bias", "standard_error": "standard error"}
    rows = [
        [text, *(_number(tables[column.format(name)]) for column in shown)]
        for name, text in names.items()
    ]
    header = [f"n = {_number(tables['n'])}", *shown.values()]
    return [title, Sheet("", header, rows), note, *_unproven(tables)]


def simulation_report(
    tables: Tidy, title: str, quantiles: Sequence[float], statistics: Sequence[str]
) -> list[Block]:
    means = {f"mean_{name}": f"mean {name}" for name in statistics}
    shown = {"pi_bias": "bias", "standard_deviation": "standard deviation", "rmse": "RMSE"}
    if tables.shape:
        return table_report(tables, title, {"n": "n", "true_pi": "true pi", **shown, **means})
    shown |= {f"pi_quantile_{q}": f"{q:.1%} quantile" for q in quantiles} | means
    rows = [[text, _number(tables[x]), _number(tables[f"{x}_error"])] for x, text in shown.items()]
    return [
        f"{title} The true pi is {_number(tables['true_pi'])}, and n = {_number(tables['n'])}.",
        Sheet("", ["", "value", "Monte Carlo error"], rows),
        *_unproven(tables),
    ]


def table_report(tables: Tidy, title: str, shown: Mapping[str, str]) -> list[Block]:
    """A line for each table, or for the first few of many. `shown` maps columns to headings."""
    if "design_effect" in tables.columns:
        shown = {**shown, "n": "respondents", "design_effect": "design effect"}
    if len(tables) > _MOST_TABLES:
        title += f" These are the first {_MOST_TABLES} of {len(tables):,} tables."
    rows = [
        [name, *(_number(tables[column].flat[k]) for column in shown)]
        for k, name in enumerate(tables.names(_MOST_TABLES))
    ]
    header = ["table" if tables.shape else "", *shown.values()]
    return [title, Sheet("", header, rows), *_unproven(tables)]


def _unproven(tables: Tidy) -> list[Block]:
    count = int(tables["n_uncertified"].sum())
    return [f"{count:,} solutions are not certified, so their pi may be too low."] if count else []


def _number(value: np.ndarray | np.number) -> str:
    return f"{value.item():,}" if value.dtype.kind in "iu" else f"{value.item():z.6f}"
