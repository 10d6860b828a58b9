"""Where to cut the line into cells, at first and after each solution."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.limit.line.problem import LineProblem
from gaussleak.mechanisms.limit.line.programme import GridProgramme, Solution

# The first edges lie at the quantiles of these normal scores.
FIRST_SCORES = np.array(
    [-6.5, -5, -3.5, -2.5, -1.8, -1.2, -0.7, -0.3, 0, 0.3, 0.7, 1.2, 1.8, 2.5, 3.5, 5, 6.5]
)
# Each round splits the cells that hold this share of the gap.
SPLIT_SHARE = 0.9


def worst_cells(programme: GridProgramme, solution: Solution, paid: FloatArray, sent: FloatArray) -> IntArray:
    """The cells whose values pay most above their cheapest releases, and the cells of those releases."""
    cell, dual, cells = programme.cell, solution.dual, len(programme.raw)
    payments = np.vecdot(solution.moves, programme.stakes @ dual.guesses + dual.price * programme.costs)
    actual = solution.kept * programme.raw + (1 - solution.kept) * np.bincount(cell, payments)
    excess = np.maximum(actual - np.bincount(programme.cell_of_point, paid.sum(axis=0), cells), 0)
    masses = programme.problem.weights[:, None] * programme.cells.points[1]
    masses = masses if programme.problem.sees_label else masses.sum(axis=0)
    blame = masses * (excess / np.maximum(programme.cell_masses, 1e-300))[programme.cell_of_point]
    excess = excess * programme.wide + np.bincount(
        programme.edges.searchsorted(sent.ravel(), side="right"), blame.ravel(), cells
    )
    order = np.argsort(-excess)
    return order[: 1 + np.searchsorted(excess[order].cumsum(), SPLIT_SHARE * excess.sum())]


class Spacing:
    """Where to cut the line: evenly among the classes, and logarithmically in their tails."""

    def __init__(self, problem: LineProblem) -> None:
        x, masses = problem.cells.points
        order = np.argsort(x)
        self.x, self.below = x[order], masses[problem.weights > 0].mean(axis=0)[order].cumsum()
        self.atoms = problem.cells.atoms[0]
        quartiles = np.array([law.quartiles for law in problem.mixture._laws])[problem.weights > 0]
        self.centre, self.scale = (quartiles.min() + quartiles.max()) / 2, np.ptp(quartiles) or 1.0

    def first_edges(self) -> FloatArray:
        quantiles = self.x[self.below[:-1].searchsorted(ndtr(FIRST_SCORES))]
        return np.union1d(quantiles, self.centre + self.scale * np.linspace(-0.5, 0.5, 7))

    def middles(self, edges: FloatArray, cells: IntArray) -> FloatArray:
        """The middle of each of the `cells`, and the next atom of a discrete law if the cell has one."""
        ends = np.concatenate([[min(self.x[0], edges[0])], edges, [max(self.x[-1], edges[-1])]])
        stretched = np.arcsinh((ends - self.centre) / self.scale)
        middles = self.centre + self.scale * np.sinh((stretched[cells] + stretched[cells + 1]) / 2)
        if not self.atoms.size:
            return middles
        nearby = self.atoms[np.clip(self.atoms.searchsorted(middles) - [[1], [0]], 0, len(self.atoms) - 1)]
        inside = (ends[cells] < nearby) & (nearby < ends[cells + 1])
        return np.where(inside[1], nearby[1], np.where(inside[0], nearby[0], middles))
