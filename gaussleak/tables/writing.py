"""Writing a table to a file, in which text stays text."""

import datetime
import io
import math
import numbers
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gaussleak.files import replacing
from gaussleak.tables.cells import FORMULA_START
from gaussleak.tables.columns import check_table, column_kind
from gaussleak.tables.formats import ARROW, import_extra

FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".xlsx": "xlsx"} | {
    suffix: name.lower() for suffix, name in ARROW.items()
}
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def table_format(path: str | Path) -> str:
    """The format in which `write_table` would write to `path`, if it can."""
    name = re.sub(r"(?<=\.[ct]sv)\.gz$", "", Path(path).name.lower())
    if not (form := FORMATS.get(Path(name).suffix)):
        raise ValueError(
            f"cannot write {path}: the name must end in .csv, .tsv, .csv.gz, .xlsx, .parquet or .feather"
        )
    if form == "xlsx":
        import_extra("xlsxwriter", "excel")
    return form


def write_table(table: Any, path: str | Path) -> None:
    """Write a table, without its index, whole or not at all.

    Text files are UTF-8, with decimal points and ISO dates. In them, text that a spreadsheet would run as
    a formula gets an apostrophe in front, which `read_table` takes off. A workbook stores text as text.

    Parameters
    ----------
    table : DataFrame
        A pandas, polars or Arrow table.
    path : str or Path
        The ending gives the format: `.csv`, `.tsv`, `.csv.gz`, `.xlsx`, `.parquet` or `.feather`.

    Returns
    -------
    None

    Examples
    --------
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> import gaussleak as gl
    >>> gl.write_table(pd.DataFrame({"age": [31, 58], "note": ["fine", "=A1"]}), "people.csv")
    >>> Path("people.csv").read_text().split()
    ['age,note', '31,fine', "58,'=A1"]
    """
    form, table = table_format(path), check_table(table)
    table = check_table(table.reset_index(drop=True).set_axis([str(name) for name in table], axis=1))
    table.attrs = {}  # pandas would store them in a Parquet file
    with replacing(path) as scratch, scratch.open("wb") as file:
        if form in ("csv", "tsv"):
            _write_text(table, file, "\t" if form == "tsv" else ",", scratch.suffix.lower() == ".gz")
        elif form == "xlsx":
            file.write(_workbook(table))
        else:
            try:
                table.to_parquet(file, index=False) if form == "parquet" else table.to_feather(file)
            except (pa.ArrowException, OverflowError) as error:
                # Arrow's own message quotes a cell.
                named = re.search(r"for (column .*) with type", str(error.args[-1]))
                raise ValueError(
                    f"cannot write {path}: a column in this format holds one type, and "
                    f"{named[1] if named else 'some column'} does not"
                ) from None


def _write_text(table: pd.DataFrame, file: Any, separator: str, compress: bool) -> None:
    inert = pd.DataFrame({_inert(name): _inert_column(column) for name, column in table.items()})
    inert.to_csv(
        file,
        sep=separator,
        index=False,
        na_rep=_absent(table),
        lineterminator="\r\n",  # with both line ends here, a cell that holds either is quoted
        compression="gzip" if compress else None,
    )


def _absent(table: pd.DataFrame) -> str:
    """The text for a missing value. A row of empty cells would be read back as no row."""
    return "NA" if table.isna().all(axis=1).any() else ""


def _inert(value: object) -> object:
    runs = isinstance(value, str) and re.match(FORMULA_START, value.lstrip(" "), re.DOTALL)
    return f"'{value}" if runs else value


def _inert_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column) or column_kind(column) != "category":
        return column
    return column.astype("category").map(_inert, na_action="ignore")


def _workbook(table: pd.DataFrame) -> bytes:
    if len(table) > SHEET_ROWS or len(table.columns) > SHEET_COLUMNS:
        raise ValueError(f"a sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns; use .csv")
    file, absent = io.BytesIO(), _absent(table)
    # In memory, since the library would otherwise put the rows in the system's temporary folder.
    with import_extra("xlsxwriter", "excel").Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{clock}"}) for clock in ("", " hh:mm:ss"))
        for j, (name, column) in enumerate(table.items()):
            if column.dtype == np.float32:
                column = column.astype(str).astype(float)
            cells = [name, *column.astype(object).where(column.notna(), absent)]
            timed = any(
                isinstance(cell, datetime.datetime) and cell.time() != datetime.time() for cell in cells
            )
            sheet.set_column(j, j, 19 if timed else 12)
            for i, cell in enumerate(cells):
                if _is_sheet_date(cell):
                    sheet.write_datetime(i, j, cell, moment if timed else day)
                elif isinstance(cell, bool) or _is_sheet_number(cell):
                    sheet.write(i, j, cell)
                elif len(text := str(cell)) > CELL_CHARACTERS:
                    raise ValueError(f"row {i} of column {name!r} is too long for a sheet's cell; use .csv")
                elif text.startswith("<r>"):  # XlsxWriter would copy this as markup
                    sheet.write_rich_string(i, j, "<", "r", text[2:])
                elif text:
                    sheet.write_string(i, j, text)
    return file.getvalue()


def _is_sheet_date(cell: object) -> bool:
    """A sheet has no time zones, and its calendar is wrong before March 1900. Such times go in as text."""
    return isinstance(cell, datetime.date) and cell.year > 1900 and not getattr(cell, "tzinfo", None)


def _is_sheet_number(cell: object) -> bool:
    """A sheet has no infinity, and keeps 15 digits of a whole number."""
    if isinstance(cell, numbers.Integral):
        return abs(int(cell)) < 10**15
    return isinstance(cell, numbers.Real) and math.isfinite(cell)
