"""The image models by name, and in files."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn

from datadriven.coordinates import Coordinates
from datadriven.images.bottleneck import Bottleneck
from datadriven.images.data import check_pixels
from datadriven.images.linear import Barycentre, TaskCode
from datadriven.images.local import LocalBarycentre
from datadriven.images.papers import Fnnp, PaperFerg, PaperMnist, Tcnnp, TunedMnist
from datadriven.images.problem import Problem
from datadriven.training import seeded

# Each takes a Problem, learns by `learn(data, budget, device, rng)`, and maps (x, c) to a CodeLaw.
MODELS: dict[str, Callable[[Problem], Any]] = {
    "local-barycentre": LocalBarycentre,
    "bottleneck": Bottleneck,
    "barycentre": Barycentre,
    "task-code": TaskCode,
    "paper-mnist": PaperMnist,
    "tuned-mnist": TunedMnist,
    "paper-ferg": PaperFerg,
    "fnnp": Fnnp,
    "tcnnp": Tcnnp,
}


def build(name: str, problem: Problem) -> Any:
    """An untrained model, which checks the images that it is given."""
    model = MODELS[name](problem)
    model.settings = asdict(problem)
    model.register_forward_pre_hook(_checked)
    return model


def _checked(model: nn.Module, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    x, c = inputs
    check_pixels("x", x)
    return x.float(), c


def describe(name: str, problem: Problem) -> dict[str, Any]:
    """What a `Privatizer` says of the model."""
    return {
        "name": name,
        "classes": tuple(range(problem.classes)),
        "shape": (problem.height, problem.width),
        "sees_label": name not in ("task-code", "fnnp", "tcnnp"),
    }


def restore(
    weights: dict[str, Tensor], header: dict[str, Any]
) -> tuple[dict[str, Tensor], dict[str, Any], nn.Module, None]:
    """For `load`: a file's weights and header in today's layout, a model to hold them, and no decoder."""
    first_layout = "problem" in header
    name, settings = (
        (header["images"], header["problem"]) if first_layout else (header["name"], header["images"])
    )
    if name not in MODELS:
        raise ValueError(f"the file holds the image model {name!r}, which this release does not have")
    problem = Problem(**settings)
    with seeded(0):
        model = build(name, problem)
    if first_layout:
        header, weights = describe(name, problem) | {"rebuilds": True}, _upgraded(weights, problem)
    return weights, header, model, None


def _upgraded(weights: dict[str, Tensor], problem: Problem) -> dict[str, Tensor]:
    """The weights of a file in the first layout, which holds the model alone."""
    weights = {"gate_shift" if name == "dial" else name: value for name, value in weights.items()}
    if "components.axes" in weights:
        axes, directions = problem.axes(), weights.pop("components.axes").T.double()
        axes.centre = weights.pop("components.mean").double()
        axes.whiten, axes.colour = directions / problem.unit, directions * problem.unit
        weights |= axes.state_dict(prefix="axes.")
    plain = Coordinates((problem.height, problem.width)).state_dict(prefix="frame.")
    share = torch.ones((), dtype=torch.float64)
    return {f"privatizer.{name}": value for name, value in weights.items()} | plain | {"share": share}
