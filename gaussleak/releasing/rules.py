"""Plain rules between columns, which every real row obeys and chance would break.

There are three kinds: two categories never meet; a category or value confines a number to a range; and a
number is tied to others by an order (a start is never after its end) or by a sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import lstsq, qr, solve_triangular

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.certificate import crosstab
from gaussleak.releasing.variables import Variables
from gaussleak.tables.encoding import MOST_LEVELS

# A rule is one that independent columns would break in this many rows.
LEAST_SURPRISE = 12
# A number's commonest value, such as 0, is a state of its own if this share of the rows have it.
ATOM_SHARE = 0.03
SCREENED_ROWS = 100
SUM_ROWS = 5000
SUM_TOLERANCE = 1e-9
# A number is nearly a sum of at most so many terms if the rest is under this share of its spread, and
# spans at most this many of its own standard deviations, as rounding does and normal noise does not.
MOST_TERMS, NEARLY, WIDEST = 3, 0.15, 5.5
# A term is left out if that makes the rest grow by less than this factor.
NEEDLESS = 1.25


@dataclass(frozen=True, eq=False)
class RangeRule:
    """Variable `number` lies from `low[s]` to `high[s]`, where s is the place of `cause` among `states`."""

    number: int
    cause: int
    states: FloatArray
    low: FloatArray
    high: FloatArray

    @property
    def causes(self) -> list[int]:
        return [self.cause]

    def bounds(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        places = _places(rows[:, self.cause], self.states)
        return self.low[places], self.high[places]


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Variable `number`, less the `causes` times their `factors`, lies from `low` to `high`."""

    number: int
    causes: list[int]
    factors: FloatArray
    low: float
    high: float

    def bounds(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        terms = rows[:, self.causes]
        total, slack = terms @ self.factors, (self.low == self.high) * SUM_TOLERANCE * abs(terms).sum(axis=1)
        return total + self.low - slack, total + self.high + slack


@dataclass(frozen=True, eq=False)
class Rules:
    """`forbidden[a, b]` marks the pairs of categories of variables a < b that never meet."""

    forbidden: dict[tuple[int, int], np.ndarray]
    limits: list[RangeRule | LinearRule]

    @classmethod
    def of(cls, variables: Variables, rows: FloatArray) -> "Rules":
        """The rules of `rows`, which hold all the variables."""
        order = [j for j in variables.kept + variables.drawn if not variables.levels[j]]
        pairs = combinations(np.flatnonzero(variables.levels).tolist(), 2)
        found = {(a, b): _forbidden(variables, rows, a, b) for a, b in pairs}
        limits: list[RangeRule | LinearRule]
        limits = [*_ranges(variables, rows), *_orders(rows, order), *_sums(variables, rows, order)]
        return cls({pair: marks for pair, marks in found.items() if marks.any()}, limits)

    def broken(self, rows: FloatArray) -> np.ndarray:
        """Which rows break a rule."""
        broken = np.zeros(len(rows), dtype=bool)
        for (a, b), marks in self.forbidden.items():
            broken |= marks[rows[:, a].astype(np.intp), rows[:, b].astype(np.intp)]
        for limit in self.limits:
            low, high = limit.bounds(rows)
            broken |= (rows[:, limit.number] < low) | (rows[:, limit.number] > high)
        return broken

    def bounds(self, number: int, rows: FloatArray, known: set[int]) -> tuple[FloatArray, FloatArray]:
        """Where variable `number` may lie in each row, given the `known` variables."""
        low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
        for limit in self.limits:
            if limit.number == number and known.issuperset(limit.causes):
                least, most = limit.bounds(rows)
                low, high = np.fmax(low, least), np.fmin(high, most)
        return low, high


def _forbidden(variables: Variables, rows: FloatArray, a: int, b: int) -> np.ndarray:
    counts = crosstab(rows[:, a], rows[:, b], (variables.levels[a], variables.levels[b]))
    seen = counts[: variables.common[a], : variables.common[b]]
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(1, seen.sum()) * (seen == 0)
    surprise = np.maximum(expected.sum(axis=1, keepdims=True), expected.sum(axis=0))
    marks = np.zeros(counts.shape, dtype=bool)
    marks[: len(seen), : seen.shape[1]] = (expected > 0) & (surprise >= LEAST_SURPRISE)
    return marks


def _places(values: FloatArray, states: FloatArray) -> IntArray:
    """Each value's place among the sorted `states`. Other values come next, and missing ones last."""
    places = np.searchsorted(states, values)
    return np.where(np.append(states, np.nan)[places] == values, places, len(states) + np.isnan(values))


def _states(variables: Variables, values: FloatArray, j: int) -> FloatArray:
    if variables.levels[j]:
        return np.arange(variables.levels[j], dtype=float)
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) <= MOST_LEVELS:
        return levels
    return levels[[counts.argmax()] if counts.max() >= ATOM_SHARE * counts.sum() else []]


def _ranges(variables: Variables, rows: FloatArray) -> Iterator[RangeRule]:
    numbers = variables.numbers
    block = rows[:, numbers].T
    ordered = [column[: np.count_nonzero(~np.isnan(column))] for column in np.sort(block, axis=1)]
    for cause in range(rows.shape[1]):
        if not len(numbers) or not len(states := _states(variables, rows[:, cause], cause)):
            continue
        places = _places(rows[:, cause], states).astype(np.int16)
        sizes = np.bincount(places)
        held = np.flatnonzero(sizes)
        by_state, starts = block[:, np.argsort(places, kind="stable")], (sizes.cumsum() - sizes)[held]
        lows, highs = np.fmin.reduceat(by_state, starts, axis=1), np.fmax.reduceat(by_state, starts, axis=1)
        counts = np.add.reduceat(~np.isnan(by_state), starts, axis=1, dtype=np.intp)
        for number, values, least, most, count in zip(numbers, ordered, lows, highs, counts, strict=True):
            needed = LEAST_SURPRISE * max(1, len(values))
            below = count * np.searchsorted(values, least) >= needed
            above = count * (len(values) - np.searchsorted(values, most, side="right")) >= needed
            if number != cause and (below | above).any():
                low, high = np.full(len(states) + 2, -np.inf), np.full(len(states) + 2, np.inf)
                low[held[below]], high[held[above]] = least[below], most[above]
                yield RangeRule(int(number), cause, states, low, high)


def _orders(rows: FloatArray, order: list[int]) -> Iterator[LinearRule]:
    screened = rows[:: 1 + len(rows) // SCREENED_ROWS][:, order]
    for place, number in enumerate(order):
        for sign in (1, -1):
            contradicted = (sign * (screened[:, [place]] - screened[:, :place]) < 0).any(axis=0)
            for cause in (order[other] for other in np.flatnonzero(~contradicted)):
                both = ~np.isnan(rows[:, number] + rows[:, cause])
                larger, smaller = sign * rows[both, number], sign * rows[both, cause]
                if not len(larger) or (least := (larger - smaller).min()) < 0:
                    continue
                if np.searchsorted(np.sort(larger), smaller).mean() >= LEAST_SURPRISE:
                    margin = least / 2  # the order stays strict if it was
                    yield LinearRule(
                        number, [cause], np.ones(1), *((margin, np.inf), (-np.inf, -margin))[sign < 0]
                    )


def _sums(variables: Variables, rows: FloatArray, order: list[int]) -> Iterator[LinearRule]:
    """Numbers that are a sum of earlier ones, each times a whole number, and a constant.

    One that is nearly a weighted sum of a few, as an age is of two dates, stays as near to it as it was.
    """
    sample = rows[:: 1 + len(rows) // SUM_ROWS][:, order]
    # Columns are left out, from the one with most gaps, until enough rows are complete.
    complete = np.logical_and.accumulate(~np.isnan(sample), axis=1)
    width = np.count_nonzero(complete.sum(axis=0) > np.arange(len(order)) + 2 * LEAST_SURPRISE)
    if width < 2:
        return
    sample, units = sample[complete[:, width - 1], :width], variables.units[order[:width]]
    standard = (sample - sample.mean(axis=0)) / units
    diagonal = abs(qr(standard, mode="r")[0].diagonal())
    sizes = np.linalg.norm(standard, axis=0)
    if not len(places := np.flatnonzero((diagonal < NEARLY * sizes) & (sizes > 0))):
        return
    # One factorisation of the independent columns serves every regression.
    independent = np.flatnonzero(diagonal > 1e-6 * sizes)
    axes, triangle = qr(standard[:, independent], mode="economic")
    for place, along in zip(places, standard[:, places].T @ axes, strict=True):
        if not (count := len(basis := independent[independent < place])):
            continue
        slopes = solve_triangular(triangle[:count, :count], along[:count])
        factors = np.round(slopes * units[place] / units[basis])
        terms, factors = basis[factors != 0], factors[factors != 0]
        constant = float(np.median(sample[:, place] - sample[:, terms] @ factors))
        rule = LinearRule(order[place], [order[k] for k in terms], factors, constant, constant)
        if len(terms) and not Rules({}, [rule]).broken(rows).any():
            yield rule
        else:
            causes = [order[k] for k in basis[np.argsort(abs(slopes))[-2 * MOST_TERMS :]]]
            yield from _near_sum(rows, order[place], causes, variables.units)


def _near_sum(rows: FloatArray, number: int, causes: list[int], units: FloatArray) -> Iterator[LinearRule]:
    """The rule, if any, that a number stays near a weighted sum of the few `causes` that matter."""
    sample = rows[:: 1 + len(rows) // SUM_ROWS]

    def regression(terms: list[int]) -> tuple[FloatArray, float]:
        block = sample[:, [*terms, number]] / units[[*terms, number]]
        block = block[~np.isnan(block).any(axis=1)]
        block -= block.mean(axis=0)
        slopes = lstsq(block[:, :-1], block[:, -1])[0]
        return slopes * units[number] / units[terms], float(np.std(block[:, -1] - block[:, :-1] @ slopes))

    allowed = NEEDLESS * regression(causes)[1] + SUM_TOLERANCE
    for cause in causes:
        if (others := [k for k in causes if k != cause]) and regression(others)[1] <= allowed:
            causes = others
    factors, spread = regression(causes)
    rests, slack = rows[:, number] - rows[:, causes] @ factors, SUM_TOLERANCE * units[number]
    low, high = float(np.nanmin(rests)), float(np.nanmax(rests))
    if (
        len(causes) <= MOST_TERMS
        and spread < NEARLY
        and high - low <= WIDEST * spread * units[number] + slack
    ):
        yield LinearRule(number, causes, factors, low - slack, high + slack)
