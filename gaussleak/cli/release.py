"""`gaussleak release`."""

from pathlib import Path
from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option
from gaussleak.cli.outputs import NEW_FILE, drafting, output_option, print_report, seed_option
from gaussleak.cli.tables import drop_option, file_argument, load_table, private_option, reading_options

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def _read_weights(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(weight) for name, weight in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise click.BadParameter("each must be a column, = and a number, such as age=2") from None


@click.command()
@file_argument
@private_option
@drop_option
@click.option("--budget", type=float, help="The most distortion allowed; try 0.2.")
@click.option("--max-balanced-accuracy", type=float, help="The highest certificate allowed, such as 0.6.")
@output_option
@click.option(
    "--weight",
    "weights",
    multiple=True,
    callback=_read_weights,
    metavar="COLUMN=W",
    help="Count a column's distortion W times. Repeat it for several.",
)
@click.option("--allow-copies", is_flag=True, help="Rows that repeat are different people.")
@click.option("--save", type=NEW_FILE, help="Save the mechanism, for `apply`. Guard it like the raw table.")
@click.option("--plot", type=NEW_FILE, help="Plot the trade-off over budgets: .png, .pdf or .svg.")
@seed_option
@json_option
@reading_options
def release(
    budget: float | None,
    max_balanced_accuracy: float | None,
    output: Path,
    weights: dict[str, float],
    allow_copies: bool,
    save: Path | None,
    plot: Path | None,
    seed: int | None,
    as_json: bool,
    **source: Any,
) -> None:
    """Write a version of a table that hides one of its columns.

    Each row of FILE (CSV, TSV or Parquet) is replaced by one that all classes share, and the rows are
    shuffled. The certificate bounds, with 95% confidence, how well any attacker can guess the private
    column from a released row. If the budget or the accuracy cannot be met, nothing is written.
    """
    if (budget is None) == (max_balanced_accuracy is None):
        raise click.UsageError("give exactly one of --budget and --max-balanced-accuracy")
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(
            f"the name must end in one of {', '.join(PLOT_SUFFIXES)}", param_hint="--plot"
        )
    with drafting([source["file"]], output, save, plot) as drafts:
        table, private, dropped = load_table(**source)
        if len(private) > 1:
            raise click.UsageError("give one private column")
        table = table.drop(columns=dropped)
        options: dict[str, Any] = {
            "private": private[0],
            "weights": weights,
            "allow_copies": allow_copies,
            "progress": True,
            "rng": seed,
        }
        result = gl.release(table, budget=budget, max_balanced_accuracy=max_balanced_accuracy, **options)
        gl.write_table(result.table, drafts[output])
        if save:
            result.mechanism.save(drafts[save])
        if plot:
            gl.plots.save(gl.plots.release_tradeoff(table, mark=result, **options), drafts[plot])
        report = result.to_dict() if as_json else result.summary()
    print_report(report, *drafts)
