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
@click.option("--person", metavar="COLUMN", help="The column that says whose each row is.  [default: found]")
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
def audit(person: str | None, max_rows: int, seed: int | None, as_json: bool, **source: Any) -> None:
    """Measure how much a table gives away about its private columns.

    Fresh attackers learn to guess each private column from the columns of FILE that are not private, and the
    best is scored on rows that it has not seen. Finding nothing proves nothing.
    """
    from gaussleak.auditing.report import printable
    from gaussleak.tables import check_spelling, encode_labels, find_column, is_identifier
    from gaussleak.tables.identifiers import person_column

    table, private, dropped = load_table(as_text=[person] if person else [], **source)
    person = None if person is None else str(find_column(table, person, "person column"))
    if person in private:
        raise ValueError(f"column {person!r} cannot be both private and the person")
    z = table[[name for name in table if name not in (*private, *dropped, person)]]
    for name, column in z.items():
        if not is_identifier(column):
            check_spelling(column, f"column {name!r}")
    reports = {}
    for name in private:
        # The attackers never see a dropped column, but it may show that people have several rows.
        codes = encode_labels(table[name], f"column {name!r}", least=0).codes
        who = person or person_column(table[dropped], codes)
        ids = None if who is None else table[who]
        reports[name] = gl.audit(z, table[name], person=ids, max_rows=max_rows, progress=True, rng=seed)
    if len(reports) > 1 and as_json:
        print_json({name: report.to_dict() for name, report in reports.items()})
    elif len(reports) > 1:
        click.echo("\n\n".join(f"== {printable(name)} ==\n{report}" for name, report in reports.items()))
    elif as_json:
        print_json(reports[private[0]].to_dict())
    else:
        click.echo(reports[private[0]])
