"""The files that a command writes: all of them or none, and never over an input."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from gaussleak.cli.common import print_json
from gaussleak.files import replacing

NEW_FILE = click.Path(dir_okay=False, path_type=Path)

output_option = click.option(
    "-o", "--output", required=True, type=NEW_FILE, help="The table to write: .csv, .tsv or .parquet."
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="A seed, for experiments: whoever knows it can undo the shuffle.",
)


@contextmanager
def drafting(inputs: list[Path], output: Path, *others: Path | None) -> Iterator[dict[Path, Path]]:
    """A scratch path for each output. They take their places together, when all are ready."""
    from gaussleak.tables import table_format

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


def print_report(report: dict[str, Any] | str, *written: Path) -> None:
    if isinstance(report, dict):
        print_json(report)
    else:
        click.echo(f"{report}\n\nWrote {', '.join(map(str, written))}.")
