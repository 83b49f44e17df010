"""What is said about a bootstrap, a jackknife, a test and a simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.view import table_names
from jaxrank1.tables.labels import Labels

Blocks = list[Block]

_MOST_TABLES = 60
_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
_INTERVAL_NOTES = {
    "calibrated": "In small samples the estimate of pi is biased low. The interval allows for it.",
    "percentile": "This interval often misses the true value. The calibrated one keeps its level.",
    "likelihood": "This is the limit of Rudas, Clogg and Lindsay, meant for large samples.",
}


def draws(distribution: np.ndarray, seed: Any) -> str:
    seeds = "a seed for each table" if np.ndim(seed) else f"seed {seed}"
    return f"{distribution.shape[-1]:,} draws ({seeds})"


def bootstrap_report(result: Any, labels: Labels | None) -> Blocks:
    name, (low, high) = result.statistic, result.confidence_interval
    sides = "two-sided" if result.alternative == "two-sided" else "one-sided"
    title = (
        f"Bootstrap from {draws(result.bootstrap_distribution, result.seed)}, with a {sides} "
        f"{result.confidence_level * 100:.6g}% {result.interval} interval."
    )
    note = _INTERVAL_NOTES.get(result.interval, _INTERVAL_NOTES["percentile"])
    header = ["estimate", "low", "high", "bias", "standard error"]
    values = [result.estimate, low, high, result.bias, result.standard_error]
    if np.ndim(result.estimate):
        columns = dict(zip([name, *header[1:]], values, strict=True))
        return [*table_report(title, columns, result.n_uncertified, labels), note]
    mirrored = [1 - result.estimate, 1 - high, 1 - low, -result.bias, result.standard_error]
    pi, star = (values, mirrored) if name == "pi" else (mirrored, values)
    rows = [
        ["pi  (independent share)", *map(_number, pi)],
        ["pi* (mixture index of fit)", *map(_number, star)],
    ]
    sheet = Sheet("", [f"n = {result.n:,}", *header], rows)
    return [title, sheet, note, *_unproven(result.n_uncertified)]


def simulation_report(result: Any, labels: Labels | None) -> Blocks:
    title = f"Estimates of pi, from {draws(result.pi, result.seed)}."
    names = ("bias", "standard deviation", "RMSE")
    values = (result.bias, result.standard_deviation, result.rmse)
    if np.ndim(result.true_pi):
        columns = {
            "n": result.n,
            "true pi": result.true_pi,
            **dict(zip(names, values, strict=True)),
        }
        return table_report(title, columns, result.n_uncertified, labels)
    rows = [
        [name, _number(value), _number(error)]
        for name, value, error in zip(
            (*names, *(f"{q:.1%} quantile" for q in _QUANTILES)),
            (*values, *result.quantile(_QUANTILES)),
            (*result.monte_carlo_error, *result.quantile_error(_QUANTILES)),
            strict=True,
        )
    ]
    return [
        f"{title} The true pi is {_number(result.true_pi)}, and n = {result.n:,}.",
        Sheet("", ["", "value", "Monte Carlo error"], rows),
        *_unproven(result.n_uncertified),
    ]


def table_report(
    title: str, columns: Mapping[str, Any], uncertified: Any, labels: Labels | None
) -> Blocks:
    """A line for each table of a batch, or for the first few of a long one."""
    shape = np.shape(uncertified)
    names = table_names(shape, labels if labels and len(labels.levels) > 2 else None)
    if len(names) > _MOST_TABLES:
        title += f" These are the first {_MOST_TABLES} of {len(names):,} tables."
    rows = [
        [name, *(_number(np.ravel(column)[k]) for column in columns.values())]
        for k, name in enumerate(names[:_MOST_TABLES])
    ]
    return [title, Sheet("", ["table" if shape else "", *columns], rows), *_unproven(uncertified)]


def _unproven(uncertified: Any) -> Blocks:
    count = int(np.sum(uncertified))
    return [f"{count:,} solutions are not certified, so their pi may be too low."] if count else []


def _number(value: Any) -> str:
    return f"{value:,}" if isinstance(value, np.integer) else f"{value:z.6f}"
