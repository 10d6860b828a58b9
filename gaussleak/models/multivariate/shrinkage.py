"""Class means and a covariance whose implied leakage holds on fresh rows.

With many columns, the plain estimates separate any labels perfectly. Here every row is scored by the model
fitted without it, which one eigendecomposition gives in closed form (Sherman-Morrison), and three things are
set from those scores: the shrinkage of the correlations, that of the gap, and the spread along the gap.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from gaussleak.inputs.arrays import FloatArray, IntArray

# Candidate weights of the identity matrix, beside a weight of 1 for the sample correlations.
RIDGES = np.geomspace(1e-10, 1e4, 43)
# A gap is half believed when its log likelihood ratio against no gap reaches this.
DOUBT = 3.0
# A relation between columns is exact if it leaves this share of the variance, with this many rows to spare.
EXACT, SPARE_ROWS = 1e-13, 5


def estimate(x: FloatArray, c: IntArray) -> tuple[tuple[FloatArray, ...], tuple[FloatArray, ...]]:
    """The shrunk and the plain mu0, mu1 and cov, for checked rows with at least two of each class."""
    # Measuring from a row of the class leaves a constant column with residuals of exactly 0.
    origins = x[[np.argmin(c), np.argmax(c)]]
    residuals = x - origins[c]
    offsets = np.array([residuals[c == label].mean(axis=0) for label in (0, 1)])
    residuals -= offsets[c]
    mu0, mu1 = origins + offsets
    pooled = residuals.T @ residuals / (len(x) - 2)
    sigmas = np.sqrt(pooled.diagonal())
    cov, dropped = np.zeros((len(sigmas), len(sigmas))), np.zeros_like(sigmas)
    if (varying := sigmas > 0).any():
        units = sigmas[varying]
        residuals, gap = residuals[:, varying] / units, (mu1 - mu0)[varying] / units
        span = _span(residuals)
        correlations, kept = _LeaveOneOut(residuals @ span, gap @ span, c).shrunk()
        cov[np.ix_(varying, varying)] = span @ correlations @ span.T * np.outer(units, units)
        dropped[varying] = (1 - kept) * (span @ (gap @ span)) * units
    centre = mu0 + c.mean() * dropped
    return (centre, centre + ((mu1 - mu0) - dropped), cov), (mu0, mu1, pooled)


def _principal_axes(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The eigenvalues and eigenvectors of rowsᵀ·rows, no more of them than there are rows."""
    if len(rows) < rows.shape[1]:
        axes, roots, _ = np.linalg.svd(rows.T, full_matrices=False)
        return roots**2, axes
    values, axes = np.linalg.eigh(rows.T @ rows)
    return np.maximum(values, 0), axes


def _span(residuals: FloatArray) -> FloatArray | csr_array:
    """An orthonormal basis of the directions that the exact linear relations between columns leave free.

    Shrinking must keep those relations: a shift that broke one would name the class of every row.
    """
    values, axes = _principal_axes(residuals)
    free, columns = values > EXACT * values.max(), np.arange(residuals.shape[1])
    if free.sum() < len(columns) and free.sum() + SPARE_ROWS <= len({row.tobytes() for row in residuals}):
        return axes[:, free]
    # Too few rows satisfy many relations by chance, so only proportional columns count.
    correlations = residuals.T @ residuals / (len(residuals) - 2)
    original = np.argmax(abs(correlations) > 1 - EXACT, axis=1)
    _, group, sizes = np.unique(original, return_inverse=True, return_counts=True)
    return csr_array((np.sign(correlations[columns, original]) / np.sqrt(sizes[group]), (columns, group)))


@dataclass(frozen=True)
class _LeaveOneOut:
    """Residuals from the class means and the gap between them, both standardised, and the labels."""

    residuals: FloatArray
    gap: FloatArray
    c: IntArray

    @property
    def _freedom(self) -> int:
        return len(self.c) - 2

    @cached_property
    def _stretch(self) -> FloatArray:
        """How much farther each row lies from its class's mean once it is left out of it."""
        sizes = np.bincount(self.c)
        return (sizes / (sizes - 1))[self.c]

    @cached_property
    def _spectrum(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The scatter's eigenvalues, with the rows and the gap along its axes."""
        values, axes = _principal_axes(self.residuals)
        return values, self.residuals @ axes, self.gap @ axes

    def _best_ridge(self) -> float:
        """The ridge on the scatter under which the rows left out are likeliest."""
        (values, rows, _), ridges, columns = self._spectrum, RIDGES * self._freedom, len(self.gap)
        widened, weight = values[:, None] + ridges, self._freedom - 1 + ridges
        unexplained = np.maximum(1 - self._stretch[:, None] * (rows**2 @ (1 / widened)), 1e-15)
        log_det = (
            np.log(widened).sum(axis=0) + (columns - len(values)) * np.log(ridges) - columns * np.log(weight)
        )
        return ridges[
            np.argmin(log_det + (np.log(unexplained) + weight * (1 / unexplained - 1)).mean(axis=0))
        ]

    def _scores(self, ridge: float) -> tuple[FloatArray, float]:
        """Each row's log likelihood ratio under the model without it, and the full model's d²."""
        (values, rows, gap), sign, stretch = self._spectrum, 2 * self.c - 1, self._stretch
        inverse = 1 / (values + ridge)
        unspanned = max(float(self.gap @ self.gap - gap @ gap), 0.0) if len(gap) < len(self.gap) else 0
        # Products under the inverse of the widened scatter: first with the full gap, then without the row.
        gap_gap = gap**2 @ inverse + unspanned / ridge
        gap_row, row_row = rows @ (gap * inverse), rows**2 @ inverse
        pull = sign * (stretch - 1)
        rest_rest, rest_row = gap_gap - 2 * pull * gap_row + pull**2 * row_row, gap_row - pull * row_row
        along = stretch * rest_row / np.maximum(1 - stretch * row_row, 1e-15)
        scores = along + sign * (rest_rest + along * rest_row) / 2
        return scores * (self._freedom - 1 + ridge), float(gap_gap) * (self._freedom + ridge)

    def shrunk(self) -> tuple[FloatArray, float]:
        """The correlation matrix, and the share of the gap to keep."""
        ridge, sizes = self._best_ridge(), np.bincount(self.c)
        scatter = self.residuals.T @ self.residuals
        correlations = (scatter + ridge * np.eye(len(self.gap))) / (self._freedom + ridge)
        scores, claimed = self._scores(ridge)
        means = np.bincount(self.c, scores) / sizes
        found = float(means[1] - means[0])
        variance = float(np.sum((scores - means[self.c]) ** 2)) / self._freedom
        if min(found, claimed, variance) <= 0:
            return correlations, 0.0
        belief = _belief(found / math.sqrt(variance * np.sum(1 / sizes)), len(self.gap))
        kept = min(found / claimed, 1.0)
        # The model's scores have variance `claimed`. Widening it along the gap gives the separation found.
        spread = variance / claimed * (kept * claimed / found) ** 2
        return correlations + belief * (spread - 1) / claimed * np.outer(self.gap, self.gap), belief * kept


def _belief(t: float, columns: int) -> float:
    """How far to trust a gap whose left-out scores differ by t standard errors.

    With no true gap, t is close to (T - k)/√T for a χ² variable T with k = `columns` degrees of freedom.
    """
    excess = ((t + math.sqrt(t * t + 4 * columns)) / 2) ** 2 / columns
    return float(expit(columns * (excess - 1 - math.log(excess)) / 2 - DOUBT))
