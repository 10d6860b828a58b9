"""The mechanism that no other beats, and the search for its budget."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Real, Seed, freeze, plain, show
from gaussleak.mechanisms import guard
from gaussleak.mechanisms.affine import check_shapes
from gaussleak.mechanisms.base import ExactMechanism, ask, labelled
from gaussleak.mechanisms.limit.law import LimitRelease
from gaussleak.mechanisms.limit.pairing import SIDES, Pairing
from gaussleak.mechanisms.targets import check_reachable
from gaussleak.models.binary import BinaryGaussian
from gaussleak.numerics.information import quietly

EXACT_METRICS = ("map", "maximal_leakage")
# A model whose overlap is this close to complete gives nothing away.
NO_LEAK = 1e-200
# Beyond this separation, σ no longer shows in any figure.
FARTHEST = 1e150


@dataclass(frozen=True, eq=False)
class LimitMechanism(ExactMechanism):
    """The best of all mechanisms for one metric, as `optimal_mechanism` returns it.

    Values outside `interval` are released as they are. Inside it the classes are paired quantile by
    quantile, and each pair is released as one value: its midpoint for "map", and p·x0 + (1-p)·x1 for
    "maximal_leakage". All four measures are exact for this release; only `metric` is at its limit.
    """

    _law: LimitRelease
    distortion: Real
    sees_label = True

    def __post_init__(self) -> None:
        freeze(self, distortion=self.distortion)

    def __repr__(self) -> str:
        name = "map_accuracy" if self.metric == "map" else self.metric
        low, high = map(show, self.interval)
        return (
            f"LimitMechanism(interval=({low}, {high}), distortion={show(self.distortion)}, "
            f"{name}={show(getattr(self, name)())})"
        )

    @property
    def released(self) -> LimitRelease:
        """The law of Z given C; it has `densities` and `sample`."""
        return self._law

    @property
    def model(self) -> BinaryGaussian:
        """The law of X given C."""
        return self._law.model

    @property
    def metric(self) -> str:
        """The metric that is at its limit: "map" or "maximal_leakage"."""
        return self._law.metric

    @property
    def interval(self) -> tuple[Real, Real]:
        """The ends of the range of values that move, which are equal if none does. They may be infinite."""
        return self._law.interval

    def privatize(
        self, x: ArrayLike, c: Any = None, *, rng: Seed = None, allow_discrete: bool = False
    ) -> Real:
        """Release the values `x`, whose labels `c` are 0 or 1.

        Whole numbers, coarsely rounded and heavily repeated values are refused, since moving them exposes
        their label; `allow_discrete=True` accepts that. The leakage figures hold only if x follows the model.
        `rng` redraws the last digits of the moved values, so that rounding carries no trace of the class.
        """
        checks.scalar("the mechanism's budget", self.distortion)
        (values, labels), generator = labelled(x, c), checks.generator(rng)
        safe = guard.continuous(
            values, generator, allow_discrete=allow_discrete, moved=self._law.moves, spread=self.model.sigma
        )
        # What stays in place needs no blur, since its grid is the same for both classes.
        low, high = self.interval
        z = np.where((low < safe) & (safe < high), self._law.move(safe, labels, generator), values)
        return plain(z.reshape(np.shape(x)))


def optimal_mechanism(
    p: ArrayLike,
    mu0: ArrayLike,
    mu1: ArrayLike,
    sigma: ArrayLike,
    D: ArrayLike | None = None,
    *,
    target: ArrayLike | None = None,
    metric: str = "map",
) -> LimitMechanism:
    """The mechanism that leaks least among all with E(Z-X)² ≤ D, whatever their form.

    `metric` is "map" (accuracy) or "maximal_leakage" (nats); unless p = ½, each has its own optimum. Budget
    past the cost of full privacy is left unspent. With `target` in place of D, the result is the cheapest
    mechanism whose metric is at most the target, and its `distortion` is the least budget. The arguments
    broadcast.
    """
    model = BinaryGaussian(p, mu0, mu1, sigma)
    if metric in ("sibson", "mutual_information"):
        raise ValueError(f"metric={metric!r} has no exact limit; use optimal_mixture(*model.mixture, ...)")
    question = ask(D, target, checks.choice("metric", metric, EXACT_METRICS))
    check_shapes(model, question)
    asked = question.target if question.budget is None else question.budget
    arrays = np.broadcast_arrays(*model, asked)
    shape, (p, mu0, mu1, sigma, asked) = arrays[0].shape, map(np.ravel, arrays)
    with quietly():
        full, log_unit = _full_overlap(p, mu0, mu1, sigma, metric)
        moves = (log_unit > -np.inf) & (full.raw_log_overlap < -NO_LEAK)
        if question.budget is None:
            check_reachable(model.p, question)
            moves &= np.ravel(question.measure(model) > question.target)
            pairing = replace(full, log_overlap=_log_overlap_for(asked, p, metric))[np.flatnonzero(moves)]
            spent = np.exp(pairing.log_cost() + log_unit[moves])
        else:
            moves &= asked > 0
            pairing, spent = _spend(full[np.flatnonzero(moves)], asked[moves], log_unit[moves])
    distortion = np.zeros(len(moves))
    distortion[moves] = spent
    law = LimitRelease(model, metric, moves.reshape(shape), pairing)
    return LimitMechanism(law, plain(distortion.reshape(shape)))


def _full_overlap(p: Real, mu0: Real, mu1: Real, sigma: Real, metric: str) -> tuple[Pairing, FloatArray]:
    """The pairing that hides everything, and the log of the distortion that a cost of 1 stands for."""
    gap = abs(mu1 - mu0)
    log_weights = np.maximum(-SIDES * (logit(p) if metric == "map" else np.zeros_like(p)), 0)
    price = np.minimum(p, 1 - p) / 2 if metric == "map" else p * (1 - p)
    pairing = Pairing(np.minimum(gap / sigma, FARTHEST), log_weights, np.zeros_like(gap))
    return pairing, np.log(price) + 2 * np.log(gap)


def _spend(full: Pairing, budget: FloatArray, log_unit: FloatArray) -> tuple[Pairing, FloatArray]:
    """The pairing that each budget buys, and what it spends."""
    # The budgets of a curve share one model, and so one cost of full privacy.
    models = full.d + 1j * (full.log_weights[0] - full.log_weights[1])
    _, distinct, copies = np.unique(models, return_index=True, return_inverse=True)
    log_budget, log_full = np.log(budget) - log_unit, full[distinct].log_cost()[copies]
    short = np.flatnonzero(log_budget < log_full - 1e-12)
    log_overlap = np.zeros_like(budget)
    log_overlap[short] = full[short].spending(log_budget[short], log_full[short])
    return replace(full, log_overlap=log_overlap), np.minimum(budget, np.exp(log_full + log_unit))


def _log_overlap_for(target: FloatArray, p: FloatArray, metric: str) -> FloatArray:
    """The log overlap at which the metric equals the target, rounded to the private side."""
    missing = (target - np.maximum(p, 1 - p)) / np.minimum(p, 1 - p) if metric == "map" else np.expm1(target)
    return np.log1p(-np.clip(missing, 0, 1) * (1 - 4 * math.ulp(1)))
