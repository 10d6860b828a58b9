"""How widely to blur. The rule is the same for all data: wider than any grid that the batch could conceal.

A grid of step h, in units of the spread, makes about one pair of rows in 4/h repeat a value. So a batch with
many pairs shows all but the finest grids, and Gaussian noise of half a step erases a grid.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.mechanisms.guard.evidence import column_name, refusal
from gaussleak.models.base import ContinuousModel

# The blur that a batch needs, as a share of the spread, is this over the number of pairs within a class.
BLUR_TIMES_PAIRS = 100
# The tests read a random sample of the rows, split evenly among the classes.
INSPECTED_ROWS = 2**17
# A small batch can conceal a noisy grid, so the blur always costs as much as moving this many more rows.
COST_IN_ROWS = 1.5
# As shares of the distortion: the least cost where a grid may lie across columns, and the most in any case.
JOINT_COST, MOST_COST = 1e-3, 1e-2
# A wide blur would only smear a pile of equal values, so the tests look this closely all the same.
FINEST_SOUGHT = 1e-3
# Noise this many times wider than a column's move hides the move itself, grid or no grid.
BLUR_IN_MOVES = 100

# Without a model: the rows that are read, the range of the blur, and the most repeats that pass.
MODEL_FREE_ROWS = 2000
NARROWEST, WIDEST = 1e-4, 1e-2
MOST_REPEATED = 0.01


def blur_shares(
    model: ContinuousModel, reach: Real, distortion: float, codes: IntArray
) -> tuple[FloatArray, FloatArray]:
    """As shares of each column's spread: the scale down to which grids are sought, and the blur.

    `reach` bounds how far each column moves by class. A batch whose blur would cost too much is refused.
    """
    spreads, counts = model._spreads, np.bincount(codes)
    counts = np.minimum(counts, INSPECTED_ROWS // np.count_nonzero(counts))
    needed, units = min(2 * BLUR_TIMES_PAIRS / np.sum(counts**2), 1), np.where(spreads > 0, spreads, np.inf)
    cost = distortion * max(COST_IN_ROWS / len(codes), JOINT_COST * (len(spreads) > 1))
    usual = np.minimum(np.sqrt(cost / len(spreads)) / units, model._widest_blur)
    scales = np.maximum(needed, np.minimum(usual, FINEST_SOUGHT))
    shares = np.minimum(np.maximum(needed, usual), BLUR_IN_MOVES * np.where(spreads > 0, reach, 0) / units)
    if np.sum((shares * spreads) ** 2) > MOST_COST * distortion and len(codes) < INSPECTED_ROWS:
        raise refusal(
            f"x has {len(codes)} rows, too few to rule out a grid: a blur wide enough to hide one would add "
            f"over {MOST_COST:.0%} to so small a distortion. Pass more rows at once, or allow more distortion"
        )
    return scales, shares


def last_bits(size: Real, spread: Real) -> Real:
    """The standard deviation of noise, added after a shift, that hides its trace in the last bits of a float.

    Subtracting near-equal floats leaves trailing zeros, and those would tell which shift was applied. `size`
    is the largest class mean, in absolute value, and `spread` the standard deviation within a class.
    """
    return 2.0**-46 * size + 2.0**-36 * spread


def check_not_whole(x: FloatArray, judged: ArrayLike) -> None:
    """Refuse a `judged` column of whole numbers."""
    sample = x.reshape(len(x), -1)[:: 1 + len(x) // MODEL_FREE_ROWS]
    if (whole := np.all(sample == np.round(sample), axis=0) & judged).any():
        raise refusal(_exposed(x, whole, "holds whole numbers"))


def continuous(
    x: FloatArray,
    rng: np.random.Generator,
    *,
    allow_discrete: bool,
    moved: ArrayLike = True,
    spread: ArrayLike = 0.0,
) -> FloatArray:
    """Return `x`, of shape (rows,) or (rows, columns), made safe to move by label without a model.

    Whole numbers, repeated values and clumps are refused. The rest is blurred, by 1e-2 of the spread up to
    200 rows and by 1e-4 from 2,000 rows. Fewer than 200 rows can conceal a coarser grid, so check a larger
    batch of the same data first.

    Only the columns marked in `moved` count. `spread` is each column's standard deviation, if it is known.
    `allow_discrete` returns `x` as it is.
    """
    if checks.flag("allow_discrete", allow_discrete) or x.size == 0 or not np.any(moved):
        return x
    columns = x.reshape(len(x), -1)
    sample = rng.choice(columns, min(len(x), MODEL_FREE_ROWS), replace=False)
    share = np.clip(4 * BLUR_TIMES_PAIRS / len(sample) ** 2, NARROWEST, WIDEST)
    blurs = share * np.where(np.greater(spread, 0), spread, sample.std(axis=0)) * moved
    repeats = np.sum(np.diff(np.sort(sample, axis=0), axis=0) == 0, axis=0)
    jittered = sample + rng.standard_normal(sample.shape) * blurs / 16
    faults = {
        "holds whole numbers": np.all(sample == np.round(sample), axis=0),
        "has heavily repeated values": repeats > max(3, MOST_REPEATED * len(sample)),
        "is rounded to a grid": np.any([_clumped(jittered[::step]) for step in (1, 4, 16)], axis=0),
    }
    for fault, found in faults.items():
        if (found := found & moved).any():
            raise ValueError(
                f"{_exposed(x, found, fault)}. Use gaussleak.release for such data, or pass "
                "allow_discrete=True to accept the leak."
            )
    return x + (rng.standard_normal(columns.shape) * blurs).reshape(x.shape)


def _clumped(columns: FloatArray) -> np.ndarray:
    """Which columns have too many gaps that are tiny beside the next. Their ratio should be uniform."""
    gaps = np.diff(np.sort(columns, axis=0), axis=0)
    first, second = gaps[:-1:2], gaps[1::2]
    odds = np.array([30, 300, 3000])[:, None]
    uneven = np.sum(np.minimum(first, second) * 2 * odds[:, None] < first + second, axis=1)
    return np.any(bdtrc(uneven - 1, len(first), 1 / odds) < 1e-8 / columns.shape[1], axis=0)


def _exposed(x: FloatArray, found: np.ndarray, fault: str) -> str:
    return (
        f"{column_name(x, int(found.argmax()))} {fault}, so moving it by class would expose the label: the "
        "fractional part, or the new place of a common value, names the class"
    )
