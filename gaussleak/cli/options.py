"""Options of the commands that hide a table's columns."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gaussleak.cli.outputs import NEW_FILE

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def _assignments(read: Callable[[str], Any], example: str) -> Callable[..., dict[str, Any]]:
    """A callback that reads repeated COLUMN=VALUE options into a dictionary."""

    def callback(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
        try:
            values = [(name, read(value)) for name, value in (pair.rsplit("=", 1) for pair in pairs)]
        except ValueError:
            raise click.BadParameter(f"each must be a column, = and a value, such as {example}") from None
        if len({" ".join(name.casefold().split()) for name, _ in values}) < len(values):
            raise click.BadParameter("a column is given more than once")
        return dict(values)

    return callback


def _edges(text: str) -> list[float] | list[str]:
    edges = [edge.strip() for edge in text.split(",")]
    try:
        return [float(edge) for edge in edges]
    except ValueError:
        return edges  # dates


def _plot_file(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(f"the name must end in one of {', '.join(PLOT_SUFFIXES)}")
    return path


def chosen_person(person: str | None, no_person: bool) -> str | bool | None:
    """The `person` argument that --person and --no-person stand for."""
    if person and no_person:
        raise click.UsageError("give at most one of --person and --no-person")
    return False if no_person else person


weight_option = click.option(
    "--weight",
    "weights",
    multiple=True,
    callback=_assignments(float, "age=2"),
    metavar="COLUMN=W",
    help="Count a column's distortion W times. Repeat it for several.",
)
bands_option = click.option(
    "--bands",
    multiple=True,
    callback=_assignments(_edges, "age=30,50"),
    metavar="COLUMN=EDGES",
    help="Where to cut a private measurement, such as age=30,50.  [default: at its quartiles]",
)
person_option = click.option(
    "--person", metavar="COLUMN", help="The column that says who each row is.  [default: looked for]"
)
no_person_option = click.option("--no-person", is_flag=True, help="Each row is a different person.")
plot_option = click.option(
    "--plot", type=NEW_FILE, callback=_plot_file, help="Plot the trade-off: .png, .pdf or .svg."
)
