"""Cutting the rows into cells, and placing a valid row, a word, at the centre of each.

Rows are points whose squared distances stand for distortion. Nothing here bears on whether a certificate
holds, so long as it sees fitting rows only.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.certificate import best_balanced_accuracy
from gaussleak.tables.encoding import Points

# Takes centres of rows to the nearest valid rows.
Snap: TypeAlias = Callable[[FloatArray], Points]

# A word is the centre of at least this many rows, so that an outlier is never released as itself.
FEWEST_ROWS = 10
BLOCK_ENTRIES = 2**20
MOST_TRIES = 8
WORK_FOR_TRIES = 10**6
GROWING_ROUNDS = 2
SETTLING_ROUNDS = 3
# In units of the scatter within cells plus that between the classes' means.
TEMPERATURES = np.geomspace(0.4, 0.04, 7)
SCALING_STEPS = 16
# Scaling converges faster when each step overshoots.
OVERSHOOT = 1.5


def scores(points: Points, words: Points, tolls: FloatArray | float = 0.0) -> Points:
    """Squared distance plus toll from each point to each word, less the point's own squared length."""
    table = points @ (-2 * words.T)
    table += (np.vecdot(words, words) + tolls).astype(table.dtype)
    return table


def nearest(points: Points, words: Points, tolls: FloatArray | float = 0.0) -> IntArray:
    """The word for each point that has the least squared distance plus toll."""
    step = max(256, BLOCK_ENTRIES // len(words))
    cells = np.empty(len(points), dtype=np.intp)
    for first in range(0, len(points), step):
        cells[first : first + step] = scores(points[first : first + step], words, tolls).argmin(axis=1)
    return cells


def sums(points: Points, cells: IntArray, size: int) -> FloatArray:
    """The sum of the points in each of `size` cells."""
    members = csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))), shape=(size, len(cells)))
    return members @ points


def recentre(words: Points, totals: FloatArray, rows: FloatArray, snap: Snap) -> Points:
    """Move each word to the centre of what it receives, unless that is too few rows."""
    enough = rows >= FEWEST_ROWS
    moved = words.copy()
    moved[enough] = snap(totals[enough] / rows[enough, None])
    return moved


def scatter(points: Points, words: Points) -> float:
    """The summed squared distance from the points to their nearest words."""
    return float(np.square(points - words[nearest(points, words)]).sum(dtype=float))


def grow(points: Points, words: Points, size: int, snap: Snap, rng: np.random.Generator) -> Points:
    """Add words, up to `size`. Small codebooks vary most from try to try, and get the best of several."""
    tries = int(np.clip(WORK_FOR_TRIES // (points.size * size), 1, MOST_TRIES))
    grown = [_grow_once(points, words, size, snap, rng) for _ in range(tries)]
    return min(grown, key=lambda words: scatter(points, words))


def _grow_once(points: Points, words: Points, size: int, snap: Snap, rng: np.random.Generator) -> Points:
    """Seed words where the points are served worst, and settle them by Lloyd's iteration."""
    for round_ in range(GROWING_ROUNDS + SETTLING_ROUNDS):
        cells = nearest(points, words)
        if round_ < GROWING_ROUNDS:
            can_split = np.bincount(cells)[cells] >= 2 * FEWEST_ROWS
            need = np.square(points - words[cells]).sum(axis=1, dtype=float) * can_split
            if (count := min(size - len(words), int(np.count_nonzero(need)))) > 0:
                seeds = rng.choice(len(points), count, replace=False, p=need / need.sum())
                words = np.concatenate([words, points[seeds]])
                cells = nearest(points, words)
        rows = np.bincount(cells, minlength=len(words))
        kept = rows >= FEWEST_ROWS
        # `size` leaves more than enough rows for the average cell, so some cell is kept.
        words = snap(sums(points, cells, len(words))[kept] / rows[kept, None])
    return words


def blend(classes: list[Points], words: Points, aim: float, snap: Snap) -> tuple[Points, FloatArray]:
    """Reshape the cells until the classes fill them alike, up to a balanced accuracy of about `aim`.

    Plain clusters spend words on telling the classes apart, which a private release cannot use. Here each
    class pays a toll to enter each cell. Matrix scaling sets the tolls for soft cells, the words move to
    the centres, and the cells harden. Returns the words and `tolls[c, cell]`.
    """
    counts = np.array([len(points) for points in classes])
    prior, chance = counts / counts.sum(), 1 / len(classes)
    means = np.array([points.mean(axis=0) for points in classes])
    between = prior @ np.square(means - prior @ means).sum(axis=1)
    within = sum(scatter(points, words) for points in classes) / counts.sum()
    scale = float(within + between) + 1e-3
    tolls, price = np.zeros((len(classes), len(words))), scale
    for temperature in scale * TEMPERATURES:
        kernels = [
            _kernel(points, words, toll, temperature) for points, toll in zip(classes, tolls, strict=True)
        ]
        built = tolls
        for _ in range(SCALING_STEPS):
            pulls = np.exp(np.clip((built - tolls) / temperature, -25, 25)).astype(np.float32)
            norms = [1 / (kernel @ pull) for kernel, pull in zip(kernels, pulls, strict=True)]
            rows = pulls * np.array([norm @ kernel for norm, kernel in zip(norms, kernels, strict=True)])
            law = rows / counts[:, None]
            excess = (best_balanced_accuracy(law) - chance + 1e-4) / (aim - chance + 1e-4)
            price *= np.clip(excess, 0.5, 2) ** 0.25
            tolls = _raise_tolls(tolls, law, prior, temperature, price)
        totals = sum(
            pull[:, None] * (kernel.T @ (norm[:, None] * points))
            for pull, kernel, norm, points in zip(pulls, kernels, norms, classes, strict=True)
        )
        words = recentre(words, np.asarray(totals), rows.sum(axis=0), snap)
    return words, tolls


def _kernel(points: Points, words: Points, tolls: FloatArray, temperature: float) -> Points:
    """Weights of soft cells, 1 at each point's nearest word and never small enough to underflow."""
    table = scores(points, words, tolls)
    table -= table.min(axis=1, keepdims=True)
    table *= np.float32(-1 / temperature)
    return np.exp(np.maximum(table, -30, out=table), out=table)


def _raise_tolls(
    tolls: FloatArray, law: FloatArray, prior: FloatArray, temperature: float, price: float
) -> FloatArray:
    """Charge each class more where it is crowded, but no more than the `price` of the leak that it stops."""
    log_law = np.log(law + 1e-12)
    tolls = tolls + temperature * np.clip(OVERSHOOT * (log_law - prior @ log_law), -1, 1)
    tolls -= prior @ tolls
    subsidy = (-prior[:, None] * tolls).max(axis=0)
    return tolls * price / np.maximum(subsidy, price)
