"""Labels of any type, as class codes. Arrays of numbers or text are coded without loading pandas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gaussleak.inputs.arrays import IntArray, as_array, from_library
from gaussleak.inputs.spelling import check_spelling, has_variants, tidy

if TYPE_CHECKING:
    import pandas as pd

# Whole numbers within a range this narrow are coded by counting, which is far quicker than sorting.
COUNTED_RANGE = 2**16


class Labels(NamedTuple):
    """For each row, a code that indexes `classes`, or -1 where the row has no label."""

    codes: IntArray
    classes: tuple[Any, ...]

    @property
    def counts(self) -> IntArray:
        """The number of rows in each class."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.classes))

    @property
    def unlabelled(self) -> int:
        """The number of rows with no label."""
        return int(np.count_nonzero(self.codes < 0))


def aligned(values: Any, rows: Any, name: str = "c") -> Any:
    """`values` in the order of `rows`, where both are pandas objects. Anything else goes by position.

    Two indexes with the same entries are matched. If one of them just counts 0, 1, 2 and so on, it may have
    been reset after a shuffle, so neither order can be trusted and the pair is refused.
    """
    if not all(from_library(part, "pandas", "Series", "DataFrame") for part in (values, rows)):
        return values
    given, wanted = values.index, rows.index
    if len(given) != len(wanted) or given.equals(wanted):
        return values
    counting = any(np.array_equal(index, np.arange(len(index))) for index in (given, wanted))
    same_entries = given.isin(wanted).all() and wanted.isin(given).all()
    if counting and not same_entries:
        return values
    if same_entries and given.is_unique and not counting:
        return values.reindex(wanted)
    raise ValueError(
        f"{name} has an index in another order than the data's, or with other entries. To match rows by "
        f"index, pass {name}.loc[data.index]; to match them by position, pass {name}.to_numpy()."
    )


def label_series(values: Any, name: str, *, rows: Any = None) -> pd.Series:
    """One label a row as a pandas Series, from whatever `encode_labels` takes."""
    import pandas as pd

    column = _column(aligned(values, rows, name), name)
    return column if isinstance(column, pd.Series) else pd.Series(column)


def encode_labels(values: Any, name: str = "c", *, least: int = 2, rows: Any = None) -> Labels:
    """Code the labels in sorted order. None, NaN, NaT, masked entries and blank text are no label.

    `values` is a sequence, an array, a tensor, a Series or a table of one column, and is `aligned` with
    `rows`. Stray spaces in text do not count. Labels that differ only in letter case, or by a closing full
    stop, may be one class (Male, male) or two (AA, Aa), so they are refused unless they are the categories of
    a categorical. Fewer than `least` classes are refused too. Messages call the labels `name`.
    """
    column = _column(aligned(values, rows, name), name)
    codes, found = _factorize(column, name)
    classes = _in_order({label for label in found if label is not None})
    if has_variants([label for label in classes if isinstance(label, str)]):
        check_spelling(label_series(column, name), name)
    if len(classes) < least:
        raise ValueError(f"{name} must have at least {least} different labels, got {len(classes)}")
    return Labels(_places(found, classes)[codes], tuple(classes))


def class_codes(values: Any, classes: Sequence[Any], name: str = "c", *, rows: Any = None) -> IntArray:
    """The place of each label in `classes`. A missing or unknown label is refused."""
    codes, found = _factorize(_column(aligned(values, rows, name), name), name)
    codes = _places(found, classes)[codes]
    if codes.size and codes.min() < 0:
        numbered = list(classes) == list(range(len(classes)))
        known = f"one of the {len(classes)} known classes"
        if numbered:
            known = "0 or 1" if len(classes) == 2 else f"a whole number from 0 to {len(classes) - 1}"
        raise ValueError(f"{name} must be {known}, but the label at index {np.argmin(codes)} is not")
    return codes


def _column(values: Any, name: str) -> np.ndarray | pd.Series:
    """The labels along one axis: an array of numbers or text, or else a Series."""
    if from_library(values, "polars", "Series", "DataFrame"):
        values = values.to_pandas()
    if from_library(values, "pandas", "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if from_library(values, "pandas", "Series"):
        return values
    # NumPy would turn a list of mixed types into text, and one of tuples into a matrix.
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else set()
    mixed = tuple in kinds or (len(kinds) > 1 and any(issubclass(kind, str | bytes) for kind in kinds))
    if not mixed and not from_library(values, "pandas.api.extensions", "ExtensionArray"):
        try:
            array = as_array(values)
        except ValueError:
            raise ValueError(f"{name} must hold one label for each row, such as a number or a word") from None
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise ValueError(f"{name} must hold one label for each row, got shape {array.shape}")
        values = array.ravel()
        if values.dtype.kind in "biufSU":
            return values
    import pandas as pd

    return pd.Series(values)


def _factorize(column: np.ndarray | pd.Series, name: str) -> tuple[IntArray, list[Any]]:
    """A code for each row, and the tidied label of each code. No label is None, or has the code -1."""
    if not isinstance(column, np.ndarray):
        try:
            codes, found = column.factorize()
        except TypeError:
            raise ValueError(f"{name} must hold one label for each row, such as a number or a word") from None
    elif column.dtype.kind in "biu" and column.size and 0 <= column.min() <= column.max() < COUNTED_RANGE:
        whole = column.astype(np.intp, copy=False)
        present = np.bincount(whole) > 0
        codes, found = (present.cumsum() - 1)[whole], np.flatnonzero(present).astype(column.dtype)
    else:
        found = np.unique(column)
        codes = np.searchsorted(found, column)
    return codes, [_tidied(label) for label in found.tolist()]


def _tidied(label: Any) -> Any:
    if isinstance(label, str):
        return tidy(label) or None
    return label if label == label else None


def _places(found: list[Any], classes: Sequence[Any]) -> IntArray:
    """The place in `classes` of each label, or -1. One more -1 at the end serves the code -1."""
    places = {label: code for code, label in enumerate(classes)}
    return np.array([places.get(label, -1) for label in found] + [-1], dtype=np.intp)


def _in_order(labels: set[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)
