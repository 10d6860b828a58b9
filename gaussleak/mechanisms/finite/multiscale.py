"""A guess at the optimal moves, from the same problem on a coarser alphabet.

Every third output is kept, and the sources are pooled by the kept output that is cheapest for them. Where the
costs are distances, the optimal moves lie close to those of the pooled problem.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from gaussleak.mechanisms.finite import pairs
from gaussleak.mechanisms.finite.problem import ChannelProblem, Plan

STRIDE = 3
FEWEST_SYMBOLS = 40
MOST_MOVES_PER_SOURCE = 40


def guess(problem: ChannelProblem, unit: float, solve: Callable[[ChannelProblem], Plan]) -> Plan | None:
    """The moves that refine those of `solve` on the pooled problem, unless pooling costs as much as they do.

    `unit` is the most that the answer can cost.
    """
    if min(problem.shape) < FEWEST_SYMBOLS or pairs.suits(problem) or not 0 < unit < np.inf:
        return None
    sources, outputs = problem.shape
    # The moves are only a guess, so a forbidden one may count as merely dear.
    kept = np.minimum(problem.excess[:, ::STRIDE], 1e3 * unit)
    nearest = kept.argmin(axis=1)
    _, pools = np.unique(
        problem.masses.argmax(axis=1) * outputs + nearest[problem.symbols], return_inverse=True
    )
    members = csr_array((np.ones(sources), (pools, np.arange(sources))))
    weights = problem.mass / (members @ problem.mass)[pools]
    costs = csr_array((weights, (pools, problem.symbols)), (members.shape[0], len(kept))) @ kept
    coarse = replace(problem, joint=(members @ problem.masses).T, costs=costs, sees_label=False)
    if coarse.least > unit / 2 or coarse.least > coarse.cost(plan := solve(coarse)):
        return None

    # An output is pooled with the symbol that it is cheapest for.
    output_pools = nearest[problem.excess.argmin(axis=0)]
    output_pools[::STRIDE] = np.arange(kept.shape[1])
    spread = csr_array((np.ones(outputs), (output_pools, np.arange(outputs))))
    pooled = csr_array((plan.shares, (coarse.symbols[plan.sources], plan.outputs)), costs.shape)
    moves = (members.T @ pooled @ spread).tocoo()
    if moves.nnz > MOST_MOVES_PER_SOURCE * sources:
        return None
    return Plan(moves.row.astype(np.intp), moves.col.astype(np.intp), moves.data)
