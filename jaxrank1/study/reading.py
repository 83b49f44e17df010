"""From a TOML file, or a dict with the same keys, to a checked `Study`."""

import contextlib
import dataclasses
import difflib
import os
import tomllib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from jaxrank1.inference.model_list import MODEL_KEYS, own_keys, with_shared
from jaxrank1.inference.samples import MAX_DRAWS, read_samples
from jaxrank1.messages import in_toml, one_of, quote, spelled
from jaxrank1.models.options import ModelOptions
from jaxrank1.options import Method, Precision, Shorthand, StatisticName, listed, whole_number
from jaxrank1.solver.batch import read_batch
from jaxrank1.study.scenarios import Scenario, Study, stored_name
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.named_axes import read_model
from jaxrank1.tables.read import TableFile
from jaxrank1.tables.survey import Survey

MAX_PART_SIZE = 2**24
MAX_RESAMPLES = 10**7

_SHARED_KEYS = ("replicates", "part_size")
_STUDY_KEYS = ("seed", "scenario", *_SHARED_KEYS)
_OWN_KEYS = tuple(field.name for field in dataclasses.fields(Scenario))
_FILE_KEYS = tuple(f.name for f in dataclasses.fields(TableFile) if f.name not in ("path", "by"))
_SCENARIO_KEYS = _OWN_KEYS + _FILE_KEYS
_LIMITS = {"replicates": MAX_DRAWS, "part_size": MAX_PART_SIZE, "n_resamples": MAX_RESAMPLES}
_SEVERAL = {"method", "interval", "confidence_level", "significance_level"}
# Each of these keys means something only beside one of the others.
_NEEDS = {
    "confidence_level": ("interval",),
    "alternative": ("interval",),
    "significance_level": ("test",),
    "n_resamples": ("interval", "test"),
}

Source = str | os.PathLike[str] | Mapping[str, Any]


def read_study(source: Source) -> Study:
    """Table files are relative to the study's file, or for a dict to the working folder."""
    if isinstance(source, Mapping):
        return _study(source, Path())
    path = Path(source).expanduser()
    with about(str(source)):
        try:
            return _study(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise ValueError(f"A study is a TOML file in UTF-8, but this is not: {error}") from None


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Put `subject` before errors and notes, and spell their options as the keys of a study."""
    try:
        with spelled(in_toml), warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            yield
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from None
    for note in notes:
        warnings.warn(f"{subject}: {note.message}", note.category, stacklevel=3)


def _study(keys: Mapping[str, Any], folder: Path) -> Study:
    _refuse_unknown(keys, _STUDY_KEYS, _SCENARIO_KEYS, "under a [[scenario]] line")
    if "seed" not in keys:
        raise ValueError("A study needs a seed, such as seed = 1, so that it can be carried on.")
    seed = whole_number("seed", keys["seed"], 0, 2**63 - 1)
    given = keys.get("scenario")
    given = [given] if isinstance(given, Mapping) else given
    if not (given and np.iterable(given) and all(isinstance(x, Mapping) for x in given)):
        raise ValueError("A study needs at least one [[scenario]], with a name and a table.")
    shared = {key: keys[key] for key in _SHARED_KEYS if key in keys}
    scenarios: list[Scenario] = []
    for number, own in enumerate(given, 1):
        with about(f"Scenario {quote(own['name']) if 'name' in own else number}"):
            scenarios.append(_scenario(shared | dict(own), folder))
            if scenarios[-1].name in (earlier.name for earlier in scenarios[:-1]):
                raise ValueError("An earlier scenario has the same name.")
    return Study(seed, tuple(scenarios))


def _scenario(keys: dict[str, Any], folder: Path) -> Scenario:
    _refuse_unknown(keys, _SCENARIO_KEYS, _STUDY_KEYS, "above the first [[scenario]] line")
    keys = {key: value for key, value in keys.items() if value is not None}
    for key in ("name", "table", "replicates"):
        if key not in keys:
            raise ValueError(f"The key {key} is missing.")
    _name(keys["name"])
    for key in _LIMITS.keys() & keys:
        keys[key] = whole_number(key, keys[key], 2 if key == "n_resamples" else 1, _LIMITS[key])
    if "dtype" in keys:
        one_of("dtype", keys["dtype"], get_args(Precision))
    for key in _SEVERAL & keys.keys():
        values = _each_once(key, keys[key])
        keys[key] = values if len(values) > 1 else values[0]
    if "statistics" in keys:
        keys["statistics"] = _each_once("statistics", keys["statistics"], least=0)
    reading = {key: keys.pop(key) for key in _FILE_KEYS if key in keys}
    models = _models(keys)
    scenario = Scenario(**keys | _table(keys, models, reading, folder))
    _check_analyses(scenario, keys)
    return scenario


def _each_once(key: str, value: object, least: int = 1) -> list[Any]:
    """The values of a key that takes one or a list, as JSON can hold them."""
    given = value if isinstance(value, list | tuple | np.ndarray) else [value]
    values = [x.item() if isinstance(x, np.generic) else x for x in given]
    if len(values) < least or len(set(map(repr, values))) < len(values):
        raise ValueError(f"{key} must list one or more values, each once, but got {value!r}.")
    return values


def _models(keys: dict[str, Any]) -> list[dict[str, Any]]:
    """Take out the keys of each model. Those of the scenario hold where it lacks its own."""
    shared = {key: keys.pop(key) for key in MODEL_KEYS if key in keys}
    value = shared.pop("model", "independence")
    models = [own_keys(x) for x in (value if isinstance(value, list | tuple) else [value])]
    if not models:
        raise ValueError("model must list one or more models.")
    for own in models:
        _refuse_unknown(own, ("name", *MODEL_KEYS), _SCENARIO_KEYS, "outside the list of models")
    return with_shared(models, shared)


def _table(
    keys: dict[str, Any], models: list[dict[str, Any]], reading: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """The table's numbers, its models and its sample sizes, from a file or as they stand."""
    table, n = keys["table"], keys.get("n")
    if isinstance(table, Survey):
        raise ValueError("A study draws simple random samples. simulate keeps a survey's design.")
    if not isinstance(table, str | os.PathLike):
        if unused := sorted(reading.keys() - {"totals"}):
            raise ValueError(f"{unused[0]} says how to read a file, but the table is not a file.")
        return _settled(table, models, n, reading.get("totals"))
    for key, value in reading.items():
        if not (isinstance(value, str) or key == "missing_codes" or (key, value) == ("count", 1)):
            raise ValueError(f"{key} must be text in quotes, but got {value!r}.")
    path = folder / Path(table).expanduser()
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    with about(str(table)):
        file, (first, *others) = TableFile(path, **reading), models
        found, groups, given = read_model(file, first.get("groups"), first.get("given", ()))
        return _settled(found, [first | {"groups": groups, "given": given}, *others], n, None)


def _settled(
    table: Tables, models: list[dict[str, Any]], n: object, totals: Totals | None
) -> dict[str, Any]:
    """One spelling for each key, so that equal studies compare equal.

    The models are settled here, while the labels can still place their axes and free cells.
    """
    stored = {}
    for number, own in enumerate(models, 1):
        with about(f"Model {number}") if len(models) > 1 else contextlib.nullcontext():
            options = ModelOptions(**{key: own[key] for key in MODEL_KEYS if key in own})
            batch = read_batch(table, options, totals)
            if batch.shape:
                raise ValueError(
                    "A scenario has one table, but this is a batch of them. Name the model of a "
                    "multi-way array with groups or given."
                )
            [(found, model)] = batch.inputs
            table, totals = found, None
            usual = own["model"] if own.get("model") in get_args(Shorthand) else None
            name = _name(own.get("name", usual or stored_name(model.stored())))
            if name in stored:
                raise ValueError(f"An earlier model is called {quote(name)} too. Give each a name.")
            stored[name] = model.stored()
    counted = read_samples(found, options, None if n is None else 1).samples[0].n
    sizes = [whole_number("n", x, 1, 2**53) for x in _each_once("n", counted if n is None else n)]
    settled = {"table": found.values.astype(float).tolist(), "n": _each_once("n", sizes)}
    if len(stored) == 1:
        return settled | stored[name]
    return settled | {"model": [{"name": name, **keys} for name, keys in stored.items()]}


def _name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"name must be some text in quotes, but got {name!r}.")
    return name


def _check_analyses(scenario: Scenario, keys: dict[str, Any]) -> None:
    if not isinstance(scenario.test, bool):
        raise ValueError(f"test must be true or false, but got {scenario.test!r}.")
    for name in scenario.statistics:
        one_of("Each of statistics", name, get_args(StatisticName))
    for method in listed(scenario.method):
        one_of("method", method, get_args(Method))
    inferred = {"interval": scenario.requests, "test": scenario.test}
    for key, others in _NEEDS.items():
        if key in keys and not any(inferred[other] for other in others):
            raise ValueError(f"{key} has no effect without {' or '.join(others)}.")
    for level in listed(scenario.significance_level):
        if not (isinstance(level, float) and 0 < level <= 0.5):
            raise ValueError(
                f"significance_level must be above 0 and at most 0.5, but got {level!r}."
            )
        if scenario.test and 1 / (scenario.n_resamples + 1) > level:
            raise ValueError(
                f"With n_resamples = {scenario.n_resamples}, no p-value reaches {level}."
            )


def _refuse_unknown(
    keys: Mapping[str, Any], known: Sequence[str], misplaced: Sequence[str], home: str
) -> None:
    for key in keys:
        if key in known:
            continue
        if key in misplaced:
            raise ValueError(f"The key {key} belongs {home}.")
        close = difflib.get_close_matches(str(key).lower(), known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(known)}."
        raise ValueError(f"There is no key {quote(key)}. {hint}")
