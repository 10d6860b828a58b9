"""Run the benchmarks and print Markdown tables. Each `bench_NAME.py` has `run(data)`, which yields rows."""

import importlib
import itertools
from pathlib import Path

import click

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with adult.csv, penguins.csv and Howell1.csv. Without it, their rows are left out.",
)
def main(names: tuple[str, ...], data: Path | None) -> None:
    """Run the named benchmarks, or all of them."""
    for name in names or NAMES:
        click.echo(f"\n## {name}")
        rows = importlib.import_module(f"benchmarks.bench_{name}").run(data)
        for header, group in itertools.groupby(rows, key=lambda row: row.header):
            click.echo("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
            for row in group:
                click.echo("| " + " | ".join(row.cells()) + " |")


if __name__ == "__main__":
    main()
