"""Naming a model: labels, scores, the command line, and mistakes."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from jaxrank1 import LogLinear, solve, solve_multiway
from jaxrank1.cli import main
from jaxrank1.models.options import ModelOptions
from jaxrank1.tables.labels import Labels
from tests.models import designs
from tests.models.designs import NO_THREE_WAY
from tests.oracles import EXAMPLES, HAIR_EYE

FRAME = pd.DataFrame(HAIR_EYE, list("abcd"), list("abcd"))
SHUFFLED = FRAME[list("bdac")]
SCORES = {"d": 9, "c": 4, "b": 2, "a": 1}


@pytest.mark.parametrize("model", ["symmetry", "quasi-symmetry", "uniform-association"])
def test_rows_and_columns_pair_by_label(model):
    expected, found = solve(FRAME, model=model), solve(SHUFFLED, model=model)
    pd.testing.assert_frame_equal(found.model[list("abcd")], expected.model)
    assert found.parameters == pytest.approx(expected.parameters)
    labels = Labels((list("abcd"), list("bdac")), (None, None))
    stored = json.loads(json.dumps(ModelOptions(model).describe((4, 4), labels).stored()))
    assert ModelOptions(**stored).describe((4, 4)) == ModelOptions(model).describe((4, 4), labels)


@pytest.mark.parametrize(
    "scores", [SCORES, pd.Series(SCORES), [1, 2, 4, 9], (SCORES, [2, 9, 1, 4])]
)
def test_scores_go_by_label_and_are_reported(scores):
    fit = solve(SHUFFLED, model="uniform-association", scores=scores)
    matrix = designs.two_way((4, 4), lambda i, j: {"β": SCORES["abcd"[i]] * SCORES["abcd"[j]]})
    assert fit.pi == pytest.approx(designs.true_pi([HAIR_EYE], matrix)[0])
    assert "Scores of the columns, in order: a = 1, b = 2, c = 4, d = 9." in repr(fit)
    assert "independen" not in repr(fit).lower()


def test_a_design_takes_as_many_axes_as_it_has_cells_for():
    arrays = designs.awkward((2, 2, 4))
    model = LogLinear(designs.no_three_way((2, 2, 4)))
    expected = solve_multiway(arrays, NO_THREE_WAY).pi
    np.testing.assert_allclose(solve(arrays, model=model).pi, expected)
    np.testing.assert_allclose(
        solve_multiway(arrays[-3:-1], given=0, model=model).stratum_pi, expected[-3:-1]
    )


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_one_variable_against_a_fixed_distribution(form):
    counts, law = [31, 17, 12, 9, 8, 7, 6, 5, 9], np.log10(1 + 1 / np.arange(1, 10))
    fit = solve(form(counts), model=LogLinear(np.ones(9), np.log(law)))
    assert fit.pi == pytest.approx((counts / law).min() / sum(counts))


def test_the_diagonal_of_an_array_is_that_of_its_square_axes():
    mask = ModelOptions(free="diagonal", groups=NO_THREE_WAY).describe((3, 2, 3)).mask
    assert (mask == np.eye(3)[:, None]).all()


def test_a_labelled_mask_is_placed_on_joined_axes():
    labels = Labels((["m", "f"], ["y", "o"], ["u", "v"]), ("sex", "age", "vote"))
    rows = pd.MultiIndex.from_product([["f", "m"], ["y", "o"]])
    free = pd.DataFrame([[1, 0], [0, 0], [0, 0], [0, 0]], rows, ["v", "u"])
    mask = ModelOptions(free=free, groups=[(0, 1), 2]).describe((2, 2, 2), labels).mask
    assert np.argwhere(mask).tolist() == [[2, 1]]


def test_the_command_line(tmp_path):

    def pi(*words):
        result = CliRunner().invoke(main, ["fit", *map(str, words), "--json"])
        return json.loads(result.stdout)["pi"] if result.exit_code == 0 else result.output

    table, matrix = EXAMPLES / "hair_eye.csv", designs.two_way((4, 4), lambda i, j: {"β": i * j**2})
    expected = pytest.approx(designs.true_pi([HAIR_EYE], matrix)[0])
    ordinal = ["--model", "uniform-association", "--scores", "0,1,2,3", "--scores"]
    assert pi(table, *ordinal, "0,1,4,9") == expected
    assert "numbers between commas" in pi(table, *ordinal, "a,b")
    pd.DataFrame(matrix).assign(offset=matrix[:, 2]).to_csv(tmp_path / "design.csv")
    assert pi(table, "--model", tmp_path / "design.csv") == expected
    assert "must be one of" in pi(table, "--model", "symetry")
    assert "absent.csv" in pi(table, "--model", "absent.csv")
    groups = ["--groups", "Admit,Gender", "--groups", "Admit,Dept", "--groups", "Gender,Dept"]
    assert pi(EXAMPLES / "ucb_admissions.csv", *groups, "--count", "count") == pytest.approx(
        0.978933
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (HAIR_EYE, {"model": "symetry"}, "model must be one of"),
        (HAIR_EYE, {"model": np.ones((16, 2))}, "or a LogLinear"),
        (HAIR_EYE[:3], {"model": "symmetry"}, "square table"),
        (FRAME.rename(columns={"d": "z"}), {"model": "symmetry"}, "'d'"),
        (HAIR_EYE, {"model": "symmetry", "scores": [1, 2, 3, 4]}, "only for the models"),
        (HAIR_EYE[:3], {"model": "uniform-association", "scores": [1, 2, 3]}, "4 columns"),
        (HAIR_EYE, {"model": "row-effects", "scores": [1, 1, 1, 1]}, "not all equal"),
        (HAIR_EYE, {"model": "row-effects", "scores": [1, 2, np.nan, 4]}, "finite"),
        (HAIR_EYE, {"model": "row-effects", "scores": "abcd"}, "must be numbers"),
        (HAIR_EYE, {"model": "row-effects", "scores": SCORES}, "no labels"),
        (FRAME, {"model": "row-effects", "scores": {"a": 1, "b": 2}}, "'c', 'd'"),
        (HAIR_EYE, {"model": LogLinear(np.ones((15, 2)))}, "15 rows.* 16 cells"),
        (HAIR_EYE, {"model": "symmetry", "method": "levin"}, "For this model, method"),
        (HAIR_EYE, {"model": "symmetry", "dtype": "float32"}, "float64"),
        (np.ones((3, 3, 3)), {"model": "symmetry"}, "for two-way tables"),
        (np.ones((3, 3, 3)), {"free": "diagonal"}, "exactly two of its axes"),
        (np.ones((3, 3, 3)), {"groups": [(0, 0), (1, 2)]}, "axis 0 once, not 2"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        solve_multiway(table, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[[1, 2], [3, np.inf]]], r"design must be finite, but has inf at \[1, 1\]"),
        ([np.ones((4, 1)), [0, 0, -np.inf, 0]], "offset must be finite"),
        ([np.ones((4, 1)), [0, 0, 0]], "each of the design's 4 rows"),
        ([np.ones((2, 2, 2))], "must be a matrix"),
        ([[[1, 2], [3]]], "rectangular"),
        ([[["a"], ["b"]]], "real numbers"),
    ],
)
def test_a_bad_design_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        LogLinear(*arguments)


def test_quasi_independence_frees_the_diagonal_or_the_cells_given():
    assert solve(SHUFFLED, model="quasi-independence").pi == solve(SHUFFLED, free="diagonal").pi
    mask = np.eye(4, k=1, dtype=bool)
    assert (solve(HAIR_EYE, model="quasi-independence", free=mask).free == mask).all()


def test_a_common_odds_ratio_by_name_and_a_dict_of_tables_with_strata():
    lines = pd.read_csv(EXAMPLES / "ucb_admissions.csv")
    counts = lines.groupby(["Admit", "Gender", "Dept"])["count"].sum()
    both = {"once": counts, "twice": 2 * counts}
    assert solve_multiway(both, given="Dept").pi.round(6).tolist() == [0.978032] * 2
    assert solve_multiway(list(both.values()), given=-1).pi.shape == (2,)
    assert solve_multiway(both).pi == pytest.approx([solve_multiway(counts).pi] * 2)
    assert solve_multiway(pd.concat(both), given="Dept").pi.shape == ()  # It is one array.
    common = solve_multiway(both, given="Dept", model="common-odds-ratio")
    assert common.pi == pytest.approx([solve_multiway(counts, NO_THREE_WAY).pi] * 2)
    assert common.parameters["odds ratio of Admit and Gender"].round(2).tolist() == [1.09] * 2
    with pytest.raises(ValueError, match="needs strata"):
        solve(HAIR_EYE, model="common-odds-ratio")
