"""Finding a fitted mechanism's columns and labels in new rows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray, as_array
from gaussleak.inputs.labels import aligned, label_series
from gaussleak.inputs.spelling import check_known_spelling
from gaussleak.tables.columns import check_table, find_column, is_table
from gaussleak.tables.encoding import Category, key
from gaussleak.tables.schema import Schema
from gaussleak.transformer.classes import UNLABELLED, UNSEEN, Classes


def framed(values: Any, names: Sequence[str], argument: str) -> pd.DataFrame:
    """An array as a table with these columns."""
    array = as_array(values)
    if array.shape[1:] != (len(names),) and (array.ndim, len(names)) != (1, 1):
        raise ValueError(
            f"{argument} must be a table, or an array of {len(names)} columns, got shape {array.shape}"
        )
    return pd.DataFrame(array, columns=list(names))


def from_records(rows: Any, names: Sequence[str]) -> Any:
    """A row (a Series or a dict), a list of such rows or a dict of columns as a table; all else as it is."""
    if isinstance(rows, pd.Series) and not rows.index.isin(names).any():
        return rows  # a column, not a row
    if isinstance(rows, Mapping) and all(map(pd.api.types.is_list_like, rows.values())):
        return pd.DataFrame(dict(rows))
    records = [rows] if isinstance(rows, Mapping | pd.Series) else rows
    if isinstance(records, list) and records and all(isinstance(row, Mapping | pd.Series) for row in records):
        return pd.DataFrame([row if isinstance(row, pd.Series) else dict(row) for row in records])
    return rows


def features(table: pd.DataFrame, schema: Schema) -> tuple[pd.DataFrame, FloatArray]:
    """The fitted columns of `table`, and their values."""
    found = _named(table, [column.name for column in schema.columns], "fitted column")
    values = schema.values(found)
    for j, fitted in enumerate(schema.columns):
        # An unseen category is replaced, unless it looks like a known one in another spelling.
        if isinstance(fitted, Category) and (values[:, j] < 0).any():
            column = found.iloc[:, j]
            # A categorical declares its spellings to be different values only if it did so in fitting too.
            texts = column if schema.examples[j].dtype == "category" else column.astype(object)
            check_known_spelling(texts, f"column {column.name!r}", fitted.keys)
    return found, values


def table_labels(table: pd.DataFrame, classes: Classes, needed: bool) -> IntArray:
    """Each row's class, or a negative code. Unless they are `needed`, the private columns may be absent."""
    try:
        columns = _named(table, classes.names, "this mechanism sees the label, but the private column")
    except ValueError:
        if needed:
            raise
        return np.full(len(table), UNLABELLED)
    return _codes(columns, classes, f"the private column {' or '.join(map(repr, classes.names))}", needed)


def given_labels(table: pd.DataFrame, c: Any, classes: Classes, rows: Any) -> IntArray:
    """A class for every row, from `c`, which lines up with `rows`, or else from the table's own columns."""
    if c is None:
        labels = table_labels(table, classes, needed=True)
    elif len(classes.names) == 1:
        labels = _codes(label_series(c, "c", rows=rows).to_frame(), classes, "c", True)
    else:
        given = aligned(check_table(c), rows) if is_table(c) else framed(c, classes.names, "c")
        labels = _codes(_named(given, classes.names, "label column"), classes, "c", True)
    if len(labels) != len(table):
        raise ValueError(f"c needs a label for each row of x: got {len(labels)} for {len(table)}")
    if (labels < 0).any():
        raise ValueError(f"there is no label in row {np.argmax(labels < 0) + 1}; leave such rows out")
    return labels


def _codes(columns: pd.DataFrame, classes: Classes, name: str, needed: bool) -> IntArray:
    codes = classes.codes([column for _, column in columns.items()], name)
    if needed and (codes == UNSEEN).any():
        raise ValueError(
            f"{name} has a label in row {np.argmax(codes == UNSEEN) + 1} that the mechanism was not fitted "
            "to hide; correct it, or fit again with such rows"
        )
    return codes


def _named(table: pd.DataFrame, names: Sequence[str], argument: str) -> pd.DataFrame:
    places: dict[Hashable, int] = {key(name): j for j, name in enumerate(table.columns)}
    return table.iloc[
        :, [places[name if name in places else find_column(places, name, argument)] for name in names]
    ]
