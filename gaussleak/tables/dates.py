"""Dates and times as people write them.

They are put together from their fields in microseconds, since pandas 2 parses no date after 2262 and
Arrow's `strptime` takes 30 February for a day in March.
"""

import datetime
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gaussleak.tables.cells import MANY, MOSTLY, REMEDY, Cells, cast, matches

MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTHS = {name[:end]: i + 1 for i, name in enumerate(MONTH_NAMES) for end in (3, 4, None)}
MONTH = "|".join(MONTHS)
YEAR = r"(?P<c>\d{4}|\d\d)"
NTH = "(?:st|nd|rd|th)?"
# Each way to write the three fields of a date, and the orders that they may be in.
SHAPES = {
    rf"(?P<a>\d{{4}})[-/.](?P<b>\d\d?|{MONTH})[-/.](?P<c>\d\d?)": ["ymd"],
    rf"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/]{YEAR}": ["dmy", "mdy", "ymd"],
    r"(?P<a>\d\d?)\. ?(?P<b>\d\d?)\. ?(?P<c>\d{4})": ["dmy"],
    r"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<c>\d\d)": ["dmy", "ymd"],
    rf"(?P<a>\d\d?){NTH}(?: of)?[-/. ]*(?P<b>{MONTH})[-/., ]*{YEAR}": ["dmy"],
    rf"(?P<a>{MONTH})[-/. ]+(?P<b>\d\d?){NTH}[-/, ]+{YEAR}": ["mdy"],
}
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
CLOCK = (
    r"(?:(?:[T:]|,? +(?:at )?)(?P<hour>\d\d?)"
    r"(?:[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?)?\pZ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>[a-z]{1,5})?(?P<offset>[-+]\d\d(?::?[0-5]\d)?)?)?"
)
THIS_YEAR = datetime.date.today().year
# The latest year that two digits can stand for: there are more birth dates than dates far ahead.
LATEST_YEAR = THIS_YEAR + 10
# Monthly figures are dated at the start, the middle or the end of the month.
SET_DAYS = (1, 15, 28, 29, 30, 31)


def parse_dates(cells: Cells, order: str | None, notes: list[str]) -> pd.Series | None:
    """A column as times, or None if it holds none. Times with zones are given in UTC."""
    if not cells.sampled(r".*\d.*\d.*\d.*").any():
        return None
    # ISO 8601 is the most common form, and Arrow reads it fast.
    if (iso := cast(cells.values, pa.timestamp("us"), pa.timestamp("us", "UTC"))) is not None:
        return _column(iso.to_numpy(zero_copy_only=False)[cells.rows], bool(iso.type.tz))
    readings = list(_readings(cells, order))
    complete = [(times, fields) for times, fields, valid in readings if valid[cells.given].all()]
    if not complete:
        if readings and cells.mostly(np.any([~np.isnat(times) for times, *_ in readings], axis=0)):
            best = max((valid for *_, valid in readings), key=np.sum)
            raise cells.fault("dates", best, " If all are alike, give --date-order.")
        return None
    times, fields = complete[0]
    if any(not np.array_equal(times, other, equal_nan=True) for other, _ in complete):
        raise ValueError(
            f"the dates in column {cells.name!r} can be read with day, month and year in more than one "
            "order. Give it (--date-order dmy, mdy or ymd), or read the column as text (--text)."
        )
    if not matches(fields["zone"].unique().drop_null(), "(?i)|z|utc|gmt").all():
        raise ValueError(
            f"column {cells.name!r} gives time zones by letters, whose meaning differs between countries. "
            "Write offsets such as -05:00, or read the column as text (--text)."
        )
    zoned = _length(fields["zone"]) + _length(fields["offset"]) > 0
    if zoned.any() and not zoned[cells.given].all():
        raise cells.fault("times with a zone", zoned)
    if (_length(fields["y"]) == 2).any():
        notes.append(f"put the years in {cells.name!r} in {LATEST_YEAR - 99} to {LATEST_YEAR}")
    return _column(times[cells.rows], zoned.any())


def _column(times: np.ndarray, zoned: bool) -> pd.Series:
    # Late on 9999-12-31 in the west, UTC is in a year that Python's dates do not have.
    column = pd.Series(np.minimum(times, np.datetime64("9999-12-31T23:59:59.999999")))
    return column.dt.tz_localize("UTC") if zoned else column


def _readings(cells: Cells, chosen: str | None) -> Iterator[tuple[np.ndarray, dict, np.ndarray]]:
    """For each shape and order: the times or NaT, their fields, and which are valid in an allowed order."""
    for shape, orders in SHAPES.items():
        if not cells.sampled(pattern := f"(?i){WEEKDAY}{shape}{CLOCK}").any():
            continue
        found = pc.extract_regex(cells.values, f"^{pattern}$")
        fields = {field.name: texts for field, texts in zip(found.type, found.flatten(), strict=True)}
        numbers = [_converted(fields[name], lambda text: MONTHS.get(text) or int(text)) for name in "abc"]
        clock, allowed = _time_of_day(fields), orders
        if MONTH not in shape:  # where the month may be a word, the shape itself shows the order
            year_first = _may_start_with_year(numbers[0][cells.given], numbers[2][cells.given])
            allowed = [chosen] if chosen else [order for order in orders if order != "ymd" or year_first]
        # Dates in an order that is not allowed are a fault, and not text.
        for order in dict.fromkeys([*allowed, *orders, "mdy"]):
            year, month, day = (numbers[order.index(part)] for part in "ymd")
            written = fields["abc"[order.index("y")]]
            year = np.where(_length(written) == 2, LATEST_YEAR - (LATEST_YEAR - year) % 100, year)
            times = _days(np.where(_length(written) == 1, 0, year), month, day) + clock
            yield times, {**fields, "y": written}, ~np.isnat(times) & (order in allowed)


def _may_start_with_year(first: np.ndarray, last: np.ndarray) -> bool:
    """Whether dates like 24/01/31 may have the year first. Days vary more than years, or are SET_DAYS."""
    if last.max() <= THIS_YEAR % 100 < first.max() <= 31:  # only that order would reach into the future
        return False
    return len(np.unique(first[first <= 31])) <= len(np.unique(last)) or bool(np.isin(last, SET_DAYS).all())


def _length(texts: pa.Array) -> np.ndarray:
    return np.asarray(pc.binary_length(texts).fill_null(0))


def _converted(texts: pa.Array, convert: Callable[[str], float]) -> np.ndarray:
    """A field as numbers, with 0 where it is absent. Each different text is converted once."""
    coded = texts.dictionary_encode(null_encoding="encode")
    numbers = [convert(text.lower()) if text else 0 for text in coded.dictionary.to_pylist()]
    return np.array(numbers)[coded.indices.to_numpy()]


def _time_of_day(fields: dict[str, pa.Array]) -> np.ndarray:
    """The time since midnight, in UTC if there is an offset, or NaT if the clock has no such hour."""
    hour, twelve = _converted(fields["hour"], int), _length(fields["half"]) > 0
    possible = hour < np.where(twelve, 13, 24)
    hour = np.where(twelve, hour % 12 + _converted(fields["half"], {"a": 0, "p": 12}.__getitem__), hour)
    minutes = 60 * hour + _converted(fields["minute"], int) - _converted(fields["offset"], _minutes)
    seconds = 60 * minutes + _converted(fields["second"], lambda text: float(text.replace(",", ".")))
    return np.where(possible, np.round(seconds * 1e6).astype("timedelta64[us]"), np.timedelta64("NaT", "us"))


def _minutes(offset: str) -> int:
    digits = offset.replace(":", "").ljust(5, "0")
    return (-1 if digits[0] == "-" else 1) * (60 * int(digits[1:3]) + int(digits[3:]))


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Each date, or NaT if the calendar has no such day."""
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months + (day - 1).astype("timedelta64[D]")
    real = (year >= 1) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(real, days, np.datetime64("NaT", "D")).astype("datetime64[us]")


def compact_dates(column: pd.Series) -> pd.Series | None:
    """A column of whole numbers like 20240131 as dates, or None if it holds anything else.

    Years run from 1800 to 2199, or are 9999. A few other numbers among many dates raise a ValueError.
    """
    if column.dtype.kind not in "iuf":
        return None
    values = column.to_numpy(float, na_value=np.nan)
    given = ~np.isnan(values)
    in_range = ((values > 1800_0000) & (values < 2200_0000)) | (values == 9999_1231)
    if in_range.sum() < max(1, MOSTLY * given.sum()):
        return None
    numbers = np.where(in_range & (values == np.floor(values)), values, 0).astype("int64")
    days = _days(numbers // 10_000, numbers // 100 % 100, numbers % 100)
    valid = ~np.isnat(days)
    if np.array_equal(valid, given):
        return pd.Series(days, column.index, name=column.name)
    if len(np.unique(values[valid])) >= max(MANY, MOSTLY * len(np.unique(values[given]))):
        row = np.argmax(given & ~valid) + 1
        raise ValueError(
            f"column {column.name!r} holds dates as 8 digits, but row {row} is not one. {REMEDY}"
        )
    return None
