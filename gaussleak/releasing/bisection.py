"""Cutting points into cells of nearby points, with a set number from each class in each cell."""

import numpy as np

from gaussleak.inputs.arrays import IntArray
from gaussleak.releasing.points import Points, Singles

NEARBY_CELLS = 4


def bisect(
    points: Points,
    classes: IntArray,
    counts: IntArray,
    strata: tuple[IntArray, IntArray],
    rounds: int,
    rng: np.random.Generator,
) -> IntArray:
    """The cell of each point, such that cell g gets `counts[g, c]` points of class c, in O(n log n).

    `strata` gives the stratum of each point, and of each cell in rising order. Each range of cells is halved
    in turn: all classes are cut along one direction, which `rounds` steps of 2-means choose.
    """
    running = np.r_[np.zeros_like(counts[:1]), counts.cumsum(axis=0)]
    present, firsts = np.unique(strata[1], return_index=True)
    node, edges = np.searchsorted(present, strata[0]), np.r_[firsts, len(counts)]
    while len(edges) <= len(counts):
        starts, middles = edges[:-1], (edges[:-1] + edges[1:] + 1) // 2
        quotas, segments = (running[middles] - running[starts]).ravel(), node * counts.shape[1] + classes
        directions = rng.standard_normal((len(starts), points.width), dtype=np.float32)
        for _ in range(rounds):
            halves = 2 * node + _above(points.project(directions, node), segments, quotas)
            centres = points.means(halves, 2 * len(starts))
            directions = centres[1::2] - centres[::2]
        edges = np.union1d(edges, middles)
        node = np.searchsorted(edges, np.c_[starts, middles].ravel())[halves]
    return node


def nearby(points: Points, strata: IntArray, size: int, rng: np.random.Generator) -> IntArray:
    """A block for each point. A block has up to `size` nearby points of one stratum."""
    sizes = np.bincount(strata)
    blocks = -(-sizes // size)
    owners = np.repeat(np.arange(len(sizes)), blocks)
    turn = np.arange(len(owners)) - (blocks.cumsum() - blocks)[owners]
    counts = (sizes[owners] + turn) // blocks[owners]
    return bisect(points, np.zeros_like(strata), counts[:, None], (strata, owners), 2, rng)


def neighbours(cells: IntArray, points: IntArray, by_cell: IntArray, rng: np.random.Generator) -> IntArray:
    """For each of `points`, a random one in another cell, nearby in the order of bisection.

    `by_cell` lists all the points in the order of their `cells`.
    """
    sizes = np.bincount(cells)
    steps = rng.integers(1, max(2, min(NEARBY_CELLS + 1, len(sizes))), len(points))
    others = (cells[points] + np.where(cells[points] + steps < len(sizes), steps, -steps)) % len(sizes)
    return by_cell[(sizes.cumsum() - sizes)[others] + rng.integers(sizes[others])]


def order_within(segments: IntArray, scores: np.ndarray) -> IntArray:
    """The positions in order of segment, then of score. One sort of floats is much faster than lexsort."""
    low, high = float(scores.min()), float(scores.max())
    return np.argsort(segments + (scores.astype(float) - low) / (1.001 * (high - low) + 1e-300))


def _above(scores: Singles, segments: IntArray, quotas: IntArray) -> np.ndarray:
    """Whether each score is outside the lowest `quotas[segment]` of its segment."""
    sizes = np.bincount(segments, minlength=len(quotas))
    above = np.empty(len(scores), dtype=bool)
    cuts = np.repeat(sizes.cumsum() - sizes + quotas, sizes)
    above[order_within(segments, scores)] = np.arange(len(scores)) >= cuts
    return above
