"""The options and the reading that the commands on tables share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = [
    click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.option(
        "--private", required=True, metavar="COLUMN", help="The column that holds the private label."
    ),
    click.option(
        "--drop", multiple=True, metavar="COLUMNS", help="Columns to leave out: repeat it, or use commas."
    ),
    click.option("--separator", metavar="CHAR", help="The character between cells.  [default: found]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: found]"),
    click.option("--encoding", default="utf-8", show_default=True, metavar="NAME", help="The text encoding."),
    click.option("--missing", multiple=True, metavar="TEXT", help="More text that means a missing value."),
    click.option(
        "--not-missing", multiple=True, metavar="TEXT", help="Text such as NA that is a value here."
    ),
    click.option("--text", multiple=True, metavar="COLUMNS", help="Columns to read as text, not as numbers."),
    click.option(
        "--label-case",
        type=click.Choice(["merge", "keep"]),
        help="Whether labels that differ only in letter case are one class or several.",
    ),
]


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add FILE, --private, --drop and the options for reading. Pass them all on to `load_table`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def load_table(
    file: Path,
    private: str,
    drop: tuple[str, ...],
    *,
    separator: str | None,
    text: tuple[str, ...],
    label_case: str | None,
    **reading: Any,
) -> tuple["pd.DataFrame", str]:
    """The table in `file` without the dropped columns, and its own spelling of the private column."""
    from gaussleak.data import tables

    # Columns on their way out stay text, so that no fault in them stops the reading.
    unparsed = [name for value in (*drop, *text) for name in (value, *value.split(","))]
    separator = "\t" if separator in (r"\t", "tab") else separator
    table = tables.read_table(file, separator=separator, text=unparsed, **reading)

    def listed(values: tuple[str, ...], argument: str) -> list[Any]:
        """Commas separate names, unless the whole is a name."""
        names = []
        for value in values:
            try:
                names.append(tables.find_column(table, value))
            except ValueError:
                names += [
                    tables.find_column(table, name, argument) for name in value.split(",") if name.strip()
                ]
        return names

    listed(text, "text column")
    features, labels = tables.split_private(table, private, listed(drop, "dropped column"))
    if label_case == "keep":
        labels = labels.astype("category")
    elif label_case == "merge":
        labels = labels.map(tables.labels.loosely)
    return features.join(labels), str(labels.name)
