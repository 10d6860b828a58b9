"""Who each row of a table is, where people have several rows."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import IntArray
from gaussleak.tables.columns import find_column
from gaussleak.tables.identifiers import person_column
from gaussleak.tables.private import PrivateColumn


def find_people(
    table: pd.DataFrame, hidden: Sequence[PrivateColumn], dropped: Collection[Hashable], person: Any
) -> tuple[Hashable | None, IntArray]:
    """The column that says who each row is, if any, and a code from 0 up for each row's person.

    `person` names that column, or is False if there is none. If it is None, the column is looked for: one
    that is `dropped` is used, and one that was to be released is refused.
    """
    others = table.drop(columns=[column.name for column in hidden], errors="ignore")
    name, rows = None if person is False else _person(others, hidden, dropped, person), np.arange(len(table))
    if name is None:
        return None, rows
    # A row that names no one is a person of its own.
    named, _ = pd.factorize(table[name])
    return name, pd.factorize(np.where(named < 0, len(table) + rows, named))[0]


def _person(
    others: pd.DataFrame, hidden: Sequence[PrivateColumn], dropped: Collection[Hashable], given: Any
) -> Hashable | None:
    if pd.api.types.is_list_like(given) and not isinstance(given, tuple):
        raise ValueError("person must be the name of one column of the table")
    if given is not None:
        return find_column(others.columns, given, "person column")
    found = [name for column in hidden if (name := person_column(others, column.codes)) is not None]
    if kept := [name for name in found if name not in dropped]:
        raise ValueError(
            f"column {kept[0]!r} seems to say who each row is, with several rows a person, and cannot be "
            "released. Name it as the person (person=, --person), or if it is something else, say that each "
            "row is a different person (person=False, --no-person)"
        )
    return found[0] if found else None
