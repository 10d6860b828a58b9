"""The default for reconstruction from many images: a Gaussian barycentre of the classes in each cell."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.calibration import calibrate
from datadriven.games import Rows
from datadriven.images.cells import BalancedCells
from datadriven.images.data import ImageSplit
from datadriven.images.linear import matrix_power
from datadriven.images.networks import dense
from datadriven.images.problem import CodeLaw, Decoded, Problem, categorical, normal

ROWS_A_CELL, FEWEST_CELLS, MOST_CELLS = 160, 8, 400
MOST_DIMENSIONS, MOST_SCORES = 40, 14
# The cells may overspend by this factor, since the scores win that much back.
CELLS_BUDGET = 1.2
# Some noise must stay, or the shape of a class's scores would give it away.
MOST_CORRELATION = 0.93
BATCH, EPOCHS, MOST_STEPS, RATE = 128, 10, 2000, 5e-3


class LocalBarycentre(nn.Module):
    """Sends an image to a cell that mixes several classes, with a few noisy scores of its place there.

    Within a cell, every class's scores have mean 0 and unit covariance. A decoder that never sees the label
    draws the image from the cell and the scores. An image that is too costly to hide is released untouched.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        count = int(np.clip(problem.rows // ROWS_A_CELL, FEWEST_CELLS, MOST_CELLS))
        size, classes = min(MOST_DIMENSIONS, problem.components), problem.classes
        scores = int(np.clip(problem.rows // (2 * ROWS_A_CELL), 1, min(size, MOST_SCORES)))
        self.problem, self.axes, self.cells = problem, problem.axes(), BalancedCells(count, classes, size)
        self.means: Tensor = nn.Buffer(torch.zeros(classes, count, size))
        self.maps: Tensor = nn.Buffer(torch.zeros(classes, count, size, scores))
        self.loadings: Tensor = nn.Buffer(torch.zeros(count, size, scores))
        self.decoder = dense(2 * size, 256, 256, problem.pixels, activation=nn.SiLU)
        self.correlation: Tensor = nn.Buffer(torch.tensor(MOST_CORRELATION))
        self.gate_shift: Tensor = nn.Buffer(torch.tensor(0.0))

    def learn(self, data: ImageSplit, budget: float, device: str, rng: np.random.Generator) -> None:
        x, c, _ = data.training
        self.axes = self.problem.axes(x)
        u, norms = self._components(x)
        self.cells.learn(u, norms, c, CELLS_BUDGET * budget / self.problem.unit**2)
        self._align(u, norms, c)
        self._learn_decoder(x, u, norms, c, rng)
        self._calibrate(data.validation, budget, int(rng.integers(2**63)))

    def forward(self, x: Tensor, c: Tensor) -> CodeLaw:
        u, norms = self._components(x)
        logits, log_odds = self.cells(u, norms, c)
        law = CodeLaw(
            code=lambda rng: self._code(u, c, logits, self.correlation, rng),
            decode=lambda z: Decoded(self._image(z).clamp(0, 1)),
        )
        return law.or_untouched(x, c, log_odds + self.gate_shift, self.problem.classes)

    def _components(self, x: Tensor) -> tuple[Tensor, Tensor]:
        norms = (x - self.axes.centre.to(x)).square().sum((1, 2)) / self.problem.unit**2
        return self.axes.inside(x, x.dtype)[:, : self.means.shape[2]], norms

    def _code(self, u: Tensor, c: Tensor, logits: Tensor, rho: Tensor, rng: np.random.Generator) -> Tensor:
        """A random cell's centre, and the step from it that the noisy scores predict."""
        cell = categorical(rng, logits)
        scores = ((u - self.means[c, cell])[:, None] @ self.maps[c, cell]).clamp(-3, 3)
        noisy = rho * scores + (1 - rho**2).sqrt() * normal(rng, *scores.shape)
        return torch.cat([self.cells.centres[cell], (rho * noisy @ self.loadings[cell].mT)[:, 0]], 1)

    def _image(self, z: Tensor) -> Tensor:
        centre, step = z.chunk(2, 1)
        linear = (centre + step) @ self.axes.colour[: step.shape[1]].to(z)
        pixels = linear + self.problem.unit / 8 * self.decoder(z)
        return self.axes.centre.to(z) + pixels.unflatten(1, self.axes.centre.shape)

    def _align(self, u: Tensor, norms: Tensor, c: Tensor) -> None:
        """In each cell, whiten every class's scores and turn them to predict the same step best."""
        masses, covariances = [], []
        for label, means in enumerate(self.means):
            points = u[c == label]
            chances = self.cells.chances(points, norms[c == label], c[c == label]).T
            masses.append(chances.sum(1))
            shares = chances / masses[-1][:, None]
            means[:] = shares @ points
            squares = shares @ (points[:, :, None] * points[:, None]).flatten(1)
            covariances.append(squares.view(len(means), u.shape[1], -1) - means[:, :, None] * means[:, None])
        spreads, weights = torch.stack(covariances), torch.stack(masses)[..., None, None]
        weights, scores = weights / weights.sum(0), self.maps.shape[3]
        self.loadings = torch.linalg.eigh((weights * spreads).sum(0))[1][..., -scores:]
        for _ in range(10):
            variances = self.loadings.mT @ spreads @ self.loadings + 1e-3 * torch.eye(scores)
            self.maps = self.loadings @ matrix_power(variances, -0.5)
            self.loadings = (weights * spreads @ self.maps).sum(0)

    def _learn_decoder(
        self, x: Tensor, u: Tensor, norms: Tensor, c: Tensor, rng: np.random.Generator
    ) -> None:
        """Least squares on fresh codes, at every correlation that the calibration may choose."""
        steps = int(np.clip(EPOCHS * len(x) // BATCH, 20, MOST_STEPS))
        adam = torch.optim.Adam(self.decoder.parameters(), fused=True)
        for step in range(steps):
            adam.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * step / steps)) / 2
            rows, rho = torch.randint(len(x), (BATCH,)), MOST_CORRELATION * torch.rand(BATCH, 1, 1) ** 0.25
            logits, log_odds = self.cells(u[rows], norms[rows], c[rows])
            images = self._image(self._code(u[rows], c[rows], logits, rho, rng))
            # The release is clipped to 0..1. The gradient passes as if it were not, so no pixel gets stuck.
            errors = (images.detach().clamp(0, 1) - x[rows]) * log_odds.clamp(min=-5).sigmoid()[:, None, None]
            adam.zero_grad()
            images.backward(errors)
            adam.step()

    @torch.no_grad()
    def _calibrate(self, rows: Rows, budget: float, seed: int) -> None:
        """Meet the budget by moving more images or fewer, and spend the last of it on noise."""
        u, norms = self._components(rows.x)
        logits, log_odds = self.cells(u, norms, rows.c)

        def costs(rho: float) -> Tensor:
            z = self._code(u, rows.c, logits, torch.tensor(rho), np.random.default_rng(seed))
            return self.problem.distortion(Decoded(self._image(z).clamp(0, 1)), rows.x, rows.y)

        def spent(errors: Tensor, shift: float) -> float:
            return float((errors * (log_odds + shift).sigmoid()).mean())

        reach = float(log_odds.abs().max()) + 50
        opened = calibrate(partial(spent, costs(MOST_CORRELATION)), 0.9 * budget, 0, reach)
        rho = -calibrate(lambda minus_rho: spent(costs(-minus_rho), opened), budget, -MOST_CORRELATION, 0)
        self.correlation.fill_(rho)
        self.gate_shift.fill_(calibrate(partial(spent, costs(rho)), budget, -reach, opened))
