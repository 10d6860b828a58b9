"""`gaussleak audit`."""

from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option, print_json
from gaussleak.cli.tables import load_table, table_options


@click.command()
@table_options
@click.option(
    "--max-rows",
    type=click.IntRange(min=100),
    default=200_000,
    show_default=True,
    help="A longer table is sampled down to this.",
)
@click.option("--seed", type=click.IntRange(min=0), help="A seed, for a repeatable audit.")
@json_option
def audit(max_rows: int, seed: int | None, as_json: bool, **source: Any) -> None:
    """Measure how much a table gives away about one of its columns.

    Fresh attackers learn to guess the private column from the others in FILE (CSV, TSV or Parquet), and
    the best is scored on rows that it has not seen. Finding nothing proves nothing.
    """
    table, private = load_table(**source)
    report = gl.audit(table.drop(columns=private), table[private], max_rows=max_rows, progress=True, rng=seed)
    if as_json:
        print_json(report.to_dict())
    else:
        click.echo(report)
