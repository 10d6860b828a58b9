"""Tests of single columns of scores, which the model says are independent standard normal numbers.

Each test takes `groups`, a matrix of scores for each class with its rows in random order, and `name`, which
words a class and a column for the user.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtr

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.guard.evidence import Finding, strongest, variance_p
from gaussleak.models.base import Fit

Name: TypeAlias = Callable[[int | None, int], str]

# Shapes are compared in bins of this step, which reach this far to each side.
STEP, REACH = 0.25, 6
SKEWS = (-1.2, -0.7, -0.35, -0.12, -0.04, 0, 0.04, 0.12, 0.35, 0.7, 1.2)
TAILS = (0.45, 0.6, 0.75, 0.9, 0.97, 1, 1.04, 1.2, 1.6, 4)


def moments(groups: dict[int, FloatArray], name: Name, fitted: Fit | None) -> Iterator[Finding]:
    """Student's and Fisher's tests of each class's means and variances, with the error of a fit, if any."""
    classes, sizes = list(groups), np.array([[len(group)] for group in groups.values()])
    means = np.array([group.mean(axis=0) for group in groups.values()])
    spreads = np.array([group.std(axis=0, ddof=1) for group in groups.values()])
    errors, freedom = abs(means) * np.sqrt(sizes), np.full(sizes.shape, np.inf)
    if fitted:
        freedom = fitted.freedom[classes, None]
        errors = -ndtri(stdtr(freedom, -errors / np.sqrt(1 + sizes / np.array(fitted.sizes)[classes, None])))

    def mean(row: int, column: int) -> str:
        size, side = abs(means[row, column]), "above" if means[row, column] > 0 else "below"
        return f"{name(classes[row], column)} has its mean {size:.3g} standard deviations {side} the model's"

    yield strongest(2 * ndtr(-errors), mean)
    yield strongest(chdtrc(len(classes), np.sum(errors**2, axis=0)), lambda j: mean(errors[:, j].argmax(), j))
    yield strongest(
        variance_p(spreads**2, sizes - 1, freedom),
        lambda row, column: (
            f"{name(classes[row], column)} has {spreads[row, column]:.3g} times the model's spread"
        ),
    )


def contrasts(group: FloatArray) -> FloatArray:
    """Helmert's trick: one row fewer, independent with mean 0 if the rows are Gaussian with any one mean."""
    mean = group.mean(axis=0)
    return group[:-1] - (mean + (group[-1] - mean) / (np.sqrt(len(group)) + 1))


def equal_spreads(centred: dict[int, FloatArray], name: Name) -> Finding:
    """Fisher's test of each class's variance against that of the others, on `contrasts`."""
    classes, sizes = list(centred), np.array([[len(group)] for group in centred.values()])
    if len(classes) < 2:
        return Finding(1.0, "")
    squares = np.array([np.einsum("ij,ij->j", group, group) for group in centred.values()])
    ratios = squares / sizes / ((squares.sum(axis=0) - squares) / (sizes.sum() - sizes))
    return strongest(
        variance_p(ratios, sizes, sizes.sum() - sizes),
        lambda row, column: (
            f"{name(classes[row], column)} is spread {np.sqrt(ratios[row, column]):.3g} times as widely, "
            "beside the other rows, as the model says"
        ),
    )


def standardised(
    centred: dict[int, FloatArray], rng: np.random.Generator, *, together: bool
) -> dict[int, FloatArray]:
    """`contrasts` at a fresh random scale, which makes Gaussian ones of any variance standard normal.

    Classes that are scaled `together` must share their variance.
    """
    if not together:
        return {c: standardised({c: group}, rng, together=True)[c] for c, group in centred.items()}
    squares = sum(np.einsum("ij,ij->j", group, group) for group in centred.values())
    drawn = rng.chisquare(sum(map(len, centred.values())), np.shape(squares))
    return {c: group * np.sqrt(drawn / np.maximum(squares, 1e-300)) for c, group in centred.items()}


def shape(groups: dict[int, FloatArray], name: Name) -> Finding:
    """Likelihood ratios of skewed, light-tailed and heavy-tailed laws, in each class and in all together.

    Each ratio has mean 1 under the model, so by Markov's inequality its inverse is a p-value.
    """
    log_ratios, evidence = _rival_shapes(), []
    for scores in groups.values():
        places = np.clip((scores + REACH) / STEP + 1, 0, len(log_ratios) - 1).astype(np.intp)
        places += len(log_ratios) * np.arange(scores.shape[1])
        counts = np.bincount(places.ravel(), minlength=len(log_ratios) * scores.shape[1])
        evidence.append(counts.reshape(-1, len(log_ratios)) @ log_ratios)
    labels, samples = [*groups, None], list(groups.values())
    # Classes that lean different ways each take their own law, and pay for the choice.
    best, laws = np.max(evidence, axis=2), log_ratios.shape[1]
    apart = np.repeat(best.sum(axis=0)[:, None] - (len(best) - 1) * np.log(laws), laws, axis=1)

    def describe(row: int, column: int, _: int) -> str:
        row = row if row < len(labels) else int(best[:, column].argmax())
        scores = np.concatenate([group[:, column] for group in samples[row : row + 1] or samples])
        scores = (scores - scores.mean()) / (scores.std() or 1)
        return (
            f"{name(labels[row], column)} has another shape than the model's, with an excess skewness of "
            f"{np.mean(scores**3):.2g} and kurtosis of {np.mean(scores**4) - 3:.2g}"
        )

    return strongest(np.exp(-np.maximum([*evidence, np.sum(evidence, axis=0), apart], 0)), describe)


@cache
def _rival_shapes() -> FloatArray:
    """For each bin and each of Jones and Pewsey's sinh-arcsinh laws, its log chance over the normal one."""
    skew, tail = (part.ravel() for part in np.meshgrid(SKEWS, TAILS))
    draws = np.sinh((np.arcsinh(ndtri((np.arange(2000) + 0.5) / 2000))[:, None] + skew) / tail)
    edges = np.arange(-REACH, REACH + STEP / 2, STEP)[:, None]
    below = ndtr(np.sinh(tail * np.arcsinh(draws.mean(axis=0) + draws.std(axis=0) * edges) - skew))
    rival, normal = (np.diff(cdf, axis=0, prepend=0, append=1) for cdf in (below, ndtr(edges)))
    # A share of the normal law keeps one stray value from ruling a rival out.
    return np.log(0.02 + 0.98 * rival / normal)
