"""`help()` is enough for each public name, and a type checker knows them all."""

import dataclasses
import doctest
import inspect
import re

import numpy as np
import pytest

import jaxrank1

PUBLIC = {name: getattr(jaxrank1, name) for name in jaxrank1.__all__}
CALLS = {name: x for name, x in PUBLIC.items() if inspect.isfunction(x)}
CALLS["multilogit.fit"] = jaxrank1.multilogit.fit
RESULTS = {name: x for name, x in PUBLIC.items() if hasattr(x, "to_frame")}


@pytest.mark.parametrize("name", CALLS | RESULTS)
def test_the_example_in_the_docstring_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc((CALLS | RESULTS)[name])
    example = doctest.DocTestParser().get_doctest(
        text, {"jaxrank1": jaxrank1, "np": np}, name, "", 0
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_typed_and_names_its_errors(name):
    signature = inspect.signature(CALLS[name])
    assert "Raises:" in CALLS[name].__doc__
    for annotation in (
        signature.return_annotation,
        *(x.annotation for x in signature.parameters.values()),
    ):
        assert annotation is not inspect.Parameter.empty
        assert not re.fullmatch(r"(typing\.)?Any", str(annotation))


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_describes_its_fields(name):
    for field in dataclasses.fields(RESULTS[name]):
        assert field.name.startswith("_") or re.search(rf"\b{field.name}\b", RESULTS[name].__doc__)


def test_type_checkers_see_the_names_that_load():
    declared = re.findall(r"import \w+ as (\w+)", inspect.getsource(jaxrank1))
    assert sorted(declared) == dir(jaxrank1)
