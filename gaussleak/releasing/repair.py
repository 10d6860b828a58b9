"""Changing the few decoded rows that break a rule, or that copy a real person's row."""

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing import marginals
from gaussleak.releasing.columns import Columns

# The first tries move one number by a few ranks, and the next ones take values from another row of the group.
NUDGES, BORROWINGS = 40, 16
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
        values = np.nan_to_num(rows[:, self.changed], nan=np.inf) + 0.0
        return pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy()

    def owners(self, rows: FloatArray) -> IntArray:
        return self.counts[self.rows.get_indexer(self.hashes(rows))]


def repair(
    drawn: FloatArray,
    groups: IntArray,
    columns: Columns,
    copies: Copies,
    group_size: int,
    rng: np.random.Generator,
) -> None:
    """Mend `drawn` in place.

    No row may equal one that a single person has. Rows that several have are avoided too, from the rarest, until
    released rows meet real ones less often than new people's would.
    """
    owners, fresh = copies.owners(drawn), copies.fresh_share
    allowed = fresh - 0.1 * fresh * (1 - fresh)
    avoided = next(
        (most for most in range(1, group_size) if np.mean(owners > most) <= allowed), group_size - 1
    )

    def faulty(rows: FloatArray) -> np.ndarray:
        owners = copies.owners(rows)
        return columns.rules.broken(rows) | ((owners > 0) & (owners <= avoided))

    left = np.flatnonzero(faulty(drawn))
    free, levels = np.array(columns.variables.drawn), columns.variables.levels
    numbers = {j: np.sort(drawn[~np.isnan(drawn[:, j]), j]) for j in free if not levels[j] and len(left)}
    sizes, members = np.bincount(groups), np.argsort(groups, kind="stable")
    for turn in range(0 if numbers else NUDGES, NUDGES + BORROWINGS):
        if not len(left):
            return
        trial = drawn[left]
        if turn < NUDGES:
            _nudge(trial, numbers, columns.variables.units, (turn + 1) / NUDGES, rng)
        else:
            others = members[(sizes.cumsum() - sizes)[groups[left]] + rng.integers(sizes[groups[left]])]
            _borrow(trial, drawn[others], columns, rng.random(trial.shape) < (turn + 1 - NUDGES) / BORROWINGS)
        mended = ~faulty(trial)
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
