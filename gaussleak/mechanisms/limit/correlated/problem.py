"""A problem in many dimensions, and its converse: the limit for a projection on the hardest direction."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from gaussleak.inputs.arrays import FloatArray, Real
from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.base import LimitProblem
from gaussleak.mechanisms.limit.gaussian import for_two_gaussians
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.measures import Measures
from gaussleak.models.multivariate import MultivariateGaussian

# Beyond this separation the covariance may be singular along the gap. Noise with this share of each column's
# variance then gives every row a rank in its class.
SINGULAR, RIDGE = 1e3, 1e-9
ZOOM_POINTS = 25


class CorrelatedProblem(LimitProblem):
    @cached_property
    def difference(self) -> FloatArray:
        return self.model.mu1 - self.model.mu0

    @cached_property
    def noise(self) -> FloatArray:
        """The variance that the mechanisms add to each column before all else. It is almost always 0."""
        variances = self.model.cov.diagonal()
        return (self.model.separation > SINGULAR) * RIDGE * np.where(variances, variances, self.difference**2)

    @cached_property
    def noisy(self) -> MultivariateGaussian:
        """The model with that noise."""
        p, mu0, mu1, cov = self.model
        return (
            MultivariateGaussian(p, mu0, mu1, cov + np.diag(self.noise)) if self.noise.any() else self.model
        )

    @cached_property
    def spectrum(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The variances along the principal axes, the axes, and the difference of the means along them."""
        variances, axes = np.linalg.eigh(self.noisy.cov)
        return np.maximum(variances, 1e-16 * variances[-1]), axes, self.difference @ axes

    @cached_property
    def line(self) -> BinaryGaussian:
        """The law of the position along Δ, which holds all that a row says of its label."""
        length = math.hypot(*self.difference)
        return BinaryGaussian(self.model.p, 0.0, length, length / self.noisy.separation if length else 1.0)

    def along_difference(self, goal: Goal) -> Measures:
        """The best mechanism among those that see the label and move rows along Δ."""
        return for_two_gaussians(LimitProblem(self.line, self.metric, "squared", True), goal)

    def overlap(self, level: float) -> float:
        """∫ min_c w_c·P(z|c) dz at this value of the metric."""
        return float(self.weights.sum() - self.vulnerability(level))

    def _projections(self, gaps: Real, variances: Real, goal: Goal) -> Real:
        """How well the best mechanism does for each projection. Higher is harder."""
        line = BinaryGaussian(self.model.p, 0.0, gaps, np.sqrt(np.maximum(variances, 1e-300)))
        best = for_two_gaussians(LimitProblem(line, self.metric, "squared", True), goal)
        return best.distortion if goal.budget is None else self.measure(best)

    def hardest(self, goal: Goal, zooms: int) -> float:
        """The log of the s for which the projection on (Σ + s·I)⁻¹Δ is hardest to hide."""
        variances, _, difference = self.spectrum
        low, high = math.log(variances[0]) - 7, math.log(variances[-1]) + 7
        for _ in range(zooms):
            logs, step = np.linspace(low, high, ZOOM_POINTS, retstep=True)
            directions = difference / (1 + variances / np.exp(logs[:, None]))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            best = logs[
                np.argmax(self._projections(directions @ difference, directions**2 @ variances, goal))
            ]
            low, high = best - step, best + step
        return float(best)

    def converse(self, distortion: float) -> float:
        """A value of the metric below which no mechanism of this distortion goes."""
        if distortion == 0:
            return float(self.measure(self.model))
        goal, (variances, axes, difference) = Goal(distortion, None, None), self.spectrum
        tilted = axes @ (difference / (1 + variances / math.exp(self.hardest(goal, 3))))
        directions = np.array([each / math.hypot(*each) for each in (tilted, self.model._discriminant)])
        spreads = np.vecdot(directions @ self.model.cov, directions)
        return float(self._projections(directions @ self.difference, spreads, goal).max())
