"""What is said about a fit, for a terminal and a notebook alike."""

import numpy as np

from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.view import (
    Bounded,
    FitLike,
    bracket,
    count_texts,
    largest_cells,
    model_name,
    shares,
    table_names,
)
from jaxrank1.tables.labels import Labels

_LARGEST_SHOWN = 60  # Rows, columns or tables.
_MOST_MARKED = 12
_TWO_WAY = "rows and columns can be independent"


def fit_report(fit: FitLike, labels: Labels | None) -> list[Block]:
    if np.ndim(fit.pi):
        return stack_report(fit, labels)
    if np.isnan(fit.pi):
        return ["pi = NaN: the table is invalid."]
    model, residual = np.asarray(fit.model), np.asarray(fit.residual)
    labels = labels or Labels.numbered(model.shape)
    return [headline(fit), *_tables(fit, model, residual, labels)]


def headline(fit: Bounded, claim: str = _TWO_WAY) -> str:
    pi, star = shares(fit.pi, fit.upper_bound, fit.certified)
    share = bracket(float(fit.pi), float(fit.upper_bound), fit.certified, 1, 100)
    if fit.certified:
        meaning = (
            f"In at most {share} of the population {claim}, "
            f"which leaves {1 - fit.pi:.1%} outside.\nThe optimum is proven: certified"
        )
    else:
        meaning = (
            f"The largest share of the population in which {claim} "
            f"lies in the range {share}.\nThe optimum is not proven, and what follows is the best "
            "split found: not certified"
        )
    return (
        f"pi  = {pi}  (largest independent share)\n"
        f"pi* = {star}  (mixture index of fit, 1 - pi)\n"
        f"{meaning} (method: {fit.method}).{_free_cells(fit)}"
    )


def _free_cells(fit: Bounded) -> str:
    return "" if fit.free is None else "\nThe free cells are fitted exactly, and count towards pi."


def _tables(fit: FitLike, model: np.ndarray, residual: np.ndarray, labels: Labels) -> list[Block]:
    rows, columns = labels.texts(0), labels.texts(1)
    corner = " \\ ".join(str(name) for name in labels.names if name is not None)
    largest = float((model + residual).max())
    with np.errstate(over="ignore"):
        inside, outside = model.sum(), residual.sum()
        total = inside + outside
    marked = largest_cells(residual / largest, float(total / largest), _MOST_MARKED)
    [[inside_text, outside_text]] = count_texts(np.array([[inside, outside]]), largest)

    if max(model.shape) > _LARGEST_SHOWN:
        parts = np.array([[model[at], residual[at]] for at in marked])
        lines = [
            [rows[i], columns[j], *texts]
            for (i, j), texts in zip(marked, count_texts(parts, largest), strict=True)
        ]
        size = f"The table is {len(rows):,} x {len(columns):,}, too large to show."
        header = ["row", "column", "independent", "residual"]
        return [size, Sheet("Largest residuals", header, lines)] if lines else [size]

    fitted = zip(rows, count_texts(model, largest), np.asarray(fit.r), strict=True)
    left = zip(rows, count_texts(residual, largest), strict=True)
    return [
        Sheet(
            f"{model_name(fit)}: {inside_text} of {total:,.10g}, with the factors r and s",
            [corner, *columns, "r"],
            [
                *([label, *cells, f"{r:.4f}"] for label, cells, r in fitted),
                ["s", *(f"{s:.4f}" for s in np.asarray(fit.s)), ""],
            ],
        ),
        Sheet(
            f"Residual: {outside_text}{', with * on the largest' if marked else ''}",
            [corner, *columns],
            [[label, *cells] for label, cells in left],
            frozenset((i, j + 1) for i, j in marked),
        ),
    ]


def stack_report(fit: Bounded, labels: Labels | None, claim: str = _TWO_WAY) -> list[Block]:
    pi, upper, certified = (np.ravel(x) for x in (fit.pi, fit.upper_bound, fit.certified))
    valid = ~np.isnan(pi)
    invalid = f" Empty or invalid, with no pi: {(~valid).sum():,}." if not valid.all() else ""
    opening = (
        f"Tables: {len(pi):,}. Certified (optimum proven): {certified.sum():,}.{invalid} "
        f"Method: {fit.method}.\n"
        f"pi is the largest share of a table's population in which {claim}, "
        f"and pi* = 1 - pi is the mixture index of fit.{_free_cells(fit)}"
    )
    if not valid.any():
        return [opening]
    if len(pi) <= _LARGEST_SHOWN:
        names = table_names(np.shape(fit.pi), labels)
        lines = [
            [name, *shares(*result), "yes" if result[2] else "no"]
            for name, *result in zip(names, pi, upper, certified, strict=True)
        ]
        group = str(labels.names[0] or "table") if labels else "table"
        return [opening, Sheet("", [group, "pi", "pi*", "certified"], lines)]

    proven = bool(certified[valid].all())
    bounds = pi[valid], np.where(certified, pi, upper)[valid]
    low, high = ([x.mean(), *np.quantile(x, [0, 0.025, 0.5, 0.975, 1])] for x in bounds)
    names = ["mean", "lowest pi", "2.5%", "median", "97.5%", "highest pi"]
    lines = [[name, *shares(a, b, proven)] for name, a, b in zip(names, low, high, strict=True)]
    return [opening, Sheet("", ["", "pi", "pi*"], lines)]
