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
from gaussleak.mechanisms.finite.problem import Bound, ChannelProblem, Plan

# Below this many moves the simplex method is quicker.
FEWEST_MOVES = 200_000
# Past both of these the simplex method needs minutes to finish what scaling starts.
MOST_EXACT_MOVES, MOST_EXACT_ROWS = 1_000_000, 8000
# Scaling stops within this share of the gain from a budget, or of the cost of a target.
ROUGH = 1e-2
FIRST_TEMPERATURE = 0.05  # in units of the start's cost, as all prices are
HIGH_PRICE = 100.0
MOST_KERNELS = 150
MOST_SWEEPS, SWEEPS_PER_KERNEL = 2000, 400
# Kernel entries below exp(-CUT) are dropped, so it is rebuilt once a row's log scale has moved by DRIFT.
CUT, DRIFT = 14.0, 5.0
OVERSHOOT = 0.8


def suits(problem: ChannelProblem) -> bool:
    """Two classes make a network, on which the simplex method needs no such help."""
    large = len(problem.prior) > 2 and math.prod(problem.shape) >= FEWEST_MOVES
    return large and problem.is_transport and problem.knows_class and bool(np.isfinite(problem.excess).all())


def must_do(problem: ChannelProblem) -> bool:
    """Whether the problem is so large that the answer from scaling is the only quick one."""
    sources, outputs = problem.shape
    rows = sources + len(problem.prior) * outputs
    return sources * outputs > MOST_EXACT_MOVES and rows > MOST_EXACT_ROWS and suits(problem)


def for_target(problem: ChannelProblem, target: float, start: Plan, tolerance: float) -> tuple[Plan, Bound]:
    """A plan that reaches `target` as `start` does, and a bound."""
    best, upper, bound = start, problem.cost(start), Bound(0, 1, 0)
    for proof, plan in Scaling(problem, target, upper).anneal():
        bound = max(bound, proof, key=lambda proof: proof.cost(target))
        if plan and (cost := problem.cost(plan)) < upper:
            best, upper = plan, cost
        if upper - bound.cost(target) <= max(tolerance * (upper + problem.least), ROUGH * upper):
            break
    return best, bound


def for_budget(problem: ChannelProblem, budget: float, tolerance: float) -> tuple[Plan, Bound]:
    """A plan within `budget`, and a bound. It is perfectly private if the bound does not rule that out.

    Each temperature aims at a new vulnerability, by Newton's method.
    """
    constant = problem.constant()
    assert constant, "every move is allowed"
    bound = Bound(1, 0, problem.floor)
    if not (unit := problem.cost(constant)):
        return constant, bound
    best = under = over = problem.cheapest
    raw = upper = problem.metric(best)
    target = (problem.to_vulnerability(raw) + problem.floor) / 2
    scaling = Scaling(problem, target, unit)
    for proof, plan in scaling.anneal():
        bound = max(bound, proof, key=lambda proof: proof.vulnerability(budget))
        if plan:
            # A blend of the latest plans on the two sides of the budget costs exactly the budget.
            cost = problem.cost(plan)
            under, over = (plan, over) if cost <= budget else (under, plan)
            low, high = problem.cost(under), problem.cost(over)
            between = under.blend(over, (budget - low) / (high - low)) if high > budget else under
            best = min(best, under, between, key=problem.metric)
            upper = problem.metric(best)
            # The next plan will waste about half as much as this one, so that much is set aside for it.
            waste = min(cost - proof.cost(target), budget) / 2
            target = max(bound.vulnerability(budget - waste), problem.floor + (target - problem.floor) / 4)
            scaling.total = target - problem.offset
        if upper - problem.to_metric(bound.vulnerability(budget)) <= max(tolerance, ROUGH * (raw - upper)):
            break
    if bound.vulnerability(budget) <= problem.floor:
        perfect, _ = for_target(problem, problem.floor, constant, 0)
        best = min(problem.within(perfect, budget), best, key=problem.metric)
    return best, bound


class Scaling:
    """The dual state: a potential for each class at each output, and the price of a unit of vulnerability."""

    def __init__(self, problem: ChannelProblem, target: float, unit: float) -> None:
        self.problem, self.unit = problem, unit
        self.costs = problem.in_units(unit)[problem.symbols]
        self.rates = problem.prior / problem.loads.sum(axis=0)  # a class's mass for each unit of its load
        self.total = target - problem.offset  # of the peaks
        self.temperature, self.sweeps = FIRST_TEMPERATURE, 0
        # For perfect privacy any price that is high enough will do, and climbing to one would be slow.
        self.price = HIGH_PRICE if target < 1e-6 else 0.0
        self.potentials = np.full((len(problem.prior), problem.shape[1]), self.price / self.rates.sum())
        self.base, self.peaks = self.potentials.copy(), np.ones(problem.shape[1])

    def anneal(self) -> Iterator[tuple[Bound, Plan | None]]:
        """Cool step by step. Yield each kernel's bound, and again with its plan if the flows settle."""
        settled, most_sweeps = None, MOST_SWEEPS * (5 if must_do(self.problem) else 1)
        for _ in range(MOST_KERNELS):
            kernel, price, value = self.kernel()
            bound = Bound.in_units(price, 1, value + price * self.problem.offset, self.unit)
            yield bound, None
            if self.sweeps > most_sweeps:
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

        The kernel holds for the potentials `base`, at which the largest entry of each row and column is 1.
        """
        sources, outputs = self.problem.shape
        value, pieces = 0.0, []
        for c, block in enumerate(self.problem.blocks):
            reduced = self.costs[block] + self.potentials[c]
            best = reduced.min(axis=1)
            value += self.problem.mass[block] @ best
            reduced -= best[:, None]
            spare = reduced.min(axis=0)
            reduced -= spare
            self.base[c] = self.potentials[c] - spare
            kept = np.flatnonzero(reduced < CUT * self.temperature)
            source, output = np.divmod(kept, outputs)
            pieces.append((reduced.ravel()[kept], block.start + source, c * outputs + output))
        reduced, rows, columns = map(np.concatenate, zip(*pieces, strict=True))
        entries = np.exp(reduced / -self.temperature), columns, np.searchsorted(rows, np.arange(sources + 1))
        return (
            csr_array(entries, shape=(sources, self.potentials.size)),
            (self.rates @ self.potentials).max(),
            value,
        )

    def sweep(self, kernel: csr_array) -> coo_array | None:
        """Scale rows and columns in turn. Return the flows once they settle, or None for a stale kernel."""
        base, potentials = self.base / self.temperature, self.potentials / self.temperature
        transposed = kernel.T

        def row_scales(potentials: FloatArray) -> FloatArray:
            return np.log(self.problem.sizes / (kernel @ np.exp(base - potentials).ravel()))

        first = scales = row_scales(potentials)
        for _ in range(SWEEPS_PER_KERNEL):
            self.sweeps += 1
            fitted = self._fit(np.log(transposed @ np.exp(scales)).reshape(base.shape) + base)
            self.potentials = fitted * self.temperature
            misplaced = self.rates @ np.minimum(abs(fitted - potentials), 1) @ self.peaks
            if misplaced < 0.3 * self.temperature:
                rows, columns = np.exp(row_scales(fitted)), np.exp(base - fitted).ravel()
                return (diags_array(rows) @ kernel @ diags_array(columns)).tocoo()
            potentials = _overshoot(potentials, fitted)
            scales = _overshoot(scales, row_scales(potentials))
            if abs(scales - first).max() > DRIFT:
                break
        return None

    def _fit(self, offered: FloatArray) -> FloatArray:
        """Potentials, over the temperature, that cut the log loads down to peaks of the right total.

        At each output the potentials, weighted by the rates, add up to the price. Which classes pay there,
        and the price itself, are found by Newton's method from their last values.
        """
        price = self.price / self.temperature
        paying = self.potentials >= np.minimum(self.potentials.max(axis=0), np.finfo(float).tiny)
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
        """Halve the temperature, extrapolate the potentials from those `before`, and return the old ones."""
        settled = self.potentials
        if before is not None:
            self.potentials = np.maximum(settled + (settled - before) / 2, 0)
        self.temperature /= 2
        return settled

    def rounded(self, flows: coo_array) -> Plan:
        """Trim the flows to the peaks, and put what was trimmed wherever its class has room."""
        sources, outputs = self.problem.shape
        loads = np.bincount(flows.col, flows.data, self.potentials.size).reshape(self.potentials.shape)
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
        return Plan(source[shares > 0], output[shares > 0], shares[shares > 0])


def _overshoot(old: FloatArray, new: FloatArray) -> FloatArray:
    """Step past the new value, by a bounded amount. That takes several times fewer sweeps."""
    return new + OVERSHOOT * np.clip(new - old, -1, 1)
