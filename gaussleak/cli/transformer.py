"""`gaussleak fit` and `gaussleak apply`."""

from pathlib import Path
from typing import Any

import click

import gaussleak as gl
from gaussleak.cli import options
from gaussleak.cli.common import json_option
from gaussleak.cli.outputs import NEW_FILE, check_paths, drafting, output_option, print_report, seed_option
from gaussleak.cli.tables import (
    columns_option,
    drop_option,
    file_argument,
    load_table,
    named_columns,
    private_option,
    reading_options,
)
from gaussleak.files import replacing_all


@click.command()
@file_argument
@private_option
@click.option("--task", metavar="COLUMN", help="The column to keep predictable. It is not released itself.")
@click.option("--max-balanced-accuracy", type=float, help="The highest certificate allowed, such as 0.55.")
@click.option("--budget", type=float, help="In place of that, and with no task, the most distortion allowed.")
@click.option("-o", "--output", required=True, type=NEW_FILE, help="The mechanism to write, such as sex.zip.")
@click.option("--sees-label", is_flag=True, help="New rows will have the private columns too.")
@drop_option
@options.person_option
@options.no_person_option
@options.bands_option
@options.weight_option
@click.option("--allow-copies", is_flag=True, help="Rows that repeat are different people.")
@options.plot_option
@seed_option
@json_option
@reading_options
def fit(
    task: str | None,
    max_balanced_accuracy: float | None,
    budget: float | None,
    output: Path,
    sees_label: bool,
    person: str | None,
    no_person: bool,
    bands: dict[str, Any],
    weights: dict[str, float],
    allow_copies: bool,
    plot: Path | None,
    seed: int | None,
    as_json: bool,
    **source: Any,
) -> None:
    """Fit a mechanism that hides columns in rows to come, for `apply`.

    It keeps what predicts --task, or without one keeps the rows close. Its certificate bounds, with 95%
    confidence, how well any attacker can guess the private columns from a new person's released row. The
    default limit is near chance. Guard the saved mechanism like the raw table.
    """
    from gaussleak.tables import find_column
    from gaussleak.transformer.result import describe, figures_of

    if budget is not None and (task or max_balanced_accuracy is not None):
        raise click.UsageError("--budget goes with neither --task nor --max-balanced-accuracy")
    if plot and not task:
        raise click.UsageError("--plot needs --task")
    who, paths = options.chosen_person(person, no_person), [path for path in (output, plot) if path]
    check_paths([source["file"]], paths)
    with replacing_all(paths) as drafts:
        table, private, dropped = load_table(as_text=[person] if person else [], **source)
        name = find_column(table, task, "task column") if task else None
        if name in private or name in dropped:
            raise ValueError(f"the task column {name!r} cannot be private or dropped as well")
        y = table.pop(name) if task else None
        privatizer = gl.TablePrivatizer(
            private,
            max_balanced_accuracy=max_balanced_accuracy,
            budget=budget,
            sees_label=sees_label,
            drop=dropped,
            person=who,
            bands=bands,
            weights=weights,
            allow_copies=allow_copies,
            random_state=seed,
        )
        mechanism = privatizer.fit(table, y).mechanism_
        mechanism.save(drafts[0])
        if plot:
            gl.plots.save(gl.plots.task_tradeoff(privatizer, table, y), drafts[1])
    aim = f"keep what predicts {name!r}" if task else f"stay close, at distortion {mechanism.distortion:.3g}"
    opening = f"Fitted a codebook of {mechanism.codebook_size:,} rows that {aim}."
    if privatizer.person_ is not None:
        opening += f"\nPeople were counted by {privatizer.person_!r}."
    figures = figures_of(mechanism) | {"task": name, "person": privatizer.person_}
    print_report(figures if as_json else f"{opening}\n\n{describe(mechanism)}", *paths)


@click.command()
@click.argument("mechanism", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@file_argument
@output_option
@columns_option("--passthrough", help="Further columns to copy, which the certificate does not cover")
@click.option("--no-guard", is_flag=True, help="Release even rows that are plainly unlike the fitted ones.")
@seed_option
@json_option
@reading_options
def apply(
    mechanism: Path,
    output: Path,
    passthrough: tuple[str, ...],
    no_guard: bool,
    seed: int | None,
    as_json: bool,
    **source: Any,
) -> None:
    """Release new rows, shuffled, with a mechanism saved by `fit` or `release --save`.

    FILE needs the columns that were released; others are left out. It needs the private columns only if the
    mechanism sees the label. Rows that are mostly blank are refused, as are columns that are far more often
    blank or unknown than in fitting, or have plainly changed their unit.
    """
    with drafting([mechanism, source["file"]], output) as drafts:
        fitted = gl.TableMechanism.load(mechanism)
        # A column that was fitted as text stays text, even if these few cells look like numbers or dates.
        codebook = fitted.codebook[list(fitted.categories)]
        text = [name for name, column in codebook.items() if all(isinstance(v, str) for v in column.dropna())]
        source["text"] = [*source["text"], *text]
        table = load_table(known=fitted.categories | fitted.labels, **source).table
        copied = named_columns(table, passthrough, "passthrough column")
        result = fitted.apply(table, passthrough=copied, guard=not no_guard, rng=seed)
        gl.write_table(result.table, drafts[output])
    print_report(result.to_dict() if as_json else result.summary(), output)
