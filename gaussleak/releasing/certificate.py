"""What the groups give away of a private column. docs/guarantees.md has the proof."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gaussleak.inputs.arrays import IntArray

# A row all but names its class if it leaves at most this share of the doubt that the class's share leaves.
REMAINING_DOUBT = 0.1


@dataclass(frozen=True)
class Certificate:
    """The exact figures of a release for one private column.

    Attributes
    ----------
    name : hashable
        The private column.
    balanced_accuracy : float
        No attacker's expected balanced accuracy on the released rows is higher.
    chance_balanced_accuracy : float
        One over the number of classes.
    kept_balanced_accuracy : float
        What the kept columns give away on their own, and so the least that any release could certify.
    common_balanced_accuracy : float
        The same bound among the `common_classes` alone, which are those of `group_size` rows or more.
    posterior, prior : float
        The row that gives most away raises the probability of one class from `prior` to `posterior`.
    exposed_rows : int
        How many rows all but name their class: they remove nine tenths of the doubt about it, or more.
    smallest_class : int
        The number of rows in the rarest class.
    bands : tuple of str
        The bands that a measurement was cut into. It is empty for a column of categories.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> table = pd.DataFrame({"height": np.linspace(150, 190, 200), "sex": ["f"] * 100 + ["m"] * 100})
    >>> certificate = gl.release(table, private="sex").certificates["sex"]
    >>> certificate.balanced_accuracy, certificate.exposed_rows
    (0.5, 0)
    """

    name: Hashable
    balanced_accuracy: float
    chance_balanced_accuracy: float
    kept_balanced_accuracy: float
    common_balanced_accuracy: float
    common_classes: int
    posterior: float
    prior: float
    exposed_rows: int
    smallest_class: int
    bands: tuple[str, ...]

    @classmethod
    def _count(
        cls,
        name: Hashable,
        codes: IntArray,
        groups: IntArray,
        strata: IntArray,
        bands: tuple[str, ...],
        group_size: int,
    ) -> "Certificate":
        counts = crosstab(groups, codes, (groups.max() + 1, codes.max() + 1))
        priors, posteriors = counts.sum(axis=0) / len(codes), counts / counts.sum(axis=1, keepdims=True)
        group, label = np.unravel_index(np.argmax(posteriors / priors), counts.shape)
        common = counts.sum(axis=0) >= min(group_size, np.sort(counts.sum(axis=0))[-2])
        among = common[codes]
        return cls(
            name=name,
            balanced_accuracy=balanced_accuracy(groups, codes),
            chance_balanced_accuracy=1 / len(priors),
            kept_balanced_accuracy=balanced_accuracy(strata, codes),
            common_balanced_accuracy=balanced_accuracy(groups[among], (common.cumsum() - 1)[codes[among]]),
            common_classes=int(common.sum()),
            posterior=float(posteriors[group, label]),
            prior=float(priors[label]),
            exposed_rows=exposed_rows(groups, codes),
            smallest_class=int(counts.sum(axis=0).min()),
            bands=bands,
        )

    @property
    def maximal_leakage(self) -> float:
        """The same bound as one on maximal leakage, in nats."""
        return max(0.0, math.log(self.balanced_accuracy / self.chance_balanced_accuracy))

    @property
    def pointwise_maximal_leakage(self) -> float:
        """The most that any one row gives away, in nats: the log of `posterior` over `prior`."""
        return max(0.0, math.log(self.posterior / self.prior))


def crosstab(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> IntArray:
    """How many rows have each pair of codes."""
    cells = (first * shape[1] + second).astype(np.intp)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def balanced_accuracy(groups: IntArray, codes: IntArray) -> float:
    """(1/G) Σ_g max_c n_gc / n_c: the score of the best guess of the class from the group."""
    counts = crosstab(groups, codes, (groups.max() + 1, codes.max() + 1))
    totals = counts.sum(axis=0)
    guesses = (counts / totals).argmax(axis=1)
    # Whole people are added up before any division, so that exact balance gives exactly 1/G.
    right = np.bincount(guesses, counts[np.arange(len(counts)), guesses], len(totals))
    return float(np.mean(right / totals))


def exposed_rows(groups: IntArray, codes: IntArray) -> int:
    """How many rows are of a class that their group all but names."""
    counts = crosstab(groups, codes, (groups.max() + 1, codes.max() + 1))
    doubts = 1 - counts / counts.sum(axis=1, keepdims=True)
    return int(counts[doubts <= REMAINING_DOUBT * (1 - counts.sum(axis=0) / len(codes))].sum())


def shuffled_within(groups: IntArray, rng: np.random.Generator) -> IntArray:
    """For each row, a place in its group, by a uniform permutation. The certificate rests on this step."""
    places, shuffled = np.empty_like(groups), rng.permutation(len(groups))
    places[shuffled[np.argsort(groups[shuffled], kind="stable")]] = np.argsort(groups, kind="stable")
    return places
