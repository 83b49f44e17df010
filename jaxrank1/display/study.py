"""The report and the plot of a study, from one record for each scenario and sample size."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.display.blocks import Block, Sheet, shorten
from jaxrank1.display.plots import new_figure, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Record = Mapping[str, Any]

QUANTILES = {f"quantile_{q}": q for q in (0.025, 0.25, 0.5, 0.75, 0.975)}

_TITLES = {
    "bias": "bias",
    "standard_deviation": "standard deviation",
    "rmse": "RMSE",
    **{name: f"{q:.1%} quantile" for name, q in QUANTILES.items()},
    "coverage": "coverage",
    "width": "mean width",
    "power": "power",
}
_LEVELS = {"coverage": "confidence_level", "power": "significance_level"}
_MARKERS = "osD^v"


def study_report(records: Sequence[Record]) -> list[Block]:
    blocks: list[Block] = [f"{_state(records)} Monte Carlo errors are in brackets."]
    for name, own in _scenarios(records):
        rows = [
            ["replicates", *map(_replicates, own)],
            ["true pi", *(f"{r['true_pi']:.6f}{'+' * (not r['true_pi_certified'])}" for r in own)],
        ]
        for statistic, title in _TITLES.items():
            if _known(own, statistic):
                level = f" at {own[0][_LEVELS[statistic]] * 100:g}%" if statistic in _LEVELS else ""
                rows.append([title + level, *(_estimate(record, statistic) for record in own)])
        if any(record["uncertified"] for record in own):
            rows.append(["not certified", *(f"{record['uncertified']:,}" for record in own)])
        blocks.append(Sheet(name, ["n", *(f"{record['n']:,}" for record in own)], rows))
    if any(record["uncertified"] for record in records):
        blocks.append("Where a replicate is not certified, its pi may be too low.")
    if not all(record["true_pi_certified"] for record in records):
        blocks.append("A true pi with + is only a lower bound. Bias and coverage are about that.")
    return blocks


def plot_study(records: Sequence[Record]) -> Figure:
    """A panel for each statistic against n, with a line for each scenario."""
    if not _known(records, "bias"):
        raise ValueError("The study has no results to plot yet.")
    shown = [name for name in ("bias", "rmse", "coverage", "power") if _known(records, name)]
    scenarios = list(_scenarios(records))
    height, width = (1, 3) if len(shown) == 2 else (2, math.ceil((len(shown) + 1) / 2))
    figure = new_figure(3.9 * width, 3.1 * height + 0.5 + 0.25 * math.ceil(len(scenarios) / width))
    spread, *panels = (figure.add_subplot(height, width, k + 1) for k in range(len(shown) + 1))
    lines = []
    for number, (_, own) in enumerate(scenarios):
        own = sorted(own, key=lambda record: record["n"])
        style = {"color": f"C{number % 10}", "marker": _MARKERS[number // 10 % len(_MARKERS)]}
        lines.append(_plot_spread(spread, own, style))
        for axes, statistic in zip(panels, shown, strict=True):
            _plot_statistic(axes, own, statistic, style)
    titles = ["estimate: median and middle 95%\n(dotted: true π)", *(_TITLES[x] for x in shown)]
    for axes, title in zip([spread, *panels], titles, strict=True):
        _size_axis(axes, _values(records, "n"))
        axes.set_ylabel(title)
        axes.spines[["top", "right"]].set_visible(False)
    # The names go in afterwards, because a legend drops those that start with an underscore.
    blanks = ["scenario"] * len(lines)
    legend = figure.legend(lines, blanks, loc="outside lower center", ncols=width, frameon=False)
    for text, (name, _) in zip(legend.get_texts(), scenarios, strict=True):
        text.set(text=shorten(name), **plain_text())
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


def _plot_spread(axes: Axes, own: Sequence[Record], style: dict[str, Any]) -> Any:
    names = ("n", "true_pi", "quantile_0.025", "quantile_0.5", "quantile_0.975")
    n, true, low, median, high = (_values(own, name) for name in names)
    axes.fill_between(n, low, high, color=style["color"], alpha=0.12, linewidth=0)
    axes.vlines(n, low, high, color=style["color"], alpha=0.4)
    axes.plot(n, true, ":_", color=style["color"])
    return axes.plot(n, median, markersize=4, **style)[0]


def _plot_statistic(axes: Axes, own: Sequence[Record], name: str, style: dict[str, Any]) -> None:
    if not _known(own, name):
        return
    errors = 2 * _values(own, f"{name}_error")
    axes.errorbar(_values(own, "n"), _values(own, name), errors, markersize=4, **style)
    axes.axhline(own[0][_LEVELS[name]] if name in _LEVELS else 0, color="0.7", lw=0.8, zorder=0)


def _state(records: Sequence[Record]) -> str:
    done, planned = (sum(record[key] for record in records) for key in ("replicates", "planned"))
    if done == planned:
        return f"A finished study of {done:,} replicates."
    return f"UNFINISHED: {done:,} of {planned:,} replicates."


def _scenarios(records: Sequence[Record]) -> Iterator[tuple[str, list[Record]]]:
    for name, own in itertools.groupby(records, lambda record: record["scenario"]):
        yield name, list(own)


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
