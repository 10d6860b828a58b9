"""Giving the drawn numbers the real table's regression on everything else, and its residual covariance."""

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.points import Singles

RIDGE = 1e-4
# The slope on a category much rarer than this is mostly noise, and is not worth its distortion.
RARE_VARIANCE = 1e-3


def covariance(points: Singles) -> FloatArray:
    centred = points - points.mean(axis=0, dtype=float).astype(np.float32)
    return (centred.T @ centred).astype(float) / len(points)


class Regression:
    """The regression of the `free` coordinates on the `given` ones, in points of covariance `real`."""

    def __init__(self, real: FloatArray, free: IntArray) -> None:
        self.real, self.free = real, free
        self.given = np.setdiff1d(np.flatnonzero(real.diagonal() > 0), free)
        self.slopes, self.residual = self._fit(real)

    def correction(self, found: FloatArray, given: Singles, targets: Singles) -> Singles:
        """The least linear move of the `targets` that would turn the covariance `found` into the real one."""
        slopes, residual = self._fit(found)
        stretch = _transport(residual, self.residual) - np.eye(len(residual))
        tilt = self.slopes - slopes - slopes @ stretch
        return targets @ stretch.astype(np.float32) + given @ tilt.astype(np.float32)

    def errors(self, found: FloatArray) -> FloatArray:
        """How far the free coordinates' correlations are off."""
        scales = np.sqrt(self.real.diagonal() + RARE_VARIANCE)
        return (found - self.real)[self.free] / scales / scales[self.free, None]

    def _fit(self, matrix: FloatArray) -> tuple[np.ndarray, FloatArray]:
        among, between = matrix[np.ix_(self.given, self.given)], matrix[np.ix_(self.given, self.free)]
        slopes = np.linalg.solve(among + np.diag(RIDGE * among.diagonal() + RARE_VARIANCE), between)
        return slopes, matrix[np.ix_(self.free, self.free)] - between.T @ slopes


def _transport(found: FloatArray, wanted: FloatArray) -> FloatArray:
    """The linear map that moves points least, of those that take covariance `found` to `wanted`."""
    ridge = np.diag(RIDGE * wanted.diagonal().clip(0) + 1e-9)
    root, inverse = _powers(found + ridge, 0.5, -0.5)
    return inverse @ _powers(root @ (wanted + ridge) @ root, 0.5)[0] @ inverse


def _powers(matrix: FloatArray, *powers: float) -> list[FloatArray]:
    values, vectors = np.linalg.eigh(matrix)
    values = np.maximum(values, 1e-18)
    return [(vectors * values**power) @ vectors.T for power in powers]
