"""More rows from few: draws from a kernel estimate of each class, which no network can learn by heart."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import logsumexp
from sklearn.covariance import ledoit_wolf
from sklearn.metrics import euclidean_distances

from gaussleak.inputs.arrays import FloatArray, IntArray

MOST_ROWS, MOST_CELLS = 200_000, 20_000_000
WIDTHS = np.geomspace(0.01, 1, 13)
JUDGES, NEIGHBOURS = 300, 5000
# Widths whose log-likelihoods for a row are this close count as tied, and the widest of them wins.
TIE = 0.01
RIDGE = 1e-9


def smoothed(x: FloatArray, c: IntArray, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
    """Many noisy copies of the whitened rows `x`, which come in a random order, and their labels.

    A copy is mean + √(1-h²)·(x - mean) + h·noise, where the noise has the class's covariance, shrunk towards
    the pooled one. So each class keeps its mean and, nearly, its covariance. The widest h is the one under
    which left-out rows are likeliest: near 1 for Gaussian data, and less where there is more structure. In
    d columns that choice blurs skew and edges, so each copy's h is drawn from 1/d of it up to all of it.
    """
    copies = min(MOST_ROWS // len(x), MOST_CELLS // x.size)
    if copies < 2:
        return x, c
    classes = range(c.max() + 1)
    means = np.array([x[c == label].mean(0) for label in classes])
    centred = x - means[c]
    pooled, standard = _standardised(centred, centred.T @ centred / len(x))
    parts = []
    for label in classes:
        own, rows = _standardised(standard[c == label], ledoit_wolf(standard[c == label])[0])
        width = _width(rows) * rng.uniform(1 / x.shape[1], 1, (copies * len(rows), 1))
        rows = np.tile(rows, (copies, 1))
        rows = np.sqrt(1 - width**2) * rows + width * rng.standard_normal(rows.shape)
        parts.append(means[label] + rows @ (pooled @ own).T)
    return np.concatenate(parts), np.repeat(classes, copies * np.bincount(c))


def _standardised(rows: FloatArray, covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A root of the covariance, and the rows with it divided out."""
    root = cholesky(covariance + RIDGE * np.eye(len(covariance)), lower=True)
    return root, solve_triangular(root, rows.T, lower=True).T


def _width(rows: FloatArray) -> float:
    def likelihood(width: float) -> float:
        distances = euclidean_distances(
            rows[:JUDGES], np.sqrt(1 - width**2) * rows[:NEIGHBOURS], squared=True
        )
        np.fill_diagonal(distances, np.inf)
        return logsumexp(-distances / (2 * width**2), axis=1).mean() - rows.shape[1] * np.log(width)

    scores = np.array([likelihood(width) for width in WIDTHS])
    return WIDTHS[scores >= scores.max() - TIE].max()
