"""`gaussleak release`."""

from pathlib import Path
from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option
from gaussleak.cli.options import (
    bands_option,
    chosen_person,
    no_person_option,
    person_option,
    plot_option,
    weight_option,
)
from gaussleak.cli.outputs import NEW_FILE, drafting, output_option, print_report, seed_option
from gaussleak.cli.tables import (
    columns_option,
    drop_option,
    file_argument,
    load_table,
    named_columns,
    private_option,
    reading_options,
)


@click.command()
@file_argument
@private_option
@click.option(
    "--id", "identifier", metavar="COLUMN", help="An identifier to pass on untouched. It is audited."
)
@columns_option("--keep", help="Columns to pass on untouched, under the certificate")
@drop_option
@output_option
@click.option("--report", type=NEW_FILE, help="Write an HTML page for a privacy officer.")
@click.option("--max-balanced-accuracy", type=float, help="The highest certificate allowed, such as 0.6.")
@click.option("--budget", type=float, help="In place of that, the most distortion allowed.")
@click.option("--group-size", type=int, default=10, show_default=True, help="The fewest people in a group.")
@bands_option
@weight_option
@person_option
@no_person_option
@click.option("--allow-copies", is_flag=True, help="For --save: rows that repeat are different people.")
@click.option(
    "--save", type=NEW_FILE, help="Fit and save a mechanism for `apply`. Guard it like the raw table."
)
@plot_option
@seed_option
@json_option
@reading_options
def release(
    identifier: str | None,
    keep: tuple[str, ...],
    output: Path,
    report: Path | None,
    max_balanced_accuracy: float | None,
    budget: float | None,
    group_size: int,
    bands: dict[str, Any],
    weights: dict[str, float],
    person: str | None,
    no_person: bool,
    allow_copies: bool,
    save: Path | None,
    plot: Path | None,
    seed: int | None,
    as_json: bool,
    **source: Any,
) -> None:
    """Write a version of a table that hides its private columns.

    The rows of FILE are replaced by similar ones and shuffled, and every column keeps its distribution. The
    certificate is an exact bound on how well any attacker can guess a private column from the released rows.
    With no limit or budget, it is as low as whole people allow. If one cannot be met, nothing is written.
    """
    if budget is not None and max_balanced_accuracy is not None:
        raise click.UsageError("give at most one of --budget and --max-balanced-accuracy")
    with drafting([source["file"]], output, report, save, plot) as drafts:
        table, private, dropped = load_table(
            as_text=[name for name in (identifier, person) if name], **source
        )
        options: dict[str, Any] = {
            "private": private,
            "id": identifier,
            "keep": named_columns(table, keep, "kept column"),
            "drop": dropped,
            "bands": bands or None,
            "weights": weights or None,
            "group_size": group_size,
            "person": chosen_person(person, no_person),
            "allow_copies": allow_copies,
            "progress": True,
            "rng": seed,
        }
        result = gl.release(table, budget=budget, max_balanced_accuracy=max_balanced_accuracy, **options)
        gl.write_table(result.table, drafts[output])
        outcome = result.to_dict() if as_json else result.summary()
        if save:
            result.mechanism.save(drafts[save])
            outcome = _with_mechanism(outcome, result.mechanism)
        if plot:
            gl.plots.save(gl.plots.release_tradeoff(table, mark=result, **options), drafts[plot])
        if report:
            inputs = [] if str(source["file"]) == "-" else [source["file"]]
            result.write_report(drafts[report], files=[*inputs, drafts[output]])
    print_report(outcome, *drafts)


def _with_mechanism(outcome: dict[str, Any] | str, mechanism: "gl.TableMechanism") -> dict[str, Any] | str:
    from gaussleak.inputs.arrays import rounded_up

    if isinstance(outcome, dict):
        names = "private", "columns", "codebook_size", "distortion", "certified_balanced_accuracy"
        return outcome | {"mechanism": {name: getattr(mechanism, name) for name in names}}
    return (
        f"{outcome}\n\nThe saved mechanism, for new people, has a certificate of its own: at most "
        f"{rounded_up(mechanism.certified_balanced_accuracy)}, with 95% confidence,\nat distortion "
        f"{mechanism.distortion:.3g}."
    )
