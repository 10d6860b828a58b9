"""The linear programme for MAP accuracy and maximal leakage, solved by column generation.

Both metrics are Σ_z max_c of what class c sends to z, weighted by the prior for accuracy and not for leakage.
An optimal plan uses about one move for each source, out of sources × outputs. So HiGHS keeps a model with a
few moves, and each round adds those that its dual prices show to be worth making. The same prices bound the
whole programme from below.
"""

import math

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.finite import highs
from gaussleak.mechanisms.finite.problem import Bound, ChannelProblem, Plan

# The first model has each source's nearest outputs, and at least this many moves in all.
NEAREST_OUTPUTS, FEWEST_MOVES = 4, 200
MOVES_PER_SOURCE = 2
FEWEST_FOR_INTERIOR = 2000


class ColumnGeneration:
    """Minimise vulnerability within a cost of `unit`; or, given a `target` for it, minimise the cost.

    The variables are a peak for each output, then a flow for each move. The rows say that each source's flows
    add up to its size, that no class sends an output more than its peak, and that the limit is kept. Cost is
    counted in units, so the answer does not depend on the scale of the costs.
    """

    def __init__(self, problem: ChannelProblem, unit: float, target: float | None) -> None:
        self.problem, self.unit, self.targeted = problem, unit, target is not None
        sources, outputs = problem.shape
        loads, self.offset = problem.loads, problem.offset
        if problem.is_transport and (loads.shape[1] in (2, 3) or not problem.knows_class):
            # max(a, b, c) = c + max(a - c, b - c, 0) saves a row for each output. With many known classes,
            # it would fill in the last one's columns.
            self.offset += loads[:, -1].sum()
            loads = loads[:, :-1] - loads[:, -1:]
        self.loads = loads / problem.sizes[:, None]
        self.rates = problem.mass / problem.sizes
        self.excess = problem.in_units(unit)
        self.moves = np.empty(0, dtype=np.intp)  # source * outputs + output, for each flow in the model
        self.units, self.objective = np.empty(0), np.empty(0)  # of each variable

        # Scaling the right-hand sides makes a typical flow 1.
        self.limit = 1.0 if target is None else target - self.offset
        peak_rows = sources + np.arange(outputs * loads.shape[1]).reshape(outputs, -1)
        self.peak_rows, self.limit_row = peak_rows, sources + peak_rows.size
        upper = sources * np.concatenate([problem.sizes, np.zeros(peak_rows.size), [self.limit]])
        lower = np.concatenate([upper[:sources], np.full(peak_rows.size + 1, -math.inf)])
        self.programme = highs.LinearProgramme(lower, upper)
        self._add_columns(peak_rows, np.full(peak_rows.shape, -1.0), np.ones(outputs), limited=self.targeted)

    def solve(self, start: Plan, guess: Plan | None, tolerance: float) -> tuple[Plan, Bound]:
        """Grow the model from the moves of a feasible `start` and a `guess`, until no other move helps."""
        sources, outputs = self.problem.shape
        moves = np.union1d(start.sources * outputs + start.outputs, self._guessed_moves(guess))
        # Among the many moves of a good guess, an interior-point method finds a vertex far sooner.
        method = highs.INTERIOR if guess and len(moves) >= FEWEST_FOR_INTERIOR else highs.PRIMAL
        while True:
            self._add_moves(moves)
            (values, duals), method = self.programme.solve(method), highs.PRIMAL
            multiplier = max(-duals[-1], 0.0)
            weight, price = (multiplier, 1.0) if self.targeted else (1.0, multiplier + 1 / highs.DEAREST)
            value, moves = self._price(duals, weight, price)
            reached = self.objective @ values / sources
            shortfall = reached - (value - self.limit * (weight if self.targeted else price))
            if shortfall <= tolerance * (reached if self.targeted else 1) or not len(moves):
                break
        if shortfall > tolerance and not self.targeted:
            # HiGHS cannot pivot on the dearest moves. A slightly higher price rules them out.
            prices = price + np.array([0, 1e-8, 1e-7, 1e-6, 1e-5])
            bounds = [(self._price(duals, weight, price)[0], price) for price in prices]
            value, price = max(bounds, key=lambda bound: bound[0] - bound[1])
        bound = Bound.in_units(weight, price, value + weight * self.offset, self.unit)
        return self._plan((self.units * values)[outputs:]), bound

    def _costs(self, moves: IntArray) -> FloatArray:
        source, output = np.divmod(moves, self.problem.shape[1])
        return self.rates[source] * self.excess[self.problem.symbols[source], output]

    def _guessed_moves(self, guess: Plan | None) -> IntArray:
        """Each source's nearest moves and those of the guess, unless they are too dear to use."""
        sources, outputs = self.problem.shape
        # A small model is quicker to solve whole than in rounds.
        count = min(max(NEAREST_OUTPUTS, FEWEST_MOVES // sources), outputs)
        nearest = np.argpartition(self.excess, count - 1, axis=1)[self.problem.symbols, :count]
        moves = (np.arange(sources)[:, None] * outputs + nearest).ravel()
        if guess:
            moves = np.append(moves, guess.sources * outputs + guess.outputs)
        return moves[self._costs(moves) < highs.DEAREST]

    def _price(self, duals: FloatArray, weight: float, price: float) -> tuple[float, IntArray]:
        """The Lagrangian's minimum over all plans, and the best moves that are not in the model yet."""
        problem, (sources, outputs) = self.problem, self.problem.shape
        # The bound holds for any shares that are at least 0 and add up to at most `weight` at each output.
        shares = np.maximum(-duals[self.peak_rows], 0).T
        total = shares.sum(axis=0)
        shares *= np.divide(weight, total, out=np.ones(outputs), where=total > weight)
        shares = np.vstack([shares, np.ones(outputs)])
        value, found = float(problem.sizes @ duals[:sources]), []
        for block in problem.blocks:
            reduced = self.excess[problem.symbols[block]]
            reduced *= price * self.rates[block, None]
            reduced += np.column_stack([self.loads[block], -duals[block]]) @ shares
            value += problem.sizes[block] @ reduced.min(axis=1)
            found += [block.start * outputs + moves for moves in _most_negative(reduced)]
        return value, np.setdiff1d(np.concatenate(found), self.moves)

    def _add_moves(self, moves: IntArray) -> None:
        source, output = np.divmod(moves, self.problem.shape[1])
        rows = np.column_stack([source, self.peak_rows[output]])
        values = np.column_stack([np.ones(len(moves)), self.loads[source]])
        self._add_columns(rows, values, self._costs(moves), limited=not self.targeted)
        self.moves = np.append(self.moves, moves)

    def _add_columns(self, rows: IntArray, values: FloatArray, weights: FloatArray, limited: bool) -> None:
        """Add variables, with `weights` in the limit or else in the objective."""
        units = highs.column_units(weights)
        objective = weights * units * (not limited)
        rows = np.column_stack([rows, np.full(len(rows), self.limit_row)])
        values = np.column_stack([values, weights * limited]) * units[:, None]
        self.programme.add_columns(objective, rows, values)
        self.units, self.objective = np.append(self.units, units), np.append(self.objective, objective)

    def _plan(self, flows: FloatArray) -> Plan:
        sources, outputs = self.problem.shape
        flows, (source, output) = flows[flows > 0], np.divmod(self.moves[flows > 0], outputs)
        totals = np.bincount(source, flows, sources)
        # A source below the solver's tolerance can be left with no flow at all.
        idle = np.flatnonzero(totals == 0)
        places = np.append(source, idle), np.append(output, self.problem.cheapest.outputs[idle])
        return Plan(*places, np.append(flows / totals[source], np.ones(len(idle))))


def _most_negative(reduced: FloatArray) -> list[IntArray]:
    """Flat indices of the most negative entry of each column, and of a few in each row."""
    threshold = -highs.TOLERANCE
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
