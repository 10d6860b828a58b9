"""The keywords of `fit`, checked."""

from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import nn

from datadriven.games import Distortion
from datadriven.losses import BOUNDS
from datadriven.privatizers import PRIVATIZERS
from datadriven.recipes import RECIPES, Recipe
from datadriven.training import checked_device
from gaussleak.inputs import checks


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """`fit` describes each field."""

    metric: str = "map"
    sees_label: bool = True
    recipe: str | Recipe = "default"
    privatizer: str | nn.Module | None = None
    adversary: nn.Module | None = None
    decoder: nn.Module | None = None
    distortion: Distortion | None = None
    y: ArrayLike | None = None
    held_out: float = 0.25
    allow_discrete: bool = False
    device: str | torch.device = "cpu"
    progress: bool = True

    def __post_init__(self) -> None:
        checks.choice("metric", self.metric, tuple(BOUNDS))
        checks.flag("sees_label", self.sees_label)
        checks.numbers("held_out", self.held_out, "above 0 and at most 0.8", lambda v: (v > 0) & (v <= 0.8))
        checked_device(self.device)
        if not isinstance(self.recipe, Recipe):
            checks.choice("recipe", self.recipe, tuple(RECIPES))
        if not isinstance(self.privatizer, nn.Module | None):
            checks.choice("privatizer", self.privatizer, ("transport", *PRIVATIZERS))
        if not all(isinstance(module, nn.Module | None) for module in (self.adversary, self.decoder)):
            raise ValueError("adversary and decoder must each be a torch module or None")
        if self.y is not None and self.distortion is None:
            raise ValueError("y goes with a distortion that uses it, such as distortion=datadriven.task_loss")
        if self.privatizer == "transport" and not self.whitened:
            raise ValueError(
                "the transport takes no modules or distortion of your own, nor the paper's recipe"
            )

    @property
    def schedule(self) -> Recipe:
        """The recipe itself, even if it was given by name."""
        return self.recipe if isinstance(self.recipe, Recipe) else RECIPES[self.recipe]

    @property
    def paper(self) -> bool:
        return self.schedule.networks == "paper"

    @property
    def network(self) -> str:
        """The name of the privatizer that adversarial training uses."""
        if isinstance(self.privatizer, nn.Module):
            return "own"
        return self.privatizer or ("encoder" if self.paper else "residual")

    @property
    def own_modules(self) -> bool:
        return any(isinstance(part, nn.Module) for part in (self.privatizer, self.adversary, self.decoder))

    @property
    def whitened(self) -> bool:
        """Whether all the parts are the tuned ones, which work on the principal axes."""
        return not (self.paper or self.own_modules or self.distortion)

    @property
    def transport(self) -> bool:
        """Whether a transport is estimated: it was named, or nothing asks for a network."""
        unasked = self.privatizer is None and self.whitened and self.schedule.loss == "bound"
        return unasked or self.privatizer == "transport"

    @property
    def rebuilds(self) -> bool:
        """Whether the release is a decoder's output."""
        return (self.network == "encoder" or self.decoder is not None) and self.distortion is None
