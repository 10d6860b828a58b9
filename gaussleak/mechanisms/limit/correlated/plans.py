"""Candidates for the mechanism that sees the label: their lines, and what each gain would cost on them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.limit.correlated.problem import CorrelatedProblem
from gaussleak.mechanisms.limit.correlated.slices import Slices

# The table of shares is interpolated to this many times its points.
UPSAMPLING = 8


@dataclass(frozen=True)
class Geometry:
    """For each candidate: linear forms for t and r, the move for a unit of t, and the translation."""

    t_form: FloatArray
    r_form: FloatArray
    step: FloatArray
    translation: FloatArray
    along: FloatArray
    across: FloatArray
    # Whether the unpaired rows keep to their own sides, so that the overlap is just that of the pairs.
    apart: np.ndarray

    @classmethod
    def of(cls, cov: FloatArray, difference: FloatArray, normal: FloatArray, t_form: FloatArray) -> Geometry:
        """The geometry that leaves Σ·`normal` of the difference to the lines. `cov` may be a diagonal."""

        def times(forms: FloatArray) -> FloatArray:
            return forms * cov if cov.ndim == 1 else forms @ cov

        def dot(first: FloatArray, second: FloatArray) -> FloatArray:
            return np.vecdot(first, second)[:, None]

        t_form = t_form / abs(t_form).max(axis=1, keepdims=True)
        t_form = t_form / np.sqrt(dot(t_form, times(t_form)))
        step, translation = times(t_form), difference - times(normal)
        # Whatever the translation does along the lines is left to them.
        absorbed = dot(translation, step) / dot(step, step)
        normal, translation = normal + absorbed * t_form, translation - absorbed * step
        translation *= dot(translation, translation) > 1e-22 * (difference @ difference)
        along = dot(normal, step)
        rest = normal - along * t_form
        across = np.sqrt(np.maximum(dot(rest, times(rest)), 0))
        across *= across > 1e-9 * along
        apart = (dot(normal, translation) >= -1e-12) & (along > 0)
        return cls(
            t_form, rest / np.where(across, across, np.inf), step, translation, along, across, apart[:, 0]
        )


class Plans:
    """For each candidate, the cheapest shares for every gain, from a table of the lines' costs."""

    def __init__(
        self, problem: CorrelatedProblem, geometry: Geometry, share: float, size: tuple[int, int]
    ) -> None:
        slices = Slices(problem.weights, geometry.along[..., None], geometry.across[..., None])
        self.knots = slices.knots(size[0])
        logits = logit(np.clip(share, 1e-9, 0.9)) - 3
        logits = logits + (9 - logits) * np.linspace(0, 1, size[1]) ** 1.5
        missing, costs = slices.figures(self.knots, expit(logits)[:, None])
        finer = np.interp(np.arange(UPSAMPLING * size[1]) / UPSAMPLING, np.arange(size[1]), logits)[
            : 1 - UPSAMPLING
        ]
        # Against the share, a line's cost is close to a power.
        costs = np.exp(
            CubicSpline(logits, np.log(np.maximum(costs / expit(logits)[:, None], 1e-300)), axis=1)(finer)
        )
        self.shares = np.append(expit(finer[:-1]), 1)
        widths = np.gradient(self.knots, axis=2)
        gains = np.diff(self.shares, prepend=0)[:, None] * missing[:, :1] * widths
        costs = np.diff(costs * self.shares[:, None], axis=1, prepend=0) * widths
        # The sum over a few lines is rough, so it is scaled to the overlap that is missing in all.
        self.raw = slices.raw_overlap.ravel()
        most = np.where(
            geometry.across > 0,
            Slices(problem.weights, np.maximum(geometry.across, 1e-100), 0.0).raw_overlap,
            problem.weights.min(),
        ).ravel()
        scale = ((most - self.raw) / np.maximum(gains.sum(axis=(1, 2)), 1e-300))[:, None]
        marginals = np.maximum.accumulate(costs / np.maximum(gains, 1e-300), axis=1).reshape(len(most), -1)
        self.order = np.argsort(marginals, axis=1, kind="stable")
        self.gains, self.costs = (
            np.pad(
                np.take_along_axis(each.reshape(len(most), -1), self.order, 1).cumsum(axis=1) * scale,
                ((0, 0), (1, 0)),
            )
            for each in (gains, np.maximum(costs, 0))
        )
        self.line_price = problem.unit * np.vecdot(geometry.step, geometry.step)
        self.pair_price = problem.unit * np.vecdot(geometry.translation, geometry.translation)
        self.costs = self.line_price[:, None] * self.costs + self.pair_price[:, None] * self.gains

    def shares_at(self, amount: float, amounts: FloatArray) -> FloatArray:
        """The shares at the knots for the first candidate, where its `gains` or `costs` reach an amount."""
        done = np.empty(self.order.shape[1])
        done[self.order[0]] = np.clip(np.nan_to_num((amount - amounts[:-1]) / np.diff(amounts)), 0, 1)
        return np.diff(self.shares, prepend=0) @ done.reshape(len(self.shares), -1)
