"""Reading and writing CSV, TSV and Parquet files."""

import functools
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gaussleak.files import replacing
from gaussleak.inputs import checks
from gaussleak.tables.cells import FORMULA_START, MISSING, Cells, typed_table
from gaussleak.tables.columns import check_table, column_kind, tidy
from gaussleak.tables.layout import Layout, find_layout

FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet"}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
ARCHIVES = (".zip", ".gz", ".bz2", ".xz", ".zst")
INSPECTED_CHARACTERS = 200_000
INSPECTED_LINES = 100
# DuckDB silently drops what follows an unclosed quote, so a row of our own has to come out last.
LAST_ROW = "end of table"

# No cell is null but those that pad a short row: a line break cannot stand alone outside quotes.
READ_TEXT = """
    FROM read_csv($path, auto_detect = false, header = false, columns = $columns, delim = $separator,
        quote = '"', escape = '"', new_line = '\\n', nullstr = chr(10), allow_quoted_nulls = false,
        null_padding = true, parallel = false)
"""


def read_table(
    path: str | Path,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    missing: Collection[str] = (),
    not_missing: Collection[str] = (),
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read a Parquet file (`.parquet` or `.pq`) or delimited text, such as CSV and TSV.

    In text, the separator, the decimal mark and title rows are found; empty rows and the spaces around
    cells do not count. Whole numbers stay whole when some are missing, and codes with leading zeros stay
    text. A file that could be read in two ways, or has a row of the wrong length, raises a ValueError
    that names the cause.

    :param separator: the character between cells; by default a comma, semicolon, tab or bar is found.
    :param decimal: "." or ",", for files in which no number shows which it is.
    :param encoding: the text encoding, such as "cp1252" or "utf-16".
    :param missing: more texts that mean a missing value, besides an empty cell, `NA`, `?` and the like.
    :param not_missing: those of the usual texts that are values here, such as `NA` for Namibia.
    :param text: columns to leave as text.
    """
    path = Path(path)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"separator must be one character, and no quote or line break, got {separator!r}")
    if decimal is not None:
        checks.choice("decimal", decimal, [".", ","])
    try:
        if FORMATS.get(path.suffix.lower()) == "parquet":
            return _read_parquet(path)
        # DuckDB sees only a copy under a plain name, so it cannot take the path for a pattern or an address.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "table")
            layout = _copy_rows(path, copy, encoding, separator)
            texts = _read_rows(copy, layout)
        absent = {*MISSING, *_listed(missing)} - {*_listed(not_missing)}
        columns = [Cells.of(name, texts.pop(name), absent) for name in list(texts)]
        wanted = {tidy(name).casefold() for name in _listed(text)}
        as_text = [cells.name for cells in columns if cells.name.casefold() in wanted]
        return typed_table(columns, layout.separator, decimal, as_text)
    except UnicodeError:
        raise ValueError(
            f'cannot read {path}: it is not {encoding} text. Save it as "CSV UTF-8", or give its '
            "encoding (--encoding cp1252 for most files from Windows, utf-16 for Excel's Unicode text)."
        ) from None
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _listed(texts: Collection[str]) -> Collection[str]:
    return [texts] if isinstance(texts, str) else [str(text) for text in texts]


def _query(sql: str, **parameters: object) -> pa.Table:
    offline = dict.fromkeys(["autoinstall_known_extensions", "autoload_known_extensions"], False)
    with duckdb.connect(config={**offline, "temp_directory": ""}) as database:
        database.execute("SET enable_progress_bar = false")
        return database.sql(sql, params=parameters).to_arrow_table()


def _read_parquet(path: Path) -> pd.DataFrame:
    """Arrow writes the file, so Arrow reads it: DuckDB would lose time zones and durations."""
    with path.open("rb") as file:
        try:
            rows = pq.ParquetFile(file).read()
        except (OSError, pa.ArrowException):
            raise ValueError("it is not a Parquet file, or it is damaged") from None
    names = rows.column_names

    def typed(column: pa.ChunkedArray) -> pd.Series:
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
            return column.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes()
        return column.to_pandas(types_mapper=pd.ArrowDtype if pa.types.is_date(column.type) else None)

    table = pd.concat(map(typed, rows.columns), axis=1, ignore_index=True).set_axis(names, axis=1)
    # pandas stores an unnamed index under such a name.
    return check_table(table.loc[:, [not re.fullmatch(r"__index_level_\d+__", name) for name in names]])


def _copy_rows(path: Path, copy: Path, encoding: str, separator: str | None) -> Layout:
    """Copy what is below the header as UTF-8, with one kind of line end and each line in its place."""
    if path.suffix.lower() in WORKBOOKS:
        raise ValueError('it is a workbook. Save the sheet as "CSV UTF-8".')
    if path.suffix.lower() in ARCHIVES:
        raise ValueError("it is compressed. Unpack it first.")
    try:
        source = path.open(encoding=encoding)
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, such as 'cp1252', got {encoding!r}") from None
    with source, copy.open("w", encoding="utf-8", newline="\n") as target:
        lines = [source.readline().removeprefix("\ufeff"), *source.readlines(INSPECTED_CHARACTERS)]
        if any("\0" in line for line in lines):
            raise UnicodeError
        layout = find_layout(lines[:INSPECTED_LINES], separator)
        target.writelines(["\n" * layout.header_line, *lines[layout.header_line :]])
        shutil.copyfileobj(source, target)
        target.write(f"\n{LAST_ROW}\n")
    return layout


def _read_rows(copy: Path, layout: Layout) -> dict[str, pa.ChunkedArray]:
    """The text of each column, by name. Empty rows, rules, and empty columns with no name are left out."""
    width = len(layout.names)
    # The spare column takes a separator at the end of a row.
    types = {str(i): "VARCHAR" for i in range(width + 1)}
    try:
        rows = _query(READ_TEXT, path=str(copy), columns=types, separator=layout.separator)
    except (duckdb.Error, OSError) as error:
        # DuckDB's own message quotes the row.
        line = re.search(r"Line: (\d+)", str(error))
        raise ValueError(
            f"{f'line {line[1]}' if line else 'a row'} does not split into the header's {width} cells. "
            f"Look for an unclosed quote, or a {layout.separator!r} in a cell with no quotes around it."
        ) from None
    if rows.column(0)[-1:].to_pylist() != [LAST_ROW]:
        raise ValueError(
            f"there is an unclosed quote near row {max(1, len(rows))} below the header. Close it."
        )
    rows = rows[:-1]
    filled = [pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False) for cells in rows.columns]
    kept = functools.reduce(pc.or_, filled if width == 1 else map(_says_something, rows.columns))
    rows = rows.filter(kept)
    last = max(i for i, name in enumerate(layout.names) if name)
    if (row := pc.index(rows.column(last).is_null(), True).as_py()) >= 0:
        raise ValueError(
            f"row {row + 1} below the header has fewer than {last + 1} cells. Complete it, or delete it "
            "if it is a note or a total."
        )
    columns = {}
    for i, name in enumerate([*layout.names, ""]):
        if not name and (row := pc.index(filled[i].filter(kept), True).as_py()) < 0:
            continue
        if not name and i:
            raise ValueError(
                f"row {row + 1} below the header has a value in column {i + 1}, which has no name. Name the "
                f"column, or put quotes around any cell that holds a {layout.separator!r}."
            )
        name = re.sub(f"^'(?={FORMULA_START})", "", name) or "unnamed"
        if name in columns:
            raise ValueError(f"more than one column is named {name!r}. Rename all but one.")
        columns[name] = rows.column(i)
    return columns


def _says_something(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Dashes alone do not: a row of them is a rule, or a row of units that gives none."""
    return pc.not_equal(pc.utf8_trim(pc.utf8_trim_whitespace(cells), "-–—"), "").fill_null(False)


def table_format(path: str | Path) -> str:
    """The format in which `write_table` would write to `path`: "csv", "tsv" or "parquet"."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise ValueError(f"cannot write {path}: the name must end in .csv, .tsv or .parquet")
    return FORMATS[suffix]


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table, without its index, as CSV, TSV or Parquet by the ending of `path`.

    The file is written whole or not at all. Text files are UTF-8, with decimal points. Text that a
    spreadsheet would run as a formula gets an apostrophe in front, which `read_table` takes off.
    """
    form = table_format(path)
    names = [str(name) for name in check_table(table).columns]
    table = check_table(table.reset_index(drop=True).set_axis(names, axis=1))
    table.attrs = {}  # pandas would store them in a Parquet file
    with replacing(path) as scratch, scratch.open("wb") as file:
        if form == "parquet":
            try:
                table.to_parquet(file, index=False)
            except (pa.ArrowException, OverflowError) as error:
                raise ValueError(
                    f"cannot write {path}: a Parquet column holds one type. {error.args[-1]}"
                ) from None
            return
        # A row of empty cells would be read back as no row.
        absent = "NA" if table.isna().all(axis=1).any() else ""
        inert = pd.DataFrame({_inert(name): _inert_column(column) for name, column in table.items()})
        # With both line ends as the terminator, a cell that holds either is quoted.
        inert.to_csv(
            file, sep="\t" if form == "tsv" else ",", index=False, na_rep=absent, lineterminator="\r\n"
        )


def _inert(value: object) -> object:
    return (
        f"'{value}"
        if isinstance(value, str) and re.match(FORMULA_START, value.lstrip(" "), re.DOTALL)
        else value
    )


def _inert_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column) or column_kind(column) != "category":
        return column
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(_inert, values), None], dtype=object)[codes], dtype=object)
