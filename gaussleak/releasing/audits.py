"""Fresh attackers on a table before and after its release."""

import numpy as np
import pandas as pd

from gaussleak.auditing import AuditReport, audit
from gaussleak.auditing.ranking import Ranking
from gaussleak.auditing.rows import mostly_common
from gaussleak.inputs.arrays import IntArray

# With fewer rows in a class, an audit has nothing to learn from or to score.
FEWEST_OF_A_CLASS = 10
MOST_ROWS = 100_000


def can_audit(codes: IntArray) -> bool:
    counts = np.bincount(codes)
    return bool(np.count_nonzero(counts >= FEWEST_OF_A_CLASS) >= 2 and mostly_common(counts))


def audit_raw(
    table: pd.DataFrame, codes: IntArray, people: IntArray | None, columns: Ranking, rng: np.random.Generator
) -> AuditReport | None:
    if not can_audit(codes):
        return None
    person = False if people is None else people
    return audit(table, codes, person=person, columns=columns, max_rows=MOST_ROWS, rng=rng)


def audit_released(
    table: pd.DataFrame, codes: IntArray, groups: IntArray, columns: Ranking, rng: np.random.Generator
) -> AuditReport | None:
    """The attackers learn from half of the groups, and are scored on the others.

    A group's counts are fixed, so what they learnt from some of its members would mislead them on the rest.
    """
    if not can_audit(codes):
        return None
    test = second_half(groups, rng)
    split = all(np.count_nonzero(np.bincount(codes[side], minlength=1) >= 2) >= 2 for side in (test, ~test))
    scored = test if split else None
    return audit(table, codes, person=False, test=scored, columns=columns, max_rows=MOST_ROWS, rng=rng)


def second_half(groups: IntArray, rng: np.random.Generator) -> np.ndarray:
    """A mask of the rows in a random half of the groups, or of half of the rows if there is one group."""
    units = groups if groups.any() else np.arange(len(groups))
    return (rng.permutation(units.max() + 1) % 2 == 1)[units]
