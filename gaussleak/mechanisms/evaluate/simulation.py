"""Run a mechanism on a model's samples, attack the release, and compare the outcome with the limit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.mechanisms.evaluate.attacker import fit_attackers
from gaussleak.mechanisms.limit import optimal_mechanism
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.measures import Measures
from gaussleak.models.mixture import GaussianMixture

MOST_ROWS = 50_000_000
FEWEST_OF_A_CLASS = 10
SMOOTHING = 1e-9


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found. Each `..._error` is one standard error of the simulation.

    `distortion` is unbiased. The accuracies and the leakage (nats) are those of a real attacker on fresh
    rows, so they are lower bounds, up to their errors, and so are the gaps. The limits are the least that any
    mechanism leaks at this distortion; they are computed on first use. They are exact for two classes of one
    sigma, and otherwise upper bounds from `optimal_mixture`.

    These figures treat the release as real numbers. `bitwise_accuracy` is the MAP accuracy of an attacker who
    also reads the traces of floating-point rounding, which can name the class: (x + 3) - 3 ends in more zero
    bits than x does.
    """

    model: GaussianMixture
    n: int
    distortion: float
    distortion_error: float
    map_accuracy: float
    map_accuracy_error: float
    balanced_accuracy: float
    balanced_accuracy_error: float
    bitwise_accuracy: float
    bitwise_accuracy_error: float

    @property
    def maximal_leakage(self) -> float:
        """log(classes · balanced accuracy), which the best attacker makes equal to the maximal leakage."""
        return max(0.0, math.log(np.count_nonzero(self.model.priors) * self.balanced_accuracy))

    @property
    def maximal_leakage_error(self) -> float:
        return self.balanced_accuracy_error / self.balanced_accuracy

    @cached_property
    def map_limit(self) -> float:
        """The least MAP accuracy of any mechanism with this distortion."""
        return self._best("map").map_accuracy()

    @cached_property
    def leakage_limit(self) -> float:
        """The least maximal leakage of any mechanism with this distortion."""
        return self._best("maximal_leakage").maximal_leakage()

    @property
    def map_gap(self) -> float:
        """How far the MAP accuracy lies above its limit."""
        return self.map_accuracy - self.map_limit

    @property
    def leakage_gap(self) -> float:
        """How far the maximal leakage lies above its limit."""
        return self.maximal_leakage - self.leakage_limit

    @property
    def map_gap_error(self) -> float:
        return self.map_accuracy_error + self._drift(self.model.map_accuracy() - self.map_limit)

    @property
    def leakage_gap_error(self) -> float:
        return self.maximal_leakage_error + self._drift(
            math.expm1(self.model.maximal_leakage() - self.leakage_limit)
        )

    def _drift(self, fall: float) -> float:
        """The most that the distortion's error moves a limit: being convex, it is flatter than its chord."""
        return abs(fall) * self.distortion_error / self.distortion if self.distortion else 0.0

    def _best(self, metric: str) -> Measures:
        priors, means, sigmas = (values[self.model.priors > 0] for values in self.model)
        if len(priors) <= 2 and sigmas[0] == sigmas[-1]:
            return optimal_mechanism(
                priors[0], means[0], means[-1], sigmas[0], self.distortion, metric=metric
            )
        from gaussleak.mechanisms.finite import optimal_mixture

        return optimal_mixture(priors, means, sigmas, self.distortion, metric=metric)

    def __repr__(self) -> str:
        return (
            f"Evaluation(distortion={self.distortion:.4g}, map_accuracy={self.map_accuracy:.4f}, "
            f"maximal_leakage={self.maximal_leakage:.4f}, n={self.n})"
        )

    def __str__(self) -> str:
        exposed = self.bitwise_accuracy > self.map_accuracy + 4 * self.map_accuracy_error
        rounding = f"\nFloating-point rounding leaks more: the last bits give {self.bitwise_accuracy:.4f}."
        return (
            f"distortion         {self.distortion:.4g} ± {self.distortion_error:.2g}\n"
            f"MAP accuracy     ≥ {self.map_accuracy:.4f} ± {self.map_accuracy_error:.4f}   "
            f"limit {self.map_limit:.4f}   gap ≥ {self.map_gap:.4f} ± {self.map_gap_error:.4f}\n"
            f"maximal leakage  ≥ {self.maximal_leakage:.4f} ± {self.maximal_leakage_error:.4f}   "
            f"limit {self.leakage_limit:.4f}   gap ≥ {self.leakage_gap:.4f} ± {self.leakage_gap_error:.4f}\n"
            f"≥ marks a lower bound, from an attacker scored on {self.n // 2:,} fresh rows; "
            "± is one standard error; leakage is in nats."
        ) + (rounding if exposed else "")


def evaluate(
    privatize: Callable[[FloatArray, IntArray], Any],
    model: BinaryGaussian | GaussianMixture,
    *,
    n: int = 1_000_000,
    rng: Seed = None,
) -> Evaluation:
    """Measure the mechanism `privatize(x, c)` on `n` draws from a one-dimensional model.

    `privatize` is called once, on arrays of shape (n,), and returns one number for each row. An attacker is
    fitted on half of the rows and scored on the other half. It handles smooth releases, atoms, discrete
    outputs and labels hidden in late digits, but a better one may exist: the leakage is a lower bound. `rng`
    seeds the draws, not the mechanism's own noise.
    """
    if not callable(privatize):
        raise ValueError(
            f"privatize must be a function of (x, c), such as m.privatize, got {type(privatize).__name__}"
        )
    if not isinstance(model, BinaryGaussian | GaussianMixture):
        raise ValueError(
            f"model must be a BinaryGaussian or a GaussianMixture, got {type(model).__name__}; score a "
            "finite mechanism with gaussleak.ChannelMechanism, and many columns with gaussleak.audit"
        )
    mixture = model.mixture if isinstance(model, BinaryGaussian) else model
    n = checks.count("n", n, 100, MOST_ROWS)
    # A stream of its own keeps the draws independent of a mechanism that was given the same seed.
    generator = np.random.default_rng(checks.generator(rng).integers(2**63, size=4))
    x, labels = mixture.sample(n, rng=generator)
    # Adding the class's mean left its own trace in the last bits, which is no fault of the mechanism.
    x += generator.normal(0, SMOOTHING * mixture.sigmas[labels])
    present = mixture.priors > 0
    priors, c = mixture.priors[present], (np.cumsum(present) - 1)[labels]
    fitted, scored = slice(n // 2, None), slice(n // 2)
    sizes = np.bincount(c[scored], minlength=len(priors))
    if sizes.min() < FEWEST_OF_A_CLASS:
        raise ValueError(
            f"n must be large enough to score every class {FEWEST_OF_A_CLASS} times, but n = {n} is too few "
            f"for a prior of {priors[sizes.argmin()]:.3g}"
        )
    z = _release(privatize, x, labels)

    attacker, bitwise = fit_attackers(z[fitted], c[fitted], priors)
    stakes = np.array([np.ones_like(priors), 1 / priors])
    recalls, balanced_recalls = attacker.recalls(z[scored], c[scored], stakes)
    bitwise_recalls = recalls if bitwise is attacker else bitwise.recalls(z[scored], c[scored], stakes)[0]
    return Evaluation(
        mixture,
        n,
        *_distortion(z - x, c, priors),
        *_accuracy(priors, recalls, sizes),
        *_accuracy(np.full(len(priors), 1 / len(priors)), balanced_recalls, sizes),
        *_accuracy(priors, bitwise_recalls, sizes),
    )


def _release(privatize: Callable[[FloatArray, IntArray], Any], x: FloatArray, c: IntArray) -> FloatArray:
    """The checked output of a mechanism, which may overwrite its arguments."""
    z = np.asarray(checks.finite("the result of privatize", privatize(x.copy(), c)))
    if z.shape not in (x.shape, (*x.shape, 1)):
        raise ValueError(f"privatize must return one number for each row, in shape {x.shape}, got {z.shape}")
    return z.ravel()


def _distortion(moves: FloatArray, c: IntArray, priors: FloatArray) -> tuple[float, float]:
    """The mean squared move and its standard error, with each class weighted by its known prior."""
    unit = float(abs(moves).max()) or 1.0
    checks.finite("the largest squared change that privatize makes", unit * unit)
    squares, sizes = (moves / unit) ** 2, np.bincount(c)
    means = np.bincount(c, squares) / sizes
    variances = np.bincount(c, (squares - means[c]) ** 2) / (sizes - 1)
    return unit * unit * float(priors @ means), unit * unit * math.sqrt(priors**2 @ (variances / sizes))


def _accuracy(weights: FloatArray, recalls: FloatArray, sizes: IntArray) -> tuple[float, float]:
    """The weighted recall, or a blind guess's if that is higher, and its standard error."""
    # One more hit and one more miss keep the error above zero when every guess was right.
    smoothed = (recalls * sizes + 1) / (sizes + 2)
    error = math.sqrt(weights**2 @ (smoothed * (1 - smoothed) / sizes))
    return float(np.clip(weights @ recalls, weights.max(), 1)), error
