"""The one column encoding: values, points, and back."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaussleak.tables.schema import Schema


def fitted(column):
    table = pd.DataFrame({"x": column})
    schema = Schema.fit(table)
    return schema, schema.values(table)


@given(st.sampled_from([1, 25, 0.5, 0.25, 0.001]), st.integers(-500, 500), st.floats(0, 39))
def test_a_number_is_rounded_to_the_columns_own_step(step, start, place):
    values = np.round(start + step * np.arange(40), 3)
    rounded = fitted(values)[0].columns[0].round(np.array([start + step * place]))[0]
    assert rounded in values
    assert abs(rounded - start - step * place) <= step / 2 + 1e-9


@pytest.mark.parametrize("frequency", ["15min", "7D"])
def test_times_keep_their_step(frequency):
    times = pd.Series(pd.date_range("2024-01-01", periods=50, freq=frequency))
    schema, values = fitted(times)
    points = schema.points(values)
    assert schema.decode(schema.codewords(0.3 * points[:-7] + 0.7 * points[7:]))[0].isin(times).all()


@pytest.mark.parametrize("dtype", ["datetime64[us, Europe/Paris]", "timestamp[us, tz=Europe/Paris][pyarrow]"])
def test_local_midnights_stay_midnights_across_daylight_saving(dtype):
    days = pd.Series(pd.date_range("2024-03-01", periods=60, tz="Europe/Paris")).astype(dtype)
    schema, values = fitted(days)
    points = schema.points(values)
    decoded = schema.decode(schema.codewords((points[:-7] + points[7:]) / 2))[0]
    assert decoded.dtype == days.dtype
    assert set(decoded) <= set(days)
    assert np.array_equal(schema.values(days.dt.tz_convert("UTC").to_frame()), values)


def test_rare_categories_are_left_out_but_missing_is_kept():
    schema, values = fitted(["a"] * 9 + ["b"] * 5 + ["rare"] * 4 + [None])
    assert schema.columns[0].keys == ("a", "b", None)
    assert values[[0, 9, 14, 18], 0].tolist() == [0, 1, -1, 2]


@pytest.mark.parametrize(
    "dtype", ["int8", "float32", "Int64", "object", "category", "double[pyarrow]", "bool"]
)
@pytest.mark.parametrize("fitted_as", ["int64", "bool", "category"])
def test_values_do_not_depend_on_the_dtype(fitted_as, dtype):
    column = pd.Series([0, 1, 1] * 5)
    schema, values = fitted(column.astype(fitted_as))
    assert np.array_equal(schema.values(column.astype(dtype).to_frame()), values)


@pytest.mark.parametrize(("value", "message"), [(np.inf, "infinite in row 2"), (-1e200, "beyond .* row 2")])
def test_numbers_out_of_range_are_refused(value, message):
    with pytest.raises(ValueError, match=message):
        fitted(np.arange(9.0))[0].values(pd.DataFrame({"x": [0, value]}))


def test_squared_distance_between_points_is_the_distortion():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=60), "kind": rng.choice(["a", "b", "c"], 60)})
    schema = Schema.fit(table, {"kind": 3})
    values = schema.values(table)
    expected = (np.diff(table.x) ** 2 / table.x.var(ddof=0) + 3 * (table.kind != table.kind.shift())[1:]) / 2
    assert schema.cost(values[1:], values[:-1]) == pytest.approx(expected)
    assert np.square(np.diff(schema.points(values), axis=0)).sum(axis=1) / 2 == pytest.approx(expected, 1e-4)
