"""The linear programme for a mechanism that works cell by cell, solved by column generation in HiGHS."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import highspy
import numpy as np
from scipy import sparse

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.limit.line.converse import Dual
from gaussleak.mechanisms.limit.line.problem import LineProblem

# Masses are scaled up, so that the solver's absolute tolerances stand for less.
SCALE = 1e4
LEAST_MOVED = 1e-11
# In units of the distortion: the dearest move, and the fine for missing a target by a vulnerability of 1.
DEAREST, FINE = 1e8, 1e7
NEW_MOVES, MOST_PRICINGS, MOST_STEPS = 4, 100, 50_000


@dataclass(frozen=True)
class Solution:
    """The share of each cell that is `kept` as it is, and where the rest of each source `moves`."""

    kept: FloatArray
    moves: FloatArray
    dual: Dual
    # The number of simplex steps times the number of rows.
    work: int


class GridProgramme:
    """The line cut at `edges`, which are also the outputs. `unit` is about the size of the distortion.

    A source is the part of one class in one cell, or the whole cell if the mechanism does not see the label.
    Its mass is weighted as in the vulnerability.
    """

    def __init__(self, problem: LineProblem, edges: FloatArray, unit: float) -> None:
        self.problem, self.edges, self.unit = problem, edges, unit
        self.cells = problem.cells.cut(edges)
        x, masses = self.cells.points
        self.cell_of_point = cell = edges.searchsorted(x, side="right")

        def by_cell(rows: Iterable[FloatArray]) -> FloatArray:
            return np.array([np.bincount(cell, row, len(edges) + 1) for row in rows])

        self.class_masses = by_cell(masses)
        stakes = problem.weights[:, None] * self.class_masses
        self.raw = by_cell([(problem.weights[:, None] * masses).max(axis=0)])[0]
        self.cell_masses, self.leaders = stakes.sum(axis=0), stakes.argmax(axis=0)
        # Where classes tie, no one guess is best, and the programme has to share the guesses out.
        self.clear = (stakes > (1 - 1e-6) * stakes.max(axis=0)).sum(axis=0) == 1
        spent = problem.model.priors[:, None] * masses
        spent = spent if problem.sees_label else spent.sum(axis=0, keepdims=True)
        shares = by_cell(spent)
        means = by_cell(spent * x) / np.where(shares, shares, 1)
        # No output lies inside a cell, so its mean and variance give either cost exactly.
        costs = shares[..., None] * abs(means[..., None] - edges) ** problem.power
        if problem.power == 2:
            costs += by_cell(spent * (x - means[:, cell]) ** 2)[..., None]
        self.costs = costs.reshape(-1, len(edges))
        # Whether a cell holds more than an atom at its left edge.
        self.wide = by_cell([(x > edges[cell - 1]) * masses.sum(axis=0)])[0] > 0
        self.wide[0] = True
        self.cell = np.tile(np.arange(len(edges) + 1), len(spent))
        self.stakes = sparse.csr_array(
            sparse.block_diag(stakes[:, :, None]) if problem.sees_label else stakes.T
        )
        self.masses = self.stakes.sum(axis=1)
        self.active = np.flatnonzero(self.masses > LEAST_MOVED / 100)
        self.posteriors = sparse.csr_array(self.stakes[self.active] / self.masses[self.active, None])
        self.prices = self.costs[self.active] / self.masses[self.active, None] / unit
        self.prices[
            (self.prices > DEAREST) | (self.cell_masses[self.cell[self.active], None] < LEAST_MOVED)
        ] = np.inf

    def solve(self, budget: float | None, target: float | None, start: Dual | None, slack: float) -> Solution:
        """The least vulnerability for a budget, or the least distortion for a target vulnerability."""
        highs, sources, outputs = self._relaxed(budget, target), len(self.active), len(self.edges)
        kept_from, moves_from = highs.getNumCol() - outputs - 1, highs.getNumCol()
        offered, order, work = np.isinf(self.prices), [], 0
        new = np.nonzero(~offered) if start is None else _lowest(self._payments(start), np.inf)
        for _ in range(MOST_PRICINGS):
            self._offer(highs, *new)
            offered[new] = True
            order.append(new)
            work += _run(highs)
            solution = highs.getSolution()
            duals = np.array(solution.row_dual)
            worth, price = max(-duals[0], 1e-12), max(-duals[1], 1e-12)
            guesses = np.maximum(-duals[2 + sources :].reshape(-1, outputs), 1e-300)
            reduced = self.posteriors @ guesses + price * self.prices - duals[2 : 2 + sources, None]
            # Adding each source's best move could gain no more than this.
            if -self.masses[self.active] @ np.minimum(reduced.min(axis=1), 0) < slack * worth:
                break
            if not (new := _lowest(np.where(offered, np.inf, reduced), -1e-9 * worth))[0].size:
                break
            highs.setOptionValue("simplex_strategy", 4)  # primal, as new columns keep the basis feasible
        values = np.maximum(solution.col_value, 0) / SCALE
        rows, columns = np.hstack(order)
        flows = np.zeros_like(self.costs)
        flows[self.active[rows], columns] = values[moves_from:]
        moved = np.bincount(self.cell, flows.sum(axis=1))
        kept = np.where(
            moved > LEAST_MOVED / 100, values[kept_from:moves_from] / np.maximum(self.cell_masses, 1e-300), 1
        )
        unplanned = np.flatnonzero(~flows.any(axis=1))
        flows[unplanned, np.minimum(self.cell[unplanned], outputs - 1)] = 1
        dual = Dual(self.edges, guesses / guesses.sum(axis=0), price / worth / self.unit)
        dual = self._sharpened(dual, duals[2 : 2 + sources] / worth, kept)
        return Solution(np.minimum(kept, 1), flows / flows.sum(axis=1, keepdims=True), dual, work)

    def _relaxed(self, budget: float | None, target: float | None) -> highspy.Highs:
        """The programme before any move is offered.

        Its rows are the vulnerability, the distortion, each source's mass, and each class at each output. Its
        columns are the first two again, each output's largest class, and the mass kept in each cell.
        """
        highs, outputs, classes = highspy.Highs(), len(self.edges), len(self.problem.weights)
        highs.silent()
        for option, value in (
            ("presolve", "off"),
            ("simplex_iteration_limit", MOST_STEPS),
            ("small_matrix_value", 1e-12),
            ("dual_feasibility_tolerance", 1e-9),
        ):
            highs.setOptionValue(option, value)
        masses, cell = self.masses[self.active], self.cell[self.active]
        upper = SCALE * np.concatenate(
            [[target or 0, (budget or 0) / self.unit], masses, np.zeros(classes * outputs)]
        )
        lower = np.full(len(upper), -np.inf)
        lower[2 : 2 + len(masses)] = SCALE * masses
        highs.addRows(len(upper), lower, upper, 0, [], [], [])
        totals = np.maximum(self.cell_masses, 1e-300)
        keeping = sparse.coo_array(
            (masses / totals[cell], (np.arange(len(cell)), cell)), (len(cell), outputs + 1)
        )
        columns = sparse.block_array(
            [
                [np.array([[-1, 0]]), np.ones((1, outputs)), (self.raw / totals)[None]],
                [np.array([[0, -1]]), None, None],
                [None, None, keeping],
                [None, -sparse.vstack([sparse.eye_array(outputs)] * classes), None],
            ],
            format="csc",
        )
        objective, lower, upper = np.zeros((3, columns.shape[1]))
        objective[:2], lower[2 : 2 + outputs], upper[:] = (
            (1, 0) if target is None else (FINE, 1),
            -np.inf,
            np.inf,
        )
        upper[1] = 0 if target is None else np.inf
        _add_columns(highs, columns, objective, lower, upper)
        return highs

    def _offer(self, highs: highspy.Highs, sources: IntArray, outputs: IntArray) -> None:
        shares, each = self.posteriors[sources].tocoo(), np.arange(len(sources))
        rows = [
            np.ones_like(each),
            2 + sources,
            2 + len(self.active) + shares.col * len(self.edges) + outputs[shares.row],
        ]
        values = np.concatenate([self.prices[sources, outputs], np.ones(len(each)), shares.data])
        places = np.concatenate(rows), np.concatenate([each, each, shares.row])
        columns = sparse.csc_array((values, places), shape=(highs.getNumRow(), len(each)))
        _add_columns(highs, columns, np.zeros(len(each)), np.zeros(len(each)), np.full(len(each), np.inf))

    def _sharpened(self, dual: Dual, paid: FloatArray, kept: FloatArray) -> Dual:
        """The attacker, moved as far towards the local best guess as gives no source a cheaper release.

        Where values are kept the programme leaves the attacker free, but the converse needs a good one.
        """
        sure, cell = np.eye(len(dual.guesses))[:, self.leaders], self.cell[self.active]
        at_home = (self.posteriors @ sure)[np.arange(len(cell)), cell]
        slack = (
            self._payments(dual)
            - np.where((kept < 1 - 1e-9)[cell] | ~self.clear[cell], paid, at_home)[:, None]
        )
        changes = (sure[:, 1:] - dual.guesses) * (self.wide & self.clear)[1:]
        falls = -(self.posteriors @ changes)
        steps = np.where(falls > 1e-12, np.maximum(slack, 0) / np.maximum(falls, 1e-12), 1)
        return replace(dual, guesses=dual.guesses + steps.min(axis=0, initial=1) * changes)

    def _payments(self, dual: Dual) -> FloatArray:
        """What a unit of each source pays at each output, in right guesses and priced distortion."""
        return self.posteriors @ dual.at(self.edges) + dual.price * self.unit * self.prices


def _run(highs: highspy.Highs) -> int:
    """Solve, and say how much work it took. If rounding stops the simplex method, start afresh without it."""
    highs.run()
    work = highs.getInfo().simplex_iteration_count * highs.getNumRow()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        highs.clearSolver()
        highs.setOptionValue("solver", "ipm")
        highs.run()
        highs.setOptionValue("solver", "simplex")
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        raise RuntimeError(f"the search for the best mechanism failed: {highs.getModelStatus().name}")
    return max(work, 0)


def _lowest(values: FloatArray, below: float) -> tuple[IntArray, IntArray]:
    """The places of each row's few lowest values, if they are below a bound."""
    columns = np.argpartition(values, min(NEW_MOVES, values.shape[1] - 1), axis=1)[:, :NEW_MOVES]
    rows, picks = np.nonzero(np.take_along_axis(values, columns, axis=1) < below)
    return rows, columns[rows, picks]


def _add_columns(
    highs: highspy.Highs,
    columns: sparse.csc_array,
    objective: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> None:
    highs.addCols(
        len(objective),
        objective,
        lower,
        upper,
        columns.nnz,
        columns.indptr[:-1],
        columns.indices,
        columns.data,
    )
