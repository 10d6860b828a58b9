"""Upper bounds, at about 95% confidence, on what a fitted model's mechanism leaks under the true model."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, fdtri

from gaussleak.inputs.arrays import Real, plain
from gaussleak.models.base import Fit, Model
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.measures import Measures

RISK = 0.05
STANDARD_ERRORS = 1.96


@dataclass(frozen=True)
class ShiftBound(Measures):
    """The bound for shifts with Gaussian noise, through the greatest separation that may remain.

    `separation` is what remains between the plain estimates, which span `rank` dimensions. The error of the
    estimated gap adds a chi-squared length in all of them, and a Gaussian one along the remaining gap.
    """

    fitted: Fit
    separation: Real
    rank: int = 1

    def _law(self, p: Real) -> BinaryGaussian:
        freedom, error = self.fitted.freedom[0], sum(1 / size for size in self.fitted.sizes)
        seen = np.minimum(self.separation, 1e100) * math.sqrt(chdtri(freedom, RISK / 2) / freedom)
        unseen = error * chdtri(self.rank, RISK / 2) if self.rank else 0
        along = 2 * STANDARD_ERRORS * seen * math.sqrt(error)
        return BinaryGaussian(p, 0.0, np.sqrt(seen**2 + along + unseen), 1.0)

    def map_accuracy(self) -> Real:
        rows = sum(self.fitted.sizes)
        rarer = min(self.fitted.sizes) / rows
        return self._law(
            max(rarer - STANDARD_ERRORS * math.sqrt(rarer * (1 - rarer) / rows), 0)
        ).map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return self._law(self.fitted.sizes[0] / sum(self.fitted.sizes))._sibson(alpha)


@dataclass(frozen=True)
class DistanceBound(Measures):
    """The bound for any mechanism, whose law is `released` if the fitted `model` is exactly right."""

    model: Model
    released: Measures

    def map_accuracy(self) -> Real:
        return widened(self.model, self.released.map_accuracy(), None)

    def _sibson(self, alpha: Real) -> Real:
        return widened(self.model, self.released._sibson(alpha), alpha)


def widened(model: Model, value: Real, alpha: Real, sign: int = 1) -> Real:
    """An accuracy, or an information of order `alpha`, with the allowance for a fit; -1 takes it off again.

    No mechanism or guess can widen the Bhattacharyya angle between the fitted and the true law, so it bounds
    the change in arcsin √accuracy. It also bounds each class's total variation, and so the change in Sibson's
    integral, which is a norm for α > 1. Near α = 1, the change in √information is taken to first order.
    """
    angle, balanced = _angles(model)
    if alpha is None:
        return plain(np.sin(np.clip(np.arcsin(np.sqrt(value)) + sign * angle, 0, math.pi / 2)) ** 2)
    classes, power = len(model.priors), 1 - 1 / np.asarray(alpha)
    with np.errstate(all="ignore"):
        root = np.sqrt(value) + sign * angle * np.sqrt(2 * np.maximum(alpha, 1) * math.log2(max(classes, 2)))
        integral = np.maximum(np.exp(power * value) + sign * balanced * classes**power, 0)
        bounds = np.copysign(root**2, root), np.where(power > 0, np.log(integral) / power, np.nan)
    return plain(np.minimum(np.fmin(*bounds), math.log(classes)) if sign > 0 else np.fmax(*bounds))


def _angles(model: Model) -> tuple[float, float]:
    """How far the true law may be from the fitted one, with the classes at their priors and equally likely.

    The angle is half the Fisher distance, whose square is close to chi-squared over the number of rows.
    """
    assert model.fitted
    sizes, freedom = np.array(model.fitted.sizes), model.fitted.freedom.min()
    parameters, shrinkage = 4 if model.fitted.pooled else 3 * len(sizes) - 1, 0.0
    from gaussleak.models.multivariate import MultivariateGaussian  # the closed forms need no linear algebra

    if isinstance(model, MultivariateGaussian):
        if model._underdetermined:
            return math.pi, math.pi
        # Of the covariance, only the column that tells the classes apart counts.
        rank, (p, mu0, mu1, cov) = model._plain._rank, model._plain
        parameters, freedom = 3 * rank + 1, freedom - rank + 1
        shrinkage = MultivariateGaussian(p, model.mu1 - model.mu0, mu1 - mu0, cov).separation / 4
    length = math.sqrt(parameters * fdtri(parameters, freedom, 1 - RISK)) / 2
    return length / math.sqrt(sizes.sum()) + shrinkage, length * math.sqrt(np.sum(1 / sizes)) / len(
        sizes
    ) + shrinkage


def unreachable(model: Model, least: Real) -> ValueError:
    """The error for a target that the fit is too uncertain to promise."""
    assert model.fitted
    return ValueError(
        f"target must be at least {np.max(least):.4g}, the least that can be promised from a model fitted to "
        f"{sum(model.fitted.sizes):,} rows. Fit more rows, or use gaussleak.release, which needs no model."
    )
