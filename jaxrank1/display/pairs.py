"""The screen of pairs: its order, its report and its plots."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxrank1.display.blocks import Block, Sheet, shorten
from jaxrank1.display.intervals import Line, plot_forest
from jaxrank1.display.numbers import percent
from jaxrank1.display.plots import MOST_TICKS, new_figure, plain_text
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy
from jaxrank1.options import PairModel
from jaxrank1.tables.labels import Labels, text_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_DISCOVERY_RATE = 0.05
_MOST_DRAWN = 60
_CLAIMS = {"independence": "be independent", "common-odds-ratio": "have a common odds ratio"}
_SHOWN = {
    "n": ("n", ","),
    "pi_star": ("pi*", "z.3f"),
    "adjusted_pi_star": ("adjusted", "z.3f"),
    "pi_star_low": ("low", "z.3f"),
    "pi_star_high": ("high", "z.3f"),
    "pvalue": ("p-value", ".2g"),
    "qvalue": ("q-value", ".2g"),
    "design_effect": ("design effect", ".2f"),
}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Screen(Result):
    """A line for each pair of variables, with the surest associations first."""

    columns: Mapping[str, np.ndarray]
    variables: Sequence[Hashable]
    """In the order of the records."""
    confidence_level: float
    seed: int
    model: PairModel
    given: Sequence[Hashable]
    top: int = 20
    """How many lines the report shows."""

    @classmethod
    def ranked(
        cls,
        pairs: Sequence[tuple[Hashable, Hashable]],
        figures: Mapping[str, np.ndarray],
        confidence_level: float,
        seed: int,
        model: PairModel,
        given: Sequence[Hashable],
    ) -> Screen:
        """By the lower limit of π*, which sparse tables don't raise as they do the estimate."""
        first, second = (np.fromiter(side, object) for side in zip(*pairs, strict=True))
        keys = -figures["adjusted_pi_star"], figures["pvalue"], -figures["pi_star_low"]
        order, columns = np.lexsort(keys), {"first": first, "second": second, **figures}
        variables = list(dict.fromkeys([*first, *second]))
        ranked = {x: columns[x][order] for x in columns}
        return cls(ranked, variables, confidence_level, seed, model, given)

    def to_frame(self) -> pd.DataFrame:
        frame = self._tidy().frame().iloc[:, 1:].infer_objects()
        frame.attrs["seed"] = self.seed
        return frame

    def plot(self) -> Figure:
        against_one = len(set(self.columns["second"])) == 1
        return self._forest() if against_one else self._heat_map()

    def _forest(self) -> Figure:
        """The top pairs' intervals, in the order of the report."""
        lines = Line(*(x[:MOST_TICKS] for x in Line.of(self._tidy(), "pi_star")))
        found = self.columns["qvalue"] <= _DISCOVERY_RATE
        pairs = zip(self.columns["first"][:MOST_TICKS], found, strict=False)
        names = [text_of(name) + " •" * int(marked) for name, marked in pairs]
        quantity = (
            f"π* against {shorten(text_of(self.columns['second'][0]), 28)}{self._condition}\n"
            f"• q-value up to {_DISCOVERY_RATE}"
        )
        return plot_forest(names, lines, self.confidence_level, quantity)

    def _heat_map(self) -> Figure:
        """The lower limits. Of very many variables, it has those of the top pairs."""
        pairs = list(zip(self.columns["first"], self.columns["second"], strict=True))
        top = list(dict.fromkeys(name for pair in pairs for name in pair))[:_MOST_DRAWN]
        names = [name for name in self.variables if name in top]
        low, found = np.full((len(names), len(names)), np.nan), []
        for k, pair in enumerate(pairs):
            for one, other in (pair, pair[::-1]):
                if one in names and other in names:
                    place = names.index(one), names.index(other)
                    low[place] = self.columns["pi_star_low"][k]
                    found += [place] * int(self.columns["qvalue"][k] <= _DISCOVERY_RATE)

        texts = [shorten(text_of(name), 28) for name in names]
        side = np.clip(5, 0.17 * len(names), 0.55 * len(names)) + 0.075 * max(map(len, texts))
        figure = new_figure(max(side + 1.6, 5.6), max(side + 1, 3.6))
        axes = figure.subplots()
        top_value = np.max(low, initial=0.02, where=~np.isnan(low))
        image = axes.imshow(low, cmap="Oranges", vmin=0, vmax=top_value, aspect="auto")
        label = f"q-value up to {_DISCOVERY_RATE}"
        axes.plot(
            *np.reshape(found, (-1, 2)).T[::-1],
            "ko",
            markersize=4.5,
            markeredgecolor="w",
            label=label,
        )
        axes.set_yticks(range(len(names)), texts, size=9, **plain_text())
        axes.set_xticks(range(len(names)), texts, size=9, rotation=90, **plain_text())
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        figure.colorbar(image, shrink=0.8)
        level = percent(self.confidence_level)
        figure.suptitle(f"π* is at least this: the lower limit of its {level} interval", size=11)
        figure.legend(loc="outside lower center", frameon=False)
        return figure

    def _tidy(self) -> Tidy:
        return Tidy(Labels.numbered([len(self.columns["n"])]), self.columns)

    def _report(self) -> list[Block]:
        columns, count = self.columns, len(self.columns["n"])
        shown = {name: _SHOWN[name] for name in _SHOWN if name in columns}
        rows = [
            [
                " by ".join(shorten(text_of(columns[x][k]), 18) for x in ("first", "second")),
                *(format(columns[x][k], form).replace("nan", "") for x, (_, form) in shown.items()),
            ]
            for k in range(min(count, self.top))
        ]
        level = percent(self.confidence_level)
        which = f"The first {self.top} of {count:,} pairs" if count > self.top else "Each pair"
        found = np.count_nonzero(columns["qvalue"] <= _DISCOVERY_RATE)
        return [
            f"{which}, by the low end of the {level} interval for pi*{self._condition} "
            f"(seed {self.seed}).",
            Sheet("", ["", *(heading for heading, _ in shown.values())], rows),
            f"Pairs with a q-value up to {_DISCOVERY_RATE}: {found:,} of {count:,}. No more than "
            f"{_DISCOVERY_RATE:.0%} of them are expected to {_CLAIMS[self.model]}.",
        ]

    @property
    def _condition(self) -> str:
        model = "" if self.model == "independence" else " under a common odds ratio"
        return f"{model}, given {' and '.join(map(text_of, self.given))}" if self.given else ""

    def _saved(self) -> pd.DataFrame:
        frame = self.to_frame()
        return frame.assign(
            **{x: frame[x].map(text_of) for x in ("first", "second")}, seed=self.seed
        )

    def _record(self) -> dict[str, object]:
        names = {x: list(map(text_of, self.columns[x])) for x in ("first", "second")}
        return {
            **self.columns,
            **names,
            "confidence_level": self.confidence_level,
            "seed": self.seed,
        }
