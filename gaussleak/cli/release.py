"""`gaussleak release` and `gaussleak apply`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option, print_json
from gaussleak.cli.tables import load_table, table_options
from gaussleak.files import replacing

PLOT_SUFFIXES = (".png", ".pdf", ".svg")
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

output_option = click.option(
    "-o", "--output", required=True, type=NEW_FILE, help="The table to write: .csv, .tsv or .parquet."
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="A seed, for experiments: whoever knows it can undo the shuffle.",
)


def _read_weights(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(weight) for name, weight in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise click.BadParameter("each must be a column, = and a number, such as age=2") from None


@click.command()
@table_options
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
@click.option("--save", type=NEW_FILE, help="Save the mechanism, for `apply`. Guard it like the raw table.")
@click.option("--plot", type=NEW_FILE, help="Plot the trade-off over budgets: .png, .pdf or .svg.")
@seed_option
@json_option
def release(
    budget: float | None,
    max_balanced_accuracy: float | None,
    output: Path,
    weights: dict[str, float],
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
    _check_paths([source["file"]], output, save, plot)
    # Each file takes its place only when all are ready.
    with ExitStack() as files:
        drafts = {path: files.enter_context(replacing(path)) for path in (output, save, plot) if path}
        table, private = load_table(**source)
        options: dict[str, Any] = {"private": private, "weights": weights, "progress": True, "rng": seed}
        result = gl.release(table, budget=budget, max_balanced_accuracy=max_balanced_accuracy, **options)
        gl.write_table(result.table, drafts[output])
        if save:
            result.mechanism.save(drafts[save])
        if plot:
            gl.plots.save(gl.plots.release_tradeoff(table, mark=result, **options), drafts[plot])
        report = result.to_dict() if as_json else result.summary()
    _print(report, *drafts)


@click.command()
@click.argument("mechanism", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@table_options
@output_option
@seed_option
@json_option
def apply(mechanism: Path, output: Path, seed: int | None, as_json: bool, **source: Any) -> None:
    """Release new rows with a mechanism saved by `release --save`.

    FILE needs the private column and the columns that were released; others are left out. Apply it to new
    people only: two releases of one person give more away than one.
    """
    _check_paths([mechanism, source["file"]], output)
    fitted = gl.TableMechanism.load(mechanism)
    with replacing(output) as draft:
        table, _ = load_table(private=fitted.private, drop=(), **source)
        result = fitted.apply(table, progress=True, rng=seed)
        gl.write_table(result.table, draft)
        report = result.to_dict() if as_json else result.summary()
    _print(report, output)


# The mechanism knows which columns are private and which are released.
apply.params = [option for option in apply.params if option.name not in ("private", "drop")]


def _check_paths(inputs: list[Path], output: Path, *others: Path | None) -> None:
    """Refuse, before any work, to write over an input or to write one file twice."""
    from gaussleak.data.tables import table_format

    table_format(output)
    taken = list(inputs)
    for path in filter(None, (output, *others)):
        for other in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                role = "an input" if other in inputs else "already an output"
                raise ValueError(f"cannot write {path}: it is {role}; choose another name")
        taken.append(path)


def _print(report: dict[str, Any] | str, *written: Path) -> None:
    if isinstance(report, dict):
        print_json(report)
    else:
        click.echo(f"{report}\n\nWrote {', '.join(map(str, written))}.")
