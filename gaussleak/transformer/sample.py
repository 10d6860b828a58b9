"""The fitting rows as the search sees them, and the certificate that they let a quantizer expect."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.transformer.certificate import upper_bound
from gaussleak.transformer.quantizer import Vectors

NOISE_DRAWS = 64


@dataclass(frozen=True, eq=False)
class FittingSample:
    """The fitting rows. The `weights` of a person's rows sum to 1, and a label of -1 is unknown.

    `posteriors` is None if the mechanism sees the label. Each class has `held_out` people to certify on.
    """

    points: Vectors
    labels: IntArray
    posteriors: FloatArray | None
    weights: FloatArray
    held_out: int

    @cached_property
    def counts(self) -> FloatArray:
        """The people in each class."""
        return np.bincount(self.labels + 1, self.weights)[1:].astype(float)

    @cached_property
    def variance(self) -> float:
        mean = np.average(self.points, axis=0, weights=self.weights)
        return float(np.average(np.square(self.points - mean).sum(axis=1), weights=self.weights))

    @property
    def standard_error(self) -> float:
        """The standard error of a balanced accuracy near chance, on the held-out people."""
        chance = 1 / len(self.counts)
        return math.sqrt(chance * (1 - chance) * chance / self.held_out)

    def tally(self, cells: IntArray, size: int) -> tuple[FloatArray, FloatArray]:
        """The law of the cell in each class, and the people in each cell."""
        shape = len(self.counts) + 1, size
        people = np.bincount((self.labels + 1) * size + cells, self.weights, math.prod(shape)).reshape(shape)
        return people[1:] / self.counts[:, None], people.sum(axis=0)

    def noise(self, law: FloatArray) -> FloatArray:
        """The standard deviation by which the held-out people's law will differ from this one."""
        shares = law.mean(axis=0)
        return np.sqrt(np.outer(1 / self.counts + 1 / self.held_out, (shares * (1 - shares)).clip(0)))

    def forecast(self, law: FloatArray) -> float:
        """The certificate to expect of cells that have this law on the fitting rows."""
        classes = len(law)
        draws = np.random.default_rng(0).standard_normal((max(2, NOISE_DRAWS // classes), *law.shape))
        errors = np.concatenate([draws, -draws]) * self.noise(law)
        accuracy = (law + errors).max(axis=1).sum(axis=1).mean() / classes
        return upper_bound(accuracy * classes * self.held_out, classes * self.held_out)

    def floor(self, shares: FloatArray) -> float:
        """The forecast for cells of these shares, if the classes filled them alike."""
        return self.forecast(np.tile(shares, (len(self.counts), 1)))

    def even_floor(self, size: int) -> float:
        return self.floor(np.full(size, 1 / size))
