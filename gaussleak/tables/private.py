"""The private columns of a table as classes. A measurement is cut into bands first."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.inputs.labels import encode_labels
from gaussleak.tables.columns import as_numbers, column_kind, find_column
from gaussleak.tables.vocabulary import names_codes

# A column of numbers with no more different values than this holds codes, and each is a class. The second
# figure is for whole numbers under a header like `ethnicity`.
MOST_CODES, MOST_NAMED_CODES = 12, 100
DEFAULT_BANDS = 4
MOST_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class PrivateColumn:
    """Each row's class as an index into `classes`, or -1 where it has none.

    `edges` are where a measurement was cut (times count seconds); each edge opens the band above it.
    """

    name: Hashable
    codes: IntArray
    classes: tuple[Any, ...]
    edges: tuple[float, ...] = ()


def private_columns(table: pd.DataFrame, private: Any, bands: Any = None) -> list[PrivateColumn]:
    """The classes of the `private` column or columns. `bands` maps a name to its edges, or to a count."""
    names = find_columns(table.columns, private, "private column")
    if not names:
        raise ValueError("private must name at least one column")
    if not isinstance(bands, Mapping | None):
        raise ValueError(f"bands must map a private column to its edges, got {type(bands).__name__}")
    cuts = {find_column(table.columns, name, "banded column"): cut for name, cut in (bands or {}).items()}
    if stray := [name for name in cuts if name not in names]:
        raise ValueError(f"bands are for private columns, and {stray[0]!r} is not one")
    return [_classes(table[name], cuts.get(name)) for name in names]


def find_columns(columns: Iterable[Hashable], names: Any, argument: str) -> list[Hashable]:
    """The columns meant by None, a name or several names, without repeats."""
    columns = list(columns)
    several = pd.api.types.is_list_like(names) and not (isinstance(names, tuple) and names in columns)
    listed = names if several else [] if names is None else [names]
    return list(dict.fromkeys(find_column(columns, name, argument) for name in listed))


def joint_classes(codes: IntArray) -> IntArray:
    """One code for each combination that occurs in `codes[column, row]`, or -1 where any is missing."""
    labelled = (codes >= 0).all(axis=0)
    joint = np.where(labelled, 0, -1)
    for column in codes[:, labelled]:
        pairs = joint[labelled] * (column.max(initial=0) + 1) + column
        joint[labelled] = np.unique(pairs, return_inverse=True)[1]
    return joint


def band_codes(column: pd.Series, edges: tuple[float, ...]) -> IntArray:
    """The band of each value, or -1 where it is missing."""
    values = as_numbers(column)
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))


def _classes(column: pd.Series, cut: Any) -> PrivateColumn:
    name = f"the private column {column.name!r}"
    measured = column_kind(column) in ("number", "whole", "time")
    if cut is not None and not measured:
        raise ValueError(f"bands need numbers or times, but {name} holds categories")
    most_codes = (
        MOST_NAMED_CODES if column_kind(column) == "whole" and names_codes(column.name) else MOST_CODES
    )
    if cut is None and not (measured and column.nunique() > most_codes):
        labels = encode_labels(column, name)
        if len(labels.classes) > MOST_CLASSES:
            raise ValueError(f"{name} may have at most {MOST_CLASSES:,} labels, got {len(labels.classes):,}")
        return PrivateColumn(column.name, labels.codes, labels.classes)
    values = as_numbers(column)
    known = np.sort(values[~np.isnan(values)])
    wanted = _edges(column, known, DEFAULT_BANDS if cut is None else cut)
    # An edge with no value between it and the one before would only make an empty band.
    below, first = np.unique(np.searchsorted(known, wanted), return_index=True)
    edges = tuple(wanted[first[(below > 0) & (below < len(known))]].tolist())
    if not edges:
        raise ValueError(f"the bands of {name} must have values on both sides of some edge")
    shown = [_shown(edge, column) for edge in edges]
    middle = (f"{low} to under {high}" for low, high in pairwise(shown))
    classes = f"under {shown[0]}", *middle, f"{shown[-1]} and over"
    return PrivateColumn(column.name, band_codes(column, edges), classes, edges)


def _edges(column: pd.Series, known: FloatArray, cut: Any) -> FloatArray:
    what = f"the bands of {column.name!r}"
    if not pd.api.types.is_list_like(cut):
        count = checks.count(what, cut, 2, MOST_CLASSES)
        if not len(known):
            return known
        # Cutting above a value that many share, such as 0, leaves it a band of its own.
        above = np.searchsorted(known, known[np.arange(1, count) * len(known) // count - 1], side="right")
        return known[np.minimum(above, len(known) - 1)]
    if _holds_dates(column):
        try:
            cut = as_numbers(pd.Series(pd.to_datetime(list(cut), utc=True)))
        except (TypeError, ValueError):
            raise ValueError(f"{what} must be dates, such as 1980-01-01") from None
    edges = checks.dimensions(what, checks.finite(what, list(cut)), 1)
    checks.count(f"the number of edges in {what}", len(edges), 1, MOST_CLASSES - 1)
    return np.sort(edges)


def _holds_dates(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column.dropna()).startswith("date")


def _shown(edge: float, column: pd.Series) -> str:
    if _holds_dates(column):
        return str(np.datetime64(round(edge), "s")).removesuffix("T00:00:00")
    return f"{edge:.12g}"
