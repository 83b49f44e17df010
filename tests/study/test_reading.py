import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from jaxrank1 import LogLinear
from jaxrank1.cli import main
from jaxrank1.models.options import ModelOptions
from jaxrank1.solver.batch import read_batch
from jaxrank1.study.reading import read_study
from jaxrank1.study.scenarios import Scenario

EXAMPLES = Path(__file__).parents[2] / "examples"
HAIR = pd.read_csv(EXAMPLES / "hair_eye.csv", index_col=0)
TOP = "seed = 1\nreplicates = 10\n"
NAMED = TOP + '[[scenario]]\nname = "a"\n'
SMALL = NAMED + "table = [[9, 2, 1], [3, 8, 2], [1, 4, 7]]\n"
LONG = NAMED + 'table = "ucb_admissions.csv"\ncount = "count"\n'


@pytest.fixture
def write(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "totals.csv").write_text("a,b\nx,10,20\ny,30,40\nz,40,60\n")

    def write(text, encoding="utf-8"):
        (tmp_path / "s.toml").write_bytes(text.encode(encoding))
        return tmp_path / "s.toml"

    return write


def test_a_file_inline_numbers_and_a_frame_are_the_same_study(write):
    text = NAMED.replace("10", "1e1") + 'table = "hair_eye.csv"\n'
    from_file = read_study(write(text.replace("\n", "\r\n"), "utf-8-sig"))
    assert from_file.scenarios[0].n == [592]
    assert from_file == read_study(write(NAMED + f"table = {HAIR.values.tolist()}\nn = 592"))
    scenario = {"name": "a", "table": HAIR, "n": np.array([592]), "replicates": 10}
    assert from_file == read_study({"seed": 1, "scenario": [scenario]})


def test_the_example_is_valid():
    assert read_study(EXAMPLES / "study.toml").rows == 301_500


@pytest.mark.parametrize(
    "model", ['groups = ["Admit", ["Gender"]]', 'rows = "Admit"\ncols = "Gender"']
)
def test_a_long_file_names_its_model_by_columns(write, model):
    [scenario] = read_study(write(f'{LONG}given = "Dept"\n{model}')).scenarios
    lines = pd.read_csv(EXAMPLES / "ucb_admissions.csv")
    expected = lines["count"].to_numpy().reshape(6, 2, 2).swapaxes(1, 2)
    assert (scenario.groups, scenario.given) == ([[1], [2]], [0])
    np.testing.assert_array_equal(scenario.table, expected)


def test_each_of_several_models_may_name_its_own_columns(write):
    models = (
        '[{groups = ["Admit", "Gender"], given = "Dept"}, {groups = [["Gender", "Dept"], "Admit"]}]'
    )
    [scenario] = read_study(write(f"{LONG}model = {models}")).scenarios
    assert np.shape(scenario.table) == (6, 2, 2)
    assert [(x["groups"], x["given"]) for x in scenario.model] == [
        ([[1], [2]], [0]),
        ([[2, 0], [1]], []),
    ]


def test_models_keep_their_pairs_scores_and_designs_once_the_labels_are_gone():
    table = pd.DataFrame(np.arange(9).reshape(3, 3), list("abc"), list("cab"))
    ordinal = {"model": "uniform-association", "scores": [1, 2, 5]}
    models = ["symmetry", ordinal, {"design": np.c_[:9]}]
    own = {"name": "a", "table": table, "replicates": 1, "model": models}
    [scenario] = read_study({"seed": 1, "scenario": own}).scenarios
    stored = Scenario(**json.loads(json.dumps(vars(scenario))))
    options = [{"model": "symmetry"}, ordinal, {"model": LogLinear(np.c_[:9])}]
    expected = [read_batch(table, ModelOptions(**x), None).problems[0].model for x in options]
    assert [x.describe((3, 3)) for x in stored.models.values()] == expected
    assert stored.table == table.values.tolist()


def test_a_scenarios_scores_go_to_the_models_that_take_them(write):
    shared = 'model = ["symmetry", "row-effects"]\nscores = [1, 2, 5]'
    own = 'model = ["symmetry", {model = "row-effects", scores = [1, 2, 5]}]'
    assert read_study(write(SMALL + shared)) == read_study(write(SMALL + own))


def test_a_list_of_one_is_that_value(write):
    listed = 'model = [{free = "diagonal"}]\ninterval = ["basic"]\nconfidence_level = [0.9]'
    plain = 'free = "diagonal"\ninterval = "basic"\nconfidence_level = 0.9'
    assert read_study(write(SMALL + listed)) == read_study(write(SMALL + plain))


def test_the_readers_notes_name_their_scenario(write, tmp_path):
    HAIR.assign(Total=HAIR.sum(axis=1)).to_csv(tmp_path / "margin.csv")
    with pytest.warns(UserWarning, match=r"Scenario 'a': margin\.csv: .*Total"):
        [scenario] = read_study(write(NAMED + 'table = "margin.csv"')).scenarios
    assert scenario.table == HAIR.values.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL.replace("replicates", "replicas"), "no key 'replicas'. Did you mean replicates?"),
        (SMALL + "intervall = 'basic'", "Scenario 'a': There is no key 'intervall'. Did you mean"),
        (SMALL + "seed = 2", "seed belongs above the first"),
        ("n = 5\n" + SMALL, "n belongs under a"),
        (SMALL.replace("seed = 1", ""), "needs a seed"),
        (SMALL.replace("seed = 1", "seed = true"), "seed must be a whole number"),
        (SMALL.replace("replicates = 10", ""), "replicates is missing"),
        (SMALL + "replicates = 5e9", "from 1 to 4,294,967,296"),
        (SMALL + "replicates = 2e6\npart_size = 1", "past the limit of 1,000,000"),
        (TOP, "at least one [[scenario]]"),
        (SMALL + SMALL.removeprefix(TOP), "same name"),
        (SMALL + "n = [10, 10]", "each once"),
        (SMALL + "n = []", "one or more"),
        (SMALL + "n = 2.5", "n must be a whole number"),
        (SMALL + "n = 1e7\ndtype = 'float32'", "past the limit of 1,000,000 for exact draws"),
        (SMALL + "n = [1,", "TOML"),
        (SMALL + "method = 'best'", "method must be one of"),
        (SMALL + "fixed = 'cols'", "fixed must be one of"),
        (SMALL + "interval = true", "interval must be one of"),
        (SMALL + "interval = 'basic'\nconfidence_level = 95", "such as 0.95"),
        (SMALL + "confidence_level = 0.9", "no effect without interval"),
        (SMALL + "test = 'yes'", "true or false"),
        (SMALL + "test = true\nn_resamples = 9", "no p-value reaches 0.05"),
        (
            SMALL + "interval = ['basic', 'basic']",
            "interval must list one or more values, each once",
        ),
        (SMALL + "interval = ['basic', 'bca']", "interval must be one of"),
        (SMALL + "interval = 'basic'\nconfidence_level = [0.9, 95]", "such as 0.95"),
        (
            SMALL + "test = true\nn_resamples = 50\nsignificance_level = [0.05, 0.01]",
            "reaches 0.01",
        ),
        (SMALL + "statistics = ['os.system']", "Each of statistics must be one of 'g2'"),
        (SMALL + "statistics = 'cramers_v'\nfree = 'diagonal'", "only for independence"),
        (SMALL + "model = []", "one or more models"),
        (SMALL + "model = ['independence', 'best']", "Model 2: model must be one of"),
        (SMALL + "model = ['independence', {}]", "called 'independence' too"),
        (SMALL + "model = [{fre = 'diagonal'}]", "Did you mean free?"),
        (SMALL + "model = [{n = 5}]", "n belongs outside the list of models"),
        (SMALL + "sheet = 'x'", "the table is not a file"),
        (NAMED + "table = [[1, 2], [3]]", "same length"),
        (NAMED + "table = [[1, 2], [3, -4]]", "negative"),
        (NAMED + "table = [[0.1, 0.2], [0.3, 0.4]]", "n = NUMBER"),
        (NAMED + "table = [[[1, 2], [3, 4]], [[1, 2], [3, 4]]]", "with groups or given"),
        (NAMED + "table = 'absent.csv'", "absent.csv"),
        (NAMED + "table = 'totals.csv'", 'totals = "drop"'),
        (LONG + "given = 'Dept'", "either with rows = NAME and cols = NAME, or with groups"),
        (LONG + "groups = ['Admit', 'Sex']", "'Sex'"),
    ],
)
def test_a_fault_is_named_before_any_work(write, out, text, message):
    result = CliRunner().invoke(main, ["study", str(write(text)), "--out", str(out)])
    assert result.exit_code == 1
    assert message in result.stderr
    assert not out.exists()


def test_a_model_that_goes_by_its_usual_name_keeps_it(write):
    strata = 'rows = "Admit"\ncols = "Gender"\ngiven = "Dept"\n'
    models = 'model = ["independence", "common-odds-ratio"]'
    [scenario] = read_study(write(LONG + strata + models)).scenarios
    assert list(scenario.models) == ["independence [1][2]", "common-odds-ratio"]
    assert scenario.model[1]["groups"] == [[1, 2], [1, 0], [2, 0]]
