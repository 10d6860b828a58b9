"""Making groups more compact, by exchanging their members.

Each step takes one member out of every group, and puts those people back by a linear assignment within blocks
of nearby groups. Every group gets one person, so the change in scatter and in the certificate is exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.bisection import nearby
from gaussleak.releasing.certificate import crosstab
from gaussleak.releasing.points import Points, Singles

BLOCK_GROUPS = 160
STEPS_PER_BLOCKING = 8
# The member who leaves is the furthest from the centre of this many, drawn at random.
DRAWN_MEMBERS = 2
PRICE_FALL, PRICE_RISE = 0.85, 1.1


@dataclass(eq=False)
class Allowance:
    """A limit on Σ_g max_c n_gc · `worth[c]`, for the classes `codes` of one private column.

    `worth` is 1/(G n_c) for the balanced accuracy, and 1/n for the plain one. `price` is the limit's Lagrange
    multiplier, which carries over from one call of `exchange` to the next.
    """

    codes: IntArray
    worth: FloatArray
    limit: float
    price: float = 0.0

    def counts(self, groups: IntArray) -> IntArray:
        return crosstab(groups, self.codes, (groups.max() + 1, len(self.worth)))


class _Account:
    """How much of an allowance the groups have spent, and would have with no proposal turned down."""

    def __init__(self, allowance: Allowance, groups: IntArray, scatter: float) -> None:
        self.allowance, self.codes, self.worth = allowance, allowance.codes, allowance.worth
        self.counts = allowance.counts(groups)
        self.spent = self.wanted = float((self.counts * self.worth).max(axis=1).sum())
        allowance.price = allowance.price or 2 * (scatter + 1e-9) / self.worth[self.codes].mean()

    def move(self, people: IntArray, sign: int) -> None:
        self.counts[np.arange(len(people)), self.codes[people]] += sign

    def leaks(self, block: IntArray, people: IntArray) -> FloatArray:
        """Each group's term of the sum, with each person added."""
        terms, codes = self.counts[block] * self.worth, self.codes[people]
        return np.maximum(terms.max(axis=1, keepdims=True), terms[:, codes] + self.worth[codes])

    def reprice(self) -> None:
        self.allowance.price *= PRICE_RISE if self.wanted > self.allowance.limit else PRICE_FALL
        self.wanted = self.spent


def exchange(
    points: Points,
    groups: IntArray,
    strata: IntArray,
    steps: int,
    rng: np.random.Generator,
    *,
    classes: IntArray | None = None,
    allowances: list[Allowance] | None = None,
    offsets: Singles | float = 0.0,
    anchors: Singles | None = None,
) -> IntArray:
    """Better groups of the same sizes. People stay within the `strata` of their groups.

    Only people of the same one of `classes` change places, if those are given, and the `allowances` are kept
    to. People are drawn to the groups' centres plus `offsets`, or to fixed `anchors` in their place.
    """
    sizes, slots = np.bincount(groups), np.argsort(groups, kind="stable")
    starts, count = sizes.cumsum() - sizes, len(sizes)
    weights = sizes.astype(np.float32)[:, None]
    sums = points.means(groups, count) * weights
    accounts = [_Account(allowance, groups, points.scatter(groups)) for allowance in allowances or []]
    squares, owners = np.vecdot(points.numbers, points.numbers), np.tile(np.arange(count), DRAWN_MEMBERS)
    for step in range(steps):
        means = sums / weights + offsets if anchors is None else anchors
        if step % STEPS_PER_BLOCKING == 0:
            blocks = nearby(Points.of(means), strata, BLOCK_GROUPS, rng)
        drawn = starts + rng.integers(sizes, size=(DRAWN_MEMBERS, count))
        candidates = slots[drawn].ravel()
        distances = squares[candidates] - 2 * points.take(candidates).project(means, owners)
        places = drawn[distances.reshape(drawn.shape).argmax(axis=0), np.arange(count)]
        people = slots[places]
        moving = points.take(people).dense()
        sums -= moving
        for account in accounts:
            account.move(people, -1)
        # Joining m others adds m/(m+1) times the squared distance from their centre to the scatter.
        pulls = -2 * (sums / weights + offsets if anchors is None else anchors)
        own = squares[people] * (anchors is None)
        segments = blocks if classes is None else blocks * (classes.max() + 1) + classes[people]
        source = np.arange(count)
        for block in _runs(segments):
            cost = pulls[block] @ moving[block].T - own[block] / weights[block]
            source[block] = block[_assign(cost, block, people[block], accounts)]
        slots[places] = people[source]
        sums += moving[source]
        for account in accounts:
            account.move(people[source], 1)
            account.reprice()
    improved = np.empty_like(groups)
    improved[slots] = np.repeat(np.arange(count), sizes)
    return improved


def _runs(segments: IntArray) -> list[IntArray]:
    """The positions in each segment that has several."""
    order = np.argsort(segments, kind="stable")
    return [run for run in np.split(order, np.flatnonzero(np.diff(segments[order])) + 1) if len(run) > 1]


def _assign(cost: np.ndarray, block: IntArray, people: IntArray, accounts: list[_Account]) -> IntArray:
    """Who joins each group. All stay where they were if the cheapest choice would pass a limit."""
    leaks, stay = [account.leaks(block, people) for account in accounts], np.arange(len(block))
    for account, leak in zip(accounts, leaks, strict=True):
        cost = cost + account.allowance.price * leak
    # The solver is quickest from reduced costs: near zero where people are now, and zero in every line.
    cost -= cost.sum(axis=1, keepdims=True) / len(cost)
    cost -= cost.diagonal().copy()
    cost -= cost.min(axis=1, keepdims=True)
    chosen = linear_sum_assignment((cost - cost.min(axis=0)).T)[1].argsort()
    changes = [float(leak[stay, chosen].sum() - leak.trace()) for leak in leaks]
    allowed = all(c <= 0 or a.spent + c <= a.allowance.limit for a, c in zip(accounts, changes, strict=True))
    for account, change in zip(accounts, changes, strict=True):
        account.wanted += change
        account.spent += change * allowed
    return chosen if allowed else stay
