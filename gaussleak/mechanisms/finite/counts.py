"""Whether the symbols given to a mechanism follow the law that its figures assume."""

import math

import numpy as np
from scipy.special import gammaln, logsumexp

from gaussleak.inputs.arrays import FloatArray, IntArray

FALSE_REFUSALS = 1e-6
# Batches smaller than this are judged together with those that follow them.
FEWEST_ROWS = 200
CONCENTRATIONS = 4.0 ** np.arange(1, 12)


class CountCheck:
    """Refuses batches of cells that do not follow the table of probabilities `law`."""

    def __init__(self, law: FloatArray, what: str) -> None:
        self.law, self.what = law.ravel(), what
        independent = np.outer(law.sum(axis=1), law.sum(axis=0)).ravel()
        self.alternatives = [self.law, (self.law + independent) / 2, (self.law + 1 / law.size) / 2]
        self.pending = np.empty(0, dtype=np.intp)

    def __call__(self, cells: IntArray) -> None:
        pooled = np.append(self.pending, cells)
        found, counts = np.unique(pooled, return_counts=True)
        if (impossible := counts[self.law[found] == 0].sum()) > 0:
            self._refuse(f"{impossible:,} of {len(pooled):,} rows have {self.what} of probability 0")
        if self._log_evidence(found, counts) > -math.log(FALSE_REFUSALS):
            distance = np.maximum(counts / len(pooled) - self.law[found], 0).sum()
            self._refuse(
                f"in the last {len(pooled):,} rows, {distance:.0%} have {self.what} that is too common"
            )
        self.pending = pooled if len(pooled) < FEWEST_ROWS else pooled[:0]

    def _log_evidence(self, found: IntArray, counts: IntArray) -> float:
        """The log likelihood ratio of a mixture of Dirichlet laws to `law`.

        If the rows follow `law`, the ratio has mean 1 however they are batched, so by Ville's inequality it
        passes 1/p with probability at most p.
        """
        logs = []
        for centre in self.alternatives:
            weights = np.maximum(np.outer(CONCENTRATIONS, centre[found]), 1e-300)
            by_cell = (gammaln(weights + counts) - gammaln(weights)).sum(axis=1)
            logs.append(by_cell - gammaln(CONCENTRATIONS + counts.sum()) + gammaln(CONCENTRATIONS))
        return logsumexp(logs) - math.log(np.size(logs)) - counts @ np.log(self.law[found])

    def _refuse(self, finding: str) -> None:
        raise ValueError(
            f"the data do not follow joint, so the mechanism's figures would not hold: {finding}. Check the "
            "order of the classes, or use gaussleak.release, which needs no model. In a simulation, "
            "guard=False skips this check."
        )
