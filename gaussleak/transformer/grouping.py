"""Candidates for tables with few kinds of row, made by giving several cells one output.

Equal rows change cell all together, so the potentials jump past a balance and never settle on it. Here the
cells stay fixed, and a local search moves them between outputs to lower the same "error + λ·V".
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.transformer.candidates import FEWEST_PEOPLE, MULTIPLIERS, Candidate, path
from gaussleak.transformer.quantizer import Vectors
from gaussleak.transformer.sample import FittingSample

CELLS = 24
STEPS = 40
# The search is for tables in which two rows are equal with at least this probability.
LEAST_COLLISION = 0.01


def people_alike(points: Vectors, weights: FloatArray) -> FloatArray:
    """For each row, the number of people whose rows have the same point."""
    kinds, _ = pd.factorize((points * np.linspace(1, 2, points.shape[1]) ** 0.5).sum(axis=1))
    return np.bincount(kinds, weights).astype(float)[kinds]


def grouped(
    sample: FittingSample, snap: Callable[[FloatArray], FloatArray], rng: np.random.Generator
) -> Iterator[Candidate]:
    """Groupings of one fine quantizer's cells, from the least error to the least leakage."""
    others = np.average(people_alike(sample.points, sample.weights) - 1, weights=sample.weights)
    if others < LEAST_COLLISION * sample.weights.sum():
        return
    size = int(min(CELLS, sample.weights.sum() // (2 * FEWEST_PEOPLE)))
    if size < 3 or not sample.variance or not (fine := next(path(sample, size, 0, snap, rng), None)):
        return
    cells = fine.quantizer.cells(
        sample.points, sample.labels if sample.posteriors is None else sample.posteriors
    )
    size, total = len(fine.quantizer.centres), sample.weights.sum()
    law, people = sample.tally(cells, size)
    sums = csr_array((sample.weights, (cells, np.arange(len(cells)))), (size, len(cells))) @ sample.points
    second_moment = np.average(np.vecdot(sample.points, sample.points), weights=sample.weights)
    # Each cell's share of the people, of each class, and of the sum of the points. An output's are the sums.
    parts, classes = np.column_stack([people / total, law.T, sums / total]), len(law)
    for outputs in _moves(
        parts, classes, sample.variance * np.geomspace(*MULTIPLIERS, STEPS), sample.held_out
    ):
        found, compact = np.unique(outputs, return_inverse=True)
        if len(found) < 2:
            return
        merged = np.eye(len(found))[compact].T @ parts
        shares, laws, totals = merged[:, 0], merged[:, 1 : 1 + classes].T, merged[:, 1 + classes :]
        centres = snap(totals / shares[:, None])
        error = second_moment + shares @ np.vecdot(centres, centres) - 2 * np.vdot(centres, totals)
        yield Candidate(replace(fine.quantizer, outputs=compact), float(error), sample.forecast(laws))


def _moves(parts: FloatArray, classes: int, multipliers: FloatArray, held_out: int) -> Iterator[IntArray]:
    """The cells' outputs after each move. At each λ the best move of one cell is made, until none gains."""

    def cost(sums: FloatArray, multiplier: float) -> FloatArray:
        shares, totals = sums[..., 0].clip(1e-12), sums[..., 1 + classes :]
        # A soft maximum, since the held-out people's noise counts as leakage too.
        noise = np.sqrt(shares / held_out)
        leak = noise * np.logaddexp.reduce(sums[..., 1 : 1 + classes] / noise[..., None], axis=-1) / classes
        return multiplier * leak - np.vecdot(totals, totals) / shares

    outputs, cells = np.arange(len(parts)), np.arange(len(parts))
    for multiplier in multipliers:
        for _ in range(len(parts) ** 2):
            sums = np.eye(len(parts))[outputs].T @ parts
            now = cost(sums, multiplier)
            leaving = cost(sums[outputs] - parts, multiplier) - now[outputs]
            changes = leaving[:, None] + cost(sums + parts[:, None], multiplier) - now
            changes[cells, outputs] = 0
            cell, output = np.unravel_index(changes.argmin(), changes.shape)
            if changes[cell, output] > -1e-5 * multiplier:
                break
            outputs[cell] = output
            yield outputs
