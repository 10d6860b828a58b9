"""What the fitted table's columns were like, and refusing new rows that are plainly unlike them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables.encoding import Category, Number
from gaussleak.tables.schema import Schema

# New rows may have blank or unknown cells at this many times the fitted odds, and this share more.
ODDS_ALLOWED = 3
SHARE_ALLOWED = 0.05
FALSE_ALARM = 1e-6
# A number is far out at this factor beyond these quantiles of the fitted sizes. Zeros have no unit.
SIZE_FACTOR = 4
SIZE_QUANTILES = (0.05, 0.95)
FEWEST_SIZES = 20
# Fewer far numbers than this may be outliers, unless they lie this many widths outside the fitted range.
FEWEST_FAR = 10
OUTLIER_WIDTHS = 10
# The least width of a range, as a share of its largest size. It lets a column of years move on.
LEAST_WIDTH = 0.1
WAY_OUT = "or fit again on rows like these. guard=False (--no-guard) releases them as they are"
IMPUTATION = "Such a number counts as the fitted mean, and such a category as none of the known ones."


@dataclass(frozen=True, eq=False)
class Profile:
    """For each column, its shares of `blank` and `unknown` cells, and a column of `ranges`.

    That has the least and the greatest value, and then the two quantiles of the sizes. It is NaN for
    categories, times, constants and numbers that are seldom given. `most_blanks` is the most in one row.
    """

    blank: FloatArray
    unknown: FloatArray
    ranges: FloatArray
    most_blanks: int

    @classmethod
    def of(cls, schema: Schema, table: pd.DataFrame, values: FloatArray) -> "Profile":
        blank, unknown = _unusable(schema, table, values)
        ranges = np.full((4, len(schema.columns)), np.nan)
        for j, column in enumerate(schema.columns):
            if isinstance(column, Number) and not column.is_time:
                given = values[~blank[:, j], j]
                if len(sizes := abs(given[given != 0])) >= FEWEST_SIZES and np.ptp(given):
                    ranges[:, j] = given.min(), given.max(), *np.quantile(sizes, SIZE_QUANTILES)
        return cls(blank.mean(axis=0), unknown.mean(axis=0), ranges, int(blank.sum(axis=1).max()))

    def check(self, schema: Schema, table: pd.DataFrame, values: FloatArray, places: IntArray) -> list[str]:
        """Refuse rows that cannot be scored, and describe the cells that pass but are unlike any fitted.

        `places` are the rows' positions in the user's table.
        """
        blank, unknown = _unusable(schema, table, values)
        (rows, columns), blanks = values.shape, blank.sum(axis=1)
        if (empty := blanks > max(1, columns // 2, 2 * self.most_blanks)).any():
            raise ValueError(
                f"row {places[empty][0] + 1} is blank in {blanks[empty][0]} of the {columns} fitted "
                f"columns, far more than any fitted row. Fill in or leave out such rows, {WAY_OUT}"
            )
        novel = []
        kinds = ("is blank", blank, self.blank), ("has an unknown category", unknown, self.unknown)
        for fault, cells, shares in kinds:
            counts = cells.sum(axis=0)
            for j in np.flatnonzero(counts):
                found = f"column {table.columns[j]!r} {fault} in {counts[j]:,} of {rows:,} rows"
                if _too_many(counts[j], rows, shares[j]):
                    fitted = f"{100 * shares[j]:.3g}%" if shares[j] else "none"
                    raise ValueError(
                        f"{found}, first in row {places[cells[:, j]][0] + 1}, against {fitted} of the fitted "
                        f"rows. Correct them, {WAY_OUT}"
                    )
                if not shares[j]:
                    novel.append(found)
        if (moved := self._moved(values)).any():
            raise ValueError(
                f"most numbers in column {table.columns[moved.argmax()]!r} are far from the fitted ones, as "
                f"if their unit had changed. Convert them, {WAY_OUT}"
            )
        return novel

    def _moved(self, values: FloatArray) -> NDArray[np.bool_]:
        """The columns in which most numbers are far out. Comparisons with NaN are false."""
        low, high, small, large = self.ranges
        width = np.maximum(high - low, LEAST_WIDTH * np.maximum(-low, high))

        def outside(widths: int) -> NDArray[np.bool_]:
            return (values < low - widths * width) | (values > high + widths * width)

        sizes = abs(values)
        far = (sizes < small / SIZE_FACTOR) | (sizes > large * SIZE_FACTOR) | outside(1)
        counts = (far & (sizes > 0)).sum(axis=0)
        many = (counts >= FEWEST_FAR) & (counts > (sizes > 0).sum(axis=0) / 2)
        return many | (outside(OUTLIER_WIDTHS).sum(axis=0) > len(values) / 2)


def imputed_cells(schema: Schema, values: FloatArray) -> dict[str, int]:
    """For each column that has any, the number of cells for which the mechanism has no code."""
    counts = {}
    for column, cells in zip(schema.columns, values.T, strict=True):
        lacking = cells < 0 if isinstance(column, Category) else np.isnan(cells) & (not column.has_missing)
        counts[column.name] = int(lacking.sum())
    return {name: count for name, count in counts.items() if count}


def _unusable(
    schema: Schema, table: pd.DataFrame, values: FloatArray
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which cells are blank, and which hold a category that is rare or was never seen."""
    blank = np.isnan(values) | table.isna().to_numpy(bool)
    return blank, (values < 0) & ~blank & [isinstance(column, Category) for column in schema.columns]


def _too_many(count: int, rows: int, share: float) -> bool:
    """Whether `count` of some new rows is far more than this `share` of the fitted rows explains."""
    if not share and count > rows / 2:
        return True
    # The stored categories were chosen on the fitted rows, so new rows have more of the others.
    allowed = ODDS_ALLOWED * share / (1 + (ODDS_ALLOWED - 1) * share) + SHARE_ALLOWED
    return bool(bdtrc(count - 1, rows, min(1.0, allowed)) < FALSE_ALARM)
