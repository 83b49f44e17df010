"""Stata, SPSS and SAS files, with their value labels. Declared missing values come as blanks."""

import dataclasses
import io
from collections import Counter
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from jaxrank1.tables.frame import Frame, from_pandas, tidy

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_survey(data: bytes, suffix: str, path: Path, encoding: str | None) -> Frame:
    import pyreadstat

    options = {"encoding": encoding} if encoding and suffix != ".por" else {}
    # SAS keeps its value labels in a catalogue beside the data.
    catalogues = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalogue = next(filter(Path.is_file, catalogues), None) if suffix == ".sas7bdat" else None
    try:
        records, about = getattr(pyreadstat, READERS[suffix])(io.BytesIO(data), **options)
        label_sets = (pyreadstat.read_sas7bcat(catalogue)[1] if catalogue else about).value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(f"Cannot read it as a {suffix} file: {error}.") from None
    frame = from_pandas(records)
    columns = [
        dataclasses.replace(
            column, value_labels=_distinct(label_sets.get(about.variable_to_label.get(name), {}))
        )
        for name, column in zip(records, frame.columns, strict=True)
    ]
    return dataclasses.replace(frame, columns=columns)


def _distinct(labels: Mapping[Any, str]) -> dict[Hashable, str]:
    """Codes that share a label are still different categories."""
    uses = Counter(labels.values())
    return {
        tidy(code): f"{tidy(label)} ({tidy(code)})" if uses[label] > 1 else str(tidy(label))
        for code, label in labels.items()
        if label.strip()
    }
