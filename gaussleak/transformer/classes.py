"""The classes that a mechanism hides, and finding them again in new rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import IntArray
from gaussleak.inputs.labels import encode_labels
from gaussleak.inputs.spelling import check_known_spelling
from gaussleak.tables.columns import column_kind
from gaussleak.tables.encoding import key, match
from gaussleak.tables.private import PrivateColumn, band_codes
from gaussleak.tables.validation import check_distinct

UNLABELLED, UNSEEN = -1, -2


@dataclass(frozen=True)
class Classes:
    """The private columns' names, and for each its labels as text and the edges of its bands, if any.

    Class c has the label `labels[j][combinations[c][j]]` in column j.
    """

    names: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]
    edges: tuple[tuple[float, ...], ...]
    combinations: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, columns: Sequence[PrivateColumn], joint: IntArray) -> "Classes":
        """`joint` has each row's class, or -1."""
        for column in columns:
            check_distinct(f"labels in the private column {column.name!r}", column.classes)
        found, rows = np.unique(joint, return_index=True)
        return cls(
            tuple(key(column.name) for column in columns),
            tuple(tuple(map(key, column.classes)) for column in columns),
            tuple(column.edges for column in columns),
            tuple(tuple(int(column.codes[row]) for column in columns) for row in rows[found >= 0]),
        )

    def __len__(self) -> int:
        return len(self.combinations)

    @property
    def texts(self) -> tuple[str, ...]:
        """Each class in words."""
        return tuple(", ".join(map(tuple.__getitem__, self.labels, codes)) for codes in self.combinations)

    def codes(self, columns: Sequence[pd.Series], name: str) -> IntArray:
        """Each row's class, or UNLABELLED or UNSEEN. Messages call the columns `name`."""
        found, missing = [], np.zeros(len(columns[0]), bool)
        for column, labels, edges in zip(columns, self.labels, self.edges, strict=True):
            if edges and column_kind(column) == "category" and column.notna().any():
                raise ValueError(f"{name} must hold numbers or times, as before")
            if edges:
                found.append(band_codes(column, edges))
                missing |= found[-1] < 0
            else:
                check_known_spelling(column, name, labels)
                found.append(match(column, labels))
                missing |= encode_labels(column.astype("category"), name, least=0).codes < 0
        codes = pd.MultiIndex.from_tuples(self.combinations).get_indexer(pd.MultiIndex.from_arrays(found))
        return np.where(missing, UNLABELLED, np.where(codes < 0, UNSEEN, codes))
