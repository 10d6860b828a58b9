"""How many groups there are, and how many people of each class each one gets.

People are counted by joint class, which is a combination of one class from each private column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

# Groups may be this many times as large as they must be, so that whole people fit the classes' shares.
MOST_GROWTH = 1.5
# Where that leaves a certificate above this multiple of chance, groups of twice `group_size` are tried too.
NEAR_CHANCE = 1.02
SIZES_TRIED = 16
# Groups grow only while the certificate falls by this share of itself for each doubling.
WORTH_OF_DOUBLING = 0.03
# A class of fewer than `group_size` people may make groups this many times as large as that, and no more.
MOST_GROWTH_FOR_FEW = 10
# The share of a looser limit that may go on smaller groups. The rest goes on unbalanced ones.
SPENT_ON_ROUNDING = 0.5


@dataclass(frozen=True, eq=False)
class Apportionment:
    """`counts[group, joint class]`, each group's stratum in rising order, and each column's certificate."""

    counts: IntArray
    strata: IntArray
    certificates: FloatArray

    def score(self) -> float:
        """Lower is better: it weighs the certificates against the size of the groups."""
        return float(np.log(self.certificates).sum() - WORTH_OF_DOUBLING * np.log2(len(self.counts)))


@dataclass(frozen=True, eq=False)
class Census:
    """`people[stratum, joint class]`, and the class that each joint class has in each private column."""

    people: IntArray
    classes: IntArray
    group_size: int

    @cached_property
    def totals(self) -> list[FloatArray]:
        """For each private column, the size of each class."""
        return [np.bincount(column, self.people.sum(axis=0)).astype(float) for column in self.classes]

    @cached_property
    def too_rare(self) -> list[np.ndarray]:
        """For each private column, which classes are too small to have a person in every group."""
        fewest = min(self.group_size, self.people.sum() / (MOST_GROWTH_FOR_FEW * self.group_size))
        return [(total < fewest) & (np.count_nonzero(total >= fewest) > 1) for total in self.totals]

    @cached_property
    def default(self) -> Apportionment:
        """Small groups that are as balanced as whole people allow."""
        pairs = zip(self.totals, self.too_rare, strict=True)
        count = min(self._most_groups, *(int(total[~rare].min()) for total, rare in pairs))
        best = min(self._candidates(count, count / MOST_GROWTH, SIZES_TRIED), key=Apportionment.score)
        loose = (best.certificates * list(map(len, self.totals)) > NEAR_CHANCE).any()
        larger = self._candidates(count, self._most_groups / 2, SIZES_TRIED) if loose else ()
        return min([best, *larger], key=Apportionment.score)

    def apportion(self, limits: FloatArray | None) -> Apportionment:
        """The default, or the larger groups that the `limits` need, or the smaller ones that they allow."""
        best = self.default
        if limits is None:
            return best
        if (best.certificates > limits).any():
            larger = self._candidates(len(best.counts), 1, 4 * SIZES_TRIED)
            return next((one for one in larger if (one.certificates <= limits - 1e-12).all()), self.into(1))
        allowed = best.certificates + SPENT_ON_ROUNDING * (limits - best.certificates)
        smaller = self._candidates(self._most_groups, len(best.counts), SIZES_TRIED)
        return next((one for one in smaller if (one.certificates <= allowed).all()), best)

    def into(self, count: int) -> Apportionment:
        """About `count` groups, with at least one for each stratum."""
        sizes = self.people.sum(axis=1)
        tables = [
            self._best_table(people, groups) if groups > 1 else people[None]
            for people, groups in zip(self.people, sizes * count // sizes.sum(), strict=True)
        ]
        counts = np.concatenate(tables)
        strata = np.repeat(np.arange(len(tables)), list(map(len, tables)))
        return Apportionment(counts, strata, self._certificates(counts))

    @property
    def _most_groups(self) -> int:
        return max(1, int(self.people.sum()) // self.group_size)

    def _candidates(self, most: float, fewest: float, tries: int) -> Iterator[Apportionment]:
        counts = np.geomspace(most, min(most, max(fewest, 1)), tries).round()
        # Shares fit best where the groups divide the rarest class, or the table, exactly.
        wholes = np.array([[min(map(min, self.totals))], [self.people.sum()]])
        exact = (wholes // np.ceil(wholes / counts)).ravel()
        tried = np.unique(np.r_[counts, exact[exact >= counts[-1]]]).astype(int)
        return map(self.into, tried[::-1].tolist())

    def _best_table(self, people: IntArray, groups: int) -> IntArray:
        dealt, proportional = _dealt(people, groups), self._proportional(people, groups)
        if proportional.sum(axis=1).min() < self.group_size:
            return dealt
        return min(proportional, dealt, key=lambda counts: np.log(self._certificates(counts)).sum())

    def _proportional(self, people: IntArray, groups: int) -> IntArray:
        """Spread the rarest class evenly, and the others in proportion to it by largest remainders.

        A class's rounding errors carry over from one of its joint classes to the next.
        """
        sizes = [np.bincount(column, people) for column in self.classes]
        rarest = int(min(size[size >= groups].min(initial=people.sum()) for size in sizes))
        shares = (rarest // groups + (np.arange(groups) < rarest % groups)) / rarest
        errors = [np.zeros((len(size), groups)) for size in sizes]
        counts = np.zeros((groups, len(people)), dtype=np.intp)
        for joint in np.argsort(people, kind="stable")[np.count_nonzero(people == 0) :]:
            own, quota = self.classes[:, joint], people[joint] * shares
            stakes = np.array([size[c] ** -2 for size, c in zip(sizes, own, strict=True)])
            owed = stakes @ [error[c] for error, c in zip(errors, own, strict=True)] / stakes.sum()
            count = np.floor(quota + 1e-9).astype(np.intp)
            count[np.argsort(count - quota - owed, kind="stable")[: people[joint] - count.sum()]] += 1
            counts[:, joint] = count
            for error, c in zip(errors, own, strict=True):
                error[c] += quota - count
        return counts

    def _certificates(self, counts: IntArray) -> FloatArray:
        shares = (
            counts @ (np.eye(len(total)) / total)[column]
            for column, total in zip(self.classes, self.totals, strict=True)
        )
        return np.array([share.max(axis=1).sum() / share.shape[1] for share in shares])


def _dealt(people: IntArray, groups: int) -> IntArray:
    """People dealt out in turn, class after class, so that the groups' sizes differ by one at most."""
    dealt_so_far = (np.r_[0, people.cumsum()] + np.arange(groups)[:, None]) // groups
    return np.diff(dealt_so_far, axis=1)
