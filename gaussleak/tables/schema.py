"""All the released columns together: how rows become points, and what a change costs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray
from gaussleak.tables.columns import column_kind
from gaussleak.tables.encoding import FEWEST_OWNERS, LARGEST, MOST_CATEGORIES, Category, Number, PointArray
from gaussleak.tables.validation import check_distinct, column_weights

MOST_WIDTH = 5000


@dataclass(frozen=True, eq=False)
class Schema:
    """The fitted columns, each with the examples that give its outputs their type."""

    columns: tuple[Number | Category, ...]
    examples: tuple[pd.Series, ...]

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        weights: Mapping[Any, float] | None = None,
        *,
        fewest_owners: int = FEWEST_OWNERS,
        most_categories: int = MOST_CATEGORIES,
    ) -> "Schema":
        """Judge and measure each column. `weights` multiply the distortion of the columns that they name.

        A column keeps its `most_categories` commonest categories, of those that have `fewest_owners` rows.
        """
        check_distinct("column names", table.columns)
        fitted = [
            Category.fit(column, weight, fewest_owners, most_categories)
            if column_kind(column) in ("category", "boolean")
            else Number.fit(column, weight, fewest_owners)
            for (_, column), weight in zip(table.items(), column_weights(table.columns, weights), strict=True)
        ]
        schema = cls(tuple(f[0] for f in fitted), tuple(f[1].reset_index(drop=True) for f in fitted))
        if schema.width > MOST_WIDTH:
            raise ValueError(
                f"a table may have at most {MOST_WIDTH:,} number columns and common categories in all, got "
                f"{schema.width:,}; drop some columns"
            )
        return schema

    @property
    def width(self) -> int:
        """The number of coordinates in a point."""
        return sum(column.width for column in self.columns)

    def measured_on(self, values: FloatArray) -> "Schema":
        """The same points, with distortion in the standard deviations of `values`."""
        columns = tuple(column.measured_on(values[:, j]) for j, column in enumerate(self.columns))
        return replace(self, columns=columns)

    def values(self, table: pd.DataFrame) -> FloatArray:
        """A number or category code for each cell of a table whose columns are in this order."""
        values = np.empty(table.shape, order="F")
        # Plain numbers go in one step, which matters for one row of many columns.
        plain = np.array(
            [
                isinstance(column, Number)
                and not column.is_time
                and isinstance(dtype, np.dtype)
                and dtype.kind in "fiu"
                for column, dtype in zip(self.columns, table.dtypes, strict=True)
            ]
        )
        numbers = table.iloc[:, plain].to_numpy(float)
        values[:, plain] = numbers
        # A column with a number out of range takes the long way, which names the row.
        plain[plain] = ~((numbers > LARGEST) | (numbers < -LARGEST)).any(axis=0)
        for j in np.flatnonzero(~plain):
            values[:, j] = self.columns[j].values(table.iloc[:, j])
        return values

    def decode(self, values: FloatArray) -> pd.DataFrame:
        """Values as a table, in the types that the columns came in. The columns are numbered from 0."""
        decoded = [column.decode(values[:, j], self.examples[j]) for j, column in enumerate(self.columns)]
        return pd.DataFrame(dict(enumerate(decoded)))

    def cost(self, old: FloatArray, new: FloatArray) -> FloatArray:
        """Each row's distortion: the weighted mean over columns."""
        total = np.zeros(len(old))
        for j, column in enumerate(self.columns):
            total += column.weight * column.cost(old[:, j], new[:, j])
        return total / len(self.columns)

    def points(self, values: FloatArray) -> PointArray:
        points = np.zeros((len(values), self.width), dtype=np.float32)
        for j, (column, span) in enumerate(self.spans()):
            column.embed(values[:, j], points[:, span])
        return points

    def snap(self, centres: FloatArray | PointArray) -> PointArray:
        """The valid rows nearest to averages of points, as points."""
        return self.points(self._centres(centres))

    def codewords(self, centres: FloatArray | PointArray) -> FloatArray:
        """The same as values, rounded as the columns' types will round them."""
        codewords = self._centres(centres)
        for j, (column, examples) in enumerate(zip(self.columns, self.examples, strict=True)):
            if isinstance(column, Number) and examples.dtype != np.float64:
                codewords[:, j] = column.values(column.decode(codewords[:, j], examples))
        return codewords

    def _centres(self, centres: FloatArray | PointArray) -> FloatArray:
        return np.column_stack(
            [column.centre(centres[:, span].astype(float)) for column, span in self.spans()]
        )

    def spans(self) -> Iterator[tuple[Number | Category, slice]]:
        """Each column, with the coordinates that it takes in a point."""
        start = 0
        for column in self.columns:
            yield column, slice(start, start + column.width)
            start += column.width
