"""What is said about the fit of a multi-way array."""

from typing import Any

import numpy as np

from jaxrank1.display.blocks import Block, Sheet
from jaxrank1.display.report import headline, stack_report
from jaxrank1.display.view import count_texts, largest_cells, table_names
from jaxrank1.tables.labels import Labels

_MOST_LINES = 60
_MOST_RESIDUALS = 12


def multiway_report(fit: Any, labels: Labels | None) -> list[Block]:
    model = fit.description
    labels = labels or Labels.numbered(fit.table.shape)
    names = [
        f"axis {axis}" if name is None else str(name)
        for axis, name in enumerate(labels.names[-len(model.shape) :])
    ]
    groups = [" x ".join(names[axis] for axis in group) for group in model.groups]
    subject = f"{', '.join(groups[:-1])} and {groups[-1]}"
    given = [names[axis] for axis in model.given]
    claim = (
        f"{subject} can be {'mutually ' * (len(groups) > 2)}independent"
        + f" given {' and '.join(given)}" * bool(given)
    )
    if np.ndim(fit.pi):
        return stack_report(fit, labels, claim)
    if np.isnan(fit.pi):
        return ["pi = NaN: the table is invalid."]
    blocks: list[Block] = [headline(fit, claim)]
    if given and model.strata <= _MOST_LINES:
        strata = Labels(tuple(labels.levels[axis] for axis in model.given), tuple(given))
        pairs = zip(table_names(fit.stratum_pi.shape, strata), fit.stratum_pi.flat, strict=True)
        rows = [[name, "empty" if np.isnan(pi) else f"{pi:.6f}"] for name, pi in pairs]
        blocks.append(
            Sheet("Strata", [", ".join(given), "pi" if fit.certified else "pi at least"], rows)
        )
    return blocks + _largest_residuals(fit, labels, names)


def _largest_residuals(fit: Any, labels: Labels, names: list[str]) -> list[Block]:
    largest = float(fit.table.max())
    parts = np.stack([np.ravel(fit.model), np.ravel(fit.residual)], 1)
    total = float((fit.table / largest).sum())
    cells = [k for k, _ in largest_cells(parts[:, 1:] / largest, total, _MOST_RESIDUALS)]
    texts = [labels.texts(axis) for axis in range(fit.table.ndim)]
    rows = [
        [
            *(text[i] for text, i in zip(texts, np.unravel_index(k, fit.table.shape), strict=True)),
            *counts,
        ]
        for k, counts in zip(cells, count_texts(parts[cells], largest), strict=True)
    ]
    return [Sheet("Largest residuals", [*names, "model", "residual"], rows)] if rows else []
