"""Changing the few decoded rows that break a rule, or that copy a real person's row."""

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing import marginals
from gaussleak.releasing.bisection import neighbours
from gaussleak.releasing.columns import Columns
from gaussleak.releasing.variables import row_hashes

# The first tries move one number by a few ranks, and the next ones take values from a nearby group's row.
# Those are tried a second time with any match allowed but a single person's.
NUDGES, BORROWINGS = 40, 24
# The last nudge moves a value by at most this share of the ranks, and this many standard deviations.
MOST_RANKS, MOST_UNITS = 0.1, 0.5
MOST_REPLACED = 0.02


class Copies:
    """Tells how many people have a given row, in the columns that are not kept."""

    def __init__(self, columns: Columns, people: IntArray | None) -> None:
        self.changed = columns.changed
        hashes = self.hashes(columns.exact)
        owners, first = marginals.owners(hashes, people), ~pd.Index(hashes).duplicated()
        self.rows, self.counts = pd.Index(hashes[first]), np.append(owners[first], 0)
        # By leaving one out: how often a new person's row would equal one in the table.
        self.fresh_share = float(np.mean(owners > 1))

    def hashes(self, rows: FloatArray) -> np.ndarray:
        return row_hashes(rows[:, self.changed])

    def owners(self, rows: FloatArray) -> IntArray:
        return self.counts[self.rows.get_indexer(self.hashes(rows))]


def repair(
    drawn: FloatArray, groups: IntArray, columns: Columns, copies: Copies, rng: np.random.Generator
) -> None:
    """Mend `drawn` in place. No row may break a rule, or equal one that a single person has."""
    owners, fresh = copies.owners(drawn), copies.fresh_share
    # Rows that several people have are avoided too, from the rarest, until matches are rarer than for new
    # people.
    matching = np.flatnonzero(owners)
    excess = len(matching) - int(len(drawn) * (fresh - 0.1 * fresh * (1 - fresh)))
    unmatched = owners == 1
    unmatched[matching[np.argsort(owners[matching], kind="stable")[: max(0, excess)]]] = True

    def faulty(rows: FloatArray, strict: np.ndarray | bool) -> np.ndarray:
        owners = copies.owners(rows)
        return columns.rules.broken(rows) | (owners == 1) | ((owners > 0) & strict)

    left = np.flatnonzero(faulty(drawn, unmatched))
    free, levels = np.array(columns.variables.drawn), columns.variables.levels
    numbers = {j: np.sort(drawn[~np.isnan(drawn[:, j]), j]) for j in free if not levels[j] and len(left)}
    members = np.argsort(groups, kind="stable")
    for turn in range(0 if numbers else NUDGES, NUDGES + 2 * BORROWINGS):
        if not len(left):
            return
        trial, strict = drawn[left], unmatched[left] & (turn < NUDGES + BORROWINGS)
        if turn < NUDGES:
            _nudge(trial, numbers, columns.variables.units, (turn + 1) / NUDGES, rng)
        elif turn != NUDGES + BORROWINGS:
            share = ((turn - NUDGES) % BORROWINGS + 1) / BORROWINGS
            _borrow(
                trial, drawn[neighbours(groups, left, members, rng)], columns, rng.random(trial.shape) < share
            )
        mended = ~faulty(trial, strict)
        drawn[left[mended]], left = trial[mended], left[~mended]
    # What remains becomes a sound row of the nearest group, unless that would spoil the distribution.
    if len(left) <= max(MOST_REPLACED * len(drawn), 5):
        sound = members[~np.isin(members, left)]
        nearest = np.searchsorted(groups[sound], groups[left]) + rng.integers(-2, 3, len(left))
        drawn[np.ix_(left, free)] = drawn[np.ix_(sound[nearest.clip(0, len(sound) - 1)], free)]


def _nudge(
    rows: FloatArray,
    numbers: dict[int, FloatArray],
    units: FloatArray,
    reach: float,
    rng: np.random.Generator,
) -> None:
    """Move one number of each row among the sorted values of its column, by up to `reach` of the most."""
    chosen = rng.choice(list(numbers), len(rows))
    for j in np.unique(chosen):
        places, ordered = np.flatnonzero((chosen == j) & ~np.isnan(rows[:, j])), numbers[j]
        first, last = (np.searchsorted(ordered, rows[places, j], side) for side in ("left", "right"))
        ranks = rng.uniform(first, last) + reach * MOST_RANKS * len(ordered) * rng.uniform(-1, 1, len(places))
        # Turning back at the ends keeps the moves from piling up there.
        moved = ordered[(len(ordered) - 1 - abs(len(ordered) - 1 - abs(ranks))).astype(np.intp)]
        near = abs(moved - rows[places, j]) <= reach * MOST_UNITS * units[j]
        rows[places[near], j] = moved[near]


def _borrow(rows: FloatArray, others: FloatArray, columns: Columns, taken: np.ndarray) -> None:
    variables = columns.variables
    taken[:, variables.columns :] = taken[:, variables.gapped]
    taken[:, variables.kept] = False
    rows[taken] = others[taken]
