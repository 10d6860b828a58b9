"""Data as users pass it, as the matrix that the default attackers read.

Unlike the encoding of a release, this one rounds nothing off and merges no rare values, since a leak may lie
in either.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables import as_numbers, column_kind, is_identifier
from gaussleak.tables.censoring import Censoring

# Text is free if it names people, or if at least this many rows, and this share, have a value of their own.
FREE_ROWS, FREE_SHARE = 10, 0.1


@dataclass(frozen=True)
class Matrix:
    """Rows of numbers, with NaN where one is missing.

    The columns in `categories` hold alphabetical ranks. Those of free text also have their cells in `texts`.
    """

    cells: np.ndarray
    categories: tuple[int, ...] = ()
    texts: dict[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: IntArray | slice) -> Self:
        return replace(self, cells=self.cells[rows], texts={i: text[rows] for i, text in self.texts.items()})

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def values(self) -> FloatArray:
        """The cells in double precision. They are stored as they came, so that images stay small."""
        return self.cells.astype(float, copy=False)

    @property
    def numbers(self) -> FloatArray:
        """The columns that are not categories."""
        return np.delete(self.values, self.categories, axis=1) if self.categories else self.values


def fit_encoder(z: Any) -> Callable[[Any], Matrix]:
    """A function that encodes rows laid out like `z`, a DataFrame or an array of numbers.

    A category that `z` lacks falls between its alphabetical neighbours, so the order in codes still shows.
    """
    if not isinstance(z, pd.DataFrame):
        return lambda rows: Matrix(np.asarray(rows).reshape(len(rows), -1))
    known, censored, free = {}, {}, []
    for i, (_, column) in enumerate(z.items()):
        if censoring := Censoring.of(column):
            censored[i] = censoring
        elif column_kind(column) == "category":
            codes, texts = _texts(column)
            known[i] = np.unique(texts)
            alone = np.count_nonzero(np.bincount(codes[codes >= 0]) == 1)
            if alone >= max(FREE_ROWS, FREE_SHARE * np.count_nonzero(codes >= 0)) or is_identifier(column):
                free.append(i)

    def encode(table: pd.DataFrame) -> Matrix:
        cells, free_texts = np.empty(table.shape), {}
        for i, (_, column) in enumerate(table.items()):
            if i in known:
                codes, texts = _texts(column)
                low, high = (np.searchsorted(known[i], texts, side) for side in ("left", "right"))
                cells[:, i] = np.append((low + high - 1) / 2, np.nan)[codes]
                if i in free:
                    free_texts[i] = np.append(texts, "")[codes]
            elif i in censored:
                cells[:, i] = censored[i].numbers(column)
            elif column_kind(column) == "category":  # stray text, in a column fitted as numbers
                cells[:, i] = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            else:
                cells[:, i] = as_numbers(column)
        return Matrix(cells, tuple(known), free_texts)

    return encode


def _texts(column: pd.Series) -> tuple[IntArray, np.ndarray]:
    codes, values = pd.factorize(column)
    return codes, np.array([str(value) for value in values.tolist()], dtype=object)
