"""Labels of any type, as class codes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import IntArray
from gaussleak.inputs.spelling import check_spelling, tidy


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


def label_series(values: Any, name: str) -> pd.Series:
    """One label a row, from a sequence, an array, a Series or a table of one column."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if isinstance(values, list | tuple | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    array = np.asarray(values)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must hold one label for each row, got shape {array.shape}")
    return pd.Series(array.ravel())


def encode_labels(values: Any, name: str = "c", *, least: int = 2) -> Labels:
    """Code the labels in sorted order. None, NaN, NaT and blank text are no label.

    Stray spaces in text do not count. Labels that differ only in letter case, or by a closing full stop, may
    be one class (Male, male) or two (AA, Aa), so they are refused unless they are the categories of a pandas
    categorical. Fewer than `least` classes are refused too. Messages call the labels `name`.
    """
    series = label_series(values, name)
    try:
        codes, found = pd.factorize(series)
    except TypeError:
        raise ValueError(f"{name} must hold one label for each row, such as a number or a word") from None
    spelled = [(tidy(label) or None) if isinstance(label, str) else label for label in found.tolist()]
    classes = _in_order({label for label in spelled if label is not None})
    places = {label: code for code, label in enumerate(classes)}
    codes = np.array([places.get(label, -1) for label in spelled] + [-1], dtype=np.intp)[codes]
    check_spelling(series, name)
    if len(classes) < least:
        raise ValueError(f"{name} must have at least {least} different labels, got {len(classes)}")
    return Labels(codes, tuple(classes))


def _in_order(labels: set[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)
