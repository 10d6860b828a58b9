"""From data as users pass it to the numbers that attackers learn from."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.extmath import randomized_svd

from gaussleak.auditing.readings import strongest_columns
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables import as_numbers, column_kind

# Data with more columns than this is wide.
WIDE = 64
# Indicators for categories: the most for one column, the fewest allowed it, and the total aimed for.
MOST_INDICATORS = 32
FEWEST_INDICATORS = 4
ALL_INDICATORS = 512
# Outliers are pulled in to this many standard deviations.
FURTHEST = 8
COMPONENTS = 40
KEPT_COLUMNS = 16
SUMMARY_ROWS = 3000
SUMMARISED_FROM = 128


class Columns(TransformerMixin, BaseEstimator):
    """A table or an array as a matrix of floats, with NaN where a value is missing.

    A category becomes its rank in alphabetical order, so the order in codes and dates shows, and a
    category not seen in fitting falls between its neighbours.
    """

    def fit(self, z: Any, c: Any = None) -> Self:
        columns = enumerate(z.items()) if isinstance(z, pd.DataFrame) else ()
        self.categories_ = {
            i: np.unique(_spellings(column)[1])
            for i, (_, column) in columns
            if column_kind(column) == "category"
        }
        return self

    def transform(self, z: Any) -> FloatArray:
        if not isinstance(z, pd.DataFrame):
            return np.asarray(z, dtype=float).reshape(len(z), -1)
        matrix = np.empty(z.shape, order="F")
        for i, (_, column) in enumerate(z.items()):
            if i in self.categories_:
                codes, texts = _spellings(column)
                low, high = (np.searchsorted(self.categories_[i], texts, side) for side in ("left", "right"))
                matrix[:, i] = np.append((low + high - 1) / 2, np.nan)[codes]
            elif column_kind(column) == "category":  # stray text, in a column fitted as numbers
                matrix[:, i] = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            else:
                matrix[:, i] = as_numbers(column)
        return matrix


def _spellings(column: pd.Series) -> tuple[IntArray, np.ndarray]:
    codes, values = pd.factorize(column)
    return codes, np.array([str(value) for value in values.tolist()], dtype=object)


class Scaled(TransformerMixin, BaseEstimator):
    """Centred, scaled numbers, with an indicator for each common category and each column with gaps.

    Wide data is scaled by range, which keeps a rarely lit pixel from outweighing the rest. With
    `indicators=False`, categories stay as their ranks alone, which suits trees.
    """

    def __init__(self, indicators: bool = True) -> None:
        self.indicators = indicators

    def fit(self, z: Any, c: Any = None) -> Self:
        self.columns_ = Columns().fit(z)
        x = self.columns_.transform(z)
        gaps = np.isnan(x)
        self.gappy_ = np.flatnonzero(gaps.any(axis=0))
        # The median keeps ordinary values apart in single precision, however far an outlier lies.
        ordered = np.sort(x[:SUMMARY_ROWS], axis=0)
        middle = np.count_nonzero(~gaps[:SUMMARY_ROWS], axis=0) // 2
        self.centre_ = np.nan_to_num(ordered[middle, np.arange(x.shape[1])])
        # Working in units of the range first keeps the squares of huge values finite.
        span = np.fmax.reduce(x) / 2 - np.fmin.reduce(x) / 2
        span = np.where(span > 0, span, 1)
        spread = np.nan_to_num(ordered / span - self.centre_ / span).std(axis=0)
        if x.shape[1] > WIDE:
            spread[:] = np.sqrt(np.mean(spread**2))
        self.scale_ = span * np.where(spread > 0, spread, 1)
        categories = self.columns_.categories_ if self.indicators else {}
        most = np.clip(ALL_INDICATORS // max(1, len(categories)), FEWEST_INDICATORS, MOST_INDICATORS)
        sizes = {i: np.bincount(x[~gaps[:, i], i].astype(int)) for i in categories}
        self.common_ = {i: np.argsort(-counts, kind="stable")[:most] for i, counts in sizes.items()}
        # Where every category has an indicator, the ranks add nothing.
        self.plain_ = [i for i in range(x.shape[1]) if i not in sizes or len(sizes[i]) > most]
        return self

    def transform(self, z: Any) -> np.ndarray:
        x = self.columns_.transform(z)
        with np.errstate(over="ignore"):
            scaled = ((x - self.centre_) / self.scale_).astype(np.float32)
        np.clip(scaled, -FURTHEST, FURTHEST, out=scaled)
        scaled[np.isnan(scaled)] = 0
        flags = [x[:, [i]] == ranks for i, ranks in self.common_.items()]
        return np.hstack([scaled[:, self.plain_], np.isnan(x[:, self.gappy_]), *flags])


class Summary(TransformerMixin, BaseEstimator):
    """Many features in few: their principal components, and those that tell most on their own.

    Few features pass through as they are.
    """

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, x: np.ndarray, c: IntArray) -> Self:
        self.axes_ = None
        if x.shape[1] >= SUMMARISED_FROM:
            x, c = x[:SUMMARY_ROWS], c[:SUMMARY_ROWS]
            count = min(COMPONENTS, len(x))
            centred = x - x.mean(axis=0)
            _, _, self.axes_ = randomized_svd(centred, count, n_iter=2, random_state=self.random_state)
            self.kept_ = strongest_columns(x, c, KEPT_COLUMNS)
        return self

    def transform(self, x: np.ndarray) -> np.ndarray:
        return x if self.axes_ is None else np.hstack([x @ self.axes_.T, x[:, self.kept_]])
