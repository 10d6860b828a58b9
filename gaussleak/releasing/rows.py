"""Checking a user's table, and giving each column its role."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import IntArray
from gaussleak.tables.censoring import Censoring
from gaussleak.tables.columns import find_column
from gaussleak.tables.encoding import bounded_numbers
from gaussleak.tables.people import find_people
from gaussleak.tables.private import MOST_CLASSES, PrivateColumn, find_columns, joint_classes, private_columns
from gaussleak.tables.validation import check_distinct, check_releasable

FEWEST_ROWS = 20


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The labelled rows in random order; `positions` are their places among all the rows `given`.

    `table` has the columns to be published, in their first order, and the `censored` ones as numbers.
    `people` is None if each row is a person.
    """

    table: pd.DataFrame
    positions: IntArray
    given: int
    private: list[PrivateColumn]
    id: Hashable | None
    kept: list[Hashable]
    dropped: list[Hashable]
    censored: dict[Hashable, Censoring]
    person: Hashable | None
    people: IntArray | None

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        private: Any,
        *,
        id: Any,
        keep: Any,
        drop: Any,
        person: Any,
        bands: Any,
        group_size: int,
        rng: np.random.Generator,
    ) -> "LabelledRows":
        check_distinct("column names", table.columns)
        hidden = private_columns(table, private, bands)
        ids = [] if id is None else [find_column(table.columns, id, "id column")]
        kept = find_columns(table.columns, keep, "kept column")
        dropped = find_columns(table.columns, drop, "dropped column")
        names = [column.name for column in hidden]
        _check_roles({"private": names, "the id": ids, "kept": kept, "dropped": set(dropped) - set(names)})
        if ids and table[ids[0]].dropna().duplicated().any():
            raise ValueError(
                f"the id column {ids[0]!r} must differ in every row, since linked rows give more away than "
                "the certificate says. Keep one row for each person, or name the column as the person "
                "(person=, --person), which leaves it out"
            )
        person, people = find_people(table, hidden, dropped + ids, person)
        if person is not None and person in kept:
            raise ValueError(f"column {person!r} says who each row is, and cannot be kept")
        left_out = [*names, *dropped, *([] if person is None or person in ids else [person])]
        published = table.loc[:, [name not in left_out for name in table]]
        if len(published.columns) == len(ids) + len(kept):
            raise ValueError(
                "the table has no column besides those that are private, kept, dropped or the id"
            )
        found = {name: Censoring.of(column) for name, column in published.drop(columns=ids + kept).items()}
        if censored := {name: censoring for name, censoring in found.items() if censoring}:
            published = published.copy()
            for name, censoring in censored.items():
                published[name] = censoring.numbers(published[name])
        check_releasable(published.drop(columns=ids))
        for _, column in published.drop(columns=ids).select_dtypes("number").items():
            bounded_numbers(column)  # while a message can still name the row
        labelled = np.flatnonzero(np.all([column.codes >= 0 for column in hidden], axis=0))
        if len(labelled) < (fewest := max(FEWEST_ROWS, 2 * group_size)):
            raise ValueError(
                f"too few rows: a release needs at least {fewest} with a label, got {len(labelled)}"
            )
        positions = rng.permutation(labelled)
        people = pd.factorize(people[positions])[0]
        return cls(
            table=published.iloc[positions].reset_index(drop=True),
            positions=positions,
            given=len(table),
            private=[_among(column, positions) for column in hidden],
            id=ids[0] if ids else None,
            kept=kept,
            dropped=dropped,
            censored=censored,
            person=person,
            people=people if people.max() + 1 < len(people) else None,
        )

    @cached_property
    def features(self) -> pd.DataFrame:
        """The published columns but the id."""
        return self.table if self.id is None else self.table.drop(columns=[self.id])

    @cached_property
    def joint(self) -> IntArray:
        joint = joint_classes(np.array([column.codes for column in self.private]))
        if joint.max() >= MOST_CLASSES:
            raise ValueError(
                f"the private columns may make at most {MOST_CLASSES:,} combinations of classes, got "
                f"{joint.max() + 1:,}; merge rare labels, or use fewer bands"
            )
        return joint

    def strata(self, names: list[Hashable]) -> IntArray:
        """One code for each combination of values in these columns, exactly as they will be published."""
        codes = [pd.factorize(self.table[name], use_na_sentinel=False)[0] for name in names]
        return joint_classes(np.array([np.zeros(len(self.table), dtype=np.intp), *codes]))


def _check_roles(roles: dict[str, Any]) -> None:
    seen: dict[Hashable, str] = {}
    for role, names in roles.items():
        for name in names:
            if seen.setdefault(name, role) != role:
                raise ValueError(f"column {name!r} cannot be both {seen[name]} and {role}")


def _among(column: PrivateColumn, rows: IntArray) -> PrivateColumn:
    """The column on these rows, less the classes that none of them has."""
    present, codes = np.unique(column.codes[rows], return_inverse=True)
    if len(present) < 2:
        raise ValueError(
            f"the private column {column.name!r} has one class in the rows that have every label"
        )
    return replace(column, codes=codes, classes=tuple(column.classes[code] for code in present))
