"""The values that a column may be released as: they have its distribution, and are nobody's own."""

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables.encoding import MOST_LEVELS, Number

# An outlier lies past the `fewest`-th most extreme value by this many times that value's distance from the
# median.
FENCE = 3
# Rare values go to the nearest common one if they are at most this share of the rows, and doing so changes
# the distribution function and the variance by no more than these shares.
RARE_SHARE, LARGEST_SHIFT, LARGEST_LOSS = 0.1, 0.005, 0.05
# A value that meets someone's own moves up to this many steps of the grid, if that is under 1% of the spread.
SIDESTEPS = 3


def owners(values: np.ndarray, people: IntArray | None) -> IntArray:
    """For each row, how many people have its value. Without `people`, each row is a person."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if people is not None:
        counts = np.bincount(np.unique(people * len(counts) + codes) % len(counts))
    return counts[codes]


def without_outliers(values: FloatArray, common: np.ndarray, fewest: int) -> FloatArray:
    """The values, with each rare one that lies far outside the rest brought in to their edge."""
    ordered = np.sort(values)
    depth = min(fewest, (len(values) + 3) // 4)
    low, middle, high = ordered[[depth - 1, len(values) // 2, -depth]]
    reach = FENCE * max(high - middle, middle - low)
    outside = ~common & ((values < low - reach) | (values > high + reach))
    return np.where(outside, values.clip(low, high), values)


def stand_ins(
    values: FloatArray, common: np.ndarray, column: Number, fewest: int, rng: np.random.Generator
) -> FloatArray:
    """A releasable value near each of `values`. The `common` ones stay, and the rest are interpolated."""
    rare = np.flatnonzero(~common)
    if not len(rare):
        return values
    if common.any():
        snapped = nearest(np.unique(values[common]), values)
        if len(rare) < fewest or _harmless(values, snapped, len(rare), fewest):
            return snapped
    rare = rare[np.lexsort((rng.random(len(rare)), values[rare]))]
    smoothed = values.copy()
    smoothed[rare] = _sidestep(column.round(_interpolated(values[rare], fewest, rng)), values[rare], column)
    return smoothed


def nearest(levels: FloatArray, values: FloatArray) -> FloatArray:
    return levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values)]


def _harmless(values: FloatArray, snapped: FloatArray, moved: int, fewest: int) -> bool:
    codes = len(np.unique(values)) <= MOST_LEVELS
    span = np.ptp(values)
    return bool(
        kolmogorov_smirnov(values, snapped) <= max(LARGEST_SHIFT, (1 + codes) * fewest / len(values))
        and (
            codes
            or (
                moved <= RARE_SHARE * len(values)
                and np.mean(np.square((snapped - values) / span)) <= LARGEST_LOSS * np.var(values / span)
            )
        )
    )


def _interpolated(ordered: FloatArray, fewest: int, rng: np.random.Generator) -> FloatArray:
    """A draw at each rank from a quantile function that runs through the means of `fewest` values or more."""
    edges = np.linspace(0, len(ordered), max(1, len(ordered) // fewest) + 1).astype(int)
    means = np.add.reduceat(ordered, edges[:-1]) / np.diff(edges)
    # Each tail mirrors the inner half of its block, and stops short of the extreme value.
    low = max(2 * means[0] - ordered[edges[1] - 1], (2 * ordered[0] + means[0]) / 3)
    high = min(2 * means[-1] - ordered[edges[-2]], (2 * ordered[-1] + means[-1]) / 3)
    ranks = np.r_[0, (edges[:-1] + edges[1:]) / 2, len(ordered)]
    return np.interp(np.arange(len(ordered)) + rng.random(len(ordered)), ranks, np.r_[low, means, high])


def _sidestep(drawn: FloatArray, held: FloatArray, column: Number) -> FloatArray:
    """Step off the sorted values that are `held`, where the grid is so fine that no analysis would notice."""
    if not column.grid or SIDESTEPS / column.grid > 0.01 * held.std():
        return drawn
    result = drawn.copy()
    for steps in (sign * size for size in range(1, SIDESTEPS + 1) for sign in (1, -1)):
        met = np.flatnonzero(np.isin(result, held))
        result[met] = column.round(drawn[met] + steps / column.grid).clip(held[0], held[-1])
    return result


def kolmogorov_smirnov(first: FloatArray, second: FloatArray) -> float:
    """The largest distance between two samples' distribution functions."""
    first, second = np.sort(first), np.sort(second)
    both = np.r_[first, second]
    one, other = (np.searchsorted(sample, both, side="right") / len(sample) for sample in (first, second))
    return float(abs(one - other).max())
