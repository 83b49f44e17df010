"""What is said about two samples, and about several models of one."""

import numpy as np

from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.inference import number, table_report, unproven
from jaxrank1.display.intervals import Line, interval_note, sample_size
from jaxrank1.display.tidy import Tidy

_CLASSICAL = {"g2": ("G2", ",.1f"), "dissimilarity": ("D", ".3f")}


def samples_report(
    pairs: Tidy, samples: tuple[Tidy, Tidy], names: tuple[str, str], title: str, interval: str
) -> list[Block]:
    """`samples` has the tidy table of each one's bootstrap."""
    if pairs.shape:
        headings = ["pi* difference", *Line._fields[1:]]
        shown = dict(zip(Line.columns("pi_star_difference"), headings, strict=True))
        pairs = pairs.with_columns({"p": np.vectorize(_pvalue, otypes=[str])(pairs["pvalue"])})
        title += f" Each difference is {names[0]} less {names[1]}, and that of pi is its negative."
        return [*table_report(pairs, title, shown | {"p": "p-value"}), interval_note(interval)]
    rows = [
        [f"pi* of {name}", number(own["n"]), *(number(own[x]) for x in Line.columns("pi_star"))]
        for name, own in zip(names, samples, strict=True)
    ]
    rows += [
        [f"difference in {text}", "", *(number(pairs[x]) for x in Line.columns(name))]
        for name, text in (("pi_star_difference", "pi*"), ("pi_difference", "pi"))
    ]
    verdict = (
        f"Each difference is {names[0]} less {names[1]}. "
        f"The p-value for no difference is {_pvalue(pairs['pvalue'].item())}."
    )
    designs = [
        x
        for name, own in zip(names, samples, strict=True)
        for x in sample_size(own, f"Sample {name}")
    ]
    sheet = Sheet("", ["", "n", *Line._fields], rows)
    return [title, sheet, verdict, *designs, interval_note(interval), *unproven(pairs)]


def models_report(models: Tidy, sample: Tidy, title: str, interval: str) -> list[Block]:
    """`sample` is the tidy table of any one model's bootstrap."""

    def cells(name: str, k: int) -> list[str]:
        estimate, adjusted, low, high = (x[k] for x in Line.of(models, name))
        if np.isnan(estimate):
            return [""] * 3
        return [f"{estimate:z.4f}", f"{adjusted:z.4f}", f"{low:z.4f} to {high:z.4f}"]

    names, freedom, pvalue = models.names(), models["degrees_of_freedom"], models["pvalue"]
    classical = {
        title: [format(x, form) for x in models[column]]
        for column, (title, form) in _CLASSICAL.items()
        if not np.isnan(models[column]).all()
    }
    fits = [
        [name, number(freedom[k]), *others, *cells("pi_star", k), _pvalue(pvalue[k])]
        for k, (name, *others) in enumerate(zip(names, *classical.values(), strict=True))
    ]
    gains = [[name, *cells("gain", k)] for k, name in enumerate(names)][1:]
    header = [
        f"n = {number(sample['n'])}",
        "df",
        *classical,
        "pi*",
        "adjusted",
        "interval",
        "p-value",
    ]
    gained = Sheet(
        "How far each model lowers pi* from the line before",
        ["", "gain", "adjusted", "interval"],
        gains,
    )
    return [
        title,
        Sheet("", header, fits),
        *[gained] * bool(gains),
        *sample_size(sample),
        "D is the index of dissimilarity. Each p-value tests that its model holds in full. "
        + interval_note(interval),
        *unproven(models),
    ]


def _pvalue(value: float) -> str:
    return "<0.0001" if value < 1e-4 else f"{value:.4f}"
