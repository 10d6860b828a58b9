"""`gaussleak audit`."""

from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option, print_json
from gaussleak.cli.tables import drop_option, file_argument, load_table, private_option, reading_options


@click.command()
@file_argument
@private_option
@drop_option
@click.option(
    "--max-rows",
    type=click.IntRange(min=100),
    default=200_000,
    show_default=True,
    help="A longer table is sampled down to this.",
)
@click.option("--seed", type=click.IntRange(min=0), help="A seed, for a repeatable audit.")
@json_option
@reading_options
def audit(max_rows: int, seed: int | None, as_json: bool, **source: Any) -> None:
    """Measure how much a table gives away about one of its columns.

    Fresh attackers learn to guess the private column from the others in FILE (CSV, TSV or Parquet), and
    the best is scored on rows that it has not seen. Finding nothing proves nothing.
    """
    from gaussleak.tables import check_spelling, is_identifier

    table, private, dropped = load_table(**source)
    if len(private) > 1:
        raise click.UsageError("give one private column")
    table = table.drop(columns=dropped)
    labels = table.pop(private[0])
    for name, column in table.items():
        if not is_identifier(column):
            check_spelling(column, f"column {name!r}")
    report = gl.audit(table, labels, max_rows=max_rows, progress=True, rng=seed)
    if as_json:
        print_json(report.to_dict())
    else:
        click.echo(report)
