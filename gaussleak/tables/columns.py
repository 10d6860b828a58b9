"""Finding a column by the name that a user typed, and telling what it holds.

Messages name columns and rows, counted from 1, and never show a cell.
"""

import difflib
import re
import sys
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from gaussleak.inputs.arrays import FloatArray
from gaussleak.inputs.spelling import tidy

Kind: TypeAlias = Literal["number", "whole", "time", "boolean", "category"]

LISTED_NAMES = 20

_KINDS: dict[str, Kind] = {
    "boolean": "boolean",
    "integer": "whole",
    **dict.fromkeys(["floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "timedelta64", "timedelta"], "time"),
}


def find_column(columns: Iterable[Hashable], name: Hashable, argument: str = "column") -> Hashable:
    """The one of `columns` that `name` means: itself, or else the same but for letter case and spaces."""
    names = list(columns)
    wanted = tidy(name).casefold()
    matches = [n for n in names if n == name] or [n for n in names if tidy(n).casefold() == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{argument} {name!r} could mean any of the columns {matches}; rename all but one")
    spellings = {tidy(n).casefold(): n for n in names}
    if isinstance(columns, pd.DataFrame) and all(dtype.kind in "OU" for dtype in columns.dtypes):
        # Above text alone, nothing shows that the names are not a person's row.
        hint = "check the first row of its file, and give --names if that row is no header"
    elif close := difflib.get_close_matches(wanted, spellings, n=1):
        hint = f"did you mean {spellings[close[0]]!r}?"
    else:
        more = f" and {len(names) - LISTED_NAMES} more" if len(names) > LISTED_NAMES else ""
        hint = f"the columns are {', '.join(map(repr, names[:LISTED_NAMES]))}{more}"
    raise ValueError(f"{argument} {name!r} is not in the table; {hint}")


def is_table(value: Any) -> bool:
    """Whether `check_table` takes this type. polars is not imported to find out."""
    polars = sys.modules.get("polars")
    frames = (polars.DataFrame, polars.LazyFrame) if polars else ()
    return isinstance(value, (pd.DataFrame, pa.Table, pa.RecordBatch, *frames))


def from_arrow_column(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    """An Arrow column in pandas. Whole numbers and booleans keep their type when some are missing."""
    if pa.types.is_decimal(column.type):
        # A direct cast does not give the nearest float. Whole numbers too long for 64 bits stay text.
        number, column = pa.float64() if column.type.scale else pa.int64(), column.cast(pa.string())
        with suppress(pa.ArrowInvalid):
            column = column.cast(number)
    if pa.types.is_dictionary(column.type):
        # polars numbers its categories with unsigned integers, which older versions cannot convert.
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered))
    if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        return column.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes()
    return column.to_pandas(types_mapper=pd.ArrowDtype if pa.types.is_date(column.type) else None)


def _from_arrow(rows: pa.Table) -> pd.DataFrame:
    table = pd.DataFrame(dict(enumerate(map(from_arrow_column, rows.columns))), copy=False)
    table.columns = rows.column_names
    # pandas stores an unnamed index under such a name.
    return table.drop(columns=[name for name in table if re.fullmatch(r"__index_level_\d+__", name)])


def check_table(table: Any, argument: str = "table") -> pd.DataFrame:
    """A pandas, polars or Arrow table as a pandas DataFrame, whose columns all have different names."""
    if not is_table(table):
        raise ValueError(
            f"{argument} must be a pandas DataFrame, or a polars or Arrow table, got {type(table).__name__}"
        )
    if not isinstance(table, pd.DataFrame):
        table = table.collect() if hasattr(table, "collect") else table
        table = _from_arrow(table.to_arrow() if hasattr(table, "to_arrow") else pa.table(table))
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise ValueError(f"{argument} has more than one column named {repeated[0]!r}; rename all but one")
    return table


def column_kind(column: pd.Series) -> Kind:
    """What a column holds, judged by its values where the dtype does not say.

    Floats that are all whole are "whole". Dates, timestamps and durations are "time". Text, pandas
    categoricals, mixed types and columns of nothing but missing objects are "category".
    """
    inferred = pd.api.types.infer_dtype(column.dropna() if column.dtype == object else column, skipna=True)
    kind = _KINDS.get(inferred, "category")
    if kind == "number":
        values = as_numbers(column)
        return "whole" if np.array_equal(values, np.round(values), equal_nan=True) else "number"
    if inferred == "complex" or (
        inferred.startswith(("mixed", "unknown")) and not all(map(pd.api.types.is_hashable, column))
    ):
        raise ValueError(f"column {column.name!r} must hold one real number or text in each cell; drop it")
    return kind


def as_numbers(column: pd.Series) -> FloatArray:
    """A column of any kind but "category" as floats, with NaN where a value is missing.

    Times count seconds, from 1970 in UTC. Infinite values are refused.
    """
    if not pd.api.types.is_numeric_dtype(column):
        inferred = pd.api.types.infer_dtype(column.dropna())
        if inferred.startswith("date"):
            if not pd.api.types.is_datetime64_dtype(column.dtype):
                # pandas 2 would convert dates to nanoseconds, which end in 2262.
                with suppress(pa.ArrowException):
                    column = (
                        pa.array(column, from_pandas=True).cast(pa.timestamp("us"), safe=False).to_pandas()
                    )
            column = pd.to_datetime(column, utc=True).dt.tz_localize(None) - np.datetime64(0, "s")
        if _KINDS.get(inferred) == "time":
            column = pd.to_timedelta(column).dt.total_seconds()
    try:
        values = column.to_numpy(dtype=float, na_value=np.nan)
    except OverflowError:
        raise ValueError(f"column {column.name!r} holds a number too large for a float; rescale it") from None
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"column {column.name!r} is infinite in row {np.argmax(infinite) + 1}; "
            "every number must be finite or missing"
        )
    return values
