"""A test for a nonlinear rule between the columns, exact or noisy, such as rows of length 1.

Two centred Gaussian rows u and v are as likely as their mixes (u ± v)/√2, whatever the covariance. Mixing
breaks a nonlinear rule, so a quantity that the rule holds steady varies less between the real rows.

Arrays here have the shape (real or mixed, pair, row of the pair, quantity). The even pairs choose which
quantities to try, and the odd pairs judge them.
"""

from collections.abc import Iterator

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.guard.evidence import Finding, positive_p, strongest
from gaussleak.mechanisms.guard.marginal import contrasts

MOST_ROWS_A_CLASS = 3500
MOST_FEATURES = 1600
# All products are tried among this many columns. Of more, those of a few small groups are.
MOST_MULTIPLIED, GROUPS, GROUP_SIZE = 30, 3, 5
BLOCK, STAKES = 256, (0.15, 0.4, 0.9)
TIED = "the columns of x are tied by a nonlinear rule, which a move would break"


def ties(groups: list[FloatArray]) -> Finding:
    """Try some norms of a row, and the steadiest quadratic functions, on each class's shuffled rows."""
    rows = np.concatenate([_real_and_mixed(group[:MOST_ROWS_A_CLASS]) for group in groups], axis=1)
    peaks = rows.max(axis=3)
    log_sums = peaks + np.log(np.exp(rows - peaks[..., None]).sum(axis=3))
    norms = np.stack(
        [np.linalg.norm(rows, axis=3), abs(rows).sum(axis=3), rows.std(axis=3), log_sums, peaks], axis=3
    )
    p_values = [_steadier_p(norms)]
    for features in _feature_sets(_standard(rows), _standard(norms)):
        if features.shape[3] <= rows.shape[1] // 2:
            p_values.append(_steadier_p(_steadiest(features)))
    return strongest(np.concatenate(p_values), lambda _: TIED)


def quadratic_rule(rows: FloatArray, residuals: FloatArray) -> Finding:
    """Whether products of uncorrelated columns predict a column's `residuals`, as for a dot product.

    Each row is predicted from the rows before it, through a quadratic kernel, and we bet on the prediction.
    A centred Gaussian row is as likely as its negative, which has the same prediction. So the bets are fair,
    and the inverse of the winnings is a p-value.
    """
    rows, residuals = ((v / np.sqrt(np.mean(v**2, axis=0))).astype(np.float32) for v in (rows, residuals))
    squares, predictions = np.sum(rows**2, axis=1) - rows.shape[1] / 2, np.zeros_like(residuals)
    for start in range(0, len(rows), BLOCK):
        block, known = slice(start, start + BLOCK), slice(start + BLOCK)
        kernel = np.tril(
            (rows[block] @ rows[known].T) ** 2 - squares[block, None] - squares[known], start - 1
        )
        predictions[block] = kernel @ residuals[known] / (np.linalg.norm(kernel, axis=1)[:, None] + 1e-9)
    gains = np.tanh(predictions * residuals / 2)
    winnings = np.array([np.log1p(stake * gains).sum(axis=0) for stake in STAKES])
    return strongest(np.exp(-np.maximum(winnings, 0)), lambda *_: TIED)


def _real_and_mixed(rows: FloatArray) -> FloatArray:
    centred = contrasts(rows)
    pairs = centred[: len(centred) // 2 * 2].reshape(-1, 2, rows.shape[1])
    return np.array([pairs, np.array([[1, 1], [1, -1]]) / np.sqrt(2) @ pairs]) + rows.mean(axis=0)


def _learning(values: FloatArray) -> FloatArray:
    """The real rows of the even pairs."""
    return values[0, ::2].reshape(-1, values.shape[3])


def _standard(values: FloatArray) -> FloatArray:
    learning = _learning(values)
    spreads = learning.std(axis=0)
    return (values - learning.mean(axis=0)) / np.where(spreads > 0, spreads, 1)


def _feature_sets(rows: FloatArray, norms: FloatArray) -> Iterator[FloatArray]:
    """The columns with their squares, and groups of columns with all their products."""
    pairs, columns = rows.shape[1], rows.shape[3]
    if 2 * columns <= min(MOST_FEATURES, pairs // 2):
        yield np.concatenate([rows, rows**2], axis=3)
    groups = [np.arange(columns)] if columns <= MOST_MULTIPLIED else []
    for group in groups + (_suspects(rows, norms) if columns > GROUP_SIZE else []):
        first, second = np.triu_indices(len(group))
        yield np.concatenate(
            [rows[..., group], rows[..., group[first]] * rows[..., group[second]], norms], axis=3
        )


def _suspects(rows: FloatArray, norms: FloatArray) -> list[IntArray]:
    """Small groups of columns that nearly determine one another, or that follow a norm or a square."""
    values, squares = _learning(rows), _learning(_standard(rows**2))
    n, columns = values.shape
    precision = np.linalg.inv(values.T @ values / n + (columns / n) ** 2 * np.eye(columns))
    linear = np.argsort(-abs(precision[np.argsort(-precision.diagonal())[:GROUPS]]))[:, :GROUP_SIZE]
    links = np.maximum(abs(squares.T @ squares), abs(values.T @ squares))
    np.fill_diagonal(links, 0)
    strengths = np.c_[links, links.T, abs(values.T @ _learning(norms))].max(axis=1)
    return [*linear, np.argsort(-strengths)[:GROUP_SIZE]]


def _steadiest(features: FloatArray) -> FloatArray:
    """On the odd pairs, the sum of features that was steadiest in the real even pairs, beside the mixed."""
    from scipy.linalg import eigh  # the closed forms need no linear algebra

    real, mixed = features[:, ::2].reshape(2, -1, features.shape[3]) - _learning(features).mean(axis=0)
    # The ridge passes over sums that are constant in both, such as linear relations.
    scatter = real.T @ real + 1e-10 * (1 + np.vdot(real, real) + np.vdot(mixed, mixed)) * np.eye(
        real.shape[1]
    )
    return features[:, 1::2] @ eigh(scatter, scatter + mixed.T @ mixed, subset_by_index=(0, 0))[1]


def _steadier_p(values: FloatArray) -> FloatArray:
    real, mixed = abs(values[:, :, 0] - values[:, :, 1])
    # A quantity that mixing leaves as it was, but for rounding, says nothing.
    return positive_p(np.where(abs(mixed - real) > 1e-9 * abs(values).max(axis=(0, 2)), mixed - real, 0))
