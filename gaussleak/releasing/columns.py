"""The columns to be published, as variables, with what the decoder may know of their values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing import marginals
from gaussleak.releasing.rows import LabelledRows
from gaussleak.releasing.rules import Rules
from gaussleak.releasing.variables import Variables
from gaussleak.tables.cells import MOSTLY
from gaussleak.tables.encoding import Category, Number, keyed
from gaussleak.tables.schema import MOST_WIDTH, Schema


@dataclass(frozen=True, eq=False)
class Columns:
    """Each array has a row for each person and a column for each variable.

    `exact` has the table's own values, but for one code that stands for all the rare categories of a column.
    `real` has no outliers, and the `stand_ins` have no number that few people hold.
    """

    table: pd.DataFrame
    schema: Schema
    variables: Variables
    exact: FloatArray
    real: FloatArray
    stand_ins: FloatArray

    @classmethod
    def of(
        cls,
        rows: LabelledRows,
        weights: Mapping[Any, float] | None,
        fewest: int,
        rng: np.random.Generator,
    ) -> "Columns":
        """No value is released that under `fewest` people hold."""
        table, schema = rows.features, _schema(rows, weights, fewest)
        values, kept = schema.values(table), [table.columns.get_loc(name) for name in rows.kept]
        for j, (_, column) in enumerate(table.items()):
            if isinstance(schema.columns[j], Category) and j not in kept:
                _check_numerals(column, lost=values[:, j] < 0)
        return cls.of_values(table, schema, values, kept, rows.people, fewest, rng)

    @classmethod
    def of_values(
        cls,
        table: pd.DataFrame,
        schema: Schema,
        values: FloatArray,
        kept: list[int],
        people: IntArray | None,
        fewest: int,
        rng: np.random.Generator,
    ) -> "Columns":
        exact, real, stand_ins = (values.copy(order="F") for _ in range(3))
        common = np.array([len(c.keys) if isinstance(c, Category) else 0 for c in schema.columns])
        for j, column in enumerate(schema.columns):
            known = ~np.isnan(values[:, j])
            if isinstance(column, Category):
                exact[:, j] = real[:, j] = np.where(values[:, j] < 0, common[j], values[:, j])
            elif known.any():
                exact[known, j] = values[known, j] = values[known, j].clip(column.low, column.high)
                shared = (
                    marginals.owners(values[known, j], None if people is None else people[known]) >= fewest
                )
                real[known, j] = marginals.without_outliers(values[known, j], shared, fewest)
                # A mean must cover that many people, who may have several rows each.
                block = fewest if people is None else -(-fewest * len(people) // (people.max() + 1))
                stand_ins[known, j] = marginals.stand_ins(real[known, j], shared, column, block, rng)
        variables = Variables.of(real, common, np.array([c.weight for c in schema.columns]), kept)
        return cls(table, schema, variables, *map(variables.with_gaps, (exact, real, stand_ins)))

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.variables, self.exact)

    @cached_property
    def changed(self) -> list[int]:
        """The columns that are not kept."""
        return sorted(j for j in self.variables.drawn if j < self.variables.columns)

    @property
    def kept(self) -> list[int]:
        return [j for j in self.variables.kept if j < self.variables.columns]

    @property
    def names(self) -> pd.Index:
        return self.table.columns

    def rare_categories(self, j: int) -> int:
        """How many categories of column j are held by too few people to be released."""
        return len(np.unique(keyed(self.table.iloc[self.exact[:, j] == self.variables.common[j], j])[0]))

    def rounded(self, drawn: FloatArray) -> FloatArray:
        """`drawn`, changed in place so that every number is one that its column can hold."""
        for j in self.changed:
            if isinstance(column := self.schema.columns[j], Number):
                drawn[:, j] = column.round(drawn[:, j])
        return drawn

    def costs(self, released: FloatArray) -> FloatArray:
        """Each row's distortion: the weighted mean over the columns that are not kept."""
        columns = ((j, self.schema.columns[j]) for j in self.changed)
        costs = (c.weight * c.cost(self.exact[:, j], released[:, j]) for j, c in columns)
        return sum(costs, np.zeros(len(released))) / len(self.changed)


def _check_numerals(column: pd.Series, lost: np.ndarray) -> None:
    """Refuse measurements that are stored as text, and so would vanish as rare categories."""
    if (
        lost.sum() > column.count() / 2
        and column[lost].astype(str).str.fullmatch(r"-?[\d.,]+").mean() > MOSTLY
    ):
        raise ValueError(
            f"column {column.name!r} holds numbers as text or categories, and most are too rare to release "
            "that way. Store them as numbers or, if they are codes, merge them or drop the column"
        )


def _schema(rows: LabelledRows, weights: Mapping[Any, float] | None, fewest: int) -> Schema:
    schema = Schema.fit(rows.features, weights, fewest_owners=fewest, most_categories=MOST_WIDTH)
    if rows.people is None:
        return schema
    columns, examples = list(schema.columns), list(schema.examples)
    for j, (_, values) in enumerate(rows.features.items()):
        if isinstance(columns[j], Category):
            once_each = np.unique(keyed(values)[0] * len(values) + rows.people, return_index=True)[1]
            columns[j], shown = Category.fit(values.iloc[once_each], columns[j].weight, fewest, MOST_WIDTH)
            examples[j] = shown.reset_index(drop=True)
    return Schema(tuple(columns), tuple(examples))
