"""The files that a command writes: all of them or none, and never over an input."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from gaussleak.cli.common import print_json
from gaussleak.files import replacing_all

NEW_FILE = click.Path(dir_okay=False, path_type=Path)

output_option = click.option(
    "-o",
    "--output",
    required=True,
    type=NEW_FILE,
    help="The table to write: .csv, .tsv, .xlsx, .parquet or .feather.",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="A seed, for a repeatable run. It is mixed with the raw table, and is useless without it.",
)


@contextmanager
def drafting(inputs: list[Path], output: Path, *others: Path | None) -> Iterator[dict[Path, Path]]:
    """A scratch path for each output. They take their places together, when all are ready."""
    from gaussleak.tables import table_format

    table_format(output)
    paths = [path for path in (output, *others) if path]
    check_paths(inputs, paths)
    with replacing_all(paths) as scratches:
        yield dict(zip(paths, scratches, strict=True))


def check_paths(inputs: list[Path], outputs: list[Path]) -> None:
    """Refuse, before any work, to write over an input or to write one file twice."""
    taken = list(inputs)
    for path in outputs:
        for other in taken:
            if other.is_dir() and other.resolve() in path.resolve().parents:
                raise ValueError(f"cannot write {path}: it is in the folder that is read; choose another")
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
