"""Small classifiers in NumPy, since scikit-learn and SciPy's optimisers load slower than most audits run.

Each takes class codes from 0 up, all of them present, and returns a function from features to the classes'
probabilities, with a row for each row.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

Predictor: TypeAlias = Callable[[Any], np.ndarray]

DISTANCES_AT_ONCE = 500_000
REMEMBERED_STEPS = 10
FLAT_GRADIENT = 1e-4


def indicators(c: IntArray) -> np.ndarray:
    """A row of zeros and ones for each class."""
    return (c == np.arange(c.max() + 1)[:, None]).astype(np.float32)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from scores that have a row for each class, in the same layout."""
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -60))
    return odds / odds.sum(axis=0)


def logistic(x: Any, c: IntArray, steps: int) -> Predictor:
    """Logistic regression on a dense or sparse matrix, with a standard normal prior on the weights."""
    targets, rows = indicators(c), np.arange(len(c))
    classes = len(targets)
    # Two classes need one row of weights, which counts for one and against the other.
    contrasts = np.array([[-0.5], [0.5]] if classes == 2 else np.eye(classes), dtype=x.dtype)
    priors = np.log(targets.mean(axis=1, keepdims=True))

    def probabilities(x: Any, flat: FloatArray) -> np.ndarray:
        weights = flat.reshape(contrasts.shape[1], -1).astype(x.dtype)
        scores = np.ascontiguousarray((x @ weights[:, :-1].T).T) + weights[:, -1:]
        return softmax((contrasts * scores if classes == 2 else scores) + priors)

    def loss(flat: FloatArray) -> tuple[float, FloatArray]:
        fitted = probabilities(x, flat)
        errors = contrasts.T @ (fitted - targets) if classes == 2 else fitted - targets
        weights = flat.reshape(len(errors), -1)[:, :-1]
        gradient = np.column_stack([(x.T @ errors.T).T + weights, errors.sum(axis=1)])
        total = np.sum(weights**2) / 2 - np.log(fitted[c, rows]).sum(dtype=float)
        return total / len(c), gradient.ravel() / len(c)

    best = _minimise(loss, np.zeros(contrasts.shape[1] * (x.shape[1] + 1)), steps)
    return lambda x: probabilities(x, best).T


def _minimise(
    loss: Callable[[FloatArray], tuple[float, FloatArray]], point: FloatArray, steps: int
) -> FloatArray:
    """Limited-memory BFGS (Nocedal, 1980) on a convex loss. A step that does not lower it is cut short."""
    value, gradient = loss(point)
    history: deque[tuple[FloatArray, FloatArray]] = deque(maxlen=REMEMBERED_STEPS)
    length = 1.0
    for _ in range(steps):
        if abs(gradient).max() < FLAT_GRADIENT:
            break
        direction, shares = gradient.copy(), []
        for move, change in reversed(history):
            shares.append(move @ direction / (move @ change))
            direction -= shares[-1] * change
        if history:
            move, change = history[-1]
            direction *= move @ change / (change @ change)
        for (move, change), share in zip(history, reversed(shares), strict=True):
            direction += (share - change @ direction / (move @ change)) * move
        move = -length * direction
        new_value, new_gradient = loss(point + move)
        if new_value >= value:
            length /= 4
            continue
        if move @ (new_gradient - gradient) > 0:
            history.append((move, new_gradient - gradient))
        point, value, gradient, length = point + move, new_value, new_gradient, 1.0
    return point


def gaussian_scores(x: np.ndarray, c: IntArray) -> Predictor:
    """Quadratic discriminant analysis, as log probabilities up to a constant, with a row for each class.

    Each class's covariance is shrunk towards the pooled one, with the weight of one row for each column, so
    that tiny classes and constant columns do no harm.
    """
    sizes, width = np.bincount(c), x.shape[1]
    groups = [x[c == code].astype(float) for code in range(len(sizes))]
    means = np.array([group.mean(axis=0) for group in groups])
    scatters = np.array([(g - mean).T @ (g - mean) for g, mean in zip(groups, means, strict=True)])
    shrunk = (scatters + width * scatters.sum(axis=0) / len(x)) / (sizes + width)[:, None, None]
    factors = np.linalg.cholesky(shrunk + 1e-6 * np.eye(width))
    whiteners = np.linalg.inv(factors).transpose(0, 2, 1)
    offsets = np.log(sizes) - np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)

    def scores(x: np.ndarray) -> FloatArray:
        whitened = ((x - mean) @ whitener for mean, whitener in zip(means, whiteners, strict=True))
        return offsets[:, None] - np.array([np.einsum("ij,ij->i", part, part) for part in whitened]) / 2

    return scores


def neighbours(x: np.ndarray, c: IntArray, count: int) -> Predictor:
    """The classes' shares among the `count` nearest rows."""
    votes = np.ascontiguousarray(indicators(c).T)
    if x.shape[1] <= 3:
        from scipy.spatial import KDTree

        tree = KDTree(x)

        def poll(block: np.ndarray) -> np.ndarray:
            return votes[tree.query(block, count)[1].reshape(len(block), count)].mean(axis=1)

    else:
        half_lengths = np.einsum("ij,ij->i", x, x) / 2

        def poll(block: np.ndarray) -> np.ndarray:
            # These order each row's neighbours as their distances do.
            distances = half_lengths - block @ x.T
            tally = (distances <= np.partition(distances, count - 1)[:, [count - 1]]) @ votes
            return tally / tally.sum(axis=1, keepdims=True)

    step = max(1, DISTANCES_AT_ONCE // (count * votes.shape[1] if x.shape[1] <= 3 else len(x)))
    return lambda x: np.vstack([poll(x[i : i + step]) for i in range(0, len(x), step)])
