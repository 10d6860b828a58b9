"""The players of the privacy game, the rows that they play on, and the distortions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

Distortion = Callable[[Any, Tensor, Tensor], Tensor]


def squared_error(output: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Equation (70): the squared error, summed over each row."""
    return (output - x).square().reshape(len(x), -1).sum(1)


def task_loss(output: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The cross-entropy of a decoder's logits for the public label y, as a distortion for `fit` or a `Game`.

    Parameters
    ----------
    output : Tensor
        Logits, of shape (rows, public classes).
    x : Tensor
        The data, which this distortion does not read.
    y : Tensor
        The public labels, coded from 0.

    Returns
    -------
    Tensor
        Each row's cost, in nats.

    Examples
    --------
    >>> import torch, datadriven
    >>> datadriven.task_loss(torch.zeros(1, 2), torch.zeros(1), torch.tensor([0]))
    tensor([0.6931])
    """
    return nn.functional.cross_entropy(output, y, reduction="none")


class Rows(NamedTuple):
    """Data x of any shape, private labels c coded from 0, and what the distortion needs besides, y."""

    x: Tensor
    c: Tensor
    y: Tensor

    def take(self, index: Tensor, device: str | torch.device = "cpu") -> "Rows":
        return Rows(*(part[index.to(part.device)].to(device) for part in self))

    def cast(self, dtype: torch.dtype) -> "Rows":
        return Rows(*(part.to(dtype) if part.is_floating_point() else part for part in self))


@dataclass(frozen=True)
class Game:
    """The players. Training changes their weights in place.

    A player's attribute `rate_factor`, if it has one, multiplies its learning rate.

    Parameters
    ----------
    privatizer : torch.nn.Module
        `privatizer(x, c)` returns a `Law` or a tensor.
    adversary : torch.nn.Module
        `adversary(z)` returns a logit for each class.
    decoder : torch.nn.Module, optional
        It learns with the privatizer.
    distortion : callable, optional
        `distortion(decoder(z), x, y)` gives a cost for each row. The default is the squared error.

    Examples
    --------
    >>> import torch, datadriven
    >>> class Shift(torch.nn.Embedding):
    ...     def forward(self, x, c):
    ...         return x + super().forward(c)
    >>> game = datadriven.Game(Shift(2, 1), adversary=torch.nn.Linear(1, 2))
    """

    privatizer: nn.Module
    adversary: nn.Module
    decoder: nn.Module = field(default_factory=nn.Identity)
    distortion: Distortion = squared_error


def players(game: Game) -> nn.ModuleList:
    return nn.ModuleList([game.privatizer, game.adversary, game.decoder])


def expected_costs(game: Game, z: Tensor, weight: Tensor, rows: Rows) -> Tensor:
    """Each row's expected distortion, from the outcomes of `Law.draw`."""
    x, y = (part.repeat_interleave(z.shape[1], 0) for part in (rows.x, rows.y))
    costs = game.distortion(game.decoder(z.flatten(0, 1)), x, y)
    if costs.shape != (len(x),):
        raise ValueError(f"distortion must give one cost a row, shape ({len(x)},), got {(*costs.shape,)}")
    return (costs.view_as(weight) * weight).sum(1)
