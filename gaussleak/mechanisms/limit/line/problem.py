"""A problem on the line, with the quadrature that its solvers and its converse share."""

from functools import cached_property

import numpy as np

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.limit.base import LimitProblem
from gaussleak.models.channel import Channel
from gaussleak.models.laws import Mixture, as_mixture
from gaussleak.models.laws.cells import QuadratureCells
from gaussleak.models.laws.mixture import class_weights

# A target this close to a blind guess stands for it. Tails of about this probability are never moved.
AT_THE_FLOOR = 1e-7


class LineProblem(LimitProblem):
    @cached_property
    def mixture(self) -> Mixture:
        return as_mixture(self.model)

    @cached_property
    def cells(self) -> QuadratureCells:
        """Quadrature cells that resolve the points where the best guess from X changes."""
        return self.mixture._cells.around_crossings(self.weights)

    @cached_property
    def raw(self) -> float:
        """The vulnerability of X itself."""
        return float((self.weights[:, None] * self.cells.points[1]).max(axis=0).sum())

    def channel(
        self, alpha: float | None, edges: FloatArray, kept: FloatArray, values: FloatArray, masses: FloatArray
    ) -> Channel:
        """A finite channel that has the measure of order α of a release.

        Between the `edges`, and beyond them, the shares `kept` of X are released as they are. The rest goes
        to outputs with the given class `masses`. Their `values` matter where a discrete law has the same.
        """
        priors = self.model.priors
        cells = self.mixture._cells.cut(edges).around_crossings(class_weights(priors, alpha))
        x, raw = cells.points
        raw = raw * kept[edges.searchsorted(x, side="right")]
        atoms = cells.atoms[0]
        shared = np.isin(values, atoms)
        raw[:, len(x) - len(atoms) + atoms.searchsorted(values[shared])] += masses[:, shared]
        return Channel(priors, np.hstack([raw, masses[:, ~shared]]))
