"""Tests of how columns vary together, for two Gaussian classes with one covariance."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, fdtrc

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.guard import marginal
from gaussleak.mechanisms.guard.evidence import Finding, positive_p, strongest
from gaussleak.mechanisms.guard.lattices import lattice
from gaussleak.mechanisms.guard.ties import quadratic_rule
from gaussleak.models.base import Fit

if TYPE_CHECKING:
    from gaussleak.models.multivariate import MultivariateGaussian

# Below this share of a column's variance, the model's variance along an axis may be mostly rounding.
THIN = 1e-5
# A relation between columns is exact if it leaves less variance than this, as single precision does.
FLAT = 1e-12
MOST_SHAPE_VALUES, MOST_PREDICTED = 2**20, 3000


def against_model(
    groups: dict[int, FloatArray], model: MultivariateGaussian, fitted: Fit | None
) -> Iterator[Finding]:
    """Tests of the means and the covariance in all directions. `groups` holds the varying columns' scores."""
    (variances, axes), varying = model._spectrum, model._spreads > 0
    offset = np.max(np.maximum(abs(model.mu0), abs(model.mu1))[varying] / model._spreads[varying])
    floor = FLAT * min(1 + offset, 100) ** 2
    flat = variances < floor
    kept = all(np.all(abs(group @ axes[:, flat]) < 10 * math.sqrt(floor)) for group in groups.values())
    yield Finding(float(kept), "x breaks a linear relation of the model's columns")

    whiten = axes[:, ~flat] / np.sqrt(variances[~flat])
    whitened = {c: group @ whiten for c, group in groups.items()}
    rank, freedom = np.count_nonzero(~flat), fitted.freedom[0] if fitted else np.inf
    distances = np.array([np.sum(group.mean(axis=0) ** 2) for group in whitened.values()])
    weights = 1 / np.array([len(group) for group in groups.values()])
    if fitted:  # Hotelling's test
        weights, spare = weights + 1 / np.array(fitted.sizes)[list(groups)], freedom - rank + 1
        p_values = fdtrc(rank, spare, distances / weights * spare / (freedom * rank))
    else:
        p_values = np.atleast_1d(chdtrc(rank * len(groups), np.sum(distances / weights)))
    yield strongest(
        p_values,
        lambda _: f"x has a class's mean {np.sqrt(distances.max()):.3g} standard deviations from the model's",
    )
    centred = np.concatenate([marginal.contrasts(group) for group in whitened.values()])
    yield _singular_values(centred, variances[~flat] < THIN, freedom)

    # Along the gap a smaller error counts, but a fit has chosen that direction by its own rows' noise.
    gap = (model.mu1 - model.mu0)[varying] / model._spreads[varying] @ whiten
    if not fitted and gap.any():
        along = {c: group @ gap[:, None] / math.hypot(*gap) for c, group in whitened.items()}
        yield from marginal.moments(
            along, lambda c, _: f"in class {c}, x along the gap between the means", None
        )


def _singular_values(centred: FloatArray, thin: np.ndarray, freedom: float) -> Finding:
    """The widest and narrowest directions of whitened rows, against Davidson and Szarek's bounds.

    The singular values of a standard normal matrix, over √n, lie within (√k + t)/√n of 1 but for a chance of
    2·exp(-t²/2). That holds for the batch, and for the rows that a fitted covariance came from.
    """
    (n, k), scatter = centred.shape, centred.T @ centred / len(centred)
    # A thin axis may be narrower than the model says, but no wider.
    narrowest, widest = np.sqrt(np.maximum(np.linalg.eigvalsh(scatter + np.diag(thin))[[0, -1]], 0))
    widest = math.sqrt(max(widest**2 - thin.any(), 0))
    batch, fit = n**-0.5, freedom**-0.5
    reaches = (1 - narrowest) / (batch + narrowest * fit), (widest - 1) / (batch + widest * fit)
    spread = narrowest if reaches[0] > reaches[1] else widest
    return Finding(
        4 * np.exp(-(max(max(reaches) - k**0.5, 0) ** 2) / 2),
        f"x has other correlations than the model's: a mix of its columns has {spread:.3g} times the spread",
    )


def gaussian(centred: dict[int, FloatArray], blur: float, rng: np.random.Generator) -> Iterator[Finding]:
    """Tests that `contrasts` are Gaussian with one covariance, whichever it is.

    The directions come from the pooled scatter alone, which says nothing about a Gaussian sample's shape.
    """
    n = sum(map(len, centred.values()))
    variances, axes = np.linalg.eigh(sum(group.T @ group for group in centred.values()) / n)
    variances, axes = variances[variances > 100 * FLAT], axes[:, variances > 100 * FLAT]
    # The principal axes, and what the other columns leave unexplained of each column.
    directions = np.c_[axes, (axes / variances) @ axes.T]
    views = {
        c: group[: max(MOST_SHAPE_VALUES // len(axes), 2000)] @ directions for c, group in centred.items()
    }

    def name(label: int | None, view: int) -> str:
        column = view - len(variances)
        subject = "a mix of the columns of x" if column < 0 else "a column of x, given the others,"
        return subject if label is None else f"in class {label}, {subject}"

    yield marginal.equal_spreads(views, name)
    yield marginal.shape(marginal.standardised(views, rng, together=True), name)
    whiten = axes / np.sqrt(variances + (len(variances) / n) ** 2)
    principal, residuals = np.split(
        np.concatenate([view[: MOST_PREDICTED // len(views)] for view in views.values()]), [len(variances)], 1
    )
    yield quadratic_rule(principal, residuals)
    yield lattice([view[:, : len(variances)] for view in views.values()], blur)
    if len(centred) == 2:
        pairs = min(map(len, centred.values()))
        yield _equal_covariances(*(group[:pairs] @ whiten for group in centred.values()))


def _equal_covariances(first: FloatArray, second: FloatArray) -> Finding:
    """Whether the rows' lengths, or a quadratic rule learned from half of them, tell two classes apart."""
    lengths = np.einsum("ij,ij->i", first, first) - np.einsum("ij,ij->i", second, second)
    (learn0, test0), (learn1, test1) = (np.array_split(rows, 2) for rows in (first, second))
    rule = learn0.T @ learn0 - learn1.T @ learn1
    learned = np.einsum("ij,ij->i", test0 @ rule, test0) - np.einsum("ij,ij->i", test1 @ rule, test1)
    p_values = np.r_[positive_p(np.c_[lengths, -lengths]), positive_p(learned[:, None])]
    return strongest(
        p_values, lambda _: "the classes of x differ in covariance, where the model has only one"
    )
