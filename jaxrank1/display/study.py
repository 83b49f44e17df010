"""The report and the plot of a study, from the records of its summary."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.display.blocks import Block, Sheet, shorten
from jaxrank1.display.numbers import percent
from jaxrank1.display.plots import new_figure, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

Record = Mapping[str, Any]

QUANTILES = {f"quantile_{q}": q for q in (0.025, 0.25, 0.5, 0.75, 0.975)}

_ESTIMATES = {
    "mean_pi": "mean pi",
    "mean_pi_star": "mean pi*",
    "bias": "bias",
    "standard_deviation": "standard deviation",
    "rmse": "RMSE",
    **{name: f"{q:.1%} quantile" for name, q in QUANTILES.items()},
    "mean_g2": "mean G2",
    "mean_x2": "mean X2",
    "mean_cramers_v": "mean Cramer's V",
    "mean_dissimilarity": "mean dissimilarity",
}
_INTERVALS = {
    "coverage": "coverage",
    "width": "mean width",
    "adjusted_bias": "adjusted bias",
    "adjusted_rmse": "adjusted RMSE",
}
_PANELS = {"bias": "bias", "rmse": "RMSE", "coverage": "coverage", "power": "power"}
# The keys in which the lines of one estimator may differ, for each kind of figure.
_BY_INTERVAL, _BY_TEST = ("interval", "confidence_level"), ("significance_level",)
_LEVELS = {"coverage": "confidence_level", "power": "significance_level"}
_MARKERS = "osD^v"
_DASHES = ("-", "--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)), (0, (10, 3)), (0, (1, 4)), (0, (4, 4)))


def study_report(records: Sequence[Record]) -> list[Block]:
    blocks: list[Block] = [f"{_state(records)} Monte Carlo errors are in brackets."]
    blocks += [_sheet(name, own) for name, own in _estimators(records)]
    if any(record["uncertified"] for record in records):
        blocks.append("Where a replicate is not certified, its pi may be too low.")
    if not all(record["true_pi_certified"] for record in records):
        blocks.append("A true pi with + is only a lower bound. Bias and coverage are about that.")
    return blocks


def _sheet(name: str, records: Sequence[Record]) -> Sheet:
    """One estimator's figures, with a column for each sample size."""
    [sizes] = _series(records, ()).values()

    def figures(own: Sequence[Record], titles: Mapping[str, str], end: str = "") -> list[list[str]]:
        known = (figure for figure in titles if _known(own, figure))
        return [[titles[x] + end, *(_estimate(record, x) for record in own)] for x in known]

    rows = [
        ["replicates", *map(_replicates, sizes)],
        ["true pi", *(f"{r['true_pi']:.6f}{'+' * (not r['true_pi_certified'])}" for r in sizes)],
        ["true pi*", *(f"{r['true_pi_star']:z.6f}" for r in sizes)],
        *figures(sizes, _ESTIMATES),
    ]
    intervals = _series(records, _BY_INTERVAL)
    for label, own in intervals.items():
        if len(intervals) > 1:
            rows += figures(own, _INTERVALS, f", {label}")
        else:
            level = percent(own[0].get("confidence_level", math.nan))
            rows += figures(own, _INTERVALS | {"coverage": f"coverage at {level}"})
    for label, own in _series(records, _BY_TEST).items():
        rows += figures(own, {"power": f"power at {label}"})
    uncertified = [max(x["uncertified"] for x in records if x["n"] == r["n"]) for r in sizes]
    if any(uncertified):
        rows.append(["not certified", *(f"{count:,}" for count in uncertified)])
    return Sheet(name, ["n", *(f"{record['n']:,}" for record in sizes)], rows)


def plot_study(records: Sequence[Record]) -> Figure:
    """A panel for each figure against n, with a colour for each scenario, model and method."""
    if not _known(records, "bias"):
        raise ValueError("The study has no results to plot yet.")
    shown = [name for name in _PANELS if _known(records, name)]
    estimators = list(_estimators(records))
    height, width = (1, 3) if len(shown) == 2 else (2, math.ceil((len(shown) + 1) / 2))
    figure = new_figure(3.9 * width, 3.1 * height + 0.5 + 0.25 * math.ceil(len(estimators) / width))
    spread, *panels = (figure.add_subplot(height, width, k + 1) for k in range(len(shown) + 1))
    styles = [
        {"color": f"C{k % 10}", "marker": _MARKERS[k // 10 % len(_MARKERS)], "markersize": 4}
        for k in range(len(estimators))
    ]
    styled = [(own, style) for (_, own), style in zip(estimators, styles, strict=True)]
    lines = [_plot_spread(spread, *pair) for pair in styled]
    for axes, name in zip(panels, shown, strict=True):
        _plot_panel(axes, name, styled)
    titles = ["estimate: median and middle 95%\n(dotted: true π)", *(_PANELS[x] for x in shown)]
    for axes, title in zip([spread, *panels], titles, strict=True):
        _size_axis(axes, _values(records, "n"))
        axes.set_ylabel(title)
        axes.spines[["top", "right"]].set_visible(False)
    # The names go in afterwards, because a legend drops those that start with an underscore.
    blanks = ["scenario"] * len(lines)
    legend = figure.legend(lines, blanks, loc="outside lower center", ncols=width, frameon=False)
    for text, (name, _) in zip(legend.get_texts(), estimators, strict=True):
        text.set(text=shorten(name, 48), **plain_text())
    figure.suptitle(f"{_state(records)} Bars span two Monte Carlo errors each way.", size=10)
    return figure


def _size_axis(axes: Axes, n: np.ndarray) -> None:
    from matplotlib import ticker

    axes.set(xscale="log", xlabel="n", xlim=(n.min() / 1.5, n.max() * 1.5))
    if n.max() / n.min() < 200 and n.max() < 1e5:
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.tick_params("x", labelsize=9)


def _plot_spread(axes: Axes, records: Sequence[Record], style: dict[str, Any]) -> Line2D:
    [own] = _series(records, ()).values()
    names = ("n", "true_pi", "quantile_0.025", "quantile_0.5", "quantile_0.975")
    n, true, low, median, high = (_values(own, name) for name in names)
    axes.fill_between(n, low, high, color=style["color"], alpha=0.12, linewidth=0)
    axes.vlines(n, low, high, color=style["color"], alpha=0.4)
    axes.plot(n, true, ":_", color=style["color"])
    return axes.plot(n, median, **style)[0]


def _plot_panel(
    axes: Axes, name: str, styled: Sequence[tuple[Sequence[Record], dict[str, Any]]]
) -> None:
    """Lines of one colour differ in their dashes, which the panel's own legend explains."""
    dashes: dict[str, Any] = {}
    levels = set()
    for records, style in styled:
        for label, own, figure in _curves(records, name):
            if _known(own, figure):
                dash = dashes.setdefault(label, _DASHES[len(dashes) % len(_DASHES)])
                n, values, errors = (_values(own, x) for x in ("n", figure, f"{figure}_error"))
                axes.errorbar(n, values, 2 * errors, linestyle=dash, **style)
                levels.add(own[0][_LEVELS[name]] if name in _LEVELS else 0)
    for level in levels:
        axes.axhline(level, color="0.7", lw=0.8, zorder=0)
    if len(dashes) > 1:
        keys = [axes.plot([], color="0.3", linestyle=dash)[0] for dash in dashes.values()]
        axes.legend(keys, list(dashes), frameon=False, fontsize=8, handlelength=3)


def _curves(records: Sequence[Record], name: str) -> list[tuple[str, list[Record], str]]:
    """One estimator's lines in a panel: their labels, records and figures."""
    if name in _LEVELS:
        series = _series(records, _BY_INTERVAL if name == "coverage" else _BY_TEST)
        return [(label, own, name) for label, own in series.items()]
    adjusted = _series(records, ("interval",)).items()
    return [("estimate", _series(records, ())[""], name)] + [
        (f"adjusted, {label}" if label else "adjusted", own, f"adjusted_{name}")
        for label, own in adjusted
    ]


def _state(records: Sequence[Record]) -> str:
    samples = {(record["scenario"], record["n"]): record for record in records}.values()
    done, planned = (sum(record[key] for record in samples) for key in ("replicates", "planned"))
    if done == planned:
        return f"A finished study of {done:,} replicates."
    return f"UNFINISHED: {done:,} of {planned:,} replicates."


def _estimators(records: Sequence[Record]) -> Iterator[tuple[str, list[Record]]]:
    """The records of each scenario's models and methods, named by what tells them apart."""
    for scenario, lines in itertools.groupby(records, lambda record: record["scenario"]):
        own = list(lines)
        keys = [x for x in ("model", "method") if len({record.get(x) for record in own}) > 1]
        for values, chosen in _grouped(own, keys).items():
            yield ", ".join([scenario, *values]), chosen


def _series(records: Sequence[Record], keys: Sequence[str]) -> dict[str, list[Record]]:
    """For each combination of the keys, by its label: a record for each n, in rising order."""
    series = {}
    for values, own in _grouped(records, keys).items():
        first = {record["n"]: record for record in reversed(own)}
        series[" ".join(values)] = [first[n] for n in sorted(first)]
    return series


def _grouped(records: Sequence[Record], keys: Sequence[str]) -> dict[tuple[str, ...], list[Record]]:
    groups = collections.defaultdict(list)
    for record in records:
        values = (record[key] for key in keys if record.get(key) is not None)
        groups[tuple(x if isinstance(x, str) else percent(x) for x in values)].append(record)
    return groups


def _values(records: Sequence[Record], name: str) -> np.ndarray:
    return np.array([record.get(name, math.nan) for record in records], float)


def _known(records: Sequence[Record], name: str) -> bool:
    return not np.isnan(_values(records, name)).all()


def _replicates(record: Record) -> str:
    done, planned = record["replicates"], record["planned"]
    return f"{done:,}" if done == planned else f"{done:,} of {planned:,}"


def _estimate(record: Record, name: str) -> str:
    """With the decimals that its error leaves meaningful, but no fewer than four."""
    value, error = record[name], record[f"{name}_error"]
    if math.isnan(value):
        return "-"
    decimals = min(max(1 - math.floor(math.log10(error)), 4), 10) if error > 1e-11 else 4
    return f"{value:z.{decimals}f}" + ("" if math.isnan(error) else f" ({error:.{decimals}f})")
