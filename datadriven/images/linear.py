"""Defaults for small sets of faces, where a network would learn its training rows by heart."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from datadriven.images.base import Components, ImagePrivatizer, Output, Problem, normal
from datadriven.images.data import Split
from datadriven.training import squared_error

# The share of the pooled covariance in each class's estimate.
SHRINKAGE = 0.1


def _power(matrices: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrices)
    return vectors * values[..., None, :] ** exponent @ vectors.mT


def barycentre_maps(covariances: Tensor) -> Tensor:
    """The cheapest linear maps that give every class one covariance: that of the Wasserstein barycentre."""
    centre = covariances.mean(0)
    for _ in range(10):
        root, inverse_root = _power(centre, 0.5), _power(centre, -0.5)
        outward = inverse_root @ _power(root @ covariances @ root, 0.5) @ inverse_root
        centre = outward.mean(0) @ centre @ outward.mean(0)
    return torch.linalg.inv(outward)


def _largest(excess: Callable[[float], float], top: float) -> float:
    """The dial from 0 to `top` at which a rising excess over the budget reaches 0, or the nearer end."""
    return 0.0 if excess(0) >= 0 else top if excess(top) <= 0 else brentq(excess, 0, top, xtol=1e-6)


class Barycentre(ImagePrivatizer):
    """Gives every class the same mean and covariance, and spends the rest of the budget on noise.

    The noise is that of the Gaussian rate-distortion channel, which erases the weakest directions first. It
    spares the public label's linear discriminants. A budget below the cost of the maps is overspent.
    """

    means: Tensor
    maps: Tensor
    noise: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.components = Components(problem)
        count = self.components.count
        self.register_buffer("means", torch.zeros(problem.classes, count))
        self.register_buffer("maps", torch.zeros(problem.classes, count, count))
        self.register_buffer("noise", torch.zeros(count, count))

    def learn(self, data: Split, budget: float, device: str, rng: np.random.Generator) -> None:
        x, c, y = data.fit
        u, labels = self.components.fit(x).double(), range(self.problem.classes)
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

        def excess(level: float) -> float:
            shares = 1 - level / variances.clamp(min=max(level, 1e-9))
            self.maps = (maps @ (kept + (identity - kept) @ (axes * shares) @ axes.T)).float()
            self.noise = ((shares * level).sqrt() * axes).T.float()
            error = squared_error(self.components.image(self.centres(*data.spare[:2])), *data.spare[::2])
            return float(error.mean() + self.noise.square().sum() * self.components.unit**2) - budget

        excess(_largest(excess, float(variances.max())))

    def centres(self, x: Tensor, c: Tensor) -> Tensor:
        u = self.components(x) - self.means[c]
        for label, matrix in enumerate(self.maps):
            u[c == label] = u[c == label] @ matrix
        return u

    def forward(self, x: Tensor, c: Tensor, rng: np.random.Generator) -> Output:
        z = self.centres(x, c) + normal(rng, len(x), len(self.noise)) @ self.noise
        return Output(z, self.components.image(z))


class TaskCode(ImagePrivatizer):
    """Releases only a guess of the public label, swapped for a random one as often as the budget allows.

    With K public and G private classes, no attacker's balanced accuracy exceeds K/G. A budget below the cost
    of the guess itself is overspent.
    """

    swap: Tensor
    logits: Tensor
    images: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.components, codes = Components(problem), problem.public_classes
        self.classifier = nn.Linear(self.components.count, codes).requires_grad_(False)
        self.register_buffer("swap", torch.tensor(0.0))
        self.register_buffer("logits", torch.zeros(codes, codes))
        self.register_buffer("images", torch.zeros(codes, problem.height, problem.width))

    def learn(self, data: Split, budget: float, device: str, rng: np.random.Generator) -> None:
        u, codes = self.components.fit(data.fit.x), self.problem.public_classes
        spread = u.std(0) + 1e-3
        model = LogisticRegression(max_iter=1000).fit(u / spread, data.fit.y)
        # With two classes, scikit-learn gives the second one's logit alone.
        self.classifier.weight.zero_()[-len(model.coef_) :] = torch.tensor(model.coef_) / spread
        self.classifier.bias.zero_()[-len(model.coef_) :] = torch.tensor(model.intercept_)
        x, _, y = data.spare

        def excess(swap: float) -> float:
            self.swap.fill_(swap)
            chances, fitted = self.chances(x), self.chances(data.fit.x) + 1e-6
            self.logits = (chances.T @ nn.functional.one_hot(y, codes).float() + 0.5).log()
            self.images = torch.tensordot((fitted / fitted.sum(0)).T, data.fit.x, 1)
            costs = [self.problem.distortion(self.decode(torch.full_like(y, k)), x, y) for k in range(codes)]
            return float((chances * torch.stack(costs, 1)).sum(1).mean()) - budget

        excess(_largest(excess, 1.0))

    def chances(self, x: Tensor) -> Tensor:
        guesses = nn.functional.one_hot(self.classifier(self.components(x)).argmax(1), len(self.logits))
        return (1 - self.swap) * guesses + self.swap / len(self.logits)

    def decode(self, z: Tensor) -> Output:
        image = self.images[z] if self.problem.variant == "both" else None
        return Output(nn.functional.one_hot(z, len(self.logits)).float(), image, self.logits[z])

    def forward(self, x: Tensor, c: Tensor, rng: np.random.Generator) -> Output:
        return self.decode(torch.from_numpy(rng.gumbel(self.chances(x).log()).argmax(1)))
