"""Reading a file for a model whose `groups` and `given` may name the columns of a long file."""

from typing import Any

from jaxrank1.messages import NAME, option
from jaxrank1.options import listed
from jaxrank1.tables.labels import Labelled
from jaxrank1.tables.read import TableFile


def read_model(file: TableFile, groups: Any, given: Any) -> tuple[Labelled, Any, Any]:
    """The array and its labels, with `groups` and `given` as the numbers of its axes.

    With column names, the axes are that of `by`, the given columns and those of the groups.
    `rows` and `cols` can stand for two groups. Without names, both options come back as they are.
    """
    named_given = listed(given)
    named_groups = [] if groups is None else [listed(group) for group in listed(groups)]
    named = [*named_given, *(name for group in named_groups for name in group)]
    if not any(isinstance(name, str) for name in named):
        return file.read(), groups, given
    if not all(isinstance(name, str) for name in named):
        raise ValueError("groups and given must hold only names of columns, or only numbers.")
    sides = [[name] for name in (file.rows, file.cols) if name is not None]
    if len(sides) != (0 if named_groups else 2):
        raise ValueError(
            "Name the columns that may be independent either with "
            f"{option('rows', NAME)} and {option('cols', NAME)}, or with groups."
        )
    named_groups = named_groups or sides
    grouped = dict.fromkeys(name for group in named_groups for name in group)  # They may overlap.
    names = [*named_given, *grouped]
    # Numbers from the end leave the axis of `by`, which comes first, to be a batch.
    by, first = ([], 0) if file.by is None else ([file.by], -len(names))
    numbers = [[first + names.index(name) for name in group] for group in named_groups]
    return file.tabulate(by + names), numbers, [first + k for k in range(len(named_given))]
