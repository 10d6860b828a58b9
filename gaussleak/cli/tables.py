"""The options and the reading that the commands on tables share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    import pandas as pd

file_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))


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
    case: str | None,
    **reading: Any,
) -> LoadedTable:
    """Read `file` with the reading options. The dropped columns stay in the table, as text.

    `as_text` takes the values of further options whose columns are to stay text, such as identifiers.
    `known` gives, by column, the spellings that --case merges others into.
    """
    from gaussleak import tables

    # Columns on their way out stay text, so that no fault in them stops the reading.
    unparsed = [name for value in (*drop, *as_text, *text) for name in (value, *value.split(","))]
    separator = "\t" if separator in (r"\t", "tab") else separator
    table = tables.read_table(file, separator=separator, text=unparsed, **reading)
    named_columns(table, text, "text column")
    hidden = named_columns(table, private, "private column")
    if private and not hidden:
        raise ValueError("--private must name a column")
    dropped = [name for name in named_columns(table, drop, "dropped column") if name not in hidden]
    if len(hidden) + len(dropped) == len(table.columns):
        raise ValueError(f"the table has no column besides {', '.join(map(repr, hidden))} and those dropped")
    for name, column in table.items() if case else ():
        if found := tables.variants(column, (known or {}).get(str(name), ())):
            merged = column.mask(column.isin(found), column.map(found))
            table[name] = merged if case == "merge" else column.astype("category")
    return LoadedTable(table, hidden, dropped)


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
