"""A lower bound on the leakage of every mechanism on the line, by weak duality.

Fix an attacker and a price for distortion. No mechanism pays less, in right guesses plus priced distortion,
than one that sends each value to its cheapest release. That release may be any real number.
"""

from dataclasses import dataclass

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.limit.line.problem import LineProblem
from gaussleak.models.laws.cells import NODES, QuadratureCells, roughness
from gaussleak.models.laws.law import NEGLIGIBLE

VALUES_AT_ONCE = 64


@dataclass(frozen=True)
class Dual:
    """A `price`, and an attacker who guesses class c at `knots[j]` with probability `guesses[c, j]`.

    The probabilities are linear between the knots, and constant beyond them.
    """

    knots: FloatArray
    guesses: FloatArray
    price: float

    def at(self, z: FloatArray) -> FloatArray:
        return np.array([np.interp(z, self.knots, row) for row in self.guesses])

    def payments(self, problem: LineProblem, cells: QuadratureCells) -> tuple[FloatArray, FloatArray, float]:
        """What each of the cells' points pays at least, where it is sent, and the error of the sum.

        With the label there is one row for each class, and otherwise a single row.
        """
        x, masses = cells.points
        knots = np.union1d(self.knots, [x.min(), x.max()])
        guesses, priors = self.at(knots), problem.model.priors
        stakes, spent = problem.weights[:, None] * masses, priors[:, None] * masses
        spent = spent if problem.sees_label else spent.sum(axis=0, keepdims=True)
        paid, sent = np.zeros_like(spent), np.tile(x, (len(spent), 1))
        for c, mass in enumerate(spent):
            # Payments are never negative, so leaving points out keeps the bound.
            present = np.flatnonzero(mass > NEGLIGIBLE * priors[priors > 0].min())
            present = present[np.argsort(x[present], kind="stable")]
            if not present.size:
                continue
            parts = np.split(present, range(VALUES_AT_ONCE, len(present), VALUES_AT_ONCE))
            if problem.sees_label:
                # The cheapest release rises with the value, so each part searches between two known ones.
                losses = guesses[c] * problem.weights[c] / priors[c]
                ends = x[np.append(present[::VALUES_AT_ONCE], present[-1])]
                pieces = self._cheapest(ends, knots, losses, problem.power)[2]
            for k, part in enumerate(parts):
                if problem.sees_label:
                    window = slice(min(pieces[k : k + 2]), max(pieces[k : k + 2]) + 2)
                    found = self._cheapest(x[part], knots[window], losses[window], problem.power)
                else:
                    found = self._cheapest(
                        x[part], knots, (stakes[:, part] / mass[part]).T @ guesses, problem.power
                    )
                paid[c, part], sent[c, part] = mass[part] * found[0], found[1]
        by_cell = paid.sum(axis=0)[: cells.masses[0].size].reshape(-1, NODES)
        return paid, sent, float(roughness(by_cell).sum())

    def _cheapest(
        self, x: FloatArray, knots: FloatArray, losses: FloatArray, power: int
    ) -> tuple[FloatArray, FloatArray, IntArray]:
        """The least of loss(z) + price·|z - x|^power, its z, and the piece between knots that holds it."""
        left, right = knots[:-1] - x[:, None], knots[1:] - x[:, None]
        slopes = np.diff(losses) / np.diff(knots)
        with np.errstate(over="ignore"):
            if power == 2:
                moves = np.clip(slopes / (-2 * self.price), left, right)
            else:
                moves = np.clip(
                    np.where(abs(slopes) > self.price, np.copysign(np.inf, -slopes), 0), left, right
                )
            totals = losses[..., :-1] + slopes * (moves - left) + self.price * abs(moves) ** power
        rows, best = np.arange(len(x)), totals.argmin(axis=1)
        return totals[rows, best], x + moves[rows, best], best

    def bound(self, problem: LineProblem, cells: QuadratureCells, distortion: float) -> float:
        """The least vulnerability that a mechanism of this distortion can have."""
        paid, _, error = self.payments(problem, cells)
        return float(paid.sum() - error - self.price * distortion)
