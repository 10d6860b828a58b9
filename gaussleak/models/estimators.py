"""Xiao and Khisti's estimators of information, from a classifier's posteriors on a sample of releases."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Real, plain
from gaussleak.models.measures import each_order, nats_per_unit
from gaussleak.numerics import channels

# Posteriors kept in half precision, or rounded to two decimals, pass and are renormalised.
SUM_TOLERANCE = 0.02


def estimate_sibson(
    posteriors: ArrayLike, alpha: ArrayLike, *, prior: ArrayLike | None = None, base: float = math.e
) -> Real:
    """Estimate Sibson information by equation (86): α/(α-1) · log mean_n (Σ_c P(c) (r_nc/P(c))^α)^(1/α).

    With the true posteriors r, it converges to the exact figure. It is not a bound: it never looks at the
    labels, so it is too high for an overconfident classifier and too low for a weak one, however many rows
    there are. `audit` gives a lower bound that holds.

    Parameters
    ----------
    posteriors : array_like, shape (rows, classes) or (rows, draws, classes)
        The probability of each class given each release, as from `predict_proba` on held-out rows.
    alpha : float or array_like
        The order, in (0, ∞]. Order 1 is equation (90), and ∞ estimates maximal leakage.
    prior : array_like, shape (classes,), optional
        P(c). The default is the mean of the posteriors.
    base : float, default e
        The base of the logarithm; 2 gives bits.

    Returns
    -------
    float or ndarray
        The estimate at each order.

    Examples
    --------
    >>> import numpy as np
    >>> import gaussleak as gl
    >>> model = gl.BinaryGaussian(0.5, -1, 1, 1)
    >>> z, _ = model.sample(100_000, rng=0)
    >>> posteriors = 1 / (1 + np.exp(np.outer(z, [2, -2])))
    >>> print(f"{gl.estimate_sibson(posteriors, 20):.2f} {model.sibson(20):.2f}")
    0.51 0.51
    """
    given = np.asarray(checks.probability("posteriors", posteriors))
    if given.ndim not in (2, 3) or not given.size:
        raise ValueError(
            f"posteriors must have shape (rows, classes) or (rows, draws, classes), got {given.shape}"
        )
    table = np.array(given.reshape(-1, given.shape[-1]).T, order="C")
    totals = table.sum(axis=0)
    if (worst := abs(totals - 1).max()) > SUM_TOLERANCE:
        raise ValueError(f"posteriors must sum to 1 over the classes, but a row is off by {worst:.2g}")
    table /= totals * len(totals)
    mean = table.sum(axis=1)
    priors = mean if prior is None else checks.distribution("prior", prior)
    if priors.shape != mean.shape:
        raise ValueError(f"prior must have an entry for each of the {len(mean)} classes, got {len(priors)}")
    if (mean[priors == 0] > 0).any():
        raise ValueError("prior must be above 0 for each class that the posteriors allow")
    # The estimate is the Sibson information of the channel that has an output for each row.
    priors, matrix = priors[priors > 0], table[priors > 0] / priors[priors > 0, None]
    nats = each_order(lambda order: channels.sibson(priors, matrix, order), checks.order(alpha))
    return plain(nats / nats_per_unit(base))


def estimate_mutual_information(
    posteriors: ArrayLike, *, prior: ArrayLike | None = None, base: float = math.e
) -> float:
    """Estimate I(C; Z) by equation (90): the mean Kullback-Leibler divergence of posterior from prior.

    Like `estimate_sibson`, it is right for the true posteriors, and for others it is not a bound.

    Parameters
    ----------
    posteriors : array_like, shape (rows, classes) or (rows, draws, classes)
        The probability of each class given each release, as from `predict_proba` on held-out rows.
    prior : array_like, shape (classes,), optional
        P(c). The default is the mean of the posteriors.
    base : float, default e
        The base of the logarithm; 2 gives bits.

    Returns
    -------
    float
        The estimate.

    Examples
    --------
    >>> import gaussleak as gl
    >>> round(gl.estimate_mutual_information([[0.75, 0.25], [0.25, 0.75]], base=2), 4)
    0.1887
    """
    return estimate_sibson(posteriors, 1.0, prior=prior, base=base)
