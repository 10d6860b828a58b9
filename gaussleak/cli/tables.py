"""The options and the reading that the commands on tables share."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

file_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
private_option = click.option(
    "--private", required=True, metavar="COLUMN", help="The column that holds the private label."
)
drop_option = click.option(
    "--drop", multiple=True, metavar="COLUMNS", help="Columns to leave out: repeat it, or use commas."
)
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


def load_table(
    file: Path,
    private: str,
    drop: tuple[str, ...] = (),
    known: Mapping[str, Collection[str]] | None = None,
    *,
    separator: str | None,
    text: tuple[str, ...],
    case: str | None,
    **reading: Any,
) -> tuple["pd.DataFrame", str]:
    """The table in `file` without the dropped columns, and its own spelling of the private column.

    `known` gives, by column, the spellings that --case merges others into.
    """
    from gaussleak import tables

    # Columns on their way out stay text, so that no fault in them stops the reading.
    unparsed = [name for value in (*drop, *text) for name in (value, *value.split(","))]
    separator = "\t" if separator in (r"\t", "tab") else separator
    table = tables.read_table(file, separator=separator, text=unparsed, **reading)
    _named(table, text, "text column")
    features, labels = tables.split_private(table, private, _named(table, drop, "dropped column"))
    table = features.join(labels)
    for name, column in table.items() if case else ():
        if found := tables.variants(column, (known or {}).get(str(name), ())):
            merged = column.mask(column.isin(found), column.map(found))
            table[name] = merged if case == "merge" else column.astype("category")
    return table, str(labels.name)


def _named(table: "pd.DataFrame", values: tuple[str, ...], argument: str) -> list[Any]:
    """The columns that an option names. Commas separate names, unless the whole is a name."""
    from gaussleak.tables import find_column

    names = []
    for value in values:
        try:
            names.append(find_column(table, value))
        except ValueError:
            names += [find_column(table, name, argument) for name in value.split(",") if name.strip()]
    return names
