"""Checking an audit's data: its rows, their labels, their people, and which of them are to be scored."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from gaussleak.inputs.arrays import IntArray, as_array, from_library
from gaussleak.inputs.labels import aligned, encode_labels, label_series
from gaussleak.tables.columns import as_numbers, check_table, column_kind, find_column, is_table
from gaussleak.tables.identifiers import is_identifier, person_column
from gaussleak.tables.vocabulary import names_people

# A DataFrame, an array or a `Matrix`.
Data: TypeAlias = Any

SMALLEST_CLASS = 4
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Dataset:
    """Rows with a class code, or -1 for those left out, and a code for their person."""

    z: Data
    c: IntArray
    #: None where each row is a person of its own.
    people: IntArray | None
    #: A mask of the rows to score, if the user chose them.
    test: np.ndarray | None
    unlabelled_rows: int
    rare_rows: int
    #: The column that `people` came from, and one that may show people but was not taken to.
    person_column: Hashable | None
    possible_person_column: Hashable | None


def take(z: Data, rows: IntArray | slice) -> Data:
    return z.iloc[rows] if isinstance(z, pd.DataFrame) else z[rows]


def width(z: Data) -> int:
    return math.prod(z.shape[1:])


def check_dataset(z: Any, c: Any, test: Any, person: Any) -> Dataset:
    """The arguments of `audit`, checked and coded."""
    data, labels = _labelled(z, c, "z", "c")
    name = "c" if labels.name is None else f"column {labels.name!r}"
    held_out = None
    if isinstance(test, tuple | list) and len(test) == 2 and np.ndim(test[1]):
        data, labels, held_out = _joined(data, labels, *_labelled(test[0], test[1], "test[0]", "test[1]"))
    elif test is not None:
        held_out = _mask(test, z, len(data))
    encoded = encode_labels(labels, name)
    people = column = possible = None
    if person is None and isinstance(data, pd.DataFrame):
        possible = person_column(data, encoded.codes)
        # Any other column that fixes the label may be a true leak, which a split by its values would hide.
        if possible is not None and _surely_people(data[possible]):
            people = _person_codes(data[possible], len(data))
            column, possible = (None, possible) if _on_both_sides(people, held_out) else (possible, None)
            people = None if column is None else people
    elif person is not None and person is not False:
        data, ids = (
            _named_column(data, person) if np.isscalar(person) else (data, aligned(person, z, "person"))
        )
        people, column = _person_codes(ids, len(data)), getattr(ids, "name", None)
        if _on_both_sides(people, held_out):
            raise ValueError("test must hold all of a person's rows or none, but someone is on both sides")
    enough = _large_classes(encoded.codes, people, name)
    codes = np.append(np.where(enough, np.cumsum(enough) - 1, -1), -1)[encoded.codes]
    rare = int(encoded.counts[~enough].sum())
    return Dataset(data, codes, people, held_out, encoded.unlabelled, rare, column, possible)


def _surely_people(column: pd.Series) -> bool:
    """Whether an identifier shows more than long numbers, which may as well be codes for diagnoses."""
    numbers = pd.to_numeric(column.dropna().head(100).astype(str), errors="coerce").notna().all()
    return is_identifier(column) and (names_people(column.name) or not numbers)


def mostly_common(counts: IntArray) -> bool:
    """Whether at least half the rows are in classes large enough to audit."""
    return bool(counts[counts < SMALLEST_CLASS].sum() <= counts.sum() / 2)


def _large_classes(codes: IntArray, people: IntArray | None, name: str) -> np.ndarray:
    """Which classes have enough people to audit."""
    classes, known = codes.max() + 1, codes >= 0
    members = codes[known] if people is None else np.unique(people[known] * classes + codes[known]) % classes
    counts, unit = np.bincount(members), "rows" if people is None else "people"
    enough = counts >= SMALLEST_CLASS
    if enough.sum() < 2 or not mostly_common(counts):
        raise ValueError(
            f"an audit needs two classes or more, with most {unit} in classes of at least {SMALLEST_CLASS}, "
            f"but {name} has {classes:,} different labels in {counts.sum():,} {unit}. If it is a "
            "measurement, group it into ranges."
        )
    if enough.sum() > MOST_CLASSES:
        raise ValueError(
            f"{name} must have at most {MOST_CLASSES:,} classes, got {enough.sum():,}; group them"
        )
    return enough


def _labelled(z: Any, c: Any, z_name: str, c_name: str) -> tuple[Data, pd.Series]:
    labels, z = label_series(c, c_name, rows=z), as_data(z, z_name)
    if len(z) != len(labels):
        raise ValueError(f"{z_name} has {len(z):,} rows, but {c_name} has {len(labels):,} labels")
    return z, labels


def as_data(z: Any, name: str) -> pd.DataFrame | np.ndarray:
    """A DataFrame, or an array of numbers with at least two axes."""
    if isinstance(z, pd.Series) or from_library(z, "polars", "Series"):
        z = z.to_frame()
    if is_table(z):
        z = check_table(z, name)
    else:
        try:
            array = z.toarray() if sparse.issparse(z) else as_array(z)
        except ValueError:
            raise ValueError(f"{name} must be a DataFrame or a rectangular array") from None
        if array.ndim == 0:
            raise ValueError(f"{name} must be a DataFrame or an array, got {type(z).__name__}")
        z = array[:, None] if array.ndim == 1 else array
    if z.size == 0:
        raise ValueError(f"{name} must have at least one row and one column, got shape {z.shape}")
    if isinstance(z, np.ndarray) and z.dtype.kind in "biuf":
        cells = z.reshape(len(z), -1)
        if (infinite := np.isinf(np.fmin.reduce(cells, 1)) | np.isinf(np.fmax.reduce(cells, 1))).any():
            raise ValueError(f"{name} must be finite or NaN, but is infinite at index {np.argmax(infinite)}")
        return z
    table = z if isinstance(z, pd.DataFrame) else pd.DataFrame(z.reshape(len(z), -1))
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
    if isinstance(z, pd.DataFrame) and (absent := z.columns.difference(list(z_test), sort=False)).size:
        raise ValueError(f"test[0] lacks the column {absent[0]!r} of z")
    both = pd.concat([z, z_test]) if isinstance(z, pd.DataFrame) else np.concatenate([z, z_test])
    return both, pd.concat([c, c_test]), np.arange(len(both)) >= len(z)


def _mask(test: Any, z: Any, size: int) -> np.ndarray:
    """The test rows, given as a mask or as positions."""
    chosen = as_array(test)
    if chosen.dtype == bool and chosen.shape == (size,):
        return as_array(aligned(test, z, "test"))
    if chosen.dtype.kind in "iu" and chosen.ndim == 1 and np.all((chosen >= 0) & (chosen < size)):
        return np.isin(np.arange(size), chosen)
    raise ValueError(
        f"test must be a (z_test, c_test) pair, a boolean mask of {size:,} rows, or row positions from 0 to "
        f"{size - 1:,}"
    )


def _named_column(z: Data, name: Hashable) -> tuple[pd.DataFrame, pd.Series]:
    """A table without the column that names its people, and that column."""
    if not isinstance(z, pd.DataFrame) or width(z) < 2:
        raise ValueError("person must hold an id for each row, or name one of several columns of a DataFrame")
    name = find_column(z.columns, name, "person column")
    return z.drop(columns=[name]), z[name]


def _person_codes(ids: Any, size: int) -> IntArray:
    """A code for each row's person. A row with no id is a person of its own."""
    try:
        codes, known = pd.factorize(label_series(ids, "person"))
    except TypeError:
        raise ValueError("person must hold one id for each row, such as a number or a name") from None
    if len(codes) != size:
        raise ValueError(f"person must hold an id for each of the {size:,} rows, got {len(codes):,}")
    return np.where(codes < 0, len(known) + np.cumsum(codes < 0) - 1, codes)


def _on_both_sides(people: IntArray, test: np.ndarray | None) -> bool:
    return test is not None and bool(np.isin(people[test], people[~test]).any())
