import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl
from gaussleak.tables import as_numbers
from gaussleak.tables.dates import compact_dates


def column(*cells):
    return "a;b\n" + "".join(f"{cell};x\n" for cell in cells)


DAYS = [
    "2024-01-31",
    "2024/1/31",
    "31/01/2024",
    "1/31/2024",
    "1/31/24",
    "31.01.2024",
    "31.01.24",
    "31-01-2024",
    "31. 1. 2024",
    "31st of January 2024",
]
DAYS += ["31 Jan 2024", "31-Jan-24", "Jan 31 2024", "Wednesday, January 31st, 2024", "31JAN2024"]
TIMES = [
    "1/31/2024 14:05",
    "1/31/24 2:05 PM",
    "Jan 31 2024  2:05PM",
    "31JAN2024:14:05:00",
    "2024-01-31T14:05",
]
TIMES += ["1/31/2024, 2:05:00\u202fp.m.", "31.1.2024 14.05", "2024-01-31 14:05:00,000"]


@pytest.mark.parametrize("text", DAYS + TIMES)
def test_dates_as_people_write_them(read, text):
    dates = read(column(text, "", "-")).a
    assert dates[0] == pd.Timestamp("2024-01-31 14:05" if text in TIMES else "2024-01-31")
    assert dates[1:].isna().all()


FORMS = ["%Y-%m-%d %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%d%b%Y:%H:%M:%S", "%B %d, %Y %X"]
MOMENTS = st.datetimes(datetime.datetime(1000, 1, 1)).map(lambda moment: moment.replace(microsecond=0))


@given(st.sampled_from(FORMS), st.lists(MOMENTS, max_size=4))
def test_any_moment_is_read_back(tmp_path_factory, form, moments):
    moments = [*moments, datetime.datetime(9999, 12, 31), datetime.datetime(2024, 2, 29, 12)]
    path = tmp_path_factory.getbasetemp() / "moments.csv"
    path.write_text(column(*(moment.strftime(form) for moment in moments)))
    assert gl.read_table(path).a.tolist() == moments


def test_two_digit_years_are_not_far_ahead(read):
    assert read(column("1/31/24", "1/31/99", "1/31/62")).a.dt.year.tolist() == [2024, 1999, 1962]


@pytest.mark.parametrize(
    ("text", "order", "date"),
    [
        ("01/02/2024", "dmy", "2024-02-01"),
        ("01/02/2024", "mdy", "2024-01-02"),
        ("24-01-31", "ymd", "2024-01-31"),
    ],
)
def test_an_unclear_order_is_asked_for(read, text, order, date):
    with pytest.raises(ValueError, match="--date-order"):
        read(column(text))
    assert read(column(text), date_order=order).a[0] == pd.Timestamp(date)
    assert read(column("2024/1/2"), date_order=order).a[0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize(
    "odd", ["2/30/2024", "31/1/2024", "2024-01-31", "1/31/2024 25:00", "0/0/0000", "soon"]
)
def test_one_odd_date_is_refused_and_does_not_turn_the_column_to_text(read, odd):
    with pytest.raises(ValueError, match="holds dates, but row 10"):
        read(column(*(f"1/{day}/2024" for day in range(20, 29)), odd))


def test_an_order_that_does_not_fit_is_refused(read):
    with pytest.raises(ValueError, match="row 2 is not one"):
        read(column("1/2/2024", "1/31/2024"), date_order="dmy")


@pytest.mark.parametrize(
    "other", ["2024-07-01T08:00:00-04:00", "2024-07-01 17:30 +0530", "2024-07-01 12:00 UTC"]
)
def test_mixed_zones_stay_zoned(read, other):
    times = read(column("2024-01-31T12:00:00Z", other)).a
    assert times.tolist() == [pd.Timestamp(f"{day} 12:00", tz="UTC") for day in ("2024-01-31", "2024-07-01")]


def test_unclear_zones_are_refused(read):
    with pytest.raises(ValueError, match="with a zone, but row 2"):
        read(column("2024-01-31T12:00Z", "2024-01-31T12:00"))
    with pytest.raises(ValueError, match="zones by letters"):
        read(column("2024-01-31 12:00 CST"))


def test_eight_digits_are_dates_only_if_the_calendar_agrees():
    assert compact_dates(pd.Series([20240131, 20240173])) is None
    days = [*range(20240101, 20240131), 99991231]
    with pytest.raises(ValueError, match="row 32 is not one"):
        compact_dates(pd.Series([*days, 0]))
    dates = compact_dates(pd.Series([*days, None]))
    assert dates[29:].tolist() == [datetime.datetime(2024, 1, 30), datetime.datetime(9999, 12, 31), pd.NaT]


def test_eight_digits_are_released_as_real_dates(read):
    days = pd.date_range("2023-11-01", periods=200).strftime("%Y%m%d")
    table = read("day,sex\n" + "".join(f"{day},{'fm'[i % 2]}\n" for i, day in enumerate(days)))
    assert set(gl.release(table, private="sex", rng=0).table.day) <= set(table.day)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".feather"])
@pytest.mark.parametrize("text", ["9999-12-31", "9999-12-31T00:00Z", None])
def test_the_last_day_survives(read, tmp_path, suffix, text):
    table = read(column(text, "")) if text else pd.DataFrame({"a": [datetime.date.max, None], "b": "x"})
    gl.write_table(table, tmp_path / f"t{suffix}")
    seconds = (datetime.date.max - datetime.date(1970, 1, 1)).total_seconds()
    for dates in (table.a, gl.read_table(tmp_path / f"t{suffix}").a):
        np.testing.assert_array_equal(as_numbers(dates), [seconds, np.nan])


def test_the_last_moment_in_a_western_zone_stays_in_9999(read):
    for text in ("9999-12-31T23:59:59-05:00", "12/31/9999 11:59 PM -05:00"):
        assert read(column(text)).a[0].date() == datetime.date.max


def test_dotted_dates_with_the_month_first_do_not_stay_text(read):
    with pytest.raises(ValueError, match="--date-order"):
        read(column("01.31.2024", "02.03.2024"))
    assert read(column("01.31.2024", "02.03.2024"), date_order="mdy").a.dt.day.tolist() == [31, 3]


@pytest.mark.parametrize("mark", "/-.")
def test_a_two_digit_year_is_last_only_if_the_dates_show_it(read, mark):
    days = pd.date_range("2023-01-01", periods=60, freq="11D")
    months = pd.date_range("2014-01-01", periods=60, freq="MS")
    assert read(column(*days.strftime(f"%d{mark}%m{mark}%y"))).a.tolist() == days.tolist()
    for dates in (days, months):
        content = column(*dates.strftime(f"%y{mark}%m{mark}%d"))
        with pytest.raises(ValueError, match="--date-order"):
            read(content)
        assert read(content, date_order="ymd").a.tolist() == dates.tolist()


def test_an_impossible_day_does_not_put_the_year_first(read):
    with pytest.raises(ValueError, match="row 11 is not one"):
        read(column(*(f"{day}/02/23" for day in [*range(13, 23), 30])))
