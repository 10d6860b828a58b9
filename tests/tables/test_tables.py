import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl
from gaussleak.tables import (
    as_numbers,
    column_kind,
    encode_labels,
    find_column,
    is_identifier,
    split_private,
)

CLEAN = "city,pay,age,zip\nZürich,1234.5,31,01234\nSão Paulo,-0.25,,90210\nOslo,7.0,58,00501\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Zürich", "São Paulo", "Oslo"],
        "pay": [1234.5, -0.25, 7.0],
        "age": pd.array([31, None, 58], dtype="Int64"),
        "zip": ["01234", "90210", "00501"],
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return gl.read_table(path, **options)

    return read


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("01234\n", "01234\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-0.25", "-$0.25"),
    "title": "Pay, by city\n\n" + SEMICOLONS,
    "padded title": "Pay;;;\nSaved;2024-01-31;;\n;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "rows of dashes": CLEAN.replace("zip\n", "zip\n-,–,,---\n"),
    "empty columns": CLEAN.replace("\n", ",,,\n"),
    "separator after rows": CLEAN.replace("4\n", "4,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them_read_like_the_clean_one(read, form):
    pd.testing.assert_frame_equal(read(SAME[form]), EXPECTED)


def test_decimal_commas_do_not_pass_for_separators(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n").to_dict("list") == {"a": [1.5, 3.5], "b": [2.5, 4.5]}


def test_hashes_quotes_and_line_breaks_are_data(read):
    assert read('a,b\n#1,"x\n\ny"\n#2,"p, ""q"""\n').to_numpy().tolist() == [
        ["#1", "x\n\ny"],
        ["#2", 'p, "q"'],
    ]


REFUSED = {
    "row 2 below the header has fewer than 2 cells": "a,b\n1,2\nSECRET\n3,4\n",
    "row 2 below the header has a value in column 3": "a,b\n1,2\n1,2,SECRET\n3,4\n",
    "line 4 does not split": "Title\na,b\n1,2\n1,2,3,SECRET\n3,4\n",
    "unclosed quote": 'a,b\n1,2\n1,"SECRET\n3,4\n',
    "unclosed quote near row": 'a,b\n1,2\n"SECRET,2\n3,4\n',
    "gives column 2 no name": "a,,c,d\n1,2,3,4\n",
    "no row names every column": "a,,c\n1,2,3\n",
    "more than one column is named 'a'": "a,a\n1,2\n",
    "column 'a' holds numbers, but row 6": "a,b\n" + "1,x\n" * 5 + "SECRET,x\n",
    "column 'a' holds numbers, but row 31": "a\n" + "".join(f"{i}\n" for i in range(30)) + "SECRET\n" * 30,
    "column 'a' holds dates, but row 1": "a\nSECRET\n" + "".join(f"2024-01-{i}\n" for i in range(10, 31)),
    "the last row, 31, looks like a total": "a,b\n" + "x,1\n" * 30 + "Total,30\n",
    "decimals or thousands": "a;b\n1.234;x\n",
    "mixes units": "a,b\n5%,x\n0.05,y\n",
    "it is empty": "\n \n",
    "not utf-8 text.*cp1252": CLEAN.encode("cp1252"),
    "not utf-8 text.*utf-16": "a,b\n1,2\n".encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_faulty_file_is_refused_with_its_cause_and_none_of_its_cells(read, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(REFUSED[message])
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"), [("t.xlsx", "workbook"), ("t.csv.gz", "compressed"), ("t.parquet", "damaged")]
)
def test_other_formats_are_named(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, name)


def test_a_fault_far_down_a_file_is_found(read):
    with pytest.raises(ValueError, match="row 60001"):
        read("a,b\n" + "1,2\n" * 60_000 + "3\n")


def test_options_settle_what_is_unclear(read):
    assert read("a;b\n1.234;x\n", decimal=",").a[0] == 1234
    assert read("a;b\n1.234;x\n", decimal=".").a[0] == 1.234
    assert read("a;b\n1.234;0,5\n").a[0] == 1234
    assert read("a:b\n1:2\n", separator=":", text=["B"]).iloc[0].tolist() == [1, "2"]
    assert read("a,b\nNA,-99\n", missing=["-99"], not_missing="NA").isna().iloc[0].tolist() == [False, True]
    pd.testing.assert_frame_equal(read(CLEAN.encode("utf-16"), encoding="utf-16"), EXPECTED)
    with pytest.raises(ValueError, match="row 1 is not one"):
        read('a,b\n"1,5",2\n', decimal=".")


@pytest.mark.parametrize("date", ["2024-01-31", "31/01/2024", "1/31/2024", "31.01.2024", "31 Jan 2024"])
def test_dates_with_one_reading_are_dates(read, date):
    assert read(f"a,b\n{date},x\n").a[0] == pd.Timestamp(2024, 1, 31)


def test_what_could_be_misread_stays_text(read):
    row = ["01/02/2024", "12345678901234567890", "None"]
    assert read("a,b,c\n" + ",".join(row)).iloc[0].tolist() == row


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_name_is_never_a_pattern(tmp_path, suffix):
    for name, value in [("t1", 1), ("t[1]", 2), ("it's", 3)]:
        gl.write_table(pd.DataFrame({"a": [value]}), tmp_path / (name + suffix))
    assert gl.read_table(tmp_path / f"t[1]{suffix}").a.tolist() == [2]
    assert gl.read_table(tmp_path / f"it's{suffix}").a.tolist() == [3]
    with pytest.raises(FileNotFoundError):
        gl.read_table(tmp_path / f"t*{suffix}")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_tables_come_back_as_written(tmp_path, suffix):
    table = EXPECTED.assign(
        Pay=[1, 2, 3.5],
        big=pd.array([2**53 + 1, None, -1], dtype="Int64"),
        member=pd.array([True, None, False], dtype="boolean"),
        seen=pd.to_datetime(["2024-01-31 08:00:00", None, "1999-12-01 00:00:00"]),
        zoned=pd.to_datetime(["2024-01-31 08:00:00"] * 3, utc=True),
    ).reindex(range(4))
    gl.write_table(table.set_axis(list("wxyz")), tmp_path / f"t{suffix}")
    back = gl.read_table(tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(back.drop(columns="zoned"), table.drop(columns="zoned"))
    assert back.zoned[0] == table.zoned[0]


WORDS = st.text("ab=+-@',;\"\t\n é", min_size=1).filter(lambda word: word == word.strip())


@given(st.lists(st.tuples(WORDS, st.floats(allow_nan=False)), min_size=1, max_size=5))
def test_any_text_and_any_float_survive_a_csv(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    gl.write_table(pd.DataFrame(rows, columns=["word", "number"]), path)
    assert list(gl.read_table(path).itertuples(index=False)) == rows


def test_parquet_keeps_zones_durations_and_dates(tmp_path):
    zoned = pd.date_range("2024", periods=2, tz="Asia/Tokyo")
    table = pd.DataFrame({"zoned": zoned, "wait": zoned - zoned[0], "day": zoned.date})
    table.to_parquet(tmp_path / "in.parquet")
    gl.write_table(gl.read_table(tmp_path / "in.parquet"), tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(pq.read_table(tmp_path / "in.parquet"))


def test_an_unnamed_index_in_parquet_is_no_column(tmp_path):
    EXPECTED.set_axis([70, 3, 500]).to_parquet(tmp_path / "t.parquet")
    assert list(gl.read_table(tmp_path / "t.parquet")) == list(EXPECTED)


def test_text_is_never_written_as_a_formula(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@SUM(A1)", "-2+3", "+A1", "-", "A+"], "n": -1})
    gl.write_table(table, tmp_path / "t.csv")
    cells = [line.split(",") for line in (tmp_path / "t.csv").read_text().splitlines()]
    assert [row[0] for row in cells] == ["'=name", "'=1+1", "'@SUM(A1)", "'-2+3", "'+A1", "-", "A+"]
    assert cells[1][1] == "-1"
    pd.testing.assert_frame_equal(gl.read_table(tmp_path / "t.csv"), table)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.parquet"
    path.write_text("old")
    with pytest.raises(ValueError, match="holds one type"):
        gl.write_table(pd.DataFrame({"a": [1, "x"]}), path)
    with pytest.raises(ValueError, match="must end in"):
        gl.write_table(EXPECTED, tmp_path / "t.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_columns_are_found_despite_case_and_spaces():
    assert find_column(["Marital Status", 3], " marital  status") == "Marital Status"
    assert find_column(["Sex", "sex"], "sex") == "sex"
    with pytest.raises(ValueError, match="could mean any of"):
        find_column(["Sex", "sex"], "SEX")
    with pytest.raises(ValueError, match="did you mean 'income'"):
        find_column(["age", "income"], "incme")


def test_splitting_off_the_private_column():
    rest, labels = split_private(EXPECTED, "CITY", "zip")
    assert (list(rest), labels.name) == (["pay", "age"], "city")
    with pytest.raises(ValueError, match="no column besides"):
        split_private(EXPECTED, "city", ["pay", "age", "zip"])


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
