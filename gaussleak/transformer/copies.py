"""Telling copies of a person from people who happen to be alike.

Copies fall on both sides of the split, where they make the certificate too low.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gaussleak.inputs.arrays import IntArray

# Copies are refused from this share of the rows, if they are this many times as common as chance makes them.
LEAST_SHARE = 0.05
LEAST_RATIO = 5
SHUFFLED_COLUMNS = 2


def check_copies(table: pd.DataFrame, labels: IntArray) -> None:
    """Refuse a table with far more repeated rows than it has when its most varied columns are shuffled.

    The shuffle stays within classes, and leaves the other columns tied to each other as they were.
    """
    rng = np.random.default_rng(0)  # a table gets the same answer every time
    # Sums of these marks, which wrap around, are equal just where the rows are.
    marks = [_marks(column, rng) for _, column in table.items()]
    rows = sum(marks, _marks(pd.Series(labels), rng))
    repeated = pd.Index(rows).duplicated()
    if repeated.mean() < LEAST_SHARE:
        return
    by_class = np.argsort(labels, kind="stable")
    for varied in sorted(marks, key=lambda mark: -len(pd.unique(mark)))[:SHUFFLED_COLUMNS]:
        rows[by_class] += varied[np.lexsort((rng.random(len(rows)), labels))] - varied[by_class]
    if repeated.sum() > LEAST_RATIO * (pd.Index(rows).duplicated().sum() + 2):
        raise ValueError(
            f"{repeated.sum():,} of the {len(rows):,} labelled rows repeat an earlier one, far more than "
            "chance explains, and copies of a person would make the certificate too low. Keep one row for "
            "each person, or name the column that says who they are (person=, --person). If these "
            "are all different people, say so (allow_copies=True, --allow-copies)."
        )


def _marks(column: pd.Series, rng: np.random.Generator) -> NDArray[np.uint64]:
    """A random number for each row, the same where the values are."""
    codes, values = pd.factorize(column)
    return rng.integers(2**64, size=len(values) + 1, dtype=np.uint64)[codes]
