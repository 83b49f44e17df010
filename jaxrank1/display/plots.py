"""Figures. They are made without pyplot, so they need no screen and leave nothing behind."""

from __future__ import annotations

import importlib.util
import io
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrank1.display.blocks import shorten
from jaxrank1.display.numbers import count_texts, shares
from jaxrank1.display.tidy import Tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, PALE = "#2b6ca3", "#d9600f", "#a9c8e3"
_PI_AXIS = "π, the largest share in the model"
MOST_TICKS = 45
_MOST_ANNOTATED = 500
# matplotlib's own font has no East Asian scripts. Those of these that are installed fill in.
_FALLBACK_FONTS = {"Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"}


def require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ModuleNotFoundError("Plots need matplotlib: pip install matplotlib")


def plot_split(table: Tidy, cells: Tidy, part: str) -> Figure:
    """One table as its two parts. The rows run through all of its axes but the last."""
    keys = cells.keys
    model, residual = (cells[x].reshape(-1, cells.shape[-1]) for x in ("model", "residual"))
    height, width = model.shape
    leading = Tidy(keys.select(range(len(cells.shape) - 1)), {})
    rows = [wrap(text, 2 if height <= MOST_TICKS else 1) for text in leading.names()]
    columns = [shorten(text, 32) for text in keys.texts(-1)]
    largest = float((model + residual).max())
    annotated = model.size <= _MOST_ANNOTATED and max(model.shape) <= MOST_TICKS
    texts = [count_texts(x, largest) if annotated else [] for x in (model, residual)]

    # Sizes are in inches, and a character is about 0.08 wide.
    digits = max((len(cell) for own in texts for row in own for cell in row), default=0)
    panel = max(min(width, MOST_TICKS) * max(0.07 * digits + 0.12, 0.2), 2.8)
    slanted = 0.085 * max(map(len, columns)) > panel / min(width, MOST_TICKS)
    left = 0.08 * max(len(line) for text in rows for line in text.split("\n"))
    below = 0.06 * max(map(len, columns)) if slanted else 0
    tall = max(min(height, MOST_TICKS) * (0.36 if annotated else 0.2), 2)
    figure = new_figure(
        2 * panel + max(left, below) + (0.8 if annotated else 2.4), tall + below + 1.3
    )

    share, upper_bound, certified = (table[x].item() for x in ("pi", "pi_upper_bound", "certified"))
    pi, star = shares(share, upper_bound, certified)
    figure.suptitle(f"π = {pi},  π* = {star}" + ("" if certified else "\n(best split found)"))
    panels = figure.subplots(1, 2, sharey=True)
    titles = f"{part}, {share:.1%}", f"Residual, {1 - share:.1%}"
    for axes, values, numbers, title, colours in zip(
        panels, (model, residual), texts, titles, ("Blues", "Oranges"), strict=True
    ):
        top = max(values.max(), 1e-6 * largest)
        image = axes.imshow(values, cmap=colours, vmin=0, vmax=top, aspect="auto")
        for i, row in enumerate(numbers):
            for j, cell in enumerate(row):
                ink = "white" if values[i, j] > 0.6 * top else "0.6" if cell == "0" else "black"
                axes.text(j, i, cell, ha="center", va="center", color=ink, size=8)
        if not annotated:
            figure.colorbar(image, ax=axes)
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        ticks(axes.xaxis, columns, keys.names[-1], **slant)
        axes.set_title(title, size=11)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    ticks(panels[0].yaxis, rows, ", ".join(str(x) for x in leading.keys.names if x is not None))
    return figure


def plot_batch(tables: Tidy) -> Figure:
    """The π of each table, or of many their histogram."""
    pi, upper, certified = (tables[x].ravel() for x in ("pi", "pi_upper_bound", "certified"))
    unproven = ~certified & ~np.isnan(pi)
    if len(pi) > MOST_TICKS:
        figure = new_figure(7, 4.2)
        axes = figure.subplots()
        histogram(axes, pi, "tables", ())
        caveat = f"; {unproven.sum():,} are not proven, and show as lower bounds"
        axes.set_title(f"π of {len(pi):,} tables{caveat if unproven.any() else ''}")
        return figure
    figure = new_figure(7, 1.3 + 0.36 * len(pi))
    axes = figure.subplots()
    at = np.arange(len(pi))
    axes.plot(pi[certified], at[certified], "o", color=BLUE, clip_on=False)
    if unproven.any():
        label = "not proven: π lies in this range"
        axes.hlines(at[unproven], pi[unproven], upper[unproven], ORANGE, label=label, lw=4)
        figure.legend(loc="outside lower center", frameon=False)
    names = [wrap(name, 2) for name in tables.names()]
    ticks(axes.yaxis, names, tables.keys.names[0] or "table")
    axes.set(xlabel=_PI_AXIS, ylim=(len(pi) - 0.5, -0.5))
    axes.set_xlim(right=min(axes.get_xlim()[1], 1))
    axes.grid(axis="y", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def histogram(axes: Axes, values: np.ndarray, noun: str, marks: tuple[float, ...]) -> None:
    values = values[np.isfinite(values)].astype(float)
    shown = np.array([*marks, *([values.min(), values.max()] if len(values) else [])])
    span = max(np.nanmin(shown) - 0.005, 0), min(np.nanmax(shown) + 0.005, 1)
    bins = int(np.clip(np.sqrt(len(values)), 15, 80))
    label = f"{len(values):,} {noun}"
    axes.hist(np.clip(values, 0, 1), bins=bins, range=span, color=PALE, label=label)
    axes.set(xlabel=_PI_AXIS, ylabel=noun)
    axes.spines[["top", "right"]].set_visible(False)


def ticks(axis: Any, texts: list[str], name: object, **style: Any) -> None:
    step = -(-len(texts) // MOST_TICKS)
    at = range(0, len(texts), step)
    axis.set_ticks(at, texts[::step], size=9, **plain_text(), **style)
    if name is not None:
        axis.set_label_text(shorten(str(name)), **plain_text())


def plain_text() -> dict[str, Any]:
    """The properties for users' text, in which a dollar sign starts no formula."""
    from matplotlib import font_manager, rcParams

    installed = _FALLBACK_FONTS.intersection(font_manager.get_font_names())
    fonts = [*rcParams["font.family"], *sorted(installed)]
    return {"parse_math": False, "usetex": False, "family": fonts}


def wrap(text: str, lines: int) -> str:
    return textwrap.fill(shorten(text, 26 * lines), 32)


def new_figure(width: float, height: float) -> Figure:
    require_matplotlib()
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            """A notebook draws a plain Figure only once pyplot has been used."""
            buffer = io.BytesIO()
            self.savefig(buffer, format="png")
            return buffer.getvalue()

    return NotebookFigure((width, height), layout="constrained")
