"""The rows that stand for the cells. They come after the cells, so they cannot add to what a cell reveals."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables.encoding import Number, PointArray
from gaussleak.tables.schema import Schema
from gaussleak.transformer.candidates import FEWEST_PEOPLE
from gaussleak.transformer.quantizer import Vectors

# The task moves the codewords by at least this many standard deviations, so that rounding does not hide it.
LEAST_SPREAD = 0.3
MOST_TRIES = 2000


def cell_means(
    points: PointArray, scores: Vectors, centres: FloatArray, cells: IntArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mean point and score of each cell. A thin cell takes in the rows whose scores are nearest."""
    means = []
    for cell, centre in enumerate(centres):
        rows = np.flatnonzero(cells == cell)
        if weights[rows].sum() < FEWEST_PEOPLE:
            rows = np.lexsort((np.square(scores - centre).sum(axis=1), cells != cell))
            rows = rows[: np.searchsorted(weights[rows].cumsum(), FEWEST_PEOPLE) + 1]
        means.append([weights[rows] @ part[rows] / weights[rows].sum() for part in (points, scores)])
    return np.array([mean[0] for mean in means]), np.array([mean[1] for mean in means])


def task_codewords(
    schema: Schema,
    points: PointArray,
    scores: Vectors,
    centres: FloatArray,
    cells: IntArray,
    weights: FloatArray,
) -> FloatArray:
    """Different valid rows near the cells' means, from which a linear model can read the task's scores."""
    means, mean_scores = cell_means(points, scores, centres, cells, weights)
    shares = np.bincount(cells, weights, len(means)) / weights.sum()
    numbers = [(span.start, column) for column, span in schema.spans() if isinstance(column, Number)]
    varied = [(place, column.weight**0.5) for place, column in numbers if column.low < column.high]
    if varied and len(means) > 1:
        places, stretch = (np.array(part) for part in zip(*varied, strict=True))
        moved = stretch * _straightened(means[:, places] / stretch, mean_scores, shares)
        # A number stops at the mean of the column's outermost people, and never shows the one at its end.
        ordered, ends = np.sort(points[:, places], axis=0), round(FEWEST_PEOPLE / weights.min())
        low, high = ordered[:ends].mean(axis=0), ordered[-ends:].mean(axis=0)
        means[:, places] = moved.clip(np.minimum(low, means[:, places]), np.maximum(high, means[:, places]))
    codewords, taken = schema.codewords(means), set()
    for cell in np.argsort(-shares, kind="stable"):
        # Two cells with one codeword would lose what tells them apart.
        options = zip(range(MOST_TRIES), _near(schema, codewords[cell], means[cell]), strict=False)
        codewords[cell] = next((word for _, word in options if word.tobytes() not in taken), codewords[cell])
        taken.add(codewords[cell].tobytes())
    return codewords


def _straightened(means: FloatArray, scores: FloatArray, shares: FloatArray) -> FloatArray:
    """The means, made exactly linear in the scores along the directions in which they follow the scores."""
    if scores.shape[1] > 1:
        scores = np.log(scores + 1e-3)
        scores = scores - scores.mean(axis=1, keepdims=True)
    root, centre = np.sqrt(shares + 1e-6)[:, None], shares @ means
    basis, sizes, _ = np.linalg.svd(root * (scores - shares @ scores), full_matrices=False)
    basis = basis[:, sizes > 1e-3 * sizes[0]][:, : means.shape[1]]
    turn, spreads, axes = np.linalg.svd(basis.T @ (root * (means - centre)), full_matrices=False)
    wanted = (basis / root) @ turn * np.maximum(spreads, LEAST_SPREAD)
    return means + (wanted - (means - centre) @ axes.T) @ axes


def _near(schema: Schema, codeword: FloatArray, mean: FloatArray) -> Iterator[FloatArray]:
    """`codeword`, and then valid rows that are further and further from `mean`."""
    yield codeword
    rng = np.random.default_rng(0)  # only a way to look around
    for turn in count():
        moved = mean + 1e-3 * 1.15 ** min(turn, 55) * rng.standard_normal((20, len(mean)))
        yield from schema.codewords(moved)
