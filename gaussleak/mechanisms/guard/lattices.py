"""A test for a grid that lies across the columns, as whole numbers do after a rotation or whitening.

If a mix of the columns is on a grid, its values in a few rows are a vector of whole numbers that lies in the
span of those rows' columns. Lattice reduction finds such a vector, and the other rows judge the mix.
"""

from collections.abc import Iterator

import numpy as np

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.guard.evidence import Finding, strongest

MOST_COLUMNS = 40
SPARE_ROWS, JUDGED_ROWS = 8, 200
# Each stage weighs the distance from the span this many times more.
GROWTH, MOST_STAGES, MOST_ROUNDS = 8, 14, 30
# For each row, reduction may miss the shortest vector by this factor.
SHORTFALL = 1.04


def lattice(groups: list[FloatArray], blur: float) -> Finding:
    """Look for a grid that `blur` would not hide, in each class's shuffled rows."""
    rows = max(groups, key=len)[:JUDGED_ROWS]
    learned = 2 * rows.shape[1] + SPARE_ROWS
    if rows.shape[1] > MOST_COLUMNS or len(rows) < learned + SPARE_ROWS:
        return Finding(1.0, "")
    mixes = np.hstack(list(_mixes(rows[1 : learned + 1] - rows[0], 1 / blur)))
    spreads = np.std(rows[: learned + 1] @ mixes, axis=0)
    # Under the model, a mix that spreads over a few steps has a uniform phase. Multiples keep a true grid.
    values = rows[learned + 1 :] @ mixes * np.ceil(2 / np.maximum(spreads, 1e-3))
    power = abs(np.exp(2j * np.pi * values).sum(axis=0)) ** 2 / len(values)
    power = np.maximum(power * (spreads > 1e-3) * (spreads < 1 / blur), 1)
    return strongest(power * np.exp(1 - power), lambda _: "a mix of the columns of x is rounded to a grid")


def _mixes(steps: FloatArray, largest: float) -> Iterator[FloatArray]:
    """Mixes of the columns that are ever nearer to whole numbers in these rows, up to about that size."""
    n, columns = steps.shape
    across, inverse = np.linalg.svd(steps)[0][:, columns:].T, np.linalg.pinv(steps)
    whole = np.eye(n)
    for stage in range(1, MOST_STAGES + 1):
        for _ in range(MOST_ROUNDS):
            change = _reduction(np.r_[whole, float(GROWTH) ** stage * across @ whole])
            whole = whole @ change
            if np.count_nonzero(change) == n:
                break
        yield inverse @ whole[:, :2]
        if whole[:, 0].std() > largest * SHORTFALL**n:
            return


def _reduction(basis: FloatArray) -> FloatArray:
    """A change to a shorter basis: a round of Lenstra, Lenstra and Lovász's method with deep insertions."""
    n = basis.shape[1]
    order, factors, gram = np.zeros(n, np.intp), np.zeros((n, n)), basis.T @ basis
    for i in range(n):  # Gram-Schmidt, with the shortest remainder first
        order[i] = first = gram.diagonal().argmin()
        gram[first, order[:i]] = 0
        factors[i] = gram[first] / gram[first, first]
        gram -= factors[i, :, None] * gram[first]
        gram[first, first] = np.inf
    both = np.r_[np.eye(n), factors][:, order]
    for i in range(n - 2, -1, -1):
        both[:, i + 1 :] -= both[:, i, None] * both[n + i, i + 1 :].round()
    return both[:n]
