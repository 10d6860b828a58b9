"""One column in three forms: as the user has it, as values (numbers or category codes), and as points.

A fitted column's `examples` carry its dtype, and a category's own spelling.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.inputs.spelling import tidy
from gaussleak.tables.columns import as_numbers, column_kind
from gaussleak.tables.dates import compact_dates

PointArray: TypeAlias = NDArray[np.float32]

# A rarer category, or level of a number, could point to its few owners and is never released.
FEWEST_OWNERS = 5
MOST_CATEGORIES = 256
# A number with no more different values than this is released as one of them.
MOST_LEVELS = 24
# Fewer different values than this may share a step by chance.
FEWEST_FOR_STRIDE = 10
# Steps to a unit, from the coarsest; times count seconds.
NUMBER_GRIDS = tuple(10.0**digits for digits in range(9))
TIME_GRIDS = (1 / 86400, 1 / 60, 1.0, 1e3, 1e6)
# Squares and sums of larger numbers overflow.
LARGEST = 1e100
# No coordinate of a point lies further out, in standard deviations.
FURTHEST = 1e6
# Two categories, each this far along its own axis, are at squared distance 1.
AXIS = math.sqrt(0.5)
# A file may hold one column of booleans as words and the next as digits.
SYNONYMS = {"True": "1", "1": "True", "False": "0", "0": "False"}
# The form of whole numbers like 20240131, which count as dates.
COMPACT_DATE = "date in digits"
OBJECT_TYPES: dict[str, Callable[[Any], object]] = {
    "integer": int,
    "decimal": lambda number: Decimal(str(number)),
    "date": pd.Timestamp.date,
}


@dataclass(frozen=True)
class Number:
    """A column of numbers or times, whose type pandas calls `form`.

    Points count in units of `scale`, and distortion in units of `spread`. Outputs lie from `low` to `high`,
    and on one of the `levels` if there are any, else on every `stride`th of `grid` steps to the unit, counted
    from `low` (a grid of 0 is none). Times that are all midnights in a `zone` count that zone's clock time.
    """

    name: str
    weight: float
    form: str
    mean: float
    scale: float
    spread: float
    low: float
    high: float
    grid: float
    levels: tuple[float, ...]
    has_missing: bool
    stride: int = 1
    zone: str = ""

    @classmethod
    def fit(cls, column: pd.Series, weight: float, fewest_owners: int) -> tuple["Number", pd.Series]:
        examples, dates, zone = column.iloc[:0], compact_dates(column), _zone_of_midnights(column)
        column = column if dates is None else dates
        values = bounded_numbers(_clock_times(column, zone))
        has_missing = bool(np.isnan(values).any())
        known = np.zeros(1) if np.isnan(values).all() else values[~np.isnan(values)]
        grids = TIME_GRIDS if column_kind(column) == "time" else NUMBER_GRIDS
        # Numbers that were once in single precision lie further from their grid.
        noise = 2e-7 if np.array_equal(known, known.clip(-1e38, 1e38).astype(np.float32)) else 1e-15
        grid = next((grid for grid in grids if _on_grid(known, grid, noise)), 0.0)
        levels, counts = np.unique(known, return_counts=True)
        repeats = len(levels) <= min(MOST_LEVELS, len(known) / fewest_owners)
        form = pd.api.types.infer_dtype(column.dropna()) if dates is None else COMPACT_DATE
        scale = _deviation(known)
        # The largest whole numbers round up, as floats, past what their type holds.
        high = float(np.nextafter(levels[-1], 0) if levels[-1] in (2.0**63, 2.0**64) else levels[-1])
        common = tuple(levels[counts >= fewest_owners].tolist()) if repeats else ()
        fitted = cls(
            name=key(column.name),
            weight=weight,
            form=form,
            mean=float(known.mean()),
            scale=scale,
            spread=scale,
            low=float(levels[0]),
            high=high,
            grid=grid,
            levels=common,
            has_missing=has_missing,
            stride=_stride(levels * grid) if grid else 1,
            zone=zone,
        )
        return fitted, examples

    @property
    def width(self) -> int:
        return 1 + self.has_missing

    @property
    def is_time(self) -> bool:
        return self.form.startswith(("date", "time"))

    def measured_on(self, values: FloatArray) -> "Number":
        return replace(self, spread=_deviation(values[~np.isnan(values)]))

    def values(self, column: pd.Series) -> FloatArray:
        if column.isna().all():
            return np.full(len(column), np.nan)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        if self.form == COMPACT_DATE and (dates := compact_dates(column.infer_objects())) is not None:
            column = dates
        kind, timed = column_kind(column), self.is_time
        if kind == "category" or ((kind == "time") != timed and self.form != "empty"):
            raise ValueError(f"column {column.name!r} must hold {'times' if timed else 'numbers'}, as before")
        return bounded_numbers(_clock_times(column, self.zone))

    def cost(self, old: FloatArray, new: FloatArray) -> FloatArray:
        change = np.square((old - new) / self.spread)
        return np.where(np.isnan(change), np.isnan(old) != np.isnan(new), change)

    def embed(self, values: FloatArray, out: PointArray) -> None:
        missing, stretch = np.isnan(values), math.sqrt(self.weight)
        out[:, 0] = stretch * np.where(missing, 0, (values - self.mean) / self.scale).clip(
            -FURTHEST, FURTHEST
        )
        if self.has_missing:
            out[:, 1] = stretch * AXIS * missing

    def centre(self, points: FloatArray) -> FloatArray:
        """The valid value that best stands for rows whose points average to `points`."""
        points = points / math.sqrt(self.weight)
        present = 1 - points[:, 1] / AXIS if self.has_missing else np.ones(len(points))
        values = self.mean + self.scale * points[:, 0] / np.maximum(present, 0.5)
        if self.levels:
            values = np.array(self.levels)[abs(values[:, None] - self.levels).argmin(axis=1)]
        return np.where(
            present < 0.5, np.nan, values.clip(self.low, self.high) if self.levels else self.round(values)
        )

    def round(self, values: FloatArray) -> FloatArray:
        """The nearest values that are on the column's grid and within its range."""
        if self.grid:
            first = np.round(self.low * self.grid) % self.stride
            values = (first + self.stride * np.round((values * self.grid - first) / self.stride)) / self.grid
        # Adding zero turns -0.0 into 0.0.
        return values.clip(self.low, self.high) + 0.0

    def decode(self, values: FloatArray, examples: pd.Series) -> pd.Series:
        column = pd.Series(values)
        if self.is_time:
            column = pd.Series(np.round(values * 1e6).astype("timedelta64[us]"))
        if self.form.startswith("date"):
            column = column + np.datetime64(0, "us")
            if zone := _zone(examples):
                summer = np.ones(len(column), bool)
                column = column.dt.tz_localize(self.zone or "UTC", summer, "shift_forward").dt.tz_convert(
                    zone
                )
        if self.form == COMPACT_DATE:
            column = 10_000 * column.dt.year + 100 * column.dt.month + column.dt.day
        if examples.dtype != object:
            return column.astype(examples.dtype)
        make = OBJECT_TYPES.get(self.form, lambda value: value)
        return pd.Series([None if pd.isna(value) else make(value) for value in column], dtype=object)


@dataclass(frozen=True)
class Category:
    """A column of categories or booleans. A value indexes `keys`, in which None means missing.

    Rare and unseen categories have the value -1, and always count as changed.
    """

    name: str
    weight: float
    keys: tuple[str | None, ...]

    @classmethod
    def fit(
        cls, column: pd.Series, weight: float, fewest_owners: int, most: int
    ) -> tuple["Category", pd.Series]:
        codes, keys = keyed(column)
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        kept = min(most, np.count_nonzero(counts >= fewest_owners))
        if not kept:
            raise ValueError(
                f"column {column.name!r} has no value that is common enough to release: none has "
                f"{fewest_owners} of the rows that are fitted. Merge its values, or drop it"
            )
        rows = first[np.argsort(-counts, kind="stable")[:kept]]
        # Being missing points to no one, however rare it is.
        rows = pd.unique(np.append(rows, np.flatnonzero(codes == keys.index(None))[:1]))
        fitted = cls(key(column.name), weight, tuple(keys[code] for code in codes[rows]))
        return fitted, _without_other_levels(column.iloc[rows])

    @property
    def width(self) -> int:
        return len(self.keys)

    def measured_on(self, values: FloatArray) -> "Category":
        return self

    def values(self, column: pd.Series) -> FloatArray:
        return match(column, self.keys).astype(float)

    def cost(self, old: FloatArray, new: FloatArray) -> FloatArray:
        return (old != new).astype(float)

    def embed(self, values: FloatArray, out: PointArray) -> None:
        known = np.flatnonzero(values >= 0)
        out[known, values[known].astype(np.intp)] = AXIS * math.sqrt(self.weight)

    def centre(self, points: FloatArray) -> FloatArray:
        return points.argmax(axis=1).astype(float)

    def decode(self, values: FloatArray, examples: pd.Series) -> pd.Series:
        return examples.iloc[values.astype(np.intp)].reset_index(drop=True)


def key(value: object) -> str:
    """The text by which a name, label or category is known again, whichever type a file gives it."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else tidy(value)


def keyed(column: pd.Series) -> tuple[IntArray, list[str | None]]:
    """A code for each row, and the different keys that the codes index."""
    codes, found = pd.factorize(column)
    keys = [*map(key, found), None]
    places = {text: place for place, text in enumerate(dict.fromkeys(keys))}
    return np.array([places[text] for text in keys])[codes], list(places)


def match(column: pd.Series, keys: tuple[str | None, ...]) -> IntArray:
    """Each row's place among `keys`, or -1."""
    codes, found = keyed(column)
    places = {text: place for place, text in enumerate(keys)}
    return np.array([places.get(text, places.get(SYNONYMS.get(text or "", text), -1)) for text in found])[
        codes
    ]


def _zone(column: pd.Series) -> Any:
    return getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)


def _zone_of_midnights(column: pd.Series) -> str:
    """The name of a column's time zone, if all its times are midnights there."""
    zone = _zone(column)
    name = zone if isinstance(zone, str) else getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name if name and not np.any(as_numbers(_clock_times(column.dropna(), name)) % 86400) else ""


def _clock_times(column: pd.Series, zone: str) -> pd.Series:
    if zone and _zone(column):
        return column.astype("datetime64[us, UTC]").dt.tz_convert(zone).dt.tz_localize(None)
    return column


def _stride(steps: FloatArray) -> int:
    """The greatest common divisor of the distances between different whole numbers, given in order."""
    if len(steps) < FEWEST_FOR_STRIDE or abs(steps).max() >= 2**53:
        return 1
    return max(1, int(np.gcd.reduce(np.diff(np.round(steps)).astype(np.int64))))


def bounded_numbers(column: pd.Series) -> FloatArray:
    """A column as floats. Infinite and huge numbers are refused."""
    values = as_numbers(column)
    if (huge := abs(values) > LARGEST).any():
        raise ValueError(
            f"column {column.name!r} is beyond ±{LARGEST:g} in row {np.argmax(huge) + 1}; rescale it, or "
            "make the value missing"
        )
    return values


def _without_other_levels(values: pd.Series) -> pd.Series:
    """A categorical's type lists every value that it ever had, and Parquet files keep that list."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories()
    if isinstance(values.dtype, pd.ArrowDtype) and pa.types.is_dictionary(form := values.dtype.pyarrow_dtype):
        return values.astype(pd.ArrowDtype(form.value_type)).astype(values.dtype)
    return values


def _on_grid(values: FloatArray, grid: float, noise: float) -> bool:
    return bool(np.all(abs(values * grid - np.round(values * grid)) <= noise * abs(values * grid)))


def _deviation(values: FloatArray) -> float:
    """The standard deviation, or 1 for a constant."""
    span = float(np.ptp(values)) if values.size else 0.0
    return span * float((values / span).std()) if span else 1.0
