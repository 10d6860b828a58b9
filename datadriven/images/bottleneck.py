"""A narrow, noisy autoencoder with a gate, trained against an adversary."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.calibration import calibrate
from datadriven.games import Game, squared_error
from datadriven.images.data import ImageSplit
from datadriven.images.networks import dense
from datadriven.images.problem import CodeLaw, Decoded, Problem, normal
from datadriven.laws import Law
from datadriven.recipes import Recipe
from datadriven.training import train

LATENT = 7
FEWEST_ROUNDS = 400
# The noise at a budget of the whole variance. With much less, leaks hide in detail that the adversary misses.
NOISE = 0.5
# A logit that stands for certainty.
SURE = 20.0


@dataclass(frozen=True, kw_only=True)
class GatedLaw(Law):
    """The noisy code or else the label itself, which is the most that an untouched image can give away."""

    label: Tensor

    def draw(self, x: Tensor, samples: int, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        assert self.gate is not None
        codes, weight = Law(self.mean, self.scale).draw(x, samples, generator)
        moved = nn.functional.pad(codes, (0, self.label.shape[1]))
        untouched = nn.functional.pad(self.label, (LATENT, 0))[:, None]
        gate = self.gate[:, None]
        return torch.cat([moved, untouched], 1), torch.cat([gate * weight, 1 - gate], 1)


class GatedEncoder(nn.Module):
    """A code of unit variance, and the probability of releasing it."""

    def __init__(self, components: int, classes: int) -> None:
        super().__init__()
        self.classes, self.standardise = classes, nn.BatchNorm1d(LATENT, affine=False)
        self.layers = dense(components + classes, 256, 256, 1 + LATENT, activation=nn.SiLU)
        self.noise: Tensor = nn.Buffer(torch.tensor(NOISE))

    def forward(self, coordinates: Tensor, c: Tensor) -> GatedLaw:
        label = nn.functional.one_hot(c, self.classes).to(coordinates)
        outputs = self.layers(torch.cat([coordinates, 3 * label], 1))
        # The gate starts open and never quite shuts, so every image keeps teaching the decoder.
        gate = 0.02 + 0.98 * (3 + outputs[:, 0]).sigmoid()
        return GatedLaw(self.standardise(outputs[:, 1:]), self.noise, gate, label=label)


class GatedAdversary(nn.Module):
    """Reads the label from a code, and is sure of an untouched image's."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = dense(LATENT, 192, 192, classes, activation=nn.SiLU)

    def forward(self, z: Tensor) -> Tensor:
        moved = ~z[:, LATENT:].any(1)
        return (SURE * z[:, LATENT:]).index_put((moved,), self.layers(z[moved, :LATENT]))


class GatedDecoder(nn.Module):
    """Gives the principal components that the codes rebuild, and a mask of the outcomes that are codes."""

    def __init__(self, components: int) -> None:
        super().__init__()
        self.layers = dense(LATENT, 256, 256, components, activation=nn.SiLU)

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor]:
        moved = ~z[:, LATENT:].any(1)
        return self.layers(z[moved, :LATENT]), moved


def _cost(decoded: tuple[Tensor, Tensor], coordinates: Tensor, beyond_axes: Tensor) -> Tensor:
    rebuilt, moved = decoded
    errors = squared_error(rebuilt, coordinates[moved], beyond_axes) + beyond_axes[moved]
    return torch.zeros_like(beyond_axes).index_put((moved,), errors)


class Bottleneck(nn.Module):
    """Rebuilds an image from seven noisy numbers, or releases it untouched where that would cost too much.

    Like the best mechanism in one dimension, it gives some rows no protection in order to hide the rest.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem, self.axes = problem, problem.axes()
        self.encoder = GatedEncoder(problem.components, problem.classes)
        self.decoder = GatedDecoder(problem.components)
        self.gate_shift: Tensor = nn.Buffer(torch.tensor(0.0))

    def learn(self, data: ImageSplit, budget: float, device: str, rng: np.random.Generator) -> float:
        x, c, y = data.training
        self.axes, unit = self.problem.axes(x), self.problem.unit**2
        coordinates = self.axes.inside(x)
        beyond_axes = squared_error(self.axes.outside(coordinates).float(), x, y) / unit
        self.encoder.noise.fill_(NOISE * min(1, budget / self.problem.variance))
        recipe = Recipe(
            alpha=2.5, first_alpha=1.2, rounds=int(np.clip(len(x) // 10, FEWEST_ROUNDS, 5000)), batch=256,
            adversary_steps=2, rate=3e-3, adversary_rate=8e-3, averaged=0, multiplier=1,
        )  # fmt: skip
        game = Game(self.encoder, GatedAdversary(self.problem.classes), self.decoder, _cost)
        history = train(
            game, coordinates, c, beyond_axes, budget=budget / unit, recipe=recipe, device=device, rng=rng
        )
        self.cpu().requires_grad_(False)
        x, c, y = data.validation
        law, log_odds = self.ungated(x, c)
        costs = self.problem.distortion(law.decode(law.code(rng)), x, y)

        def distortion(shift: float) -> float:
            return float((costs * (log_odds + shift).sigmoid()).mean())

        self.gate_shift.fill_(calibrate(distortion, budget, -50 * SURE, 2 * SURE))
        return float(history.adversary_accuracy[-20:].mean())

    def ungated(self, x: Tensor, c: Tensor) -> tuple[CodeLaw, Tensor]:
        """The law of the rebuilt images, and the gate's log-odds of releasing them."""
        law = self.encoder(self.axes.inside(x, x.dtype), c)
        return CodeLaw(
            code=lambda rng: law.mean + law.scale * normal(rng, len(x), LATENT),
            decode=lambda z: Decoded(self.axes.outside(self.decoder.layers(z)).float().clamp(0, 1)),
        ), law.gate.logit(1e-6)

    def forward(self, x: Tensor, c: Tensor) -> CodeLaw:
        law, log_odds = self.ungated(x, c)
        return law.or_untouched(x, c, log_odds + self.gate_shift, self.problem.classes)
