"""A list of models, as `compare_models` and a study's scenario take it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxrank1.models.ordinal import SCORED_AXES
from jaxrank1.options import listed

MODEL_KEYS = ("model", "scores", "free", "groups", "given")


def own_keys(entry: object) -> dict[str, Any]:
    """An entry is what `model=` takes, or holds some of `MODEL_KEYS` and perhaps a name."""
    has_keys = isinstance(entry, Mapping) and not entry.keys() & {"design", "pairs"}
    return dict(entry) if has_keys else {"model": entry}  # type: ignore[call-overload]


def with_shared(
    models: Sequence[Mapping[str, Any]], shared: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """The shared keys hold where a model lacks its own, and scores only where it takes any."""
    scored = [str(model.get("model")) in SCORED_AXES for model in models]
    unscored = {**shared, "scores": None} if any(scored) else shared
    return [{**(shared if own else unscored), **x} for x, own in zip(models, scored, strict=True)]


def model_name(keys: Mapping[str, Any]) -> str:
    """What a model is called unless the user names it. Stored studies hold these names."""
    model, free, groups = (keys.get(key) for key in ("model", "free", "groups"))
    model = model.get("name", "log-linear") if isinstance(model, Mapping) else model
    kind = [] if model is None else [model if isinstance(model, str) else "log-linear"]
    terms = [] if groups is None else ["".join(f"[{_axes(x)}]" for x in listed(groups))]
    words = [" ".join(kind + terms) or "independence"]
    if free is not None:
        words.append("free diagonal" if _is_diagonal(free) else "free cells")
    if given := _axes(keys.get("given", ())):
        words.append(f"given {given}")
    return ", ".join(words)


def _axes(group: object) -> str:
    return ",".join(map(str, listed(group)))


def _is_diagonal(free: Any) -> bool:
    """A mask with labels may be in any order, so its own diagonal says nothing."""
    plain = isinstance(free, list | np.ndarray)
    return isinstance(free, str) or (plain and np.array_equal(free, np.eye(len(free))))
