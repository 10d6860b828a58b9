"""The guard for every mechanism that moves values by their label.

If data sit on a grid, or pile up on a few values, then moving each class by its own amount moves the grid
or the pile, and the new place names the class. Leakage figures for a continuous model then say nothing.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exp10

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Real

INSPECTED_ROWS = 5000
VALUES_FOR_DIGITS = 500
# Fewer values than this cannot show a pile or a rescaled grid.
FEWEST_TO_JUDGE = 10
MOST_REPEATED = 0.01
# As shares of the spread: the coarsest grid that is accepted, and the widest blur.
FINE_ROUNDING = 1e-4
WIDEST_BLUR = 1e-2
BLUR_IN_STEPS = 5
# The search for a rescaled grid: its finest step as a share of the spread, and how many steps it tries.
FINEST_GRID = 1e-10
COARSE_TRIES, TRANSFORM_TRIES, FINE_TRIES = 1000, 100_000, 1_000_000
# These undo logarithms, square roots and arcsinh.
USUAL_INVERSES: tuple[Callable[[FloatArray], FloatArray], ...] = (np.exp, np.exp2, exp10, np.square, np.sinh)


def continuous(
    x: FloatArray,
    rng: np.random.Generator,
    *,
    allow_discrete: bool,
    moved: ArrayLike = True,
    spread: ArrayLike = 0.0,
) -> FloatArray:
    """Return `x`, of shape (rows,) or (rows, columns), in a state that is safe to move by label.

    Whole numbers, coarse grids and heavily repeated values are refused. A fine grid would give the label away
    too, so other data are blurred, by noise a few times wider than any grid that they could be on. That adds
    about 1e-10 of the variance to the distortion from 5,000 rows up, and never more than 1e-4. A vector is
    searched for a grid first. If it shows none, only digits past the search's reach are blurred (about the
    ninth at 100 values, the eleventh at 1,000), so that a shift of it is just a shift.

    Only the columns marked in `moved` count. `spread` is each column's standard deviation within a class, if
    a model gives one. `allow_discrete` returns `x` as it is.
    """
    if checks.flag("allow_discrete", allow_discrete) or x.size == 0 or not np.any(moved):
        return x
    columns = x.reshape(len(x), -1)
    inspected = columns[np.linspace(0, len(x) - 1, min(len(x), INSPECTED_ROWS)).astype(int)]
    blurs = np.zeros(columns.shape[1])
    spreads = np.where(np.greater(spread, 0), spread, inspected.std(axis=0))
    for column in np.flatnonzero(np.broadcast_to(moved, blurs.shape)):
        values = np.sort(inspected[:, column])
        gaps = np.sort(np.diff(values))
        step = max(_rounding_step(values), _lattice_step(values, COARSE_TRIES))
        if fault := _fault(values, gaps, coarse=step > FINE_ROUNDING * spreads[column] > 0):
            subject = "x" if x.ndim == 1 else f"column {column} of x"
            raise ValueError(
                f"{subject} {fault}, so moving it by class would expose the label: the fractional part, or "
                "the new place of a common value, names the class. Use gaussleak.release for such data, or "
                "pass allow_discrete=True to accept the leak."
            )
        if x.ndim == 1 and not step and _shows_no_grid(values, gaps):
            step = gaps[0] / FINE_TRIES
        else:
            step = max(step, _hidden_step(gaps))
        blurs[column] = min(BLUR_IN_STEPS * step, WIDEST_BLUR * spreads[column])
    return x + (rng.standard_normal(columns.shape) * blurs).reshape(x.shape)


def last_bits(size: Real, spread: Real) -> Real:
    """The standard deviation of noise, added after a shift, that hides its trace in the last bits of a float.

    Subtracting near-equal floats leaves trailing zeros, and those would tell which shift was applied. `size`
    is the largest class mean, in absolute value, and `spread` the standard deviation within a class.
    """
    return 2.0**-46 * size + 2.0**-36 * spread


def _fault(values: FloatArray, gaps: FloatArray, coarse: bool) -> str | None:
    """Why these values are not continuous, or None."""
    if np.all(values == np.round(values)):
        return "holds whole numbers"
    if len(values) >= FEWEST_TO_JUDGE and np.sum(gaps == 0) > max(1, MOST_REPEATED * len(values)):
        return "has heavily repeated values"
    return "is rounded to a grid" if coarse else None


def _hidden_step(gaps: FloatArray) -> float:
    """The step of the coarsest grid that values with these sorted gaps could be on.

    No even grid is coarser than the least gap above 0. An uneven one, such as floats or their logarithms, has
    about two gaps of a typical step for each repeat.
    """
    rank = 3 * (np.count_nonzero(gaps == 0) + 1)
    return float(gaps[rank]) if rank < len(gaps) else np.inf


def _lattice_step(values: FloatArray, tries: int) -> float:
    """The step of an even grid that most of the least gaps between sorted values are multiples of, or 0."""
    gaps = np.diff(values)
    gaps = np.sort(gaps[gaps > 0])[: FEWEST_TO_JUDGE - 1]
    low, high = values[len(values) // 4], values[3 * len(values) // 4]
    if len(gaps) < FEWEST_TO_JUDGE - 1 or not 0 < high - low < np.inf:
        return 0.0
    finest = max(FINEST_GRID * (high - low), 1e-13 * max(-low, high))  # doubles have a grid of their own
    steps = gaps[0] / np.arange(1, 1 + int(min(tries, gaps[0] / finest)))
    # Two gaps may miss, as single precision is finer near 0.
    misses = np.zeros(len(steps), dtype=np.int8)
    for gap in gaps[1:]:
        multiples = gap / steps
        misses += (abs(multiples - np.round(multiples)) > 2e-3) | (multiples > 1e12)
        steps, misses = steps[misses <= 2], misses[misses <= 2]
    return float(steps[0]) if len(steps) else 0.0


def _shows_no_grid(values: FloatArray, gaps: FloatArray) -> bool:
    """Whether sorted values are enough to judge, all differ, and are no usual transform of rounded ones."""
    if len(values) < FEWEST_TO_JUDGE or gaps[0] == 0:
        return False
    with np.errstate(all="ignore"):
        undone = (_lattice_step(np.sort(undo(values)), TRANSFORM_TRIES) for undo in USUAL_INVERSES)
        return not (_lattice_step(values, FINE_TRIES) or any(undone))


def _rounding_step(values: FloatArray) -> float:
    """The decimal or single-precision step that at least a fifth of the values are rounded to, or 0."""
    sizes = np.sort(abs(values[values != 0]))
    if not sizes.size:
        return 0.0
    size = sizes[int(0.8 * len(sizes))]
    with np.errstate(over="ignore"):
        single = len(values) >= FEWEST_TO_JUDGE and np.all(values == values.astype(np.float32))
    tolerance = np.finfo(np.float32).eps if single else 4 * np.finfo(float).eps
    # Beyond these digits, an unrounded value would pass for a rounded one by chance.
    steps = 10.0 ** (np.floor(np.log10(size)) - np.arange(5 if single else 10))
    scaled = values[:: 1 + len(values) // VALUES_FOR_DIGITS] / steps[:, None]
    rounded = np.mean(abs(scaled - np.round(scaled)) < tolerance * abs(scaled), axis=1) >= 0.2
    if rounded.any():
        return float(steps[rounded][0])
    return float(size * tolerance) if single else 0.0
