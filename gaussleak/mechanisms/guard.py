"""The guard for every mechanism that moves values by their label.

If data sit on a grid, or pile up on a few values, then moving each class by its own amount moves the grid
or the pile, and the new place names the class. Leakage figures for a continuous model then say nothing.
"""

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.numerics.arrays import FloatArray, Real

INSPECTED_ROWS = 5000
# Fewer values than this cannot show a grid or a pile; whole numbers are refused at any count.
FEWEST_TO_JUDGE = 10
MOST_REPEATED = 0.01
# Rounding finer than this share of the spread is blurred, at a cost below 1e-6 of the variance.
FINE_ROUNDING = 1e-4
BLUR_IN_STEPS = 10


def continuous(
    x: FloatArray, rng: np.random.Generator, *, allow_discrete: bool, moved: ArrayLike = True
) -> FloatArray:
    """Return `x`, of shape (rows,) or (rows, columns), in a state that is safe to move by label.

    Whole numbers, coarse grids and heavily repeated values are refused. Fine rounding, as from single
    precision or six printed decimals, would give the label away too, and is blurred by noise a few steps
    wide. Only the columns marked in `moved` count. `allow_discrete` returns `x` as it is.
    """
    if allow_discrete or x.size == 0:
        return x
    columns = x.reshape(len(x), -1)
    rows = np.linspace(0, len(x) - 1, min(len(x), INSPECTED_ROWS)).astype(int)
    steps = np.zeros(columns.shape[1])
    for column in np.flatnonzero(np.broadcast_to(moved, steps.shape)):
        values = columns[rows, column]
        steps[column] = max(_rounding_step(values), _lattice_step(values))
        if fault := _fault(values, steps[column]):
            subject = "x" if x.ndim == 1 else f"column {column} of x"
            raise ValueError(
                f"{subject} {fault}, so moving it by class would expose the label: the fractional part, or "
                "the new place of a common value, names the class. Use gaussleak.release for such data, or "
                "pass allow_discrete=True to accept the leak."
            )
    if not steps.any():
        return x
    return x + rng.normal(0, BLUR_IN_STEPS * steps, columns.shape).reshape(x.shape)


def last_bits(size: Real, spread: Real) -> Real:
    """The standard deviation of noise, added after a shift, that hides its trace in the last bits of a float.

    Subtracting near-equal floats leaves trailing zeros, and those would tell which shift was applied. `size`
    is the largest class mean, in absolute value, and `spread` the standard deviation within a class.
    """
    return 2.0**-46 * size + 2.0**-36 * spread


def _fault(values: FloatArray, step: float) -> str | None:
    """Why these values are not continuous, or None."""
    if np.all(values == np.round(values)):
        return "holds whole numbers"
    if len(values) < FEWEST_TO_JUDGE:
        return None
    if len(values) - len(np.unique(values)) > max(1, MOST_REPEATED * len(values)):
        return "has heavily repeated values"
    return "is rounded to a grid" if step > FINE_ROUNDING * values.std() else None


def _lattice_step(values: FloatArray) -> float:
    """The least gap between values if all gaps are multiples of it, as in rescaled whole numbers, or 0."""
    gaps = np.diff(np.unique(values))
    if len(gaps) < FEWEST_TO_JUDGE - 1:
        return 0.0
    multiples = gaps / gaps.min()
    # Floats this large are all whole, and say nothing.
    whole = (abs(multiples - np.round(multiples)) < 1e-3) & (multiples < 1e12)
    return float(gaps.min()) if whole.all() else 0.0


def _rounding_step(values: FloatArray) -> float:
    """The decimal or single-precision step that at least a fifth of the values are rounded to, or 0."""
    if len(values) < FEWEST_TO_JUDGE or not values.any():
        return 0.0
    size = np.quantile(abs(values[values != 0]), 0.8)
    with np.errstate(over="ignore"):
        single = np.all(values == values.astype(np.float32))
    tolerance = np.finfo(np.float32).eps if single else 4 * np.finfo(float).eps
    # Beyond these digits, an unrounded value would pass for a rounded one by chance.
    for step in 10.0 ** (np.floor(np.log10(size)) - np.arange(5 if single else 13)):
        scaled = values / step
        if np.mean(abs(scaled - np.round(scaled)) < tolerance * abs(scaled)) >= 0.2:
            return float(step)
    return float(size * tolerance) if single else 0.0
