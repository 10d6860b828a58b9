"""Checking the table that a mechanism is fitted to, and splitting its people."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.inputs.labels import encode_labels, label_series
from gaussleak.numerics.splitting import rank_in_class, stratified_split
from gaussleak.tables.columns import as_numbers, column_kind
from gaussleak.tables.people import find_people
from gaussleak.tables.private import MOST_CLASSES, find_columns, joint_classes, private_columns
from gaussleak.tables.validation import check_distinct, check_releasable
from gaussleak.transformer.candidates import FEWEST_PEOPLE
from gaussleak.transformer.classes import Classes
from gaussleak.transformer.copies import check_copies

# A task of whole numbers with no more different values than this is one of classes.
MOST_TASK_CODES = 20
MOST_TASK_CLASSES = 256


@dataclass(frozen=True, eq=False)
class FitTable:
    """The columns to release, and each row's class (or -1) and person. `person` names the people's column."""

    features: pd.DataFrame
    classes: Classes
    labels: IntArray
    people: IntArray
    person: Hashable | None

    @classmethod
    def of(
        cls, table: pd.DataFrame, private: Any, drop: Any, bands: Any, person: Any, allow_copies: bool
    ) -> "FitTable":
        if len(table) < FEWEST_PEOPLE:
            raise ValueError(
                f"too few rows: X has {len(table)} sample(s), and needs at least {FEWEST_PEOPLE}"
            )
        check_distinct("column names", table.columns)
        hidden = private_columns(table, private, bands)
        dropped = find_columns(table.columns, drop, "dropped column")
        person, people = find_people(table, hidden, dropped, person)
        left_out = {*dropped, *(column.name for column in hidden), person}
        features = table.loc[:, [name not in left_out for name in table]]
        if features.columns.empty:
            raise ValueError("the table has no column besides the private ones and those dropped")
        check_releasable(features)
        labels = joint_classes(np.array([column.codes for column in hidden]))
        labelled = np.flatnonzero(labels >= 0)
        firsts = labelled[np.unique(people[labelled], return_index=True)[1]]
        if len(firsts) < FEWEST_PEOPLE:
            raise ValueError(f"too few people: {len(firsts)} have a label, and at least {FEWEST_PEOPLE} must")
        if not checks.flag("allow_copies", allow_copies):
            check_copies(features.iloc[firsts], labels[firsts])
        return cls(features, Classes.of(hidden, labels), labels, people, person)

    def split(self, most: int, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        """At most `most` fitting rows, and one row each of as many other people of every class.

        From each class, half as many people as the smallest has are held out, up to 2 × `most` in all.
        The fitting rows are in random order.
        """
        checks.count(
            "the number of classes that the private columns make", len(self.classes), 2, MOST_CLASSES
        )
        order = rng.permutation(len(self.labels))
        labelled = order[self.labels[order] >= 0]
        chosen = labelled[np.unique(self.people[labelled], return_index=True)[1]]
        counts = np.bincount(self.labels[chosen], minlength=len(self.classes))
        if counts.min() < 2:
            raise ValueError(
                "each class of the private columns needs at least 2 people, one to fit and one to certify, "
                f"but the class in row {np.argmax(self.labels == counts.argmin()) + 1} has no other. Merge "
                "rare labels, use wider bands, or delete a row that is not a person"
            )
        size = min(counts.min() // 2, 2 * most // len(counts))
        held_out = chosen[stratified_split(self.labels[chosen], np.full(len(counts), size), rng)[0]]
        fitting = order[~np.isin(self.people[order], self.people[held_out])]
        # Where rows must go, they go mostly from the large classes.
        groups = self.labels[fitting] + 1
        turns = rank_in_class(groups) / np.sqrt(np.bincount(groups))[groups]
        return fitting[np.sort(np.argsort(turns, kind="stable")[:most])], held_out


def task_series(y: Any, table: pd.DataFrame) -> pd.Series:
    """`y` in the order of the table's rows, as classes (a categorical of codes) or as numbers."""
    column = label_series(y, "y", rows=table).rename("y").reset_index(drop=True)
    if len(column) != len(table):
        raise ValueError(f"y must have a value for each of the {len(table):,} rows, got {len(column):,}")
    kind = column_kind(column)
    if kind in ("number", "time") or (kind == "whole" and column.nunique() > MOST_TASK_CODES):
        return pd.Series(as_numbers(column))
    codes, classes = encode_labels(column, "y", least=1)
    checks.count("the number of classes in y", len(classes), most=MOST_TASK_CLASSES)
    return pd.Series(pd.Categorical.from_codes(codes, range(len(classes))))


def task_targets(y: pd.Series, fitting: IntArray) -> FloatArray | None:
    """The task on the fitting rows, as indicators of classes or one standardised column, if it varies there.

    Rows that lack it are NaN.
    """
    column = y.iloc[fitting]
    if column.nunique() < 2:
        return None
    if column.dtype == "category":
        codes, found = pd.factorize(column, sort=True)
        return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(found)))
    column = column / column.abs().max()
    return ((column - column.mean()) / column.std(ddof=0)).to_numpy()[:, None]
