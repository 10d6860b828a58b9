"""The linear algebra of one interior-point step.

The unknowns are the changes of the sources' values u, the scores v, the outputs' multipliers t and the
budget's price λ. With `moved = θ ∘ (masses @ v + λ · costs - u)`, the equations are

    -Σ_z moved = f_u                      masses.T @ moved + stiffness ∘ v + slope ∘ t = f_v
    Σ_c slope ∘ v + corner ∘ t = f_t      Σ costs ∘ moved + corner · λ = f_λ

Only t and λ tie the classes together, so u and v are eliminated block by block. Where the mechanism knows the
class, the work then grows in proportion to the number of classes.
"""

import numpy as np
from scipy.linalg import lu_factor, lu_solve, solve_triangular

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.finite.problem import ChannelProblem

# Diagonals grow by this share, which keeps rounding from making a matrix indefinite.
RIDGE = 1e-14


class Block:
    """The factored equations for the values of some sources and the scores of their classes."""

    def __init__(
        self,
        masses: FloatArray,
        theta: FloatArray,
        costs: FloatArray,
        stiffness: FloatArray,
        slope: FloatArray,
    ) -> None:
        (sources, classes), outputs = masses.shape, theta.shape[1]
        pairs = (masses[:, :, None] * masses[:, None, :]).reshape(sources, -1)
        by_output = (theta.T @ pairs).reshape(outputs, classes, classes) * (1 + RIDGE * np.eye(classes))
        by_output += stiffness.T[:, :, None] * np.eye(classes)
        # In whitened scores each output's matrix is the identity. Pivoting would lose a rare class's row,
        # so the rows are brought to one size first.
        sizes = np.sqrt(by_output.diagonal(axis1=1, axis2=2))
        self.whiten = np.linalg.inv(np.linalg.cholesky(by_output) / sizes[:, :, None]) / sizes[:, None]
        links = (masses @ self.whiten.reshape(-1, classes).T).reshape(sources, outputs, classes)
        links *= theta[:, :, None]
        self.links = links.reshape(sources, -1)
        self.root = np.linalg.cholesky(np.diag(theta.sum(axis=1) * (1 + RIDGE)) - self.links @ self.links.T)

        # The columns of t and λ, carried through both eliminations.
        priced = theta * costs
        self.slope, self.priced = self._whitened(slope), self._whitened(masses.T @ priced)
        price_column = self.links @ self.priced.ravel() - priced.sum(axis=1)
        self.border = self._divided(
            np.column_stack([np.einsum("szc,zc->sz", links, self.slope), price_column])
        )

    def _whitened(self, by_class: FloatArray) -> FloatArray:
        return np.einsum("zij,jz->zi", self.whiten, by_class)

    def _divided(self, values: FloatArray, trans: str = "N") -> FloatArray:
        return solve_triangular(self.root, values, trans=trans, lower=True, check_finite=False)

    def _against_border(self, scores: FloatArray) -> FloatArray:
        return np.append(np.vecdot(self.slope, scores), np.vdot(self.priced, scores))

    def complement(self) -> FloatArray:
        """What eliminating this block takes from the matrix of t and λ."""
        taken = self.border.T @ self.border
        taken[:, -1] += self._against_border(self.priced)
        taken[-1, :-1] = taken[:-1, -1]
        taken[np.diag_indices(len(self.slope))] += np.vecdot(self.slope, self.slope)
        return taken

    def forward(self, f_u: FloatArray, f_v: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The right-hand sides after elimination, and what they take from those of t and λ."""
        scores = self._whitened(f_v)
        values = self._divided(f_u + self.links @ scores.ravel())
        return values, scores, self.border.T @ values + self._against_border(scores)

    def backward(
        self, values: FloatArray, scores: FloatArray, outer: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """u and v, once t and λ are known."""
        u = self._divided(values - self.border @ outer, "T")
        scores = scores + (u @ self.links).reshape(scores.shape)
        scores -= self.slope * outer[:-1, None] + self.priced * outer[-1]
        return u, np.einsum("zij,zi->jz", self.whiten, scores)


class NewtonSystem:
    """The factored equations. `corner` has an entry for each output, then one for the budget."""

    def __init__(
        self,
        problem: ChannelProblem,
        theta: FloatArray,
        costs: FloatArray,
        stiffness: FloatArray,
        slope: FloatArray,
        corner: FloatArray,
    ) -> None:
        outer = np.diag(corner)
        outer[-1, -1] += np.vdot(theta * costs, costs)
        self.parts = []
        for c, sources in enumerate(problem.blocks):
            classes = slice(c, c + 1) if problem.knows_class else slice(None)
            masses = problem.masses[sources, classes]
            block = Block(masses, theta[sources], costs[sources], stiffness[classes], slope[classes])
            outer -= block.complement()
            self.parts.append((block, sources, classes))
        self.balance = abs(np.diag(outer)) ** -0.5
        self.outer = lu_factor(outer * self.balance * self.balance[:, None], check_finite=False)

    def solve(
        self, f_u: FloatArray, f_v: FloatArray, f_outer: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """u, v, and t with λ at its end."""
        passes = [block.forward(f_u[sources], f_v[classes]) for block, sources, classes in self.parts]
        f_outer = f_outer - sum(taken for _, _, taken in passes)
        outer = self.balance * lu_solve(self.outer, self.balance * f_outer, check_finite=False)
        u, v = np.empty_like(f_u), np.empty_like(f_v)
        for (block, sources, classes), (values, scores, _) in zip(self.parts, passes, strict=True):
            u[sources], v[classes] = block.backward(values, scores, outer)
        return u, v, outer
