import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gaussleak.tables import (
    as_numbers,
    column_kind,
    encode_labels,
    find_column,
    is_identifier,
)
from gaussleak.tables.columns import check_table

EXPECTED = pd.DataFrame({"city": ["Oslo", "York"], "pay": [1.5, 2], "age": [31, 58], "zip": ["01", "02"]})


def test_polars_and_arrow_tables_become_pandas():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"age": [31, None], "sex": pl.Series(["f", "m"], dtype=pl.Categorical)})
    expected = pd.DataFrame({"age": pd.array([31, None]), "sex": pd.Categorical(["f", "m"])})
    for table in (frame, frame.lazy(), frame.to_arrow()):
        pd.testing.assert_frame_equal(check_table(table), expected)
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        check_table(pa.table([[1], [2]], ["a", "a"]))


def test_columns_are_found_despite_case_and_spaces():
    assert find_column(["Marital Status", 3], " marital  status") == "Marital Status"
    assert find_column(["Sex", "sex"], "sex") == "sex"
    with pytest.raises(ValueError, match="could mean any of"):
        find_column(["Sex", "sex"], "SEX")
    with pytest.raises(ValueError, match="did you mean 'income'"):
        find_column(["age", "income"], "incme")


@pytest.mark.parametrize(
    ("values", "kind", "numbers"),
    [
        ([1.5, None], "number", [1.5, np.nan]),
        ([decimal.Decimal("1.5"), None], "number", [1.5, np.nan]),
        ([1.0, None], "whole", [1, np.nan]),
        ([True, None], "boolean", [1, np.nan]),
        ([datetime.date(1970, 1, 2), None], "time", [86400, np.nan]),
        (pd.to_datetime(["1970-01-01 01:00+01:00"]), "time", [0]),
        (pd.to_timedelta(["1min"]), "time", [60]),
        (["a", 1], "category", None),
        (pd.Categorical([1, 2]), "category", None),
    ],
)
def test_kinds_of_column(values, kind, numbers):
    column = pd.Series(values)
    assert column_kind(column) == kind
    if numbers:
        np.testing.assert_array_equal(as_numbers(column), numbers)


def test_identifiers_are_told_from_measurements():
    assert is_identifier(pd.Series([f"person {i}" for i in range(50)]))
    assert is_identifier(pd.Series(range(1000, 1050)))
    assert not is_identifier(pd.Series(range(0, 5000, 100)))
    assert not is_identifier(pd.Series(list("abcde") * 10))


def test_labels_of_any_type():
    labels = encode_labels(["b ", None, "a", " ", "b", np.nan])
    assert (labels.codes.tolist(), labels.classes) == ([1, -1, 0, -1, 1, -1], ("a", "b"))
    assert (labels.counts.tolist(), labels.unlabelled) == ([1, 2], 3)
    assert len(encode_labels([(1, 2), "x", 3.5]).classes) == 3
    with pytest.raises(ValueError, match="at least 2 different labels, got 1"):
        encode_labels([1, 1, None])


@pytest.mark.parametrize("twin", ["MALE", "male."])
def test_labels_that_nearly_match_are_refused_unless_declared(twin):
    with pytest.raises(ValueError, match=r"letter case.*row 3"):
        encode_labels(["male", "female", twin])
    assert len(encode_labels(pd.Categorical(["male", "female", twin])).classes) == 3


@pytest.mark.parametrize("name", ["sex", "age"])
def test_names_above_text_alone_are_not_shown_since_they_may_be_a_person(name):
    with pytest.raises(ValueError, match="--names") as caught:
        find_column(pd.DataFrame({"Ada": ["Bo"], "Essex": ["Kent"]}), name)
    assert not any(cell in str(caught.value) for cell in ("Ada", "Essex"))
