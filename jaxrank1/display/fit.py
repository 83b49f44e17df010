"""What is said about a fit under any model, for a terminal and a notebook alike."""

from collections.abc import Sequence

import numpy as np

from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.numbers import bracket, count_texts, largest_cells, shares
from jaxrank1.display.tidy import Tidy

_LARGEST_SHOWN = 60  # Rows, columns, strata or tables.
_MOST_MARKED = 12
_MOST_PARAMETERS = 20


def headline(table: Tidy, name: str, claim: str, notes: Sequence[str]) -> str:
    pi, upper_bound, certified = (table[x].item() for x in ("pi", "pi_upper_bound", "certified"))
    pi_text, star_text = shares(pi, upper_bound, certified)
    share = bracket(float(pi), float(upper_bound), certified, 1, 100)
    if certified:
        meaning = (
            f"In at most {share} of the population {claim}, "
            f"which leaves {1 - pi:.1%} outside.\nThe optimum is proven: certified"
        )
    else:
        meaning = (
            f"The largest share of the population in which {claim} "
            f"lies in the range {share}.\nThe optimum is not proven, and what follows is the best "
            "split found: not certified"
        )
    lines = [
        f"pi  = {pi_text}  (largest {name})",
        f"pi* = {star_text}  (mixture index of fit, 1 - pi)",
        f"{meaning} (method: {table['method']}).",
    ]
    return "\n".join([*lines, *notes])


def strata_sheet(strata: Tidy, certified: bool) -> list[Block]:
    if not strata.shape or len(strata) > _LARGEST_SHOWN:
        return []
    pairs = zip(strata.names(), strata["pi"].flat, strict=True)
    rows = [[name, "empty" if np.isnan(pi) else f"{pi:.6f}"] for name, pi in pairs]
    header = [", ".join(map(str, strata.keys.names)), "pi" if certified else "pi at least"]
    return [Sheet("Strata", header, rows)]


def parameter_sheet(strata: Tidy) -> list[Block]:
    """A line for each parameter, and a column for each stratum."""
    names = list(strata.columns)
    if not names or len(strata) > _MOST_PARAMETERS:
        return []
    rows = [
        [name, *("undetermined" if np.isnan(x) else f"{x:.5g}" for x in strata[name].flat)]
        for name in names[:_MOST_PARAMETERS]
    ]
    title = "Parameters of the fitted part"
    if len(rows) < len(names):
        title = f"{title}: the first {len(rows)} of {len(names):,}"
    header = strata.names() if strata.shape else ["value"]
    return [Sheet(title, ["", *header], rows)]


def cell_sheets(cells: Tidy, axes: Sequence[str], part: str, margins: str) -> list[Block]:
    """A small two-way table in full, and of any other its largest residuals."""
    model, residual = cells["model"], cells["residual"]
    texts = [cells.keys.texts(axis) for axis in range(model.ndim)]
    largest = float((model + residual).max())
    marked = largest_cells(residual / largest, ((model + residual) / largest).sum(), _MOST_MARKED)
    if model.ndim > 2 or max(model.shape) > _LARGEST_SHOWN:
        counts = count_texts(np.array([[model[at], residual[at]] for at in marked]), largest)
        lines = [
            [*(text[k] for text, k in zip(texts, at, strict=True)), *own]
            for at, own in zip(marked, counts, strict=True)
        ]
        size = " x ".join(f"{size:,}" for size in model.shape)
        sheet = Sheet("Largest residuals", [*axes, "model", "residual"], lines)
        return [f"The table is {size}, too large to show."] * (model.ndim == 2) + [sheet] * bool(
            lines
        )

    rows, columns = texts
    header = [" \\ ".join(str(name) for name in cells.keys.names if name is not None), *columns]
    with np.errstate(over="ignore"):
        inside, outside = model.sum(), residual.sum()
        total = inside + outside
    [[inside_text, outside_text]] = count_texts(np.array([[inside, outside]]), largest)
    fitted, left = (
        [[label, *own] for label, own in zip(rows, count_texts(x, largest), strict=True)]
        for x in (model, residual)
    )
    title, margin = f"{part}: {inside_text} of {total:,.10g}", []
    if "r" in cells.columns:
        title, margin = f"{title}, with the {margins} r and s", ["r"]
        fitted = [[*line, f"{r:.4f}"] for line, r in zip(fitted, cells["r"][:, 0], strict=True)]
        fitted.append(["s", *(f"{s:.4f}" for s in cells["s"][0]), ""])
    return [
        Sheet(title, header + margin, fitted),
        Sheet(
            f"Residual: {outside_text}{', with < on the largest' if marked else ''}",
            header,
            left,
            frozenset((i, j + 1) for i, j in marked),
        ),
    ]


def batch_report(tables: Tidy, method: str, claim: str, notes: Sequence[str]) -> list[Block]:
    pi, upper, certified = (tables[x].ravel() for x in ("pi", "pi_upper_bound", "certified"))
    valid = ~np.isnan(pi)
    invalid = f" Empty or invalid, with no pi: {(~valid).sum():,}." if not valid.all() else ""
    opening = "\n".join(
        [
            f"Tables: {len(pi):,}. Certified (optimum proven): {np.count_nonzero(certified):,}."
            f"{invalid} Method: {method}.",
            f"pi is the largest share of a table's population in which {claim}, "
            "and pi* = 1 - pi is the mixture index of fit.",
            *notes,
        ]
    )
    if not valid.any():
        return [opening]
    if len(pi) <= _LARGEST_SHOWN:
        lines = [
            [name, *shares(*result), "yes" if result[2] else "no"]
            for name, *result in zip(tables.names(), pi, upper, certified, strict=True)
        ]
        return [opening, Sheet("", [tables.heading, "pi", "pi*", "certified"], lines)]

    proven = bool(certified[valid].all())
    bounds = pi[valid], np.where(certified, pi, upper)[valid]
    low, high = ([x.mean(), *np.quantile(x, [0, 0.025, 0.5, 0.975, 1])] for x in bounds)
    names = ["mean", "lowest pi", "2.5%", "median", "97.5%", "highest pi"]
    lines = [[name, *shares(a, b, proven)] for name, a, b in zip(names, low, high, strict=True)]
    return [opening, Sheet("", ["", "pi", "pi*"], lines)]
