"""A table's columns as the variables that are grouped and drawn.

A column is one variable. A column of numbers with gaps adds another, which says whether its value is missing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.points import Points, Singles

# A number with no more different values than this is discrete, as a category is.
MOST_DISCRETE = 8


@dataclass(frozen=True, eq=False)
class Variables:
    """Each variable has `levels` categories, or 0 for a number, which is measured from `means` in `units`.

    The first `common` categories may be released; one more may stand for all the rare ones. The last
    variables mark the gaps of the columns in `gapped`. The `kept` variables stay as they are, and the others
    are `drawn` in the order given.
    """

    levels: IntArray
    common: IntArray
    weights: FloatArray
    means: FloatArray
    units: FloatArray
    discrete: np.ndarray
    gapped: IntArray
    kept: list[int]
    drawn: list[int]

    @classmethod
    def of(cls, values: FloatArray, common: IntArray, weights: FloatArray, kept: list[int]) -> "Variables":
        """For `values[row, column]`, which are numbers with NaN for a gap, or codes of categories."""
        levels = common + ((common > 0) & (values == common).any(axis=0))
        gapped = np.flatnonzero(np.isnan(values).any(axis=0))
        means, units = np.zeros(len(levels)), np.ones(len(levels))
        for j in np.flatnonzero(levels == 0):
            known = values[~np.isnan(values[:, j]), j]
            if len(known):
                means[j], span = known.mean(), np.ptp(known)
                units[j] = span * (known / span).std() if span else 1
        two, weights = np.full(len(gapped), 2), np.r_[weights, weights[gapped]]
        kept = [*kept, *(len(levels) + np.flatnonzero(np.isin(gapped, kept))).tolist()]
        levels, gaps = np.r_[levels, two], np.r_[np.isnan(values).mean(axis=0), 0 * two]
        few = [len(pd.unique(column)) <= MOST_DISCRETE for column in values.T]
        discrete = (levels > 0) | np.r_[few, two > 0]
        # Categories go from those with fewest levels. Numbers follow, the discrete and the complete first.
        drawn = [j for j in np.lexsort((gaps, ~discrete, levels, levels == 0)).tolist() if j not in kept]
        return cls(
            levels, np.r_[common, two], weights / weights.max(), means, units, discrete, gapped, kept, drawn
        )

    @property
    def columns(self) -> int:
        return len(self.means)

    @cached_property
    def numbers(self) -> IntArray:
        return np.flatnonzero(self.levels == 0)

    @cached_property
    def spans(self) -> list[slice]:
        """Each variable's coordinates in a point."""
        starts = len(self.numbers) + self.levels.cumsum() - self.levels
        starts[self.numbers] = np.arange(len(self.numbers))
        return [slice(start, start + max(1, size)) for start, size in zip(starts, self.levels, strict=True)]

    @property
    def width(self) -> int:
        return int(np.maximum(self.levels, 1).sum())

    @cached_property
    def lengths(self) -> Singles:
        """The length of each variable's indicators, at which two categories are as far apart as one unit."""
        return np.sqrt(self.weights / 2).astype(np.float32)

    def before(self, j: int) -> list[int]:
        """The variables that are known when variable j is drawn."""
        return self.kept + self.drawn[: self.drawn.index(j)]

    def with_gaps(self, values: FloatArray) -> FloatArray:
        """All the variables, from the columns."""
        return np.asfortranarray(np.c_[values, np.isnan(values[:, self.gapped])])

    def coordinate(self, j: int, values: FloatArray) -> FloatArray:
        """The place of numbers of variable j on their axis. A missing one lies at the mean."""
        return np.nan_to_num((values - self.means[j]) / self.units[j]) * np.sqrt(self.weights[j])

    def points(self, values: FloatArray) -> Points:
        """The rows as points."""
        numbers = np.empty((len(values), len(self.numbers)), np.float32)
        for place, j in enumerate(self.numbers):
            numbers[:, place] = self.coordinate(j, values[:, j])
        categories = np.flatnonzero(self.levels)
        axes = np.empty((len(values), len(categories)), np.int32)
        for place, j in enumerate(categories):
            codes = values[:, j] if j < self.columns else np.isnan(values[:, self.gapped[j - self.columns]])
            axes[:, place] = self.spans[j].start + codes
        return Points(numbers, axes, self.lengths[categories], width=self.width)


def row_hashes(rows: FloatArray) -> np.ndarray:
    """A number for each row, which equal rows share."""
    return pd.util.hash_pandas_object(
        pd.DataFrame(np.nan_to_num(rows, nan=np.inf) + 0.0), index=False
    ).to_numpy()
