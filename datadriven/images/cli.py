"""The commands `mnist`, `ferg` and `genki`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import torch

from datadriven.images import figures
from datadriven.images.data import ImageSet, download_mnist, read_faces, read_genki, read_mnist
from datadriven.images.saved import MODELS
from datadriven.images.study import Study
from gaussleak.inputs import checks

FERG_BUDGETS = {"task": (0.4, 0.7, 1.0), "reconstruction": (15.0, 25.0, 35.0), "both": (1.0, 1.4, 1.8)}
SHOWN = ["model", "budget", "distortion", "accuracy", "low", "high", "public_accuracy", "untouched"]


def study_options(*models: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The options that the commands share."""
    count, folder = click.IntRange(1), click.Path(file_okay=False, path_type=Path)
    losses = click.Choice(["sibson", "mutual_information", "log_loss"])
    constraints = click.Choice(["penalty", "lagrangian"])
    options = [
        click.option("--out", type=folder, required=True, help="The folder to write. A rerun resumes in it."),
        click.option("--model", "models", type=click.Choice(models), multiple=True, help="Repeatable."),
        click.option("--budget", "budgets", type=float, multiple=True, help="Repeatable."),
        click.option("--loss", "losses", type=losses, multiple=True, help="A preset's loss. Repeatable."),
        click.option("--alpha", "alphas", type=float, multiple=True, help="Sibson's order [20]. Repeatable."),
        click.option("--rounds", type=count, help="Rounds in place of a preset's full schedule."),
        click.option("--batch", type=count, help="A preset's rows in each round."),
        click.option("--adversary-steps", type=count, help="A preset's adversary steps in each round."),
        click.option("--constraint", type=constraints, help="How a preset keeps its budget."),
        click.option(
            "--narrower",
            type=click.IntRange(1, 32),
            default=1,
            help="Divides the widths of Xiao & Khisti's hidden layers.",
        ),
        click.option("--code-only", is_flag=True, help="Attack the code Z with one network. It is quicker."),
        click.option("--baselines/--no-baselines", default=True, help="Whether to run the baselines too."),
        click.option("--seed", type=click.IntRange(0), default=0, help="The first seed."),
        click.option("--seeds", type=count, default=1, help="Repeats. Five of them test every face once."),
        click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu"),
        click.option("--jobs", type=count, default=1, help="Points to run at once."),
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _study(options: dict[str, Any], model: str, budgets: Sequence[float], variant: str) -> Study:
    """The study that the options ask for, given the command's default model and budgets."""
    models, losses = list(dict.fromkeys(options["models"] or [model])), list(dict.fromkeys(options["losses"]))
    budgets = sorted({checks.positive("--budget", budget) for budget in options["budgets"] or budgets})
    alphas = sorted({checks.order(alpha) for alpha in options["alphas"]})
    schedule = {
        name: options[name] for name in ("rounds", "batch", "adversary_steps", "constraint") if options[name]
    }
    presets = [recipe for name in models if (recipe := getattr(MODELS[name], "recipe", None))]
    if (losses or alphas or schedule) and not presets:
        raise click.UsageError(
            "the loss, order and schedule are a preset's: name a paper's model with --model"
        )
    if alphas and "sibson" not in (losses or [preset.loss for preset in presets]):
        raise click.UsageError("--alpha needs --loss sibson")
    if options["device"] == "cuda" and not torch.cuda.is_available():
        raise click.UsageError("--device cuda needs a GPU, and torch finds none")
    if "rounds" in schedule:
        schedule["epochs"] = None
    seeds = range(options["seed"], options["seed"] + options["seeds"])
    switches = options["baselines"], options["code_only"], options["narrower"]
    return Study(models, budgets, losses, alphas or [20.0], schedule, variant, seeds, *switches)


def _run(study: Study, images: ImageSet, options: dict[str, Any], private: str, public: str | None) -> None:
    out, seed = options["out"], study.seeds[0]
    test = images.split(seed).test
    runs, table, gaps = study.run(images, out, options["device"], options["jobs"])
    figures.tradeoff(table, study.variant, private, public, out / "tradeoff.png")
    figures.pictures(runs, test, out, seed, inspect=private == "gender")
    click.echo(table[SHOWN].dropna(axis=1, how="all").round(3).to_string(index=False, na_rep=""))
    if len(gaps):
        click.echo(
            f"\nDifferences in that accuracy, with 95% margins:\n{gaps.round(3).to_string(index=False)}"
        )
    click.echo(
        f"\naccuracy: the best fresh attacker's on {private}, with its 95% interval (chance is "
        f"{table.chance.max():.3f}); it is exact for balanced groups.\n"
        f"distortion: as measured on the {len(test.x):,} test images of each run. "
        f"untouched: the share released as they are.\nThe tables, figures and privatizers are in {out}."
    )


@click.command()
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the four IDX files. Without it, they are downloaded.",
)
@study_options("local-barycentre", "bottleneck", "paper-mnist", "tuned-mnist")
def mnist(data: Path | None, **options: Any) -> None:
    """Hide the digit in MNIST.

    By default, runs local-barycentre at squared errors of 20, 30 and 40.
    """
    study = _study(options, "local-barycentre", (20.0, 30.0, 40.0), "reconstruction")
    _run(study, read_mnist(data or download_mnist()), options, "the digit", None)


@click.command()
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="The folder FERG_DB_256, or an .npz file with the arrays images, identity and a public label.",
)
@click.option("--public", default="expression", help="The public label in an .npz file.")
@click.option(
    "--variant",
    type=click.Choice(list(FERG_BUDGETS)),
    default="task",
    show_default=True,
    help="The budget limits the public task's cross-entropy, the squared error, or their sum.",
)
@study_options("task-code", "bottleneck", "paper-ferg")
def ferg(data: Path, public: str, variant: str, **options: Any) -> None:
    """Hide identity in faces, and keep a public task.

    By default, runs task-code at three budgets, or bottleneck if the variant is reconstruction.
    """
    default = "bottleneck" if variant == "reconstruction" else "task-code"
    study = _study(options, default, FERG_BUDGETS[variant], variant)
    if not set(study.models) <= {default, "paper-ferg"}:
        raise click.UsageError(f"--variant {variant} has the models {default} and paper-ferg")
    if data.is_dir() and public != "expression":
        raise click.UsageError("the only public label in FERG's folder is expression")
    _run(study, read_faces(data, public), options, "identity", public)


@click.command()
@click.option(
    "--data", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=True, help="genki.mat."
)
@study_options("barycentre", "fnnp", "tcnnp")
def genki(data: Path, **options: Any) -> None:
    """Hide gender in the GENKI faces, and measure the smile.

    By default, runs the barycentre model at squared errors of 1, 1.5 and 2.
    """
    study = _study(options, "barycentre", (1.0, 1.5, 2.0), "reconstruction")
    _run(study, read_genki(data), options, "gender", "smile")


commands = [mnist, ferg, genki]
