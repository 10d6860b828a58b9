"""Directions along which to pair the classes: the ridge discriminants.

Write a row as x = t·b + r, where t = aᵀx and r is uncorrelated with t within a class. Pairing two Gaussian
classes in t and shifting r costs least for some a ∝ (Σ + κ)⁻¹Δ. At κ = 0 this is Fisher's discriminant, and r
needs no shift. A larger κ pairs rows that lie closer together, at the price of that shift.
"""

from typing import NamedTuple

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

TRIED_FOR_ACCURACY, TRIED_FOR_COST = 40, 8
INDEX_STEPS, INDEX_ROWS, INDEX_ROWS_AN_AXIS = 15, 20_000, 50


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
    if len(sizes) == 2 and min(len(x), INDEX_ROWS) >= INDEX_ROWS_AN_AXIS * x.shape[1]:
        index = _better_index(x[:INDEX_ROWS], c[:INDEX_ROWS], found[0].projection)
        if index is not None:
            return [Direction(index, index, np.zeros_like(means), x @ index, True)]
    return found


def discriminants(x: FloatArray, c: IntArray) -> FloatArray:
    """Linear discriminant analysis: each class's weights for the axes, with its offset as a last row."""
    means = np.array([x[c == label].mean(0) for label in range(c.max() + 1)])
    within = (x - means[c]).T @ (x - means[c]) / len(x)
    weights = np.linalg.solve(within + np.diag(x.shape[1] / len(x) * within.diagonal() + 1e-12), means.T)
    return np.r_[weights, [np.log(np.bincount(c)) - (means.T * weights).sum(0) / 2]]


def _better_index(x: FloatArray, c: IntArray, linear: FloatArray) -> FloatArray | None:
    """A unit vector along which a curve predicts two classes clearly better than along `linear`, or None.

    Interleaved or nested classes have such a direction, though their means barely differ. The search starts
    from the discriminant, and from the direction in which the classes' second moments differ most.
    """
    differences, axes = np.linalg.eigh(x.T * ((c - c.mean()) / len(x)) @ x)
    baseline = _single_index(x, c, linear, 0)[0]
    starts = linear, axes[:, abs(differences).argmax()]
    error, index = min((_single_index(x, c, start, INDEX_STEPS) for start in starts), key=lambda fit: fit[0])
    # Fitting noise alone gains at most a quarter for each axis, on average.
    return index if baseline - error > x.shape[1] / 2 + 5 else None


def _single_index(x: FloatArray, c: IntArray, index: FloatArray, steps: int) -> tuple[float, FloatArray]:
    """Gauss-Newton steps on the squared error of c ≈ g(indexᵀx), where g joins the means of equal bins."""
    bins, change = np.arange(len(x)) * round(1.5 * len(x) ** (1 / 3)) // len(x), np.zeros_like(index)
    for _ in range(steps + 1):
        index = (index + change) / (np.linalg.norm(index + change) + 1e-150)
        t = x @ index
        order = t.argsort()
        knots, heights = (np.bincount(bins, values[order]) / np.bincount(bins) for values in (t, c))
        residuals = c - np.interp(t, knots, heights)
        slopes = np.r_[0, np.diff(heights) / (np.diff(knots) + 1e-9), 0][knots.searchsorted(t)]
        jacobian = slopes[:, None] * x
        change = np.linalg.lstsq(jacobian.T @ jacobian, residuals @ jacobian)[0]
    return float(residuals @ residuals), index
