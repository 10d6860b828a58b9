"""The options and the reading that the commands on tables share."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    import pandas as pd

SEPARATOR_NAMES = {r"\t": "\t", "tab": "\t", "space": " "}
KIND_NAMES = {"time": "date or time", "boolean": "boolean", "category": "text"}

file_argument = click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path))


def columns_option(*names: str, help: str, **settings: Any) -> Callable[..., Any]:
    """An option that names columns. Resolve its values with `named_columns`."""
    help = f"{help}: repeat it, or use commas."
    return click.option(*names, multiple=True, metavar="COLUMNS", help=help, **settings)


private_option = columns_option("--private", required=True, help="The private columns")
drop_option = columns_option("--drop", help="Columns to leave out")
_READING_OPTIONS = [
    click.option("--separator", metavar="CHAR", help="The character between cells.  [default: found]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: found]"),
    click.option("--encoding", default="utf-8", show_default=True, metavar="NAME", help="The text encoding."),
    click.option("--missing", multiple=True, metavar="TEXT", help="More text that means a missing value."),
    click.option(
        "--not-missing", multiple=True, metavar="TEXT", help="Text such as NA that is a value here."
    ),
    click.option("--text", multiple=True, metavar="COLUMNS", help="Columns to read as text, not as numbers."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    columns_option("--names", help="Names for the columns of a file with no header"),
    click.option("--quotes/--no-quotes", default=None, help="Whether double quotes enclose cells."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order in dates like 01/02/2024."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read, in a workbook with several tables."),
    click.option(
        "--case",
        type=click.Choice(["merge", "keep"]),
        help="Whether values that differ only in letter case, like Yes and yes, are one or two.",
    ),
]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading a file. Pass them all on to `load_table`."""
    for option in reversed(_READING_OPTIONS):
        command = option(command)
    return command


class LoadedTable(NamedTuple):
    """Every column of a file, and the table's own names for the private and the dropped ones."""

    table: "pd.DataFrame"
    private: list[str]
    dropped: list[str]


def load_table(
    file: Path,
    private: Sequence[str] = (),
    drop: Sequence[str] = (),
    *,
    as_text: Sequence[str] = (),
    known: Mapping[str, Collection[str]] | None = None,
    separator: str | None,
    text: Sequence[str],
    names: Sequence[str],
    case: str | None,
    **reading: Any,
) -> LoadedTable:
    """Read `file` with the reading options. The dropped columns stay in the table, as text.

    `as_text` takes the values of further options whose columns are to stay text, such as identifiers.
    `known` gives, by column, the spellings that --case merges others into.
    """
    from gaussleak.tables import variants
    from gaussleak.tables.options import ReadOptions, is_listed
    from gaussleak.tables.reading import read_with_notes, source_name

    def spellings(values: Sequence[str]) -> list[str]:
        return [name for value in values for name in (value, *value.split(","))]

    options = ReadOptions(
        separator=SEPARATOR_NAMES.get(separator or "", separator),
        text=spellings(text),
        names=[name for value in names for name in value.split(",")],
        # Columns on their way out are not parsed, so that no fault in them stops the reading.
        unparsed=[name for name in spellings([*drop, *as_text]) if not is_listed(name, spellings(private))],
        **reading,
    )
    table, notes = read_with_notes(file, options)
    click.echo(
        f"Read {source_name(file)}: {'; '.join([_contents(table, options.unparsed), *notes])}.", err=True
    )
    if private and len(table.columns) == 1:  # its name may be a whole row, which no message may show
        raise ValueError("only one column was found. Give the character between cells (--separator).")
    named_columns(table, text, "text column")
    hidden = named_columns(table, private, "private column")
    if private and not hidden:
        raise ValueError("--private must name a column")
    dropped = [name for name in named_columns(table, drop, "dropped column") if name not in hidden]
    if len(hidden) + len(dropped) == len(table.columns):
        raise ValueError(f"the table has no column besides {', '.join(map(repr, hidden))} and those dropped")
    for name, column in table.items() if case else ():
        found = variants(column, (known or {}).get(str(name), ()))
        if found and not is_listed(str(name), options.unparsed):
            merged = column.mask(column.isin(found), column.map(found))
            table[name] = merged if case == "merge" else column.astype("category")
    return LoadedTable(table, hidden, dropped)


def _contents(table: "pd.DataFrame", unparsed: Collection[str]) -> str:
    """The number of rows, and of columns by kind."""
    from gaussleak.tables import column_kind
    from gaussleak.tables.options import is_listed

    def kind(column: "pd.Series") -> str:
        if is_listed(str(column.name), unparsed):
            return "left as stored"
        if column.dtype.kind in "iuf":
            return "numeric"
        return "categorical" if column.dtype == "category" else KIND_NAMES.get(column_kind(column), "numeric")

    kinds = Counter(kind(column) for _, column in table.items())
    listed = ", ".join(f"{count} {name}" for name, count in kinds.most_common())
    return f"{len(table):,} rows, {len(table.columns):,} columns ({listed})"


def named_columns(table: "pd.DataFrame", values: Sequence[str], argument: str) -> list[str]:
    """The columns that a repeatable option names, each once. Commas separate, unless in a name."""
    from gaussleak.tables import find_column

    names = []
    for value in values:
        try:
            names.append(find_column(table, value))
        except ValueError:
            names += [find_column(table, name, argument) for name in value.split(",") if name.strip()]
    return [str(name) for name in dict.fromkeys(names)]
