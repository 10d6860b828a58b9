"""The built-in privatizers, as stacks."""

import copy
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, softplus

from datadriven.laws import Law
from datadriven.networks import NetworkLayout, Perceptron
from gaussleak.inputs.arrays import FloatArray

# The gate learns more slowly than the shift: once shut or fully open, it has no gradient left to return by.
GATE_RATE_FACTOR = 0.4
FIRST_SHARE, MOST_HEADROOM = 0.2, 1000
LEAST_SPREAD = 1e-6


class ClassMoments(NamedTuple):
    """What the data say before training: each class's means and spreads, and how far the budgets go.

    `pull` takes each class's mean to the overall mean. `share` is the part of that move's cost which each
    run can afford, and `allowance` is the root of each run's budget for a column, in that column's units.
    """

    means: Tensor
    spreads: Tensor
    pull: Tensor
    share: Tensor
    allowance: Tensor

    @classmethod
    def of(cls, x: Tensor, c: Tensor, budgets: Tensor, costs: Tensor) -> "ClassMoments":
        """`costs` holds the distortion of a unit change in each column."""
        x, members = x.reshape(len(x), -1), one_hot(c).T.to(x)
        sizes = members.sum(1, keepdim=True)
        means = members @ x / sizes
        spreads = (members @ (x - means[c]).square() / sizes).sqrt().clamp(min=LEAST_SPREAD)
        pull = x.mean(0) - means
        share = (budgets * len(x) / (sizes * pull.square() * costs).sum()).clamp(max=1)
        allowance = (budgets[:, None] / costs / len(costs)).sqrt()
        return cls(means, spreads, pull, share[:, None, None].to(x), allowance[:, None].to(x))


class BuiltIn(nn.Module):
    """A stack, with the `rate_factor` and the `headroom` to train it at."""

    def __init__(self, layout: NetworkLayout) -> None:
        super().__init__()
        self.layout, self.rate_factor = layout, 4 if layout.small else 1
        self.headroom: float | FloatArray = 1.0
        # If the label is not seen, this classifier's posterior stands in for it.
        self.classifier: Perceptron | None = None

    def prepare(self, moments: ClassMoments) -> None:
        """Take starting values and units from the data."""

    def membership(self, x: Tensor, c: Tensor) -> Tensor:
        """Each row's weight on each class, in blocks: one-hot, or the posterior if the label is not seen."""
        if self.classifier is None:
            return self.layout.one_hot(c, x)
        return self.classifier(self.layout.blocks(x)).softmax(2)


class Affine(BuiltIn):
    """Z = X + β_C as in (10), or with `noisy` Z = X + β_C + γ·N as in (50), for any classes and columns."""

    def __init__(self, layout: NetworkLayout, generator: torch.Generator, noisy: bool = False) -> None:
        super().__init__(layout)
        start = torch.randn(layout.runs, layout.classes + 1, layout.columns, generator=generator)
        self.shift = nn.Parameter(start[:, 1:].clone())
        self.noise = nn.Parameter(start[:, :1].clone()) if noisy else None
        self.unit = nn.Buffer(torch.ones(layout.runs, 1, layout.columns))

    @torch.no_grad()
    def prepare(self, moments: ClassMoments) -> None:
        if not self.layout.paper:
            self.unit[:] = torch.minimum(moments.spreads.mean(0) + moments.pull.std(0), moments.allowance)
            self.shift.mul_(0.1)
            if self.noise is not None:
                self.noise.fill_(0.3)

    def forward(self, x: Tensor, c: Tensor) -> Law:
        shift = self.membership(x, c) @ (self.shift * self.unit)
        if self.noise is None:
            return Law(x + shift.view_as(x))
        return Law(x + shift.view_as(x), (self.noise * self.unit).abs().expand_as(shift).reshape(x.shape))


class Residual(BuiltIn):
    """A network gives each row a shift, a noise scale and a gate: the probability of touching it at all.

    It starts by moving the classes onto the overall mean for as many rows as the budget pays for. So the
    classes overlap from the first round, however far apart they are, and the loss has a gradient. A thin
    overlap is easily lost for good, so a small budget starts with headroom, enough for a fifth of the rows.
    """

    def __init__(self, layout: NetworkLayout, generator: torch.Generator) -> None:
        super().__init__(layout)
        runs, columns, classes, width = layout.runs, layout.columns, layout.classes, layout.hidden[-1]
        self.body = Perceptron(layout, [columns + classes, *layout.hidden], generator)
        # Each class weighs the hidden units its own way, which lets the classes move in opposite directions.
        self.gains = nn.Parameter(torch.randn(runs, classes, width, generator=generator))
        self.head = nn.Parameter(torch.zeros(runs, width, 2 * columns + 1))
        self.offsets = nn.Parameter(torch.zeros(runs, classes, 2 * columns + 1))
        self.means, self.spreads, self.pull = (
            nn.Buffer(torch.ones(runs, classes, columns)) for _ in range(3)
        )
        self.unit = nn.Buffer(torch.ones(runs, 1, columns))
        self.first_gate = nn.Buffer(torch.zeros(runs, 1, 1))

    @torch.no_grad()
    def prepare(self, moments: ClassMoments) -> None:
        headroom = (FIRST_SHARE / moments.share).clamp(1, MOST_HEADROOM)
        self.headroom = headroom.flatten().double().numpy()
        gate = (moments.share * headroom).clamp(1e-9, 0.95)
        self.means[:], self.spreads[:], self.pull[:] = moments[:3]
        self.unit[:] = torch.minimum(moments.spreads.mean(0), moments.allowance * (headroom / gate).sqrt())
        self.first_gate[:] = gate.logit()

    def forward(self, x: Tensor, c: Tensor) -> Law:
        rows, hot = self.layout.blocks(x), self.membership(x, c)
        inputs = torch.cat([(rows - hot @ self.means) / (hot @ self.spreads), hot], 2)
        hidden = self.body.activation(self.body(inputs)) * (hot @ self.gains)
        shift, scale, gate = torch.baddbmm(hot @ self.offsets, hidden, self.head).split(rows.shape[2], 2)
        mean = rows + hot @ self.pull + self.unit * shift
        return Law(
            mean.view_as(x),
            (self.unit * softplus(scale - 2)).view_as(x),
            (GATE_RATE_FACTOR * gate + self.first_gate).sigmoid().flatten(),
        )


class CodeEncoder(BuiltIn):
    """The paper's Gaussian encoder: (X, C) gives the mean and the scale of a code Z with X's shape."""

    def __init__(self, layout: NetworkLayout, generator: torch.Generator) -> None:
        super().__init__(layout)
        widths = [layout.columns + layout.classes, *layout.hidden, 2 * layout.columns]
        self.body = Perceptron(layout, widths, generator)

    def forward(self, x: Tensor, c: Tensor) -> Law:
        mean, scale = self.body(torch.cat([self.layout.blocks(x), self.membership(x, c)], 2)).chunk(2, 2)
        return Law(mean.reshape(x.shape), softplus(scale).reshape(x.shape))


class CodeDecoder(BuiltIn):
    """Rebuilds X from the encoder's code."""

    def __init__(self, layout: NetworkLayout, generator: torch.Generator) -> None:
        super().__init__(layout)
        self.body = Perceptron(layout, [layout.columns, *layout.hidden, layout.columns], generator)

    def forward(self, z: Tensor) -> Tensor:
        return self.body(self.layout.blocks(z)).view_as(z)


PRIVATIZERS = ("affine", "noisy", "encoder", "residual")


def build(name: str, layout: NetworkLayout, generator: torch.Generator) -> tuple[BuiltIn, CodeDecoder | None]:
    """A built-in privatizer, and its decoder if it has one."""
    privatizer: BuiltIn
    if name in ("affine", "noisy"):
        privatizer = Affine(layout, generator, noisy=name == "noisy")
    else:
        privatizer = (CodeEncoder if name == "encoder" else Residual)(layout, generator)
    if not layout.sees_label:
        widths = [layout.columns, 64, 64, layout.classes]
        privatizer.classifier = Perceptron(replace(layout, paper=False), widths, generator)
    return privatizer, CodeDecoder(layout, generator) if name == "encoder" else None


def unstacked(stack: nn.Module, run: int) -> nn.Module:
    """A copy of one run of a built-in stack. Any other module is a single run already."""
    single = copy.deepcopy(stack)
    if isinstance(single, BuiltIn):
        single.layout = replace(single.layout, runs=1)
        for values in (*single.parameters(), *single.buffers()):
            values.data = values.data[run : run + 1].clone()
    return single
