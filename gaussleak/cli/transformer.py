"""`gaussleak apply`."""

from pathlib import Path
from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option
from gaussleak.cli.outputs import drafting, output_option, print_report, seed_option
from gaussleak.cli.tables import file_argument, load_table, reading_options


@click.command()
@click.argument("mechanism", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@file_argument
@output_option
@seed_option
@json_option
@reading_options
def apply(mechanism: Path, output: Path, seed: int | None, as_json: bool, **source: Any) -> None:
    """Release new rows with a mechanism saved by `release --save`.

    FILE needs the private column and the columns that were released; others are left out. Apply it to new
    people only: two releases of one person give more away than one.
    """
    with drafting([mechanism, source["file"]], output) as drafts:
        fitted = gl.TableMechanism.load(mechanism)
        known = {**fitted.categories, fitted.private: fitted.classes}
        table = load_table(private=[fitted.private], known=known, **source).table
        result = fitted.apply(table, progress=True, rng=seed)
        gl.write_table(result.table, drafts[output])
        report = result.to_dict() if as_json else result.summary()
    print_report(report, output)
