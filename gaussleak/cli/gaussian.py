"""`gaussleak optimal` and `gaussleak curve`: the two-class Gaussian model."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

import gaussleak as gl
from gaussleak.cli.common import json_option, print_json
from gaussleak.files import replacing

ROWS = {
    "raw": "no mechanism",
    "affine": "best shift",
    "noisy": "best shift with noise",
    "limit": "best of all",
}
MEASURES = ("map_accuracy", "maximal_leakage", "sibson", "mutual_information")
UNITS = {False: "nats", True: "bits"}
PARAMETERS = ("beta0", "beta1", "gamma")
PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in [
        json_option,
        click.option("--bits", is_flag=True, help="Give and show information in bits, not nats."),
        click.option(
            "--metric",
            type=click.Choice(["map", "maximal_leakage"], case_sensitive=False),
            default="map",
            show_default=True,
            help="What to keep low: the best attacker's accuracy, or maximal leakage.",
        ),
        click.option("--sigma", type=float, required=True, help="The standard deviation of each class."),
        click.option("--mu1", type=float, required=True, help="The mean of class 1."),
        click.option("--mu0", type=float, required=True, help="The mean of class 0."),
        click.option("--p", type=float, required=True, help="The share of class 0."),
    ]:
        command = option(command)
    return command


@click.command()
@model_options
@click.option(
    "--budget", type=click.FloatRange(min=0), help="The distortion budget D, a mean squared change."
)
@click.option("--target", type=float, help="In place of a budget: the highest value of the metric to allow.")
@click.option("--alpha", type=float, default=20.0, show_default=True, help="The order of Sibson information.")
def optimal(
    metric: str,
    bits: bool,
    as_json: bool,
    budget: float | None,
    target: float | None,
    alpha: float,
    **parameters: float,
) -> None:
    """Print the best mechanisms for two Gaussian classes."""
    if (budget is None) == (target is None):
        raise click.UsageError("give exactly one of --budget and --target")
    from gaussleak.mechanisms.curves import optima

    model, base = gl.BinaryGaussian(**parameters), 2 if bits else math.e
    if target is not None and metric != "map":
        target *= math.log(base)
    mechanisms = {
        "raw": gl.AffineMechanism(model, 0, 0),
        **optima(model, budget, target=target, metric=metric),
    }
    results = {name: _figures(mechanism, alpha, base) for name, mechanism in mechanisms.items()}
    if as_json:
        print_json(results)
        return
    header = ["", "distortion", "MAP accuracy", "max. leakage", f"Sibson({alpha:g})", "mutual info."]
    rows = [
        [ROWS[name], f"{result['distortion']:.5g}", *(f"{result[key]:.4f}" for key in MEASURES)]
        for name, result in results.items()
    ]
    _print_table([header, *rows])
    click.echo(
        f"\nAll figures are exact; information is in {UNITS[bits]}. "
        f"The last row is best for --metric {metric}."
    )
    click.echo("A shift releases Z = X + (1-C) beta0 - C beta1 + gamma N, with N standard normal:")
    for name in ("affine", "noisy"):
        click.echo(f"  {ROWS[name]}: " + ", ".join(f"{key} = {results[name][key]:.6g}" for key in PARAMETERS))


@click.command()
@model_options
@click.option(
    "--budget",
    "budgets",
    type=click.FloatRange(min=0),
    multiple=True,
    help="A budget to show; repeat it for more. By default, round steps up to full privacy.",
)
@click.option(
    "-o",
    "--output",
    "outputs",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="Also write a plot (.png, .pdf, .svg) or a table (.csv); repeat it for more.",
)
def curve(
    metric: str,
    bits: bool,
    as_json: bool,
    budgets: tuple[float, ...],
    outputs: tuple[Path, ...],
    **parameters: float,
) -> None:
    """Print and plot privacy against distortion."""
    for path in outputs:
        if path.suffix.lower() not in (*PLOT_SUFFIXES, ".csv"):
            raise click.BadParameter(f"{path} must end in .png, .pdf, .svg or .csv", param_hint="-o")
    from gaussleak.mechanisms.curves import curves, round_budgets

    model, base = gl.BinaryGaussian(**parameters), 2 if bits else math.e

    def table(budgets: Any) -> tuple[Any, dict[str, Any]]:
        grid, values, _ = curves(model, budgets, metric=metric)
        return grid, {
            name: curve / (1 if metric == "map" else math.log(base)) for name, curve in values.items()
        }

    grid, values = table(budgets or round_budgets(model))
    for path in outputs:
        if path.suffix.lower() == ".csv":
            _write_csv(path, *table(budgets or None))
        else:
            gl.plots.save(
                gl.plots.tradeoff(model, budgets if len(budgets) > 1 else None, metric=metric, base=base),
                path,
            )
    if as_json:
        print_json({"metric": metric, "budget": grid.tolist(), **{k: v.tolist() for k, v in values.items()}})
        return
    click.echo("Exact MAP accuracy" if metric == "map" else f"Exact maximal leakage, in {UNITS[bits]}")
    rows = [[f"{D:.6g}", *(f"{v:.4f}" for v in row)] for D, *row in zip(grid, *values.values(), strict=True)]
    _print_table([["budget", *(ROWS[name] for name in values)], *rows])
    for path in outputs:
        click.echo(f"Wrote {path}")


def _figures(mechanism: Any, alpha: float, base: float) -> dict[str, float]:
    values = (
        mechanism.map_accuracy(),
        mechanism.maximal_leakage(base=base),
        mechanism.sibson(alpha, base=base),
        mechanism.mutual_information(base=base),
    )
    parameters = {key: getattr(mechanism, key) for key in PARAMETERS if hasattr(mechanism, key)}
    return {"distortion": mechanism.distortion, **dict(zip(MEASURES, values, strict=True)), **parameters}


def _print_table(rows: list[list[str]]) -> None:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        click.echo("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]))


def _write_csv(path: Path, budgets: Any, values: Mapping[str, Any]) -> None:
    rows = [["budget", *values], *zip(budgets, *values.values(), strict=True)]
    with replacing(path) as scratch:
        scratch.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
