"""`python -m datadriven`: the papers' experiments."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from datadriven.images.cli import commands
from datadriven.losses import LOSSES
from datadriven.privatizers import PRIVATIZERS
from datadriven.recipes import RECIPES
from datadriven.synthetic import reproduce
from datadriven.synthetic.published import BUDGETS
from gaussleak.cli.common import Commands


@click.group(cls=Commands, commands=commands, context_settings={"show_default": True})
def main() -> None:
    """Train privatizers against adversaries, as in the papers' experiments, and audit them."""


@main.command()
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The results' folder."
)
@click.option("--recipe", type=click.Choice(RECIPES), default="default", help="Tuned, or Algorithm 1.")
@click.option(
    "--privatizer", "privatizers", type=click.Choice(PRIVATIZERS), multiple=True, default=PRIVATIZERS
)
@click.option("--loss", "losses", type=click.Choice(LOSSES), multiple=True, default=LOSSES)
@click.option("--budget", "budgets", type=float, multiple=True, default=BUDGETS)
@click.option("--seeds", type=click.IntRange(1), default=3, help="Repeats, each on data of its own.")
@click.option(
    "--epochs", type=click.IntRange(1), help="Passes over the data, in place of the recipe's length."
)
@click.option("--jobs", type=click.IntRange(1), default=1, help="Processes to run at once.")
@click.option("--device", default="cpu", help="cpu or cuda.")
def synthetic(out: Path, recipe: str, epochs: int | None, **options: Any) -> None:
    """Table I and Fig. 3 of Xiao & Khisti, beside the exact optima.

    --privatizer, --loss and --budget may be repeated. A stopped run resumes where it was.
    """
    chosen = RECIPES[recipe] if epochs is None else replace(RECIPES[recipe], epochs=epochs)
    table = reproduce(out, recipe=chosen, **options)
    gaps = table.groupby(["source", "privatizer", "loss"], sort=False).gap.agg(["mean", "min", "max"])
    click.echo(f"MAP accuracy above the family's optimum, over the budgets:\n\n{gaps.round(4).to_string()}")
    click.echo(f"\nWrote runs.csv, table.csv, synthetic.png and curves.png in {out}")


if __name__ == "__main__":
    main()
