import bz2
import datetime
import decimal
import gzip
import io
import lzma
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl

CLEAN = "city,pay,age,zip\nZürich,1234.5,31,01234\nSão Paulo,-0.25,,90210\nOslo,7.0,58,00501\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Zürich", "São Paulo", "Oslo"],
        "pay": [1234.5, -0.25, 7.0],
        "age": pd.array([31, None, 58], dtype="Int64"),
        "zip": ["01234", "90210", "00501"],
    }
)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_name_is_never_a_pattern(tmp_path, suffix):
    for name, value in [("t1", 1), ("t[1]", 2), ("it's", 3)]:
        gl.write_table(pd.DataFrame({"a": [value]}), tmp_path / (name + suffix))
    assert gl.read_table(tmp_path / f"t[1]{suffix}").a.tolist() == [2]
    assert gl.read_table(tmp_path / f"it's{suffix}").a.tolist() == [3]
    with pytest.raises(FileNotFoundError):
        gl.read_table(tmp_path / f"t*{suffix}")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".xlsx", ".parquet", ".feather"])
def test_tables_come_back_as_written(tmp_path, suffix):
    table = EXPECTED.assign(
        Pay=[1, 2, 3.5],
        big=pd.array([2**53 + 1, None, -1], dtype="Int64"),
        member=pd.array([True, None, False], dtype="boolean"),
        seen=pd.to_datetime(["2024-01-31 08:00:00", None, "1999-12-01 00:00:00"]).as_unit("us"),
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
        gl.write_table(EXPECTED, tmp_path / "t.doc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped({"t.csv": data, "__MACOSX/._t.csv": "x"}),
}


@pytest.mark.parametrize("ending", PACKERS)
def test_compressed_text_is_read_whole_or_refused(read, ending):
    packed = PACKERS[ending](CLEAN.encode())
    pd.testing.assert_frame_equal(read(packed, f"t.csv.{ending}"), EXPECTED)
    with pytest.raises(ValueError, match="damaged"):
        read(packed[:-12], f"t.csv.{ending}")


def test_an_archive_of_several_files_is_refused(read):
    with pytest.raises(ValueError, match="holds 2 files"):
        read(zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "t.zip")


@pytest.mark.parametrize("ending", ["xlsx", "xls", "parquet", "feather", "dta", "sav", "xpt", "sas7bdat"])
@pytest.mark.parametrize("content", [CLEAN, ""])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, ending, content):
    with pytest.raises(ValueError, match="damaged"):
        read(content, f"t.{ending}")


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("python_calamine", "t.xlsx", "excel"), ("pyreadstat", "t.sav", "stats")]
)
def test_a_missing_library_is_named_with_its_extra(read, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'gaussleak\[{extra}\]'"):
        read("", name)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_reads_like_the_clean_file(tmp_path):
    cells = [list(EXPECTED), *EXPECTED.astype(object).where(EXPECTED.notna(), None).to_numpy().tolist()]
    rows = [["Pay by city"], [], *([None, *row] for row in cells)]
    path = workbook(tmp_path / "t.xlsx", About=[["Saved today"]], People=rows)
    pd.testing.assert_frame_equal(gl.read_table(path), EXPECTED)
    pd.testing.assert_frame_equal(gl.read_table(path, decimal=","), EXPECTED)


def test_one_of_several_tables_must_be_chosen(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Old=[["a", "b"], [1, 2]], New=[["a", "b"], [1.234, 4]])
    with pytest.raises(ValueError, match=r"--sheet.*'Old', 'New'"):
        gl.read_table(path)
    assert gl.read_table(path, sheet="new").a[0] == 1.234


def test_a_workbook_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "12", "http://example.org", "<r>a & b</r>", "#N/A", "2024-01-31"]
    gl.write_table(pd.DataFrame({"=name": texts, "long": 2**53 + 1}), tmp_path / "t.xlsx")
    cells, long = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=name", *texts]]
    assert long[1].value == str(2**53 + 1)


def test_a_table_that_no_sheet_holds_is_refused(tmp_path):
    for table in (pd.DataFrame({"a": np.zeros(2**20)}), pd.DataFrame({"a": ["x" * 40_000]})):
        with pytest.raises(ValueError, match=r"use \.csv"):
            gl.write_table(table, tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels_become_categories(tmp_path, ending):
    table = pd.DataFrame({"sex": [2, 1, None, 9] * 5, "mood": [1, 2, 3, 3] * 5, "age": [*range(19), 99]})
    labels = {
        "sex": {1: "male", 2: "female", 9: "refused"},
        "mood": {1: "low", 3: "high"},
        "age": {99: "refused"},
    }
    getattr(pyreadstat, f"write_{ending}")(
        table, path := tmp_path / f"t.{ending}", variable_value_labels=labels
    )
    back = gl.read_table(path)
    assert (list(back.sex.cat.categories), back.sex.cat.codes[:4].tolist()) == (
        ["male", "female", "refused"],
        [1, 0, -1, 2],
    )
    assert back.mood[:3].tolist() == ["low", "2", "high"]
    assert back.age.tolist() == table.age.tolist()
    back = gl.read_table(path, missing="refused")
    assert (list(back.sex.cat.categories), back.age.count()) == (["male", "female"], 19)


@pytest.mark.parametrize(("ending", "writer"), [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_statistics_packages_keep_numbers_text_and_dates(tmp_path, ending, writer):
    days = [datetime.date(2024, 1, 31), datetime.date(1959, 2, 1), datetime.date(9999, 12, 31)]
    table = EXPECTED.assign(age=EXPECTED.age.astype(float), day=days).astype({"city": object, "zip": object})
    getattr(pyreadstat, f"write_{writer}")(table, tmp_path / f"t.{ending}")
    back = gl.read_table(tmp_path / f"t.{ending}")
    assert back.pop("day").tolist() == days
    pd.testing.assert_frame_equal(back, EXPECTED)


def test_sas_labels_come_from_the_catalog(tmp_path, monkeypatch):
    pyreadstat.write_xport(
        pd.DataFrame({"sex": [2, 1]}), tmp_path / "t.xpt", variable_format={"sex": "SEXF8."}
    )
    (tmp_path / "formats.sas7bcat").touch()
    # pyreadstat cannot write a catalog; this is what it reads from one.
    catalog = SimpleNamespace(value_labels={"SEXF.": {1.0: "male", 2.0: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda _: (None, catalog))
    assert gl.read_table(tmp_path / "t.xpt").sex.tolist() == ["female", "male"]


def test_parquet_keeps_far_dates_and_decimals(tmp_path):
    last = datetime.datetime(9999, 12, 31)
    columns = {"end": [last], "pay": [decimal.Decimal("5.10")], "key": [decimal.Decimal(2**53 + 1)]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    for path in (tmp_path / "t.parquet", tmp_path):
        assert gl.read_table(path).to_dict("list") == {"end": [last], "pay": [5.1], "key": [2**53 + 1]}


def test_a_folder_of_parts_is_one_table(tmp_path):
    pq.write_to_dataset(pa.table({"a": [1, 2, 3], "sex": ["f", "m", "m"]}), tmp_path, ["sex"])
    (tmp_path / "_SUCCESS").touch()
    assert gl.read_table(tmp_path).to_dict("list") == {"a": [1, 2, 3], "sex": ["f", "m", "m"]}
    pq.write_table(pa.table({"a": [4], "b": [5]}), tmp_path / "sex=m" / "z.parquet")
    with pytest.raises(ValueError, match="the same columns"):
        gl.read_table(tmp_path)


def test_typed_files_take_missing_and_text_too(tmp_path):
    pd.DataFrame({"a": [1, -99], "b": [0.5, -99], "zip": [501, 7]}).to_parquet(tmp_path / "t.parquet")
    table = gl.read_table(tmp_path / "t.parquet", missing="-99", text="zip")
    assert table.to_csv(index=False).split() == ["a,b,zip", "1,0.5,501", ",,7"]
    assert table.zip[0] == "501"


def test_subfolder_names_are_read_like_cells(tmp_path):
    keys = {"zip": ["01234", "1234", None], "day": ["2024-01-31"] * 3, "year": [2024] * 3}
    pq.write_to_dataset(pa.table({"a": [1, 2, 3], **keys}), tmp_path / "run=1", list(keys))
    table = gl.read_table(tmp_path / "run=1").sort_values("a")
    assert table.zip.fillna("none").tolist() == ["01234", "1234", "none"]
    assert table.iloc[0].tolist() == [1, "01234", pd.Timestamp("2024-01-31"), 2024]


def test_parts_may_hold_their_subfolders_column_too(tmp_path):
    for sex in "fm":
        (tmp_path / f"sex={sex}").mkdir()
        part = pa.table({"sex": pa.array([sex], pa.large_string()), "a": [1]})
        pq.write_table(part, tmp_path / f"sex={sex}" / "0.parquet")
    assert gl.read_table(tmp_path).to_dict("list") == {"sex": ["f", "m"], "a": [1, 1]}


def test_a_cell_merged_down_a_column_fills_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["city", "n"], [], ["Oslo", 1], [None, 2], [None, 3], [None, 4]]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:B2", "A3:A5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    assert gl.read_table(tmp_path / "t.xlsx").city.fillna("none").tolist() == ["Oslo"] * 3 + ["none"]
