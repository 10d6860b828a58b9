"""Attack a simulated release."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.mechanisms.evaluate.attacker import fit_attackers
from gaussleak.mechanisms.evaluate.evaluation import Evaluation
from gaussleak.mechanisms.evaluate.simulation import model_for, simulate
from gaussleak.mechanisms.limit.base import POWERS
from gaussleak.models.channel import Channel

USUAL_ROWS, USUAL_VALUES, MOST_VALUES = 1_000_000, 4_000_000, 50_000_000
FEWEST_OF_A_CLASS = 10


def evaluate(
    privatize: Any,
    model: Any = None,
    *,
    n: int | None = None,
    cost: str | ArrayLike | None = None,
    sees_label: bool | None = None,
    rng: Seed = None,
) -> Evaluation:
    """Measure a mechanism on draws from a model, and compare it with the limit.

    An attacker is fitted on half of the release and scored on the other half. It handles smooth releases,
    atoms, discrete outputs and labels hidden in late digits. A better one may exist, so the leakage is a
    lower bound.

    Parameters
    ----------
    privatize : Mechanism or callable
        Any mechanism, or a function of (x, c) that returns an array in the shape of x.
    model : BinaryGaussian, GaussianMixture, Mixture, MultivariateGaussian or Channel, optional
        The law of the data. The default is the mechanism's own model.
    n : int, optional
        The number of rows to draw. The default is a million, or fewer if there are more than four columns.
    cost : {"squared", "absolute"} or array_like, optional
        As in `optimal_mechanism`. The default is the mechanism's own, or "squared".
    sees_label : bool, optional
        Whether the limit is for mechanisms that see the label. The default is the mechanism's own, or True.
    rng : int or numpy.random.Generator, optional
        A seed for the draws and for a `Mechanism`. A function has to seed its own noise.

    Returns
    -------
    Evaluation
        The distortion, the leakage and the distance from the limit. Printing it gives a table.

    Examples
    --------
    >>> import gaussleak as gl
    >>> found = gl.evaluate(lambda x, c: x + 1 - 2 * c, gl.BinaryGaussian(0.5, -3, 3, 1), n=100_000, rng=0)
    >>> print(f"{found.distortion:.2f} {found.map_accuracy:.2f} {found.map_limit:.2f}")
    1.00 0.98 0.85
    """
    model = model_for(privatize, model)
    columns = math.prod(getattr(model, "_row_shape", ()))
    usual = min(USUAL_ROWS, max(USUAL_VALUES // columns, min(20_000, MOST_VALUES // columns)))
    n = checks.count("n", usual if n is None else n, 100, MOST_VALUES // columns)
    cost = _checked_cost(model, getattr(privatize, "cost", "squared") if cost is None else cost, columns)
    sees_label = checks.flag(
        "sees_label", getattr(privatize, "sees_label", True) if sees_label is None else sees_label
    )
    x, codes, z = simulate(privatize, model, n, rng)
    present = model.priors > 0
    priors, c = model.priors[present], (np.cumsum(present) - 1)[codes]
    fitted, scored = slice(n // 2, None), slice(n // 2)
    sizes = np.bincount(c[scored], minlength=len(priors))
    if sizes.min() < FEWEST_OF_A_CLASS:
        raise ValueError(
            f"n must be large enough to score every class {FEWEST_OF_A_CLASS} times, but n = {n} is too few "
            f"for a prior of {priors[sizes.argmin()]:.3g}"
        )
    distortion = _mean(_costs(model, cost, x, z), c, priors)
    attackers = fit_attackers(z[fitted], c[fitted], priors, getattr(model, "_discriminant", None))
    card = attackers[0].score(z[scored], c[scored], priors)
    bitwise = card if attackers[1] is attackers[0] else attackers[1].score(z[scored], c[scored], priors)
    accuracies = (
        *card.accuracy(priors),
        *card.accuracy(np.full(len(priors), 1 / len(priors))),
        *bitwise.accuracy(priors),
    )
    return Evaluation(model, n, cost, sees_label, *distortion, *accuracies, card)


def _checked_cost(model: Any, cost: Any, columns: int) -> Any:
    if isinstance(cost, str) or not isinstance(model, Channel):
        return checks.choice("cost", cost, tuple(POWERS) if columns == 1 else ("squared",))
    matrix = checks.dimensions("cost", checks.numbers("cost", cost, "at least 0", lambda v: v >= 0), 2)
    if len(matrix) != model.matrix.shape[1]:
        raise ValueError(
            f"cost must have a row for each of the {model.matrix.shape[1]} symbols, got {len(matrix)}"
        )
    return matrix


def _costs(model: Any, cost: Any, x: Any, z: FloatArray) -> FloatArray:
    """The cost of each row's change."""
    if isinstance(model, Channel):
        outputs = (model.matrix if isinstance(cost, str) else cost).shape[1]
        symbols = checks.labels("the result of privatize", z, outputs, z.shape)
        if not isinstance(cost, str):
            return cost[x, symbols]
    with np.errstate(over="ignore"):
        return (abs(z - x) ** POWERS[cost]).reshape(len(x), -1).sum(axis=1)


def _mean(costs: FloatArray, c: IntArray, priors: FloatArray) -> tuple[float, float]:
    """The mean cost and its standard error, with each class weighted by its known prior."""
    unit = checks.finite("the largest cost of a change that privatize makes", costs.max()) or 1.0
    costs, sizes = costs / unit, np.bincount(c)
    means = np.bincount(c, costs) / sizes
    variances = np.bincount(c, (costs - means[c]) ** 2) / (sizes - 1)
    return unit * float(priors @ means), unit * math.sqrt(priors**2 @ (variances / sizes))
