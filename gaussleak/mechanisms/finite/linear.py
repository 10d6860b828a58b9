"""MAP accuracy and maximal leakage: a linear programme, solved by column generation.

Both metrics are Σ_z max_c of what class c sends to z, weighted by the prior for accuracy and not for leakage.
An optimal plan uses about one move for each source, out of sources × outputs. So HiGHS keeps a model with a
few moves, and each round adds those that its dual prices show to be worth making. The same prices bound the
whole programme from below.
"""

import math
from collections.abc import Mapping
from typing import Any

import highspy
import numpy as np
from scipy.sparse import csc_array, csr_array

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.finite.problem import Bound, Problem

# The first model has each source's nearest outputs, and at least this many moves in all.
NEAREST_OUTPUTS, FEWEST_MOVES = 4, 1000
MOVES_PER_SOURCE = 2
FEWEST_FOR_INTERIOR = 2000
LEAST_SEEDED_SHARE = 0.01
# A move that costs this many budgets can carry no more than rounding error.
DEAREST = 1e10
SOLVER_TOLERANCE = 1e-10
OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "simplex_scale_strategy": 0,  # the model is built in natural units
    "primal_feasibility_tolerance": SOLVER_TOLERANCE,
    "dual_feasibility_tolerance": SOLVER_TOLERANCE,
    "small_matrix_value": 1e-12,
}
INTERIOR = {"solver": "ipx"}
PRIMAL = {"solver": "simplex", "simplex_strategy": 4}  # new columns leave the basis feasible
DUAL = {"solver": "simplex", "simplex_strategy": 1}


def least_level(
    problem: Problem, budget: float, start: csr_array, tolerance: float
) -> tuple[csr_array, Bound]:
    """The most private plan within `budget`, which may be 0 or inf, from the main moves of a `start`."""
    moves = start.multiply(start >= LEAST_SEEDED_SHARE) + problem.cheapest()
    plan, bound = Programme(problem, budget).solve(moves, tolerance)
    return problem.within(plan, budget), bound


def least_spend(
    problem: Problem, level: float, start: csr_array, tolerance: float
) -> tuple[csr_array, Bound]:
    """The cheapest plan that reaches `level`, up to rounding, given a `start` that does."""
    best = None
    while unit := problem.spend(start):
        start, bound = Programme(problem, unit, level).solve(start, tolerance)
        if best and problem.level(start) > level + SOLVER_TOLERANCE:
            break
        best = start, bound
        # Tolerances are relative to the unit, so a far cheaper answer is refined in its own.
        if problem.spend(start) > 1e-3 * unit:
            break
    return best or (start, Bound(0, 1, 0))


class Programme:
    """Minimise the level within a spend of `unit`; or, given a `level`, minimise the spend.

    The variables are a peak for each output, then a flow for each move. The rows say that each source's flows
    add up to its size, that no class sends an output more than its peak, and that the limit is kept. Spend is
    counted in units, so the answer does not depend on the scale of the costs.
    """

    def __init__(self, problem: Problem, unit: float, level: float | None = None) -> None:
        self.problem, self.unit, self.targeted = problem, unit, level is not None
        sources, outputs = problem.shape
        loads, self.offset = problem.loads, problem.offset
        self.sizes = loads.sum(axis=1)
        if loads.shape[1] == 2:
            # max(a, b) = b + max(a - b, 0) halves the rows, and leaves a network with one side constraint.
            self.offset += loads[:, 1].sum()
            loads = loads[:, :1] - loads[:, 1:]
        self.loads = loads / self.sizes[:, None]
        self.rates = problem.mass / self.sizes
        self.excess = problem.in_units(unit)
        self.moves = np.empty(0, dtype=np.intp)  # source * outputs + output, for each flow in the model
        self.units = np.empty(0)  # of each variable

        # Scaling the right-hand sides makes a typical flow 1.
        self.limit = 1.0 if level is None else level - self.offset
        peak_rows = outputs * self.loads.shape[1]
        self.limit_row = sources + peak_rows
        upper = sources * np.concatenate([self.sizes, np.zeros(peak_rows), [self.limit]])
        lower = np.concatenate([upper[:sources], np.full(peak_rows + 1, -math.inf)])
        self.highs = highspy.Highs()
        self._set(OPTIONS)
        self.highs.addRows(len(upper), lower, upper, 0, [], [], [])
        rows = np.arange(peak_rows)
        entries = (sources + rows, rows // self.loads.shape[1], np.full(peak_rows, -1.0))
        self._add_columns(entries, np.ones(outputs), limited=self.targeted)

    def solve(self, start: csr_array, tolerance: float) -> tuple[csr_array, Bound]:
        """Grow the model from moves that allow a feasible plan, until its optimum is that of all moves."""
        moves = np.union1d(np.ravel_multi_index(start.nonzero(), start.shape), self._nearest_moves())
        while True:
            # Among the many moves of a good start, an interior-point method finds a vertex far sooner.
            seeded = not len(self.moves) and start.nnz > len(self.sizes) and len(moves) >= FEWEST_FOR_INTERIOR
            self._add_moves(moves)
            self._run(INTERIOR if seeded else PRIMAL)
            solution = self.highs.getSolution()
            duals = np.array(solution.row_dual)
            multiplier = max(-duals[-1], 0.0)
            per_level, per_unit = (multiplier, 1.0) if self.targeted else (1.0, multiplier + 1 / DEAREST)
            value, moves = self._price(duals, per_level, per_unit)
            reached = self.highs.getObjectiveValue() / len(self.sizes)
            shortfall = reached - (value - self.limit * (per_level if self.targeted else per_unit))
            if shortfall <= tolerance * (reached if self.targeted else 1) or not len(moves):
                bound = Bound.in_units(per_level, per_unit, value + per_level * self.offset, self.unit)
                return self._plan(self.units * solution.col_value), bound

    def _set(self, options: Mapping[str, Any]) -> None:
        for option, value in options.items():
            self.highs.setOptionValue(option, value)

    def _run(self, method: Mapping[str, Any]) -> None:
        """Solve the model. The dual simplex method clears up what another leaves slightly infeasible."""
        for options in (method, DUAL):
            self._set(options)
            self.highs.run()
            if (status := self.highs.getModelStatus()) == highspy.HighsModelStatus.kOptimal:
                return
        # An answer that HiGHS is unsure of is still rechecked and bounded, like any other.
        if status != highspy.HighsModelStatus.kUnknown:
            raise RuntimeError(f"the linear programme failed: {self.highs.modelStatusToString(status)}")

    def _nearest_moves(self) -> IntArray:
        problem = self.problem
        # A small model is quicker to solve whole than in rounds.
        count = min(max(NEAREST_OUTPUTS, FEWEST_MOVES // problem.shape[0]), problem.shape[1])
        nearest = np.argpartition(self.excess, count - 1, axis=1)[problem.symbols, :count]
        costs = self.rates[:, None] * self.excess[problem.symbols[:, None], nearest]
        return (np.arange(len(nearest))[:, None] * problem.shape[1] + nearest)[costs < DEAREST]

    def _price(self, duals: FloatArray, per_level: float, per_unit: float) -> tuple[float, IntArray]:
        """The Lagrangian's minimum over all plans, and the best moves that are not in the model yet."""
        sources, outputs = self.problem.shape
        # The bound holds for any shares that are at least 0 and add up to at most `per_level` at each output.
        shares = np.maximum(-duals[sources:-1], 0).reshape(outputs, -1).T
        total = shares.sum(axis=0)
        shares *= np.divide(per_level, total, out=np.ones(outputs), where=total > per_level)
        value, found = float(self.sizes @ duals[:sources]), []
        for block in self.problem.blocks:
            reduced = self.excess[self.problem.symbols[block]]
            reduced *= per_unit * self.rates[block, None]
            reduced += np.column_stack([self.loads[block], -duals[block]]) @ np.vstack(
                [shares, np.ones(outputs)]
            )
            value += self.sizes[block] @ reduced.min(axis=1)
            found += [block.start * outputs + moves for moves in _most_negative(reduced)]
        return value, np.setdiff1d(np.concatenate(found), self.moves)

    def _add_moves(self, moves: IntArray) -> None:
        sources, outputs = self.problem.shape
        source, output = np.divmod(moves, outputs)
        column, group = np.nonzero(self.loads[source])
        entries = (
            np.concatenate([source, sources + output[column] * self.loads.shape[1] + group]),
            np.concatenate([np.arange(len(moves)), column]),
            np.concatenate([np.ones(len(moves)), self.loads[source[column], group]]),
        )
        costs = self.rates[source] * self.excess[self.problem.symbols[source], output]
        self._add_columns(entries, costs, limited=not self.targeted)
        self.moves = np.concatenate([self.moves, moves])

    def _add_columns(
        self, entries: tuple[IntArray, IntArray, FloatArray], weights: FloatArray, limited: bool
    ) -> None:
        """Add variables from (row, column, value) entries, with `weights` in the limit or the objective."""
        rows, columns, values = entries
        count = len(weights)
        # Dear moves get smaller units, or a flow just below 0 could pay for a good share of the budget.
        units = 1 / np.maximum(weights / 100, 1)
        self.units = np.concatenate([self.units, units])
        values, weights = values * units[columns], weights * units
        if limited:
            rows = np.concatenate([rows, np.full(count, self.limit_row)])
            columns = np.concatenate([columns, np.arange(count)])
            values, weights = np.concatenate([values, weights]), np.zeros(count)
        matrix = csc_array((values, (rows, columns)), shape=(self.limit_row + 1, count))
        bounds = np.zeros(count), np.full(count, math.inf)
        self.highs.addCols(
            count, weights, *bounds, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        )

    def _plan(self, values: FloatArray) -> csr_array:
        sources, outputs = self.problem.shape
        used = values[outputs:] > 0
        flows, (source, output) = values[outputs:][used], np.divmod(self.moves[used], outputs)
        totals = np.bincount(source, flows, sources)
        # A source below the solver's tolerance can be left with no flow at all.
        idle = np.flatnonzero(totals == 0)
        places = np.append(source, idle), np.append(output, self.problem.homes[idle])
        return csr_array((np.append(flows / totals[source], np.ones(len(idle))), places), self.problem.shape)


def _most_negative(reduced: FloatArray) -> list[IntArray]:
    """Flat indices of the most negative entry of each column, and of a few in each row."""
    threshold = -SOLVER_TOLERANCE
    outputs = reduced.shape[1]
    rows = np.flatnonzero(reduced.min(axis=1) < threshold)
    if not len(rows):
        return [rows]
    reduced = reduced[rows]
    best = reduced.argmin(axis=0)
    columns = np.arange(outputs)
    found = [(rows[best] * outputs + columns)[reduced[best, columns] < threshold]]
    for _ in range(MOVES_PER_SOURCE):
        entries = np.arange(len(rows)), reduced.argmin(axis=1)
        found.append((rows * outputs + entries[1])[reduced[entries] < threshold])
        reduced[entries] = 0
    return found
