"""A quick, nearly optimal answer to a linear problem, for mechanisms that know each source's class.

Each class is then a transport problem, and the classes share only the outputs' peaks. With a little entropy
added to the cost, the optimal plan is a kernel scaled by rows and columns, and Sinkhorn's alternating scaling
finds it. The temperature is halved step by step, on a kernel that grows sparse (Schmitzer, "Stabilized sparse
scaling algorithms for entropy regularized transport problems", 2019). Each step's plan is rounded to one that
meets the target exactly, and its prices bound the true optimum, so the entropy never enters the guarantee.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.finite.problem import Bound, Problem, blend

# Below this many moves, or this tolerance, the simplex method is quicker.
FEWEST_MOVES, FINEST = 10_000, 1e-3
# Where the simplex method has to finish the job, a rough plan is as good a start as a fine one.
ROUGH = 1e-2
FIRST_TEMPERATURE = 0.05  # in units of the start's spend, as all prices are
HIGH_PRICE = 100.0
MOST_KERNELS = 150
MOST_SWEEPS = 2000
# Kernel entries below exp(-CUT) are dropped, so it is rebuilt once a row's log scale has moved by DRIFT.
CUT, DRIFT = 14.0, 5.0
OVERSHOOT = 0.8


def suits(problem: Problem) -> bool:
    return (
        problem.knows_class
        and math.prod(problem.shape) >= FEWEST_MOVES
        and bool(np.isfinite(problem.excess).all())
    )


def least_spend(
    problem: Problem, level: float, start: csr_array, tolerance: float
) -> tuple[csr_array, Bound]:
    """A plan that reaches `level` as `start` does, and a bound; if all goes well, within `tolerance`."""
    tolerance = tolerance if FINEST <= tolerance <= ROUGH else ROUGH
    best, upper, bound = start, problem.spend(start), Bound(0, 1, 0)
    for proof, plan in Scaling(problem, level, upper).anneal():
        bound = max(bound, proof, key=lambda proof: proof.spend(level))
        if plan is not None and (spend := problem.spend(plan)) < upper:
            best, upper = plan, spend
        if upper - bound.spend(level) <= tolerance * (upper + problem.least):
            break
    return best, bound


def least_level(problem: Problem, budget: float, unit: float, final: bool) -> tuple[csr_array, Bound]:
    """A plan within `budget`, and a bound; if all goes well, within `FINEST` of each other.

    `unit` is the spend of a plan that says nothing. Each temperature aims at a new level, by Newton's method.
    The search is more patient if its answer is `final`, and no start for the simplex method.
    """
    best = thrifty = lavish = problem.cheapest()
    upper, bound = problem.measure(best), Bound(1, 0, problem.floor)
    level = (problem.level_of(upper) + problem.floor) / 2
    scaling = Scaling(problem, level, unit)
    for proof, plan in scaling.anneal(patience=4 if final else 1):
        bound = max(bound, proof, key=lambda proof: proof.level(budget))
        if plan is not None:
            # A blend of the latest plans on the two sides of the budget spends it exactly.
            spend = problem.spend(plan)
            thrifty, lavish = (plan, lavish) if spend <= budget else (thrifty, plan)
            low, high = problem.spend(thrifty), problem.spend(lavish)
            between = blend(thrifty, lavish, (budget - low) / (high - low)) if high > budget else thrifty
            best = min(best, thrifty, between, key=problem.measure)
            upper = problem.measure(best)
            # The next plan will waste about half as much as this one, so that much is set aside for it.
            waste = min(spend - proof.spend(level), budget) / 2
            level = max(bound.level(budget - waste), problem.floor + (level - problem.floor) / 4)
            scaling.total = level - problem.offset
        if upper - problem.metric_of(bound.level(budget)) <= FINEST:
            break
    return best, bound


class Scaling:
    """The dual state: a toll for each class at each output, and the price of a unit of level."""

    def __init__(self, problem: Problem, level: float, unit: float) -> None:
        self.problem, self.unit = problem, unit
        self.costs = problem.in_units(unit)[problem.symbols]
        self.sizes = problem.loads.sum(axis=1)
        self.rates = problem.prior / problem.loads.sum(axis=0)  # a class's mass for each unit of its load
        self.total = level - problem.offset  # of the peaks
        self.temperature, self.sweeps = FIRST_TEMPERATURE, 0
        # For perfect privacy any price that is high enough will do, and climbing to one would be slow.
        self.price = HIGH_PRICE if level < 1e-6 else 0.0
        self.tolls = np.full((len(problem.prior), problem.shape[1]), self.price / self.rates.sum())
        self.base, self.peaks = self.tolls.copy(), np.ones(problem.shape[1])

    def anneal(self, patience: int = 1) -> Iterator[tuple[Bound, csr_array | None]]:
        """Cool step by step. Yield each kernel's bound, and again with its plan if the flows settle."""
        settled = None
        for _ in range(patience * MOST_KERNELS):
            kernel, price, value = self.kernel()
            bound = Bound.in_units(price, 1, value + price * self.problem.offset, self.unit)
            yield bound, None
            if self.sweeps > patience * MOST_SWEEPS:
                return
            try:
                with np.errstate(divide="raise", over="raise", invalid="raise"):
                    flows = self.sweep(kernel)
            except FloatingPointError:
                return  # the costs span too many orders of magnitude; the simplex method takes over
            if flows is not None:
                yield bound, self.rounded(flows)
                settled = self.cool(settled)

    def kernel(self) -> tuple[csr_array, float, float]:
        """The kernel from sources to (class, output) pairs, and the Lagrangian's price and minimum.

        The kernel holds for the tolls `base`, at which the largest entry of each row and column is 1.
        """
        sources, outputs = self.problem.shape
        value, pieces = 0.0, []
        for c, block in enumerate(self.problem.blocks):
            reduced = self.costs[block] + self.tolls[c]
            best = reduced.min(axis=1)
            value += self.problem.mass[block] @ best
            reduced -= best[:, None]
            spare = reduced.min(axis=0)
            reduced -= spare
            self.base[c] = self.tolls[c] - spare
            kept = np.flatnonzero(reduced < CUT * self.temperature)
            source, output = np.divmod(kept, outputs)
            pieces.append((reduced.ravel()[kept], block.start + source, c * outputs + output))
        reduced, rows, columns = map(np.concatenate, zip(*pieces, strict=True))
        entries = np.exp(reduced / -self.temperature), columns, np.searchsorted(rows, np.arange(sources + 1))
        return csr_array(entries, shape=(sources, self.tolls.size)), (self.rates @ self.tolls).max(), value

    def sweep(self, kernel: csr_array) -> coo_array | None:
        """Scale rows and columns in turn. Return the flows once they settle, or None for a stale kernel."""
        base, tolls = self.base / self.temperature, self.tolls / self.temperature
        transposed = kernel.T

        def row_scales(tolls: FloatArray) -> FloatArray:
            return np.log(self.sizes / (kernel @ np.exp(base - tolls).ravel()))

        first = scales = row_scales(tolls)
        for _ in range(MOST_SWEEPS // 5):
            self.sweeps += 1
            fitted = self._fit(np.log(transposed @ np.exp(scales)).reshape(base.shape) + base)
            self.tolls = fitted * self.temperature
            misplaced = self.rates @ np.minimum(abs(fitted - tolls), 1) @ self.peaks
            if misplaced < 0.3 * self.temperature:
                rows, columns = np.exp(row_scales(fitted)), np.exp(base - fitted).ravel()
                return (diags_array(rows) @ kernel @ diags_array(columns)).tocoo()
            tolls = _overshoot(tolls, fitted)
            scales = _overshoot(scales, row_scales(tolls))
            if abs(scales - first).max() > DRIFT:
                break
        return None

    def _fit(self, offered: FloatArray) -> FloatArray:
        """Tolls, over the temperature, that cut the log loads on offer down to peaks of the right total.

        At each output the tolls, weighted by the rates, add up to the price. Which classes pay there, and the
        price itself, are found by Newton's method from their last values.
        """
        price = self.price / self.temperature
        paying = self.tolls >= np.minimum(self.tolls.max(axis=0), np.finfo(float).tiny)
        for _ in range(len(offered) + 10):
            weight = self.rates @ paying
            peaks = (self.rates @ (paying * offered) - price) / weight
            shares = np.exp(peaks - peaks.max())
            surplus = peaks.max() + math.log(shares.sum() / self.total)
            step = max(surplus * shares.sum() / (shares @ (1 / weight)), -price)
            price, peaks = price + step, peaks - step / weight
            paying, before = offered >= np.minimum(peaks, offered.max(axis=0)), paying
            if abs(surplus) < 1e-2 and np.count_nonzero(paying != before) <= paying.size // 100:
                break
        shares = np.exp(peaks - peaks.max())
        self.price, self.peaks = price * self.temperature, self.total / shares.sum() * shares
        return np.maximum(offered - peaks, 0)

    def cool(self, before: FloatArray | None) -> FloatArray:
        """Halve the temperature, and extrapolate the tolls from those `before`. Return the present ones."""
        settled = self.tolls
        if before is not None:
            self.tolls = np.maximum(settled + (settled - before) / 2, 0)
        self.temperature /= 2
        return settled

    def rounded(self, flows: coo_array) -> csr_array:
        """Trim the flows to the peaks, and put what was trimmed wherever its class has room."""
        sources, outputs = self.problem.shape
        loads = np.bincount(flows.col, flows.data, self.tolls.size).reshape(self.tolls.shape)
        kept = np.divide(self.peaks, loads, out=np.ones_like(loads), where=loads > self.peaks)
        trimmed = flows.data * kept.ravel()[flows.col]
        left = np.bincount(flows.row, flows.data - trimmed, sources)
        pieces = [(trimmed, flows.row, flows.col % outputs)]
        for block, room in zip(self.problem.blocks, np.maximum(self.peaks - loads, 0), strict=True):
            # Lay the leftovers and the rooms end to end on one line, and pair them where they overlap.
            supply, demand = np.cumsum(left[block]), np.cumsum(room)
            demand[-1] = math.inf
            ends = np.union1d(supply, demand[demand < supply[-1]])
            source, output = np.searchsorted(supply, ends), np.searchsorted(demand, ends)
            pieces.append((np.diff(ends, prepend=0), block.start + source, output))
        amounts, source, output = map(np.concatenate, zip(*pieces, strict=True))
        shares = amounts / np.bincount(source, amounts)[source]
        return csr_array((shares, (source, output)), shape=self.problem.shape)


def _overshoot(old: FloatArray, new: FloatArray) -> FloatArray:
    """Step past the new value, by a bounded amount. That takes several times fewer sweeps."""
    return new + OVERSHOOT * np.clip(new - old, -1, 1)
