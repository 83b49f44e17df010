import numpy as np
import pandas as pd
import pytest

from jaxrank1.tables.intake import intake
from jaxrank1.tables.labels import Labels
from jaxrank1.tables.matching import free_mask, paired_columns, per_table
from tests.tables.forms import BARE, WIDE

LABELS = intake(WIDE).labels
MASK = WIDE > 60


def labels_of(rows, cols):
    return Labels((list(rows), list(cols)), (None, None))


@pytest.mark.parametrize(
    ("rows", "cols", "cells"),
    [
        ("ABC", "CAB", [(0, 1), (1, 2), (2, 0)]),
        ("ABC", "BCD", [(1, 0), (2, 1)]),
        ("AB", "CBA", [(0, 2), (1, 1)]),
        (["Upper", "Lower"], ["lower", "upper "], [(0, 1), (1, 0)]),
        (["father_hi", "father_lo"], ["Son lo", "Son hi"], [(0, 1), (1, 0)]),
        ([2, 1], ["X1", "X2"], [(0, 1), (1, 0)]),
        ([1.0, 2.0], ["2", "1"], [(0, 1), (1, 0)]),
        ("Aa", "aA", [(0, 1), (1, 0)]),
        ("AB", "xy", [(0, 0), (1, 1)]),
    ],
)
def test_labels_place_the_diagonal(rows, cols, cells):
    mask = free_mask("diagonal", (len(rows), len(cols)), labels_of(rows, cols))
    assert list(map(tuple, np.argwhere(mask))) == cells


@pytest.mark.parametrize(
    ("rows", "cols"), [(["a", "Other"], ["a", "Else"]), (["Upper", "b", "c"], ["b", "c", "Uper"])]
)
def test_a_diagonal_in_doubt_is_asked_about(rows, cols):
    with pytest.raises(ValueError, match="share only some labels"):
        free_mask("diagonal", (len(rows), len(cols)), labels_of(rows, cols))


def test_paired_columns():
    assert paired_columns((3, 3), labels_of("ABC", "cab")).tolist() == [1, 2, 0]
    assert paired_columns((2, 2), None).tolist() == [0, 1]
    with pytest.raises(ValueError, match="row 'A' has no column"):
        paired_columns((3, 3), labels_of("ABC", "BCD"))
    with pytest.raises(ValueError, match="square"):
        paired_columns((2, 3), None)


@pytest.mark.parametrize(
    "mask",
    [
        MASK.iloc[::-1, [1, 0, 3, 2]],
        MASK.T,
        (BARE > 60).T.astype(int),
        MASK.rename(str.lower),
        MASK.iloc[::-1].reset_index(),
        MASK.stack().iloc[::-1],
        MASK.assign(Grey=False),
        pd.DataFrame(MASK.to_numpy()),
        MASK.reset_index(drop=True).iloc[:, ::-1],
    ],
    ids=range(9),
)
def test_labels_place_a_mask(mask):
    assert np.array_equal(free_mask(mask, (4, 4), LABELS), MASK)


def test_masks_that_do_not_fit():
    with pytest.raises(ValueError, match="no single place for 'Blue'"):
        free_mask(MASK.rename({"Blue": "Grey"}), (4, 4), LABELS)
    for mask in (np.eye(3), WIDE, np.ma.masked_equal(np.eye(4), 1)):
        with pytest.raises(ValueError, match="mask of True and False"):
            free_mask(mask, (4, 4), LABELS)


def test_options_for_each_table_go_by_key():
    keys = Labels((["north", "south"],), (None,))
    sizes = {"west": 1, "south": 20, "north": 10}
    for values in (sizes, pd.Series(sizes), pd.Series([10, 20]), [10, 20]):
        assert list(per_table("n", values, keys)) == [10, 20]
    for values in ({"north": 1}, pd.Series({"north": 1, "east": 2})):
        with pytest.raises(ValueError, match="n has no single value for 'south'"):
            per_table("n", values, keys)
    assert per_table("n", pd.Series(sizes), None).tolist() == [1, 20, 10]
    with pytest.raises(ValueError, match="tables have none"):
        per_table("n", sizes, None)


def test_options_for_a_batch_with_two_axes():
    keys = Labels((["a", "b"], [1, 2]), ("site", "wave"))
    both = pd.Series({("b", 2): 4, ("b", 1): 3, ("a", 2): 2, ("a", 1): 1})
    assert per_table("seed", both, keys).tolist() == [[1, 2], [3, 4]]
    assert per_table("seed", {"b": 7, "a": 6}, keys).tolist() == [[6], [7]]
