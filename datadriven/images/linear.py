"""Defaults for small sets of faces, where a network would learn its training rows by heart."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from datadriven.calibration import calibrate
from datadriven.games import squared_error
from datadriven.images.data import ImageSplit
from datadriven.images.problem import CodeLaw, Decoded, Problem, normal

# The share of the pooled covariance in each class's estimate.
SHRINKAGE = 0.1


def matrix_power(matrices: Tensor, exponent: float) -> Tensor:
    """A power of each symmetric, positive definite matrix."""
    values, vectors = torch.linalg.eigh(matrices)
    return vectors * values[..., None, :] ** exponent @ vectors.mT


def barycentre_maps(covariances: Tensor) -> Tensor:
    """The cheapest linear maps that give every class one covariance: that of the Wasserstein barycentre."""
    centre = covariances.mean(0)
    for _ in range(10):
        root, inverse_root = matrix_power(centre, 0.5), matrix_power(centre, -0.5)
        outward = inverse_root @ matrix_power(root @ covariances @ root, 0.5) @ inverse_root
        centre = outward.mean(0) @ centre @ outward.mean(0)
    return torch.linalg.inv(outward)


class Barycentre(nn.Module):
    """Gives every class the same mean and covariance, and spends the rest of the budget on noise.

    The noise is that of the Gaussian rate-distortion channel, which erases the weakest directions first. It
    spares the public label's linear discriminants. A budget below the cost of the maps is overspent.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem, self.axes, count = problem, problem.axes(), problem.components
        self.means: Tensor = nn.Buffer(torch.zeros(problem.classes, count))
        self.maps: Tensor = nn.Buffer(torch.zeros(problem.classes, count, count))
        self.noise: Tensor = nn.Buffer(torch.zeros(count, count))

    def learn(self, data: ImageSplit, budget: float, device: str, rng: np.random.Generator) -> None:
        x, c, y = data.training
        self.axes, labels = self.problem.axes(x), range(self.problem.classes)
        u = self.axes.inside(x, torch.float64)
        identity = torch.eye(u.shape[1], dtype=u.dtype)
        means = torch.stack([u[c == label].mean(0) for label in labels])
        covariances = torch.stack([u[c == label].T.cov() for label in labels]) + 1e-4 * identity
        maps = barycentre_maps(covariances.lerp(covariances.mean(0), SHRINKAGE))
        for label in labels:
            u[c == label] = (u[c == label] - means[label]) @ maps[label]
        covariance = u.T.cov() + 1e-4 * identity

        gaps = (nn.functional.one_hot(y).double().T @ u)[1:].T
        discriminants = torch.linalg.solve(covariance + 0.01 * identity, gaps)
        links = covariance @ discriminants
        kept = discriminants @ torch.linalg.pinv(discriminants.T @ links) @ links.T
        variances, axes = torch.linalg.eigh((identity - kept).T @ covariance @ (identity - kept))
        self.means = means.float()

        def distortion(level: float) -> float:
            shares = 1 - level / variances.clamp(min=max(level, 1e-9))
            self.maps = (maps @ (kept + (identity - kept) @ (axes * shares) @ axes.T)).float()
            self.noise = ((shares * level).sqrt() * axes).T.float()
            x, c, y = data.validation
            error = squared_error(self.axes.outside(self.centres(x, c)), x, y)
            return float(error.mean() + self.noise.square().sum() * self.problem.unit**2)

        # The last call leaves the chosen level in place.
        distortion(calibrate(distortion, budget, 0, float(variances.max())))

    def centres(self, x: Tensor, c: Tensor) -> Tensor:
        u = self.axes.inside(x, x.dtype) - self.means[c]
        for label, matrix in enumerate(self.maps):
            u[c == label] = u[c == label] @ matrix
        return u

    def forward(self, x: Tensor, c: Tensor) -> CodeLaw:
        centres = self.centres(x, c)
        return CodeLaw(
            code=lambda rng: centres + normal(rng, *centres.shape) @ self.noise,
            decode=lambda z: Decoded(self.axes.outside(z).float()),
        )


class TaskCode(nn.Module):
    """Releases only a guess of the public label, swapped for a random one as often as the budget allows.

    With K public and G private classes, no attacker's balanced accuracy exceeds K/G. A budget below the cost
    of the guess itself is overspent.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem, self.axes, codes = problem, problem.axes(), problem.public_classes
        self.classifier = nn.Linear(problem.components, codes).requires_grad_(False)
        self.swap: Tensor = nn.Buffer(torch.tensor(0.0))
        self.logits: Tensor = nn.Buffer(torch.zeros(codes, codes))
        self.images: Tensor = nn.Buffer(torch.zeros(codes, problem.height, problem.width))

    def learn(self, data: ImageSplit, budget: float, device: str, rng: np.random.Generator) -> None:
        self.axes, codes = self.problem.axes(data.training.x), torch.eye(self.problem.public_classes)
        u = self.axes.inside(data.training.x)
        spread = u.std(0) + 1e-3
        model = LogisticRegression(max_iter=1000).fit(u / spread, data.training.y)
        # With two classes, scikit-learn gives the second one's logit alone.
        self.classifier.weight.zero_()[-len(model.coef_) :] = torch.tensor(model.coef_) / spread
        self.classifier.bias.zero_()[-len(model.coef_) :] = torch.tensor(model.intercept_)
        x, _, y = data.validation

        def distortion(swap: float) -> float:
            self.swap.fill_(swap)
            chances, fitted = self.chances(x), self.chances(data.training.x) + 1e-6
            self.logits = (chances.T @ codes[y] + 0.5).log()
            self.images = torch.tensordot((fitted / fitted.sum(0)).T, data.training.x, 1)
            costs = [self.problem.distortion(self.decode(code.expand(len(x), -1)), x, y) for code in codes]
            return float((chances * torch.stack(costs, 1)).sum(1).mean())

        distortion(calibrate(distortion, budget, 0, 1))

    def chances(self, x: Tensor) -> Tensor:
        guesses = self.classifier(self.axes.inside(x, x.dtype)).argmax(1)
        return (1 - self.swap) * nn.functional.one_hot(guesses, len(self.logits)) + self.swap / len(
            self.logits
        )

    def decode(self, z: Tensor) -> Decoded:
        image = self.images[z.argmax(1)] if self.problem.variant == "both" else None
        return Decoded(image, self.logits[z.argmax(1)])

    def forward(self, x: Tensor, c: Tensor) -> CodeLaw:
        logits = self.chances(x).log()
        codes = torch.eye(len(self.logits), dtype=x.dtype)
        return CodeLaw(code=lambda rng: codes[rng.gumbel(logits).argmax(1)], decode=self.decode)
