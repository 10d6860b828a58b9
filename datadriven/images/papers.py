"""The papers' own models and schedules. docs/experiments.md lists the choices that the papers leave open."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.games import Game
from datadriven.images.data import ImageSplit
from datadriven.images.networks import convolutions, deconvolutions, dense
from datadriven.images.problem import CodeLaw, Decoded, Problem, normal
from datadriven.laws import Law
from datadriven.recipes import PAPER, Recipe
from datadriven.training import train

NOISE = 100


class Preset(nn.Module):
    """An encoder, a decoder and the recipe by which they learn against an adversary."""

    recipe: Recipe
    problem: Problem
    encoder: nn.Module
    decoder: nn.Module

    def adversary(self) -> nn.Module:
        raise NotImplementedError

    def learn(self, data: ImageSplit, budget: float, device: str, rng: np.random.Generator) -> float:
        game = Game(self.encoder, self.adversary(), self.decoder, self.problem.distortion)
        history = train(game, *data.training, budget=budget, recipe=self.recipe, device=device, rng=rng)
        return float(history.adversary_accuracy[-20:].mean())

    def forward(self, x: Tensor, c: Tensor) -> CodeLaw:
        law = self.encoder(x, c)
        return CodeLaw(code=lambda rng: law.sample(x, rng), decode=self.decoder)


class GaussianEncoder(nn.Module):
    """The mean and scale of Z, from an image's features and its label. Z is the mean of `averaged` draws."""

    def __init__(self, features: nn.Module, head: nn.Module, classes: int, averaged: int = 1) -> None:
        super().__init__()
        self.features, self.head, self.classes, self.averaged = features, head, classes, averaged

    def forward(self, x: Tensor, c: Tensor) -> Law:
        inputs = torch.cat([self.features(x), nn.functional.one_hot(c, self.classes)], 1)
        mean, spread = self.head(inputs).chunk(2, 1)
        return Law(mean, nn.functional.softplus(spread) / self.averaged**0.5)


class NoiseFloor(nn.Module):
    """An encoder whose means are standardised, and whose noise is at least as large as they are.

    An encoder that may drop its noise learns to dodge the adversary, and keeps the label in fine detail.
    """

    def __init__(self, encoder: nn.Module, latent: int) -> None:
        super().__init__()
        self.encoder, self.standardise = encoder, nn.BatchNorm1d(latent, affine=False)

    def forward(self, x: Tensor, c: Tensor) -> Law:
        law = self.encoder(x, c)
        return Law(self.standardise(law.mean), 1 + law.scale)


class Branches(nn.Module):
    """The reconstruction branch, the public task's branch, or both."""

    def __init__(self, problem: Problem, latent: int) -> None:
        super().__init__()
        self.heads = nn.ModuleDict()
        if problem.variant != "task":
            self.heads["image"] = deconvolutions(
                latent, problem.widths(128, 64, 32), problem.height, problem.width
            )
        if problem.variant != "reconstruction":
            self.heads["logits"] = dense(
                latent, *problem.widths(1024, 1024, 512), problem.public_classes, dropout=0.1
            )

    def forward(self, z: Tensor) -> Decoded:
        return Decoded(**{name: head(z) for name, head in self.heads.items()})


class PaperMnist(Preset):
    """Section VI-B of Xiao and Khisti."""

    recipe = replace(PAPER, epochs=200, batch=500, samples=1)

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        layers = [(filters, 5, 2) for filters in problem.widths(32, 64, 128)]
        features, size = convolutions(problem.height, problem.width, layers)
        head = dense(size + problem.classes, *problem.widths(256), 2 * 128)
        # The noise starts small: at unit scale it drowns the code, and the decoder is slow to learn.
        head.get_parameter("3.bias").data[128:] = -4
        self.encoder = GaussianEncoder(features.append(nn.Dropout(0.1)), head, problem.classes)
        self.decoder = Branches(problem, 128)

    def adversary(self) -> nn.Module:
        return dense(128, *self.problem.widths(512, 256), self.problem.classes)


class TunedMnist(PaperMnist):
    """The paper's network with a floor to its noise, a multiplier for the penalty, and a falling rate."""

    recipe = replace(
        PaperMnist.recipe,
        constraint="lagrangian",
        multiplier=1,
        decay=True,
        betas=(0.5, 0.99),
        rate=2e-3,
        adversary_rate=2e-3,
    )

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.encoder = NoiseFloor(self.encoder, 128)


class PaperFerg(Preset):
    """Section VI-C of Xiao and Khisti, in each of its three variants."""

    recipe = replace(PAPER, epochs=200, batch=1000, samples=1)

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        head = dense(problem.pixels + problem.classes, *problem.widths(1024) * 5, 2 * 512, dropout=0.1)
        self.encoder = GaussianEncoder(nn.Flatten(), head, problem.classes, averaged=12)
        self.decoder = Branches(problem, 512)

    def adversary(self) -> nn.Module:
        return dense(512, *self.problem.widths(1024, 1024, 512), self.problem.classes, dropout=0.1)


class NoiseNetwork(nn.Module):
    """Draws a new image from noise and the old one or, if `additive`, adds to it what noise alone gives."""

    def __init__(self, layers: nn.Module, additive: bool) -> None:
        super().__init__()
        self.layers, self.additive = layers, additive

    def forward(self, x: Tensor, c: Tensor, noise: Tensor | None = None) -> Tensor:
        noise = torch.randn(len(x), NOISE, device=x.device) if noise is None else noise
        if self.additive:
            return x + self.layers(noise).view_as(x)
        return 0.5 + self.layers(torch.cat([4 * x.flatten(1) - 2, noise / 4], 1)).view_as(x)


class ImageDecoder(nn.Module):
    def forward(self, z: Tensor) -> Decoded:
        return Decoded(z)


class GapPreset(Preset):
    """Section 3 of the GAP paper: the log-loss game on 16x16 images, against seven layers."""

    recipe = Recipe(
        loss="log_loss",
        rounds=1200,
        batch=100,
        adversary_steps=1,
        rate=2e-3,
        adversary_rate=1e-3,
        multiplier=3,
    )

    def __init__(self, problem: Problem, encoder: NoiseNetwork) -> None:
        super().__init__()
        self.problem = problem
        self.encoder, self.decoder = encoder, ImageDecoder()

    def adversary(self) -> nn.Module:
        features, size = convolutions(16, 16, [(16, 3, 1), (16, 3, 2), (32, 3, 1), (32, 3, 2)])
        layers = features + dense(size, 128, 128, self.problem.classes)
        for weights in layers.parameters():
            if weights.ndim > 1:  # With torch's smaller default, seven layers are slow to start learning.
                nn.init.kaiming_normal_(weights)
        return layers

    def forward(self, x: Tensor, c: Tensor) -> CodeLaw:
        return CodeLaw(code=lambda rng: self.encoder(x, c, normal(rng, len(x), NOISE)))


class Fnnp(GapPreset):
    """Five dense layers, which combine the noise with the image."""

    def __init__(self, problem: Problem) -> None:
        network = dense(problem.pixels + NOISE, *[256] * 4, problem.pixels, activation=nn.LeakyReLU)
        super().__init__(problem, NoiseNetwork(network, additive=False))


class Tcnnp(GapPreset):
    """Three transposed convolutions, which turn the noise into an additive pattern."""

    def __init__(self, problem: Problem) -> None:
        network = nn.Sequential(nn.Unflatten(1, (NOISE, 1, 1)), nn.ConvTranspose2d(NOISE, 64, 4), nn.ReLU())
        network.extend([nn.ConvTranspose2d(64, 32, 4, 2, 1), nn.ReLU(), nn.ConvTranspose2d(32, 1, 4, 2, 1)])
        super().__init__(problem, NoiseNetwork(network, additive=True))
