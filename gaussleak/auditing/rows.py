"""Checking an audit's data, and dealing its rows into those that train and those that score."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from gaussleak.inputs.arrays import IntArray
from gaussleak.inputs.labels import label_series
from gaussleak.tables import as_numbers, column_kind, encode_labels
from gaussleak.tables.columns import check_table

Data: TypeAlias = pd.DataFrame | np.ndarray
Split: TypeAlias = tuple[IntArray, IntArray]

SMALLEST_CLASS = 4
MOST_CLASSES = 1000
# The share of a sample set aside for rare classes, over and above their proportion.
RESERVED = 0.002
# Up to this size the two halves swap roles, so that every row is scored.
SWAPPED_ROWS = 25_000
SWAPPED_CELLS = 100_000


@dataclass(frozen=True)
class Deal:
    """The data, its class codes, and (training rows, test rows) once or twice."""

    z: Data
    c: IntArray
    splits: list[Split]
    unlabelled_rows: int
    rare_rows: int


def take(z: Data, rows: IntArray | slice) -> Data:
    return z.iloc[rows] if isinstance(z, pd.DataFrame) else z[rows]


def deal(z: Any, c: Any, test: Any, most: int, rng: np.random.Generator) -> Deal:
    """Split the labelled rows in half within each class, or as `test` says, keeping about `most` of them."""
    z, labels = _checked(z, c, "z", "c")
    name = "c" if labels.name is None else f"column {labels.name!r}"
    held_out = None
    if isinstance(test, tuple | list) and len(test) == 2 and np.ndim(test[1]):
        z, labels, held_out = _joined(z, labels, *_checked(test[0], test[1], "test[0]", "test[1]"))
    elif test is not None:
        held_out = _mask(test, len(z))
    encoded = encode_labels(labels, name)
    enough = encoded.counts >= SMALLEST_CLASS
    if enough.sum() < 2 or not mostly_common(encoded.counts):
        raise ValueError(
            f"an audit needs two classes or more, with most rows in classes of at least {SMALLEST_CLASS}, "
            f"but {name} has {len(enough):,} different labels in {encoded.counts.sum():,} rows. If it is a "
            "measurement, group it into ranges."
        )
    if enough.sum() > MOST_CLASSES:
        raise ValueError(
            f"{name} must have at most {MOST_CLASSES:,} classes, got {enough.sum():,}; group them"
        )
    codes = np.append(np.where(enough, np.cumsum(enough) - 1, -1), -1)[encoded.codes]
    if held_out is None:
        first, second = folds(sample(np.flatnonzero(codes >= 0), codes, most, rng), codes, 2, rng)
        small = len(first) * 2 <= SWAPPED_ROWS and len(first) * 2 * (z.size // len(z)) <= SWAPPED_CELLS
        splits = [(first, second), (second, first)] if small else [(first, second)]
    else:
        train, scored = (np.flatnonzero((codes >= 0) & side) for side in (~held_out, held_out))
        if np.count_nonzero(np.bincount(codes[train]) >= 2) < 2:
            raise ValueError("the rows outside test must hold at least two classes of two rows each")
        if len(np.intersect1d(codes[train], codes[scored])) < 2:
            raise ValueError("test must hold at least two of the classes that the other rows hold")
        splits = [(sample(train, codes, most // 2, rng), sample(scored, codes, most // 2, rng))]
    return Deal(z, codes, splits, encoded.unlabelled, int(encoded.counts[~enough].sum()))


def mostly_common(counts: IntArray) -> bool:
    """Whether at least half the rows are in classes large enough to audit."""
    return bool(counts[counts < SMALLEST_CLASS].sum() <= counts.sum() / 2)


def folds(rows: IntArray, c: IntArray, count: int, rng: np.random.Generator) -> list[IntArray]:
    """Deal rows into shuffled folds, each with its share of every class."""
    rows = rng.permutation(rows)
    by_class = rows[np.argsort(c[rows], kind="stable")]
    return [rng.permutation(by_class[i::count]) for i in range(count)]


def sample(rows: IntArray, c: IntArray, most: int, rng: np.random.Generator) -> IntArray:
    """About `most` rows in random order, with the classes in proportion but for a floor under rare ones."""
    rows = rng.permutation(rows)
    if len(rows) <= most:
        return rows
    counts = np.bincount(c[rows])
    quotas = np.maximum(counts * most / len(rows), max(SMALLEST_CLASS, RESERVED * most / len(counts)))
    places = pd.Series(rows).groupby(c[rows]).cumcount().to_numpy()
    return rows[places < quotas[c[rows]]]


def _checked(z: Any, c: Any, z_name: str, c_name: str) -> tuple[Data, pd.Series]:
    labels = label_series(c, c_name)
    if isinstance(z, pd.DataFrame | pd.Series) and isinstance(c, pd.DataFrame | pd.Series):
        _check_order(z.index, c.index, z_name, c_name)
    z = _data(z, z_name)
    if len(z) != len(labels):
        raise ValueError(f"{z_name} has {len(z):,} rows, but {c_name} has {len(labels):,} labels")
    return z, labels


def _check_order(rows: pd.Index, labelled: pd.Index, z_name: str, c_name: str) -> None:
    """Rows meet labels by position, which would hide every leak if one of the two had been reordered."""
    renumbered = rows.equals(pd.RangeIndex(len(rows)))
    if (
        not renumbered
        and len(rows) == len(labelled)
        and not rows.equals(labelled)
        and rows.isin(labelled).all()
    ):
        raise ValueError(
            f"{z_name} and {c_name} have the same index in different orders. Reindex one to match them by "
            f"index, or pass {c_name}.to_numpy() to match them by position."
        )


def _data(z: Any, name: str) -> Data:
    """A DataFrame, or an array of numbers with at least two axes."""
    if isinstance(z, pd.Series):
        z = z.to_frame()
    if not isinstance(z, pd.DataFrame):
        try:
            array = z.toarray() if sparse.issparse(z) else np.asarray(z)
        except ValueError:
            raise ValueError(f"{name} must be a DataFrame or a rectangular array") from None
        if array.ndim == 0:
            raise ValueError(f"{name} must be a DataFrame or an array, got {type(z).__name__}")
        if np.ma.is_masked(z):
            array = np.where(z.mask, np.nan, array)
        z = array[:, None] if array.ndim == 1 else array
    if z.size == 0:
        raise ValueError(f"{name} must have at least one row and one column, got shape {z.shape}")
    if isinstance(z, np.ndarray) and z.dtype.kind in "biuf":
        cells = z.reshape(len(z), -1)
        if (infinite := np.isinf(np.fmin.reduce(cells, 1)) | np.isinf(np.fmax.reduce(cells, 1))).any():
            raise ValueError(f"{name} must be finite or NaN, but is infinite at index {np.argmax(infinite)}")
        return z
    table = check_table(z if isinstance(z, pd.DataFrame) else pd.DataFrame(z.reshape(len(z), -1)), name)
    for _, column in table.items():
        if column_kind(column) != "category":
            as_numbers(column)
    return table


def _joined(z: Data, c: pd.Series, z_test: Data, c_test: pd.Series) -> tuple[Data, pd.Series, np.ndarray]:
    """Training and test data as one, with a mask of the test rows."""
    if type(z) is not type(z_test) or z.shape[1:] != z_test.shape[1:]:
        raise ValueError(
            f"test[0] must be laid out like z, a {type(z).__name__} of shape {z.shape}, got a "
            f"{type(z_test).__name__} of shape {z_test.shape}"
        )
    if isinstance(z, pd.DataFrame) and set(z) != set(z_test):
        raise ValueError(f"test[0] lacks the column {next(n for n in z.columns if n not in z_test)!r} of z")
    both = pd.concat([z, z_test]) if isinstance(z, pd.DataFrame) else np.concatenate([z, z_test])
    return both, pd.concat([c, c_test]), np.arange(len(both)) >= len(z)


def _mask(test: Any, size: int) -> np.ndarray:
    """The test rows, given as a mask or as positions."""
    chosen = np.asarray(test)
    if chosen.dtype == bool and chosen.shape == (size,):
        return chosen
    if chosen.dtype.kind in "iu" and chosen.ndim == 1 and np.all((chosen >= 0) & (chosen < size)):
        return np.isin(np.arange(size), chosen)
    raise ValueError(
        f"test must be a (z_test, c_test) pair, a boolean mask of {size:,} rows, or row positions from 0 to "
        f"{size - 1:,}"
    )
