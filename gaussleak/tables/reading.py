"""Reading a table from a file, a folder of Parquet parts or standard input."""

import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from gaussleak.tables import formats
from gaussleak.tables.delimited import split_text
from gaussleak.tables.layout import find_columns
from gaussleak.tables.options import ReadOptions, is_listed
from gaussleak.tables.parsing import parse_columns

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def read_table(
    path: str | Path,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    missing: Collection[str] = (),
    not_missing: Collection[str] = (),
    text: Collection[str] = (),
    header: bool | None = None,
    names: Collection[str] = (),
    quotes: bool | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    r"""Read delimited text, a workbook, Parquet, Feather, or a file from Stata, SPSS or SAS.

    Titles, empty rows and the spaces around cells are skipped. Whole numbers stay whole when some are
    missing, and codes with leading zeros stay text. A file that could be read in two ways raises a
    ValueError that names the cause and the option that settles it, and quotes no cell.

    Parameters
    ----------
    path : str or Path
        A local file, whose ending gives its format; a folder of Parquet parts; or "-" for standard input.
    separator : str, optional
        The character between cells. By default a comma, semicolon, tab or bar is found.
    decimal : {".", ","}, optional
        The decimal mark, for columns whose own numbers do not show it.
    encoding : str
        The text encoding, such as "cp1252" or "utf-16".
    missing : list of str
        More texts that mean a missing value, besides an empty cell, `NA`, `?` and the like.
    not_missing : list of str
        Those of the usual texts that are values here, such as `NA` for Namibia.
    text : list of str
        Columns to read as text.
    header : bool, optional
        Whether a row names the columns. If False, they are `column1`, `column2` and so on. By default a
        header that looks like data is refused.
    names : list of str
        Names for the columns of a file with no header. With `header=True`, they replace its own.
    quotes : bool, optional
        Whether double quotes enclose cells. By default they do, and any that enclose whole rows are refused.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year in dates like 01/02/2024.
    sheet : str, optional
        The name of the sheet, if a workbook has several tables.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers, dates, booleans, categories or text.

    Examples
    --------
    >>> from pathlib import Path
    >>> import gaussleak as gl
    >>> _ = Path("people.csv").write_text("Survey\n\nheight;seen\n172,9;31JAN2024\n167,8;02APR2024\n")
    >>> gl.read_table("people.csv")
       height       seen
    0   172.9 2024-01-31
    1   167.8 2024-04-02
    """
    options = ReadOptions(
        separator, decimal, encoding, missing, not_missing, text, header, names, quotes, date_order, sheet
    )
    return read_with_notes(path, options)[0]


def read_with_notes(path: str | Path, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """The table, and a phrase for each thing that was skipped or assumed."""
    notes: list[str] = []
    try:
        return _read(Path(path), options, notes), notes
    except ValueError as error:
        raise ValueError(f"cannot read {source_name(path)}: {error}") from None


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _read(path: Path, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    if str(path) != "-" and path.is_dir():
        return _with_options(formats.read_parts(path, options, notes), options)
    data, suffix = _contents(path)
    if suffix in formats.ARROW:
        return _with_options(formats.read_arrow(data, formats.ARROW[suffix]), options)
    if suffix in formats.STATISTICS:
        return _with_options(
            formats.read_statistics(data, formats.STATISTICS[suffix], path, options, notes), options
        )
    if suffix in formats.WORKBOOKS:
        grid, separator = formats.read_sheet(data, suffix, options, notes), ""
    else:
        grid, separator = split_text(_decode(data, options.encoding), options)
    del data
    return parse_columns(find_columns(grid, options, notes), separator, options, notes)


def _contents(path: Path) -> tuple[bytes, str]:
    """The bytes of a file, unpacked in memory, and the ending that gives their format."""
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    suffix = path.suffix.lower()
    try:
        if suffix in CODECS:
            return pa.input_stream(io.BytesIO(data), CODECS[suffix]).read(), Path(path.stem).suffix.lower()
        if suffix == ".xz":
            return lzma.decompress(data), Path(path.stem).suffix.lower()
        if suffix != ".zip":
            return data, suffix
        archive = zipfile.ZipFile(io.BytesIO(data))
        # macOS adds hidden files of its own.
        names = [n for n in archive.namelist() if not n.endswith("/") and not Path(n).name.startswith(".")]
        if len(names) == 1:
            return archive.read(names[0]), Path(names[0]).suffix.lower()
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise ValueError("it is not compressed as its name says, or it is damaged or locked") from None
    raise ValueError(f"it holds {len(names)} files. Unpack it, and choose one.")


def _decode(data: bytes, encoding: str) -> str:
    try:
        if "\0" not in (text := data.decode(encoding)):
            return text.removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, such as 'cp1252', got {encoding!r}") from None
    except UnicodeError:
        pass
    raise ValueError(
        f'it is not {encoding} text. Save it as "CSV UTF-8", or give its encoding (--encoding cp1252 for '
        "most files from Windows, utf-16 for Excel's Unicode text). Other formats need their usual ending."
    )


def _with_options(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Apply `missing` and `text` to a table whose columns came with their types."""
    if options.names or options.header is False:
        raise ValueError("this format names its own columns; leave out --names and --no-header")
    for name, column in table.items():
        as_text = is_listed(name, options.text)
        if options.missing or as_text:
            texts = column.astype("string")
            absent = texts.isin([*options.missing, *(f"{text}.0" for text in options.missing)])
            kept = texts if as_text else column.convert_dtypes() if column.dtype.kind in "iu" else column
            table[name] = kept.mask(absent) if as_text or absent.any() else column
    return table
