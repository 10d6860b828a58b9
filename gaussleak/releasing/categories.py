"""Drawing a categorical variable near the groups' own shares, with the table's two-way counts.

This is entropic optimal transport under several marginal constraints, solved by iterative proportional
fitting.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.certificate import crosstab
from gaussleak.releasing.points import Singles

# The fit starts at this temperature, which is then halved for each further stage.
TEMPERATURE = 0.2
SWEEPS = (4, 5, 6, 12)
# A two-way count may differ from the real one by this many standard errors.
SLACK = 1.0
MOST_GAIN = 10
TINY = 1e-18


@dataclass(frozen=True, eq=False)
class Margin:
    """An earlier variable's `real` and `drawn` codes, and `forbidden[its code, category]`, if any."""

    real: IntArray
    drawn: IntArray
    forbidden: np.ndarray | None = None


def draw_categories(
    shares: Singles,
    real: IntArray,
    groups: IntArray,
    margins: list[Margin],
    noise: float,
    rng: np.random.Generator,
) -> IntArray:
    """A category for each row, given `shares[group, category]`. `real` codes past those are never drawn.

    `noise` multiplies the temperature.
    """
    patterns = groups
    for margin in margins:
        patterns = pd.factorize(patterns * (margin.drawn.max() + 1) + margin.drawn)[0]
    _, first, patterns, sizes = np.unique(
        patterns, return_index=True, return_inverse=True, return_counts=True
    )
    if not (real < (levels := shares.shape[1])).any():
        return np.zeros_like(real)
    tables = [_Table(margin, real, levels, first) for margin in margins]
    totals = np.bincount(real, minlength=levels)[:levels] * len(real) / np.count_nonzero(real < levels)
    odds = np.exp(shares[groups[first]] / np.float32(TEMPERATURE * noise))
    for stage, sweeps in enumerate(SWEEPS):
        if stage:
            odds = np.square(odds / odds.max(axis=1, keepdims=True))
            for table in tables:
                table.factors **= 2
        for _ in range(sweeps):
            for table in tables:
                table.fit(odds, sizes)
            _fit_totals(odds, sizes, totals)
    for _ in range(SWEEPS[0]):
        _fit_totals(odds, sizes, totals)
    return _rounded(odds, patterns, sizes, rng)


class _Table:
    """The counts wanted for each code of a margin and each category, and the factors that give them."""

    def __init__(self, margin: Margin, real: IntArray, levels: int, first: IntArray) -> None:
        size = max(margin.real.max(), margin.drawn.max()) + 1
        counts = crosstab(margin.real, real, (size, levels + 1))[:, :levels]
        known, drawn = counts.sum(axis=1, keepdims=True), np.bincount(margin.drawn, minlength=size)[:, None]
        wanted, total = counts * drawn / np.maximum(known, 1), counts.sum()
        by_code, by_category = known / total, counts.sum(axis=0) / total
        error = SLACK * np.sqrt(total * by_code * (1 - by_code) * by_category * (1 - by_category))
        self.low = np.maximum(wanted - error, wanted / 2)
        self.high = np.where(known > 0, wanted + np.minimum(error, wanted + 1), np.inf)
        if margin.forbidden is not None:
            self.high[margin.forbidden[:size, :levels]] = 0
        self.codes, self.factors = margin.drawn[first], np.ones(counts.shape)
        ones = np.ones(len(first), dtype=np.float32)
        self.members = csr_array((ones, (self.codes, np.arange(len(first)))), shape=(size, len(first)))

    def fit(self, odds: Singles, sizes: IntArray) -> None:
        """Scale `odds[pattern, category]` just enough to bring the counts within their bounds."""
        _normalise(odds, sizes)
        counts = self.members @ odds + TINY
        step = ((counts / self.factors).clip(self.low, self.high) / counts).clip(1e-4, 1e4)
        self.factors = (self.factors * step).clip(1e-60, 1e60)
        odds *= step.astype(np.float32).take(self.codes, axis=0)


def _fit_totals(odds: Singles, sizes: IntArray, totals: FloatArray) -> None:
    """A damped Newton step. Plain scaling crawls here, since most patterns have settled on a category."""
    _normalise(odds, sizes)
    counts = np.ones(len(odds), dtype=np.float32) @ odds + TINY
    variances = counts - (1 / sizes).astype(np.float32) @ np.square(odds)
    gains = (0.5 * counts / np.maximum(variances, TINY)).clip(1, MOST_GAIN)
    odds *= np.exp((gains * np.log(totals / counts + TINY)).clip(-3, 3)).astype(np.float32)


def _normalise(odds: Singles, sizes: IntArray) -> None:
    """Make each pattern's odds add up to its number of rows."""
    np.maximum(odds, TINY, out=odds)
    odds *= (sizes.astype(np.float32) / (odds @ np.ones(odds.shape[1], dtype=np.float32)))[:, None]


def _rounded(odds: Singles, patterns: IntArray, sizes: IntArray, rng: np.random.Generator) -> IntArray:
    """Whole counts from the odds by systematic sampling, one category at a time, from the rarest."""
    left, values = odds.astype(float) + TINY, np.zeros(len(patterns), dtype=np.intp)
    by_size = np.argsort(-left.sum(axis=0), kind="stable")
    left = left[:, by_size].T
    chances = left / left.cumsum(axis=0)
    open_rows, counts = sizes.copy(), np.zeros(left.shape, dtype=np.intp)
    for place in range(len(left) - 1, 0, -1):
        reached = np.floor((open_rows * chances[place]).cumsum() + rng.random()).astype(np.intp)
        counts[place] = np.minimum(np.diff(reached, prepend=0), open_rows)
        open_rows -= counts[place]
    counts[0] = open_rows
    shuffled = rng.permutation(len(patterns))
    slots = shuffled[np.argsort(patterns[shuffled], kind="stable")]
    values[slots] = np.repeat(np.tile(by_size, len(sizes)), counts.T.ravel())
    return values
