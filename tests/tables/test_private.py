"""Private columns as classes."""

import numpy as np
import pandas as pd
import pytest

from gaussleak.tables.private import joint_classes, private_columns

TABLE = pd.DataFrame(
    {
        "sex": ["f", "m", None, "f"] * 25,
        "age": np.arange(100),
        "code": np.arange(100) % 5,
        "debt": np.r_[np.zeros(80), np.arange(1, 20), np.nan],
        "born": pd.date_range("1979-12-02", periods=100),
    }
)


def test_codes_are_classes_and_measurements_are_cut_into_quarters():
    sex, age, code = private_columns(TABLE, ["Sex", "age", "code", "sex"])
    assert (sex.classes, sex.codes[:4].tolist()) == (("f", "m"), [0, 1, -1, 0])
    assert age.classes == ("under 25", "25 to under 50", "50 to under 75", "75 and over")
    assert np.bincount(age.codes).tolist() == [25] * 4
    assert code.classes == (0, 1, 2, 3, 4)


def test_a_value_that_most_share_gets_a_band_of_its_own():
    (debt,) = private_columns(TABLE, "debt")
    assert debt.codes.tolist() == [0] * 80 + [1] * 19 + [-1]


def test_given_edges_make_no_empty_band():
    age, born = private_columns(TABLE, ["age", "born"], {"age": [50, -5, 30, 200], "born": ["1980-01-01"]})
    assert np.bincount(age.codes).tolist() == [30, 20, 50]
    assert (born.classes[0], np.bincount(born.codes).tolist()) == ("under 1980-01-01", [30, 70])


def test_joint_classes():
    assert joint_classes(np.array([[0, 0, 1, 1, -1], [2, 0, 2, 2, 1]])).tolist() == [1, 0, 2, 2, -1]


@pytest.mark.parametrize(
    ("private", "bands", "message"),
    [
        ([], None, "at least one column"),
        ("sex", {"age": [30]}, "'age' is not one"),
        ("sex", {"sex": [1]}, "holds categories"),
        ("age", {"age": [500]}, "both sides"),
        ("age", {"age": [np.nan]}, "must be finite"),
        ("age", [30], "must map"),
        ("born", {"born": ["soon"]}, "must be dates"),
    ],
)
def test_refusals(private, bands, message):
    with pytest.raises(ValueError, match=message):
        private_columns(TABLE, private, bands)
