"""Algorithm 1 of Xiao & Khisti as section VI-A runs it, with all runs in one batch.

Its 1,000 epochs hold 400,000 steps of an adversary with 24 weights. In the general training loop, autograd's
overhead takes most of such a step, so the adversary's gradient is written out here. Every tensor has the
shape (runs, features, rows).
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import trange

from datadriven.losses import BOUNDS, ESTIMATES, Guesses
from datadriven.recipes import Recipe
from gaussleak.inputs.arrays import FloatArray, IntArray

ENCODERS = ("affine", "noisy", "encoder")
AVERAGED_DRAWS = 12
_LOG_PRIOR = torch.full((2, 1), math.log(0.5), dtype=torch.float32)


class Run(NamedTuple):
    """One privatizer to train. Runs that differ only in their loss start from the same weights."""

    privatizer: str
    loss: str
    seed: int
    budget: float


class NarrowNetworks(nn.Module):
    """A ReLU network with (4, 2) hidden units for each run. Its weights and biases start from N(0, 1)."""

    def __init__(self, sources: Sequence[np.random.Generator], inputs: int, outputs: int) -> None:
        super().__init__()
        self.shapes = [(after, before + 1) for before, after in pairwise((inputs, 4, 2, outputs))]
        size = sum(map(math.prod, self.shapes))
        self.weights = nn.Parameter(
            torch.from_numpy(np.stack([rng.standard_normal(size, np.float32) for rng in sources]))
        )

    def layers(self) -> list[Tensor]:
        """Each layer's matrix, whose last column is the bias."""
        parts = self.weights.split([math.prod(shape) for shape in self.shapes], 1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def forward(self, values: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers()):
            values = torch.baddbmm(layer[..., -1:], layer[..., :-1], values.relu() if depth else values)
        return values

    @torch.no_grad()
    def learn(self, z: Tensor, c: Tensor, adam: torch.optim.Adam, steps: int) -> None:
        """Take steps on the cross-entropy (91) of two logits."""
        first, second, last = self.layers()
        # A last row of ones in each layer's input stands for the bias.
        inputs, hidden, deep = (z.new_ones(len(z), width, z.shape[2]) for _, width in self.shapes)
        inputs[:, :-1] = z
        for _ in range(steps):
            torch.clamp_min(first @ inputs, 0, out=hidden[:, :-1])
            torch.clamp_min(second @ hidden, 0, out=deep[:, :-1])
            contrast = last.diff(dim=1)
            error = (contrast @ deep).sigmoid_().sub_(c)
            at_deep = deep[:, :-1].sign().mul_(error).mul_(contrast.mT[:, :-1])
            at_hidden = (second.mT[:, :-1] @ at_deep).mul_(hidden[:, :-1].sign())
            of_last = error @ deep.mT
            parts = (at_hidden @ inputs.mT, at_deep @ hidden.mT, -of_last, of_last)
            self.weights.grad = torch.cat([part.flatten(1) for part in parts], 1) / z.shape[2]
            adam.step()


class RunStack(nn.Module):
    """The privatizers and adversaries of many runs: (10), (50), or the encoder with its decoder."""

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__()
        self.runs = runs
        sources = [np.random.default_rng([run.seed, round(1000 * run.budget)]) for run in runs]
        self.adversary = NarrowNetworks(sources, 1, 2)
        self.encoder, self.decoder = NarrowNetworks(sources, 2, 2), NarrowNetworks(sources, 1, 1)
        # The two classes' shifts, and the scale of the noise.
        starts = np.stack([rng.standard_normal((3, 1), np.float32) for rng in sources])
        self.shifts = nn.Parameter(torch.from_numpy(starts))
        self.noisy, self.neural = (
            nn.Buffer(torch.tensor([run.privatizer == name for run in runs])[:, None, None])
            for name in ENCODERS[1:]
        )

    def forward(self, x: Tensor, c: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The code Z and the release, from standard normal noise. Z is the mean of twelve draws."""
        noise = noise / math.sqrt(AVERAGED_DRAWS)
        first, second, scale = self.shifts.split(1, 1)
        z = x + first.lerp(second, c) + self.noisy * scale * noise
        if not self.neural.any():
            return z, z
        mean, spread = self.encoder(torch.cat([x, c], 1)).chunk(2, 1)
        z = (mean + nn.functional.softplus(spread) * noise).where(self.neural, z)
        return z, self.decoder(z).where(self.neural, z)

    def learn(self, x: Tensor, c: Tensor, recipe: Recipe, rng: np.random.Generator) -> None:
        """Train on each run's own rows x and labels c, of two equally likely classes."""
        ours = [*self.encoder.parameters(), *self.decoder.parameters(), self.shifts]
        our_adam = torch.optim.Adam(ours, recipe.rate, fused=True)
        their_adam = torch.optim.Adam(self.adversary.parameters(), recipe.adversary_rate, fused=True)
        budgets = x.new_tensor([run.budget for run in self.runs])
        losses = {
            ESTIMATES.get(name, BOUNDS["map"]): x.new_tensor([run.loss == name for run in self.runs])
            for name in sorted({run.loss for run in self.runs})
        }
        rounds = recipe.length(x.shape[2])
        waiting: list[Tensor] = []
        for step in trange(rounds, desc="Algorithm 1", unit="round", leave=False, disable=None):
            waiting = waiting or [*torch.from_numpy(rng.permutation(x.shape[2])).split(recipe.batch)]
            rows = waiting.pop()
            values, labels = x[..., rows], c[..., rows]
            noise = torch.from_numpy(rng.standard_normal(len(rows), np.float32)).to(x)
            z, release = self(values, labels, noise)
            self.adversary.learn(z, labels, their_adam, recipe.adversary_steps)

            weight = x.new_full((len(x), len(rows)), 1 / len(rows))
            guesses = Guesses(self.adversary(z).log_softmax(1), labels[:, 0].long(), weight, _LOG_PRIOR.to(x))
            leakage = sum(loss(guesses, recipe.alpha) * used for loss, used in losses.items())
            excess = ((release - values).square().mean((1, 2)) - budgets).relu()
            our_adam.zero_grad()
            (leakage + (1 + 10 * step / rounds) * excess).sum().backward(inputs=ours)
            our_adam.step()

    def singles(self) -> Iterator["RunStack"]:
        """Each run alone, on the CPU and in double precision."""
        for index, run in enumerate(self.runs):
            single = RunStack([run])
            single.load_state_dict({name: values[[index]] for name, values in self.state_dict().items()})
            yield single.double().requires_grad_(False)

    def outcomes(self, x: FloatArray, c: IntArray, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
        """For one of `singles`: the release of each row, and the training adversary's guess of its label."""
        z, release = self(
            *(torch.tensor(part).double().view(1, 1, -1) for part in (x, c, rng.normal(size=len(x))))
        )
        return release.flatten().numpy(), self.adversary(z).argmax(1).flatten().numpy()
