"""Directions along which to pair the classes: the ridge discriminants.

Write a row as x = t·b + r, where t = aᵀx and r is uncorrelated with t within a class. Pairing two Gaussian
classes in t and shifting r costs least for some a ∝ (Σ + κ)⁻¹Δ. At κ = 0 this is Fisher's discriminant, and r
needs no shift. A larger κ pairs rows that lie closer together, at the price of that shift.
"""

from typing import NamedTuple

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

TRIED_FOR_ACCURACY, TRIED_FOR_COST = 40, 8


class Direction(NamedTuple):
    """The `projection` a, the `step` b and each class's mean of r, with the training rows' values of t.

    Each row's t comes from a discriminant fitted without it, so it is distributed as a new row's is. If
    `sufficient`, no linear rule reads more of the label from x than from t.
    """

    projection: FloatArray
    step: FloatArray
    offsets: FloatArray
    t: FloatArray
    sufficient: bool


def directions(x: FloatArray, c: IntArray, variances: FloatArray) -> list[Direction]:
    """The most accurate discriminant, and then those of larger ridges. `x` is on whitened principal axes."""
    sizes = np.bincount(c)
    if x.shape[1] == 1:
        return [Direction(np.ones(1), np.ones(1), np.zeros((len(sizes), 1)), x[:, 0], True)]
    means = np.array([x[c == label].mean(0) for label in range(len(sizes))])
    roots, squares = np.sqrt(sizes / len(x)), x**2 / len(x)
    between = roots[:, None] * means

    def discriminant(ridge: float) -> tuple[FloatArray, FloatArray]:
        """Ridge regression of the class scores that it predicts best, with its leave-one-out predictions."""
        shrinkage = variances / (variances + ridge)
        scores = np.linalg.eigh(between * shrinkage @ between.T)[1][:, -1]
        y, projection = (scores / roots)[c], shrinkage * (scores @ between)
        leverage = squares @ shrinkage + 1 / len(x)
        t = y + (x @ projection - y) / (1 - leverage) + y / (len(x) - 1)
        scale = t.std() + 1e-150
        return projection / scale, t / scale

    def separation(ridge: float) -> float:
        projection, t = discriminant(ridge)
        return float(t @ (means @ projection)[c] / (np.linalg.norm(between @ projection) + 1e-150))

    least = max(
        np.geomspace(variances.min() / 100, variances.max() * 100, TRIED_FOR_ACCURACY), key=separation
    )
    found = []
    for extra in (0, *np.geomspace(variances.min() / 3 + least / 10, variances.max() * 3, TRIED_FOR_COST)):
        projection, t = discriminant(least + extra)
        # The covariance within a class, with the ridge that makes it most accurate, regresses x on t.
        step = projection * (1 + least / variances) - between.T @ (between @ projection)
        step /= step @ projection + 1e-150
        offsets = means - np.outer(means @ projection, step)
        found.append(Direction(projection, step, offsets, t, not extra and len(sizes) == 2))
    return found
