"""Gauss-Legendre quadrature for several laws at once, on cells that adapt to all of them.

If a law's cells do not add up to 1, each is checked against its distribution function. So no narrow peak goes
unseen, and a slow or noisy distribution function is called only where it is needed.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.models.laws.law import NEGLIGIBLE, ScipyLaw

NODES = 12
# The error allowed in a cell's probability, and in the shape of the density within the cell.
MASS_TOLERANCE, SHAPE_TOLERANCE = 1e-11, 1e-10
MOST_MISSING = 1e-9
MOST_ROUNDS, MOST_LANDMARKS, MOST_CELLS, MOST_MASSES = 16, 400, 20_000, 20_000_000
# Further edges about a crossing, in widths of its cell. They resolve the sharp bend of a large order.
GRADING = np.array([-0.2, -0.03, -4e-3, -4e-4, 0, 4e-4, 4e-3, 0.03, 0.2])
KNOTS_PER_CELL = 128

_ROOTS, _WEIGHTS = legendre.leggauss(NODES)
# From a cell's masses to the Legendre series of its density, that of its integral, and that at each knot.
_SERIES = legendre.legvander(_ROOTS, NODES - 1) * (np.arange(NODES) + 0.5)
_KNOTS = np.arange(KNOTS_PER_CELL) / KNOTS_PER_CELL
_INTEGRATED = legendre.legint(_SERIES.T, lbnd=-1)
_BELOW = legendre.legval(2 * _KNOTS - 1, _INTEGRATED)


def roughness(masses: FloatArray) -> FloatArray:
    """An estimate of each cell's quadrature error: the size of the last terms of its Legendre series."""
    return abs(masses @ _SERIES[:, -2:]).sum(axis=-1) / NODES


def _nodes(left: FloatArray, right: FloatArray) -> FloatArray:
    return left[:, None] + (right - left)[:, None] * (_ROOTS + 1) / 2


@dataclass(frozen=True)
class QuadratureCells:
    """`masses[c, i, k]` is law c's probability at node k of the cell from `edges[i]` to `edges[i + 1]`.

    `errors` holds each cell's worst error, as a multiple of the tolerance. The laws marked in `checked` have
    each cell's probability checked. Discrete laws have no mass in the cells; `points` adds their atoms.
    """

    laws: tuple[ScipyLaw, ...]
    checked: np.ndarray
    edges: FloatArray
    masses: FloatArray
    errors: FloatArray

    @classmethod
    def resolving(cls, laws: tuple[ScipyLaw, ...], checked: np.ndarray | None = None) -> QuadratureCells:
        """Cells in each of which every density is close to a polynomial."""
        flags = np.zeros(len(laws), dtype=bool) if checked is None else checked
        marks = [law.landmarks(flag) for law, flag in zip(laws, flags, strict=True) if not law.discrete]
        edges = np.unique(np.concatenate(marks or [np.arange(2.0)]))
        edges = np.append(edges[: -1 : 1 + len(edges) // MOST_LANDMARKS], edges[-1])
        cells = cls(laws, flags, np.empty(0), np.empty((len(laws), 0, NODES)), np.empty(0)).cut(edges)
        most = min(MOST_CELLS, MOST_MASSES // NODES // len(laws))
        for _ in range(MOST_ROUNDS):
            rough = cells.errors > 1
            if not rough.any() or len(rough) + 7 * rough.sum() > most:
                break
            pieces = np.linspace(cells.edges[:-1][rough], cells.edges[1:][rough], 8, endpoint=False)
            cells = cells.cut(pieces.ravel())
        missing = abs(cells.masses.sum(axis=(1, 2)) - [not law.discrete for law in laws]) > MOST_MISSING
        return cls.resolving(laws, missing) if checked is None and missing.any() else cells

    def cut(self, points: FloatArray) -> QuadratureCells:
        """These cells with further edges. The laws are evaluated only where something changes."""
        edges = np.union1d(self.edges, points)
        old = np.zeros(len(edges), dtype=bool)
        old[edges.searchsorted(self.edges)] = True
        kept = old[:-1] & old[1:]
        source, new = old.cumsum()[:-1][kept] - 1, np.flatnonzero(~kept)
        masses, errors = np.empty((len(self.laws), len(kept), NODES)), np.empty(len(kept))
        masses[:, kept], errors[kept] = self.masses[:, source], self.errors[source]
        masses[:, new], errors[new] = self._integrate(edges[new], edges[new + 1])
        return QuadratureCells(self.laws, self.checked, edges, masses, errors)

    def _integrate(self, left: FloatArray, right: FloatArray) -> tuple[FloatArray, FloatArray]:
        nodes, widths = _nodes(left, right), right - left
        masses = np.array([law.density(nodes) for law in self.laws]) * widths[:, None] * _WEIGHTS / 2
        totals = masses.sum(axis=2)
        exact = totals.copy()
        for c in np.flatnonzero(self.checked):
            exact[c] = np.maximum(self.laws[c].cdf(right) - self.laws[c].cdf(left), 0)
        misses = abs(totals - exact)
        # Far from the origin, floats cannot place the nodes any better than this.
        rounding = 8 * exact * np.spacing(np.maximum(-left, right)) / widths
        errors = np.maximum(
            misses / (MASS_TOLERANCE + rounding), roughness(masses) / (SHAPE_TOLERANCE + rounding)
        )
        # Where the nodes miss some probability, as at a pole, the distribution function has the last word.
        wrong = misses > MASS_TOLERANCE
        shapes = masses[wrong] + 1e-300 * _WEIGHTS
        masses[wrong] = shapes / shapes.sum(axis=1, keepdims=True) * exact[wrong, None]
        return masses, errors.max(axis=0, initial=0)

    def around_crossings(self, weights: FloatArray) -> QuadratureCells:
        """Cells with edges at and near each point where the largest weighted density changes hands."""
        rough = self.cut(self._crossings(weights))
        crossings = rough._crossings(weights)
        graded = len(self.laws) * NODES * len(GRADING) * len(crossings) < MOST_MASSES
        widths = np.diff(self.edges)[self.edges[1:-1].searchsorted(crossings), None]
        return rough.cut((crossings[:, None] + widths * GRADING * graded).ravel().clip(*self.edges[[0, -1]]))

    def _crossings(self, weights: FloatArray) -> FloatArray:
        """Where the log ratio of the two leading densities, interpolated between nodes, is 0."""
        weighted = weights[:, None] * self.masses.reshape(len(weights), -1)
        leaders, nodes = weighted.argmax(axis=0), np.arange(1, weighted.shape[1])
        after = nodes[weighted[leaders[1:], nodes] - weighted[leaders[:-1], nodes] > NEGLIGIBLE / 100]
        both = np.array([after - 1, after])
        leads = np.log(weighted[leaders[both], both] + 1e-300) - np.log(
            weighted[leaders[both[::-1]], both] + 1e-300
        )
        left, right = _nodes(self.edges[:-1], self.edges[1:]).ravel()[both]
        return left + (right - left) * leads[0] / np.maximum(leads.sum(axis=0), 1e-300)

    @cached_property
    def atoms(self) -> tuple[FloatArray, FloatArray]:
        """The values to which some law gives a probability, and each law's probabilities of them."""
        values = np.unique(np.concatenate([law.atoms[0] for law in self.laws]))
        masses = np.zeros((len(self.laws), len(values)))
        for row, law in zip(masses, self.laws, strict=True):
            row[values.searchsorted(law.atoms[0])] = law.atoms[1]
        return values, masses

    @cached_property
    def points(self) -> tuple[FloatArray, FloatArray]:
        """Every node, then every atom, and each law's probabilities at them."""
        values = np.concatenate([_nodes(self.edges[:-1], self.edges[1:]).ravel(), self.atoms[0]])
        masses = np.hstack([self.masses.reshape(len(self.laws), -1), self.atoms[1]])
        return values, masses / masses.sum(axis=1, keepdims=True)

    @cached_property
    def _below(self) -> FloatArray:
        """Each law's probability below each edge."""
        return np.hstack([np.zeros((len(self.laws), 1)), self.masses.sum(axis=2).cumsum(axis=1)])

    def cdf(self, x: FloatArray, c: IntArray | int, offset: Real = 0.0) -> FloatArray:
        """The probability of law c below x + offset, from its cell's polynomial. SciPy's can be slow."""
        cell = self.edges[1:-1].searchsorted(x, side="right")
        place = np.clip((x - self.edges[cell] + offset) / (self.edges[cell + 1] - self.edges[cell]), 0, 1)
        series = (self.masses @ _INTEGRATED.T).transpose(2, 0, 1)[:, c, cell]
        low, high = self._below[c, cell], self._below[c, cell + 1]
        return np.clip(low + legendre.legval(2 * place - 1, series, tensor=False), low, high)

    def quantiles(self, ranks: FloatArray, c: int) -> FloatArray:
        """The inverse of `cdf`: interpolated in the table, and then corrected twice."""
        (knots, below), aims = self.table(), ranks.copy()
        for _ in range(2):
            aims += ranks - self.cdf(np.interp(aims, below[c], knots), c)
        return np.interp(aims, below[c], knots)

    def table(self) -> tuple[FloatArray, FloatArray]:
        """Knots close enough for linear interpolation, and each law's probability below them."""
        knots = np.append(self.edges[:-1, None] + np.diff(self.edges)[:, None] * _KNOTS, self.edges[-1])
        below = np.minimum(self._below[:, :-1, None] + self.masses @ _BELOW, self._below[:, 1:, None])
        below = np.hstack([below.reshape(len(self.laws), -1), self._below[:, -1:]])
        below[below < 1e-30] = 0  # slopes between such values could overflow
        return knots, np.maximum.accumulate(below, axis=1)
