"""The hair and eye table, in the forms that the tests start from."""

import pandas as pd

from tests.oracles import EXAMPLES

WIDE = pd.read_csv(EXAMPLES / "hair_eye.csv", index_col=0).rename_axis(index="Eye", columns="Hair")
BARE = WIDE.rename_axis(index=None, columns=None)
LONG = WIDE.stack().reset_index(name="Freq")
RECORDS = LONG.loc[LONG.index.repeat(LONG.Freq), ["Eye", "Hair"]].reset_index(drop=True)
CODED_RECORDS = RECORDS.apply(lambda column: column.factorize()[0] + 1)
NAMES = {"rows": "Eye", "cols": "Hair"}


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def assert_hair_eye(table):
    assert table.shape == (4, 4)
    assert table.loc[WIDE.index, WIDE.columns].to_numpy().tolist() == WIDE.to_numpy().tolist()
