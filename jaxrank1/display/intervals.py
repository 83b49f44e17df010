"""What is said about confidence intervals, and how they are drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxrank1.display import plots
from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.inference import number, table_report, unproven
from jaxrank1.display.numbers import count_texts, percent
from jaxrank1.display.tidy import Tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PI_STAR_AXIS = "π*, the mixture index of fit"

_MOST_CELLS = 12
_LEAST_STABILITY = 0.5
_NOTES = {
    "calibrated": "Chance biases the estimate, most often towards a higher pi*. The adjusted "
    "estimate and the interval allow for it.",
    "percentile": "This interval often misses the true value. The calibrated one keeps its level.",
    "likelihood": "This is the limit of Rudas, Clogg and Lindsay, for reproducing published work. "
    "It is fit only for large samples from tables far from the model. Near the model it nearly "
    "always misses, so it can't show that pi* is above 0. The calibrated interval can.",
}


class Line(NamedTuple):
    """Estimates with their intervals."""

    estimate: np.ndarray
    adjusted: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def columns(name: str) -> list[str]:
        """What a tidy table calls the fields."""
        return [name, f"adjusted_{name}", f"{name}_low", f"{name}_high"]

    @classmethod
    def of(cls, lines: Tidy, name: str) -> Line:
        return cls(*(lines[column].ravel() for column in cls.columns(name)))


def interval_note(interval: str) -> str:
    return _NOTES.get(interval, _NOTES["percentile"])


def sample_size(table: Tidy, name: str = "The survey") -> list[Block]:
    """What a survey's one table has to say of its design."""
    if "design_effect" not in table.columns:
        return []
    effect = table["design_effect"].item()
    return [f"{name} has {number(table['n'])} respondents, and a design effect of {effect:.2f}."]


def bootstrap_report(tables: Tidy, title: str, interval: str) -> list[Block]:
    if tables.shape:
        headings = ["pi*", "adjusted pi*", "pi* low", "pi* high"]
        shown = {"n": "n", "pi": "pi", **dict(zip(Line.columns("pi_star"), headings, strict=True))}
        return [*table_report(tables, title, shown), interval_note(interval)]
    rows = [
        [
            text,
            *(number(tables[x]) for x in (*Line.columns(name), f"{name}_bias", "standard_error")),
        ]
        for name, text in (
            ("pi", "pi  (share that fits)"),
            ("pi_star", "pi* (mixture index of fit)"),
        )
    ]
    header = [f"n = {number(tables['n'])}", *Line._fields, "bias", "standard error"]
    sheet = Sheet("", header, rows)
    return [title, sheet, *sample_size(tables), interval_note(interval), *unproven(tables)]


def residuals_report(cells: Tidy, level: float) -> list[Block]:
    listed, clear = _clearest(cells), int((cells["low"] > 0).sum())
    if not len(listed):
        return ["No cell has a residual that stands out from chance."]
    columns = ("residual", "low", "high")
    counts = np.stack([cells[column].flat[listed] for column in columns], 1)
    rows = [
        [name, *texts, f"{cells['stability'].flat[k]:.0%}", "yes" if cells["low"].flat[k] else "no"]
        for k, name, texts in zip(
            listed, _cell_names(cells, listed), count_texts(counts, counts.max()), strict=True
        )
    ]
    title = f"Residuals that last in most resamples, with {percent(level)} intervals"
    more = [f"{clear:,} residuals are clear in all."] * (clear > len(listed))
    return [Sheet(title, ["cell", *columns, "stability", "clear"], rows), *more]


def plot_bootstrap(
    distribution: np.ndarray, line: Line, level: float, statistic: str, cells: Tidy | None = None
) -> Figure:
    """The resampled values of π with the estimates and the interval, and then the residuals."""
    heights = [3.6, *([_height(len(_clearest(cells)))] if cells else [])]
    figure = plots.new_figure(7, sum(heights) + 0.6)
    panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    axes = panels[0].subplots()
    estimate, adjusted, low, high = marks = tuple(np.ravel(line))
    plots.histogram(axes, np.ravel(distribution), "resamples", marks)
    axes.axvline(estimate, color="0.3", linestyle=":", label=f"estimate, {estimate:.4f}")
    axes.axvline(adjusted, color=plots.ORANGE, linewidth=2, label=f"adjusted, {adjusted:.4f}")
    interval = f"{percent(level)} interval, {low:.4f} to {high:.4f}"
    axes.axvspan(low, high, color=plots.ORANGE, alpha=0.12, linewidth=0, zorder=0, label=interval)
    axes.set_title(f"Bootstrap distribution of {statistic.replace('pi', 'π')}")
    if statistic != "pi":
        axes.set_xlabel(PI_STAR_AXIS)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)
    if cells:
        _draw_residuals(panels[1].subplots(), cells, level)
    return figure


def plot_residuals(cells: Tidy, level: float) -> Figure:
    figure = plots.new_figure(7, _height(len(_clearest(cells))))
    _draw_residuals(figure.subplots(), cells, level)
    return figure


def plot_tables(tables: Tidy, level: float) -> Figure:
    return plot_forest(tables.names(), Line.of(tables, "pi_star"), level, PI_STAR_AXIS)


def plot_forest(names: Sequence[str], lines: Line, level: float, quantity: str) -> Figure:
    """A line for each name. Too many to label are put in the order of their adjusted estimates."""
    if not names:
        raise ValueError("There is no table to plot.")
    crowded = len(names) > plots.MOST_TICKS
    order = np.argsort(lines.adjusted) if crowded else np.arange(len(names))
    estimate, adjusted, low, high = (x[order] for x in lines)
    figure = plots.new_figure(7, _height(min(len(names), plots.MOST_TICKS)) + 0.3)
    axes, at, size = figure.subplots(), np.arange(len(names)), 2 if crowded else 6
    axes.hlines(at, low, high, plots.PALE, linewidth=size / 2, label=f"{percent(level)} interval")
    axes.plot(adjusted, at, "o", color=plots.BLUE, markersize=size, label="adjusted estimate")
    axes.plot(estimate, at, "x", color=plots.ORANGE, markersize=size, label="estimate")
    _frame(axes, [names[k] for k in order], quantity)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw_residuals(axes: Axes, cells: Tidy, level: float) -> None:
    if not len(listed := _clearest(cells)):
        axes.text(0.5, 0.5, "No residual stands out from chance.", ha="center")
        axes.set_axis_off()
        return
    residual, low, high, stability = (
        cells[column].flat[listed] for column in ("residual", "low", "high", "stability")
    )
    at, colours = np.arange(len(listed)), np.where(low > 0, plots.BLUE, "0.65").tolist()
    axes.hlines(at, low, high, colours, linewidth=2)
    axes.scatter(residual, at, color=colours, zorder=3)
    _frame(axes, _cell_names(cells, listed), f"residual, with its {percent(level)} interval")
    right = axes.secondary_yaxis("right", ylabel="stability")
    right.set_ticks(at, [f"{share:.0%}" for share in stability], size=9)
    axes.set_title("Residuals, in blue where they are clear")


def _frame(axes: Axes, names: Sequence[str], quantity: str) -> None:
    axes.axvline(0, color="0.3", linewidth=0.8, zorder=0)
    plots.ticks(axes.yaxis, [plots.wrap(name, 2) for name in names], None)
    axes.set_xlabel(quantity, **plots.plain_text())
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)


def _height(lines: int) -> float:
    return 1.2 + 0.32 * lines


def _clearest(cells: Tidy) -> np.ndarray:
    """The flat positions of the cells that are worth a line, the clearest first."""
    residual, low, stability = (cells[x].ravel() for x in ("residual", "low", "stability"))
    order = np.lexsort((-residual, -stability, -low))
    return order[stability[order] > _LEAST_STABILITY][:_MOST_CELLS]


def _cell_names(cells: Tidy, positions: np.ndarray) -> list[str]:
    places = np.unravel_index(positions, cells.shape)
    axes = [np.array(cells.keys.texts(axis), object)[at] for axis, at in enumerate(places)]
    return [", ".join(keys) for keys in zip(*axes, strict=True)]
