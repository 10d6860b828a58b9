"""The largest Sibson information of a finite channel over all priors, for an order α above 1.

The sum S(p) = Σ_z (Σ_c p_c W_cz^α)^(1/α) is concave in the prior p, and a primal-dual interior-point method
climbs it. Every prior gives a lower bound, and its best output law Q the upper bound max_c D_α(W_c ‖ Q).
"""

import math

import numpy as np

from gaussleak.inputs.arrays import FloatArray

TOLERANCE = 1e-10
MOST_STEPS = 200
# Beyond this order the capacity is the maximal leakage, to within the tolerance.
LARGEST_ORDER = 1e13


def renyi_capacity(matrix: FloatArray, alpha: float) -> float:
    """An upper bound in nats, within `TOLERANCE` of the capacity."""
    peaks = matrix.max(axis=0)
    matrix, peaks = matrix[:, peaks > 0], peaks[peaks > 0]
    if alpha > LARGEST_ORDER:
        return max(0.0, math.log(peaks.sum()))
    shift = alpha - 1
    with np.errstate(divide="ignore"):
        logs = np.log(matrix / peaks)
    powers = np.exp(alpha * logs)
    # Below this the products in the Hessian are subnormal, which slows them greatly.
    powers[powers < 1e-100] = 0
    prior, slack = np.full(len(matrix), 1 / len(matrix)), np.ones(len(matrix))
    length = 1.0
    for _ in range(MOST_STEPS):
        sums = prior @ powers
        # The gradient of S is (1 + shift · excess)/α, and this form keeps its digits as α nears 1.
        excess = np.vecdot(matrix, np.expm1(shift * (logs - np.log(sums) / alpha))) / shift
        log_total, log_steepest = math.log1p(shift * (prior @ excess)), math.log1p(shift * excess.max())
        if (gap := (log_steepest - log_total) / shift) <= TOLERANCE:
            return max(0.0, log_total * alpha / shift + gap)
        # The objective is scaled by α/S, so that its gradient is of size 1 at every order.
        scale = alpha / math.exp(log_total)
        gradient = scale * (excess - prior @ excess)
        root = powers * (np.sqrt(scale / alpha * peaks * sums ** (1 / alpha)) / sums)
        # After a long step the next aims closer to the boundary, but never far ahead of the true gap.
        centre = max(prior @ slack * max(1 - length, 0.1) / 2, min(gradient.max(), 1) / 1000) / len(prior)
        sides = np.column_stack([gradient + centre / prior, np.ones(len(prior))])
        ascent, correction = _solve(slack / prior, root, sides).T
        step = ascent - correction * ascent.sum() / correction.sum()
        slack_step = centre / prior - slack - slack / prior * step
        length = 0.99 / max(0.99, (-step / prior).max(), (-slack_step / slack).max())
        prior, slack = prior + length * step, slack + length * slack_step
        prior /= prior.sum()
    raise RuntimeError(f"the capacity could be bounded only to {gap:.2g} nats")


def _solve(diagonal: FloatArray, root: FloatArray, sides: FloatArray) -> FloatArray:
    """Solve (diag(diagonal) + root @ root.T) x = sides, through the smaller of the two Gram matrices."""
    scale = diagonal[:, None] ** -0.5
    root, sides = scale * root, scale * sides
    if len(root) <= 2 * root.shape[1]:
        from scipy.linalg import cho_factor, cho_solve

        gram = root @ root.T
        np.fill_diagonal(gram, 1 + (1 + 1e-13) * gram.diagonal())
        return scale * cho_solve(
            cho_factor(gram.T, overwrite_a=True, check_finite=False), sides, check_finite=False
        )
    basis, singular, _ = np.linalg.svd(root, full_matrices=False)
    along = basis.T @ sides
    across = sides - basis @ along
    # Projecting twice removes what rounding left along the basis, which would swamp the other term.
    across -= basis @ (basis.T @ across)
    return scale * (across + basis @ (along / (1 + singular[:, None] ** 2)))
