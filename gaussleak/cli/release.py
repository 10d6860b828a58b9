"""`gaussleak release` and `gaussleak apply`."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option, print_json
from gaussleak.cli.tables import drop_option, file_argument, load_table, private_option, reading_options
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
    with _drafts([source["file"]], output, save, plot) as drafts:
        table, private = load_table(**source)
        options: dict[str, Any] = {
            "private": private,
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
    _print(report, *drafts)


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
    with _drafts([mechanism, source["file"]], output) as drafts:
        fitted = gl.TableMechanism.load(mechanism)
        known = {**fitted.categories, fitted.private: fitted.classes}
        table, _ = load_table(private=fitted.private, known=known, **source)
        result = fitted.apply(table, progress=True, rng=seed)
        gl.write_table(result.table, drafts[output])
        report = result.to_dict() if as_json else result.summary()
    _print(report, output)


@contextmanager
def _drafts(inputs: list[Path], output: Path, *others: Path | None) -> Iterator[dict[Path, Path]]:
    """A scratch path for each output. They take their places together, when all are ready."""
    from gaussleak.data.tables import table_format

    table_format(output)
    paths = [path for path in (output, *others) if path]
    _check_paths(inputs, paths)
    with ExitStack() as signals, ExitStack() as files:
        yield {path: files.enter_context(replacing(path)) for path in paths}
        # Ctrl-C between two of the moves would leave new files beside old ones.
        signals.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))


def _check_paths(inputs: list[Path], outputs: list[Path]) -> None:
    """Refuse, before any work, to write over an input or to write one file twice."""
    taken = list(inputs)
    for path in outputs:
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
