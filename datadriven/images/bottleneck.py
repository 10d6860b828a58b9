"""The default for reconstruction from many images: a narrow noisy autoencoder with a gate."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor, nn

from datadriven.images.base import Components, ImagePrivatizer, Output, Problem, normal
from datadriven.images.data import Split
from datadriven.images.networks import dense
from datadriven.laws import Law
from datadriven.recipes import Recipe
from datadriven.training import Game, squared_error, train

LATENT = 7
# The noise at a budget of the whole variance. With much less, leaks hide in detail that the adversary misses.
NOISE = 0.5
# A logit that stands for certainty.
SURE = 20.0


@dataclass(frozen=True, kw_only=True)
class Gated(Law):
    """The noisy code or else the label itself, which is the most that an untouched image can give away."""

    label: Tensor

    def draw(self, x: Tensor, samples: int, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        assert self.gate is not None
        codes, weight = Law(self.mean, self.scale).draw(x, samples, generator)
        moved = nn.functional.pad(codes, (0, self.label.shape[1]))
        untouched = nn.functional.pad(self.label, (LATENT, 0))[:, None]
        gate = self.gate[:, None]
        return torch.cat([moved, untouched], 1), torch.cat([gate * weight, 1 - gate], 1)


class Encoder(nn.Module):
    """A code of unit variance, and the probability of releasing it."""

    noise: Tensor

    def __init__(self, components: int, classes: int) -> None:
        super().__init__()
        self.classes, self.standardise = classes, nn.BatchNorm1d(LATENT, affine=False)
        self.layers = dense(components + classes, 256, 256, 1 + LATENT, activation=nn.SiLU)
        self.register_buffer("noise", torch.tensor(NOISE))

    def forward(self, coordinates: Tensor, c: Tensor) -> Gated:
        label = nn.functional.one_hot(c, self.classes).float()
        outputs = self.layers(torch.cat([coordinates, 3 * label], 1))
        # The gate starts open and never quite shuts, so every image keeps teaching the decoder.
        gate = 0.02 + 0.98 * (3 + outputs[:, 0]).sigmoid()
        return Gated(self.standardise(outputs[:, 1:]), self.noise, gate, label=label)


class Reader(nn.Module):
    """Dense layers on the codes among a `Gated` law's outcomes. Gives their outputs, and the labels' part."""

    def __init__(self, hidden: int, outputs: int) -> None:
        super().__init__()
        self.layers = dense(LATENT, hidden, hidden, outputs, activation=nn.SiLU)

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor]:
        codes, labels = z[:, :LATENT], z[:, LATENT:]
        moved = ~labels.any(1)
        outputs = self.layers(codes[moved])
        return outputs.new_zeros(len(z), outputs.shape[1]).index_put((moved,), outputs), labels


class Adversary(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.reader = Reader(192, classes)

    def forward(self, z: Tensor) -> Tensor:
        logits, labels = self.reader(z)
        return logits + SURE * labels


def _cost(decoded: tuple[Tensor, Tensor], coordinates: Tensor, beyond_axes: Tensor) -> Tensor:
    rebuilt, labels = decoded
    return (squared_error(rebuilt, coordinates, beyond_axes) + beyond_axes) * (1 - labels.sum(1))


class Bottleneck(ImagePrivatizer):
    """Rebuilds an image from seven noisy numbers, or releases it untouched where that would cost too much.

    Like the best mechanism in one dimension, it gives some rows no protection in order to hide the rest.
    """

    dial: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.components = Components(problem)
        self.encoder = Encoder(self.components.count, problem.classes)
        self.decoder = Reader(256, self.components.count)
        self.register_buffer("dial", torch.tensor(0.0))

    def learn(self, data: Split, budget: float, device: str, rng: np.random.Generator) -> float:
        x, c, y = data.fit
        coordinates, unit = self.components.fit(x), self.components.unit**2
        beyond_axes = squared_error(self.components.image(coordinates), x, y) / unit
        self.encoder.noise.fill_(NOISE * min(1, budget / self.problem.variance))
        recipe = Recipe(
            alpha=2.5, first_alpha=1.2, rounds=int(np.clip(len(x) // 10, 400, 5000)), batch=256,
            adversary_steps=2, rate=3e-3, adversary_rate=8e-3, averaged=0, multiplier=1,
        )  # fmt: skip
        game = Game(self.encoder, Adversary(self.problem.classes), self.decoder, _cost)
        history = train(
            game, coordinates, c, beyond_axes, budget=budget / unit, recipe=recipe, device=device, rng=rng
        )
        self.cpu().calibrate(data, budget, rng)
        return float(history.adversary_accuracy[-20:].mean())

    @torch.no_grad()
    def calibrate(self, data: Split, budget: float, rng: np.random.Generator) -> None:
        """Shift the gate's log-odds until the spare rows spend the budget, or all of them are rebuilt."""
        x, c, y = data.spare
        _, images, odds = self.outcomes(x, c, rng)
        costs = squared_error(images, x, y)

        def excess(dial: float) -> float:
            return float((costs * (odds + dial).sigmoid()).mean()) - budget

        self.dial.fill_(2 * SURE if excess(2 * SURE) <= 0 else brentq(excess, -50 * SURE, 2 * SURE))

    def outcomes(self, x: Tensor, c: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's code, the image rebuilt from it, and the gate's log-odds."""
        law = self.encoder(self.components(x), c)
        codes = law.mean + law.scale * normal(rng, len(x), LATENT)
        return codes, self.components.image(self.decoder.layers(codes)).clamp(0, 1), law.gate.logit(1e-6)

    def forward(self, x: Tensor, c: Tensor, rng: np.random.Generator) -> Output:
        codes, images, odds = self.outcomes(x, c, rng)
        moved = (torch.from_numpy(rng.logistic(size=len(x))) < odds + self.dial)[:, None]
        labels = nn.functional.one_hot(c, self.problem.classes)
        return Output(torch.cat([codes * moved, labels * ~moved], 1), images.where(moved[..., None], x))
