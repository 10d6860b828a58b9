"""Reading a table from a file, a folder of Parquet parts or standard input."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from gaussleak.tables import formats
from gaussleak.tables.delimited import split_text
from gaussleak.tables.layout import find_columns
from gaussleak.tables.options import ReadOptions
from gaussleak.tables.parsing import parse_columns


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
    data, suffix = formats.unpack(path)
    if (table := formats.read_typed(data, suffix, path, options, notes)) is not None:
        return table
    if suffix in formats.WORKBOOKS:
        grid, separator = formats.read_sheet(data, suffix, options, notes), ""
    else:
        grid, separator = split_text(_decode(data, options.encoding), options)
    del data
    return parse_columns(find_columns(grid, options, notes), separator, options, notes)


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
