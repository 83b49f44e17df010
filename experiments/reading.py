"""Time `read_table` beside pandas on files of records, and the totals check on tall tables.

Run: python -m experiments.reading
"""

import argparse
import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.measuring import heading, medians, row
from jaxrank1 import read_table


def files(lines, rng):
    """Each kind of file, with the column to add up if it has one."""
    text = pd.DataFrame(
        {
            "eye": rng.choice(["Brown", "Blue", "Hazel", "Green"], lines),
            "hair": rng.choice(["Black", "Brown", "Red", "Blond"], lines),
        }
    )
    codes = pd.DataFrame(rng.integers(1, 6, (lines, 10)), columns=["eye", "hair", *"abcdefgh"])
    return {
        "Two columns of text": (text, None),
        "The same, with an identifier and an age": (
            text.assign(id=range(lines), age=rng.integers(18, 90, lines)),
            None,
        ),
        "Ten columns of codes": (codes, None),
        "Text, summing a column of weights": (text.assign(w=rng.gamma(9, 1, lines).round(4)), "w"),
    }


def with_pandas(path, count):
    lines = pd.read_csv(path)
    summed = {"values": lines[count], "aggfunc": "sum"} if count else {}
    return pd.crosstab(lines.eye, lines.hair, **summed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)

    heading(f"{arguments.lines:,} records", "read_table, s", "read_csv and crosstab, s", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "records.csv"
        for name, (frame, count) in files(arguments.lines, rng).items():
            frame.to_csv(path, index=False)
            ours = functools.partial(read_table, path, rows="eye", cols="hair", count=count)
            theirs = functools.partial(with_pandas, path, count)
            np.testing.assert_allclose(ours().sort_index().sort_index(axis=1), theirs())
            mine, peer = medians(ours, theirs, repeats=arguments.repeats)
            row(name, mine, peer, mine / peer)

    heading("Rows labelled Total 0, Total 1, ...", "read_table, s", "µs a row")
    for height in (4_000, 16_000, 64_000):
        table = pd.DataFrame(rng.poisson(9, (height, 3)), columns=list("abc"))
        table.index = [f"Total {i}" for i in range(height)]
        [seconds] = medians(functools.partial(read_table, table), repeats=arguments.repeats)
        row(f"{height:,}", seconds, 1e6 * seconds / height)


if __name__ == "__main__":
    main()
