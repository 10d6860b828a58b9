"""The best mechanism for any laws on the line, with or without the label, on a grid that refines itself."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.finite.counts import CountCheck
from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.base import ComputedMechanism
from gaussleak.mechanisms.limit.line.problem import AT_THE_FLOOR, LineProblem
from gaussleak.mechanisms.limit.line.programme import GridProgramme, Solution
from gaussleak.mechanisms.limit.line.refinement import Spacing, worst_cells
from gaussleak.models.channel import Channel

# The gap that is aimed for: in vulnerability and, for a target, as a share of the distortion.
TOLERANCE, RELATIVE_TOLERANCE = 3e-5, 1e-3
MOST_ROUNDS, MOST_OUTPUTS, MOST_SOURCES, MOST_CLASSES = 24, 600, 1500, 200
# A round that takes this many simplex steps times rows, about a second's worth, is the last.
MOST_WORK = 2e7
# A round is slow if it leaves this share of the gap.
SLOW = 0.6


@dataclass(frozen=True, eq=False, repr=False)
class GridMechanism(ComputedMechanism):
    """A value in cell i of `grid` is released as it is with probability `kept[i]`, or else as a grid point.

    That point is drawn from `moves[c, i]`, or from `moves[0, i]` if the mechanism does not see the label.
    """

    _problem: LineProblem
    grid: FloatArray
    kept: FloatArray
    moves: FloatArray
    # Each class's probability of being sent to each grid point.
    _masses: FloatArray
    distortion: float
    _lower_bound: float

    def _details(self) -> str:
        return f"points={len(self.grid)}, "

    def _equivalent(self, alpha: float | None) -> Channel:
        return self._problem.channel(alpha, self.grid, self.kept, self.grid, self._masses)

    def _moves(self, x: FloatArray, codes: IntArray) -> np.ndarray:
        return self.kept[self.grid.searchsorted(x, side="right")] < 1

    @cached_property
    def _thresholds(self) -> tuple[FloatArray, FloatArray]:
        """The cumulative chances of all moves, source after source, and the grid point of each."""
        chances = self.moves.reshape(-1, len(self.grid))
        sources, outputs = np.nonzero(chances)
        totals = chances.cumsum(axis=1)
        return sources + (totals / totals[:, -1:])[sources, outputs], self.grid[outputs]

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        cell, (thresholds, outputs) = self.grid.searchsorted(x, side="right"), self._thresholds
        draws = codes * len(self.kept) + cell + rng.uniform(1e-11, 1 - 1e-11, len(x))
        return np.where(rng.random(len(x)) < self.kept[cell], x, outputs[thresholds.searchsorted(draws)])

    def _checked(self, rows: FloatArray, labels: IntArray | None, rng: np.random.Generator) -> FloatArray:
        if not self._problem.mixture.discrete:
            return super()._checked(rows, labels, rng)
        # All classes share the grid points, so atoms need no blur. Only the counts in the cells matter.
        x, masses = self._problem.cells.cut(self.grid).points
        cells = self.grid.searchsorted(x, side="right")
        joint = self.model.priors[:, None] * [np.bincount(cells, row, len(self.kept)) for row in masses]
        found = self.grid.searchsorted(rows, side="right")
        if labels is None:
            CountCheck(joint.sum(axis=0, keepdims=True), "a value")(found)
        else:
            CountCheck(joint, "a pair of class and value")(labels * len(self.kept) + found)
        return np.zeros(1)


def on_a_grid(problem: LineProblem, goal: Goal) -> GridMechanism:
    """The best mechanism for a single budget or target."""
    checks.count("the number of classes", len(problem.weights), most=MOST_CLASSES)
    if goal.budget is None:
        return _for_target(problem, problem.vulnerability(goal.target))
    return _for_budget(problem, goal.budget)


def _for_budget(problem: LineProblem, budget: float) -> GridMechanism:
    """The mechanism that leaks least, and spends no more than full privacy needs."""
    floor = problem.weights.max()
    if budget == 0 or problem.raw <= floor + AT_THE_FLOOR:
        return _unchanged(problem)
    best = _refined(problem, budget, None)
    if problem.measure(best.released) > problem.level(floor + AT_THE_FLOOR):
        return best
    return min(best, _for_target(problem, floor), key=lambda mechanism: mechanism.distortion)


def _for_target(problem: LineProblem, target: float) -> GridMechanism:
    """The cheapest mechanism whose vulnerability is at most the target."""
    floor = problem.weights.max()
    allowed = max(target, floor + AT_THE_FLOOR)
    if problem.raw <= allowed + 1e-12:
        return _unchanged(problem)
    best = _refined(problem, None, allowed - AT_THE_FLOOR / 2)
    if problem.measure(best.released) > problem.level(allowed):
        raise ValueError(
            f"target must be at least {problem.measure(best.released):.6g} for this model; going lower takes "
            "a distortion too large to compute"
        )
    return best


def _unchanged(problem: LineProblem) -> GridMechanism:
    classes = len(problem.weights)
    moves, masses = np.ones((classes, 2, 1)), np.zeros((classes, 1))
    return GridMechanism(problem, np.zeros(1), np.ones(2), moves, masses, 0.0, problem.level(problem.raw))


def _refined(problem: LineProblem, budget: float | None, target: float | None) -> GridMechanism:
    """Solve the programme, and split the cells in which it stands furthest from the converse, in turns."""
    classes = len(problem.weights)
    most = min(MOST_OUTPUTS, MOST_SOURCES // classes if problem.sees_label else 4 * MOST_SOURCES // classes)
    spacing = Spacing(problem)
    edges, dual, lines, gap = spacing.first_edges(), None, [], 0.0
    unit = budget or spacing.scale**problem.power
    for _ in range(MOST_ROUNDS):
        programme = GridProgramme(problem, edges, unit)
        try:
            solution = programme.solve(budget, target, dual, gap / 50)
        except RuntimeError:
            if dual is None:
                raise
            break  # the last grid's mechanism stands, with its own gap
        dual = solution.dual
        paid, sent, error = dual.payments(problem, programme.cells)
        lines.append((paid.sum() - error, dual.price))
        mechanism, vulnerability = _mechanism(programme, solution, budget, lines)
        before, gap = gap, vulnerability + dual.price * mechanism.distortion - lines[-1][0]
        if target is None:
            done = vulnerability - problem.vulnerability(mechanism._lower_bound) < TOLERANCE
        else:
            unit = mechanism.distortion or unit
            done = (
                gap < min(TOLERANCE, RELATIVE_TOLERANCE * dual.price * unit) and vulnerability < target + 1e-8
            )
        chosen = worst_cells(programme, solution, paid, sent)
        if gap > SLOW * before > 0:
            # Among equally good attackers the programme picks one that is weak where the grid is coarse.
            changes = abs(np.diff(dual.guesses)).sum(axis=0)
            chosen = np.append(chosen, 1 + np.flatnonzero(changes > changes.mean() / 2))
        finer = np.union1d(edges, spacing.middles(edges, chosen[: max(most - len(edges), 0)]))
        if done or len(finer) == len(edges) or solution.work > MOST_WORK:
            break
        edges = finer
    return mechanism


def _mechanism(
    programme: GridProgramme, solution: Solution, budget: float | None, lines: list[tuple[float, float]]
) -> tuple[GridMechanism, float]:
    """The mechanism of a solution and its vulnerability, with figures that owe nothing to the solver."""
    problem, edges, moved = programme.problem, programme.edges, 1 - solution.kept
    distortion = float(moved[programme.cell] @ np.vecdot(solution.moves, programme.costs))
    if budget is not None and distortion > budget:
        moved, distortion = moved * budget / distortion, budget
    moves = solution.moves.reshape(-1, len(edges) + 1, len(edges))
    masses = ((programme.class_masses * moved)[:, None] @ moves)[:, 0]
    vulnerability = (1 - moved) @ programme.raw + (problem.weights[:, None] * masses).max(axis=0).sum()
    bound = problem.level(max(height - price * distortion for height, price in lines))
    return GridMechanism(problem, edges, 1 - moved, moves, masses, distortion, bound), float(vulnerability)
