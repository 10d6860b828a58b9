"""Which rows train the attackers, and which score them. A person's rows always stay together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gaussleak.auditing.rows import SMALLEST_CLASS, Data, Dataset, take, width
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics.splitting import stratified_folds, stratified_split

# The share of a sample set aside for rare classes, over and above their proportion.
RESERVED = 0.002
# Up to this size the two halves swap roles, so that every row is scored.
SWAPPED_ROWS = 25_000
SWAPPED_CELLS = 100_000


@dataclass(frozen=True)
class Sample:
    """Some rows of `z`, with their class codes, and their people numbered from 0."""

    z: Data
    rows: IntArray
    c: IntArray
    people: IntArray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        people = np.unique(self.people[chosen], return_inverse=True)[1]
        return type(self)(self.z, self.rows[chosen], self.c[chosen], people)

    @property
    def data(self) -> Data:
        return take(self.z, self.rows)

    @property
    def person_labels(self) -> IntArray:
        """Each person's most common label."""
        classes = self.c.max() + 1
        pairs, counts = np.unique(self.people * classes + self.c, return_counts=True)
        pairs = pairs[np.lexsort((-counts, pairs // classes))]
        return pairs[np.diff(pairs // classes, prepend=-1) > 0] % classes

    @property
    def weights(self) -> FloatArray:
        """Row weights with which each person counts once."""
        return 1 / np.bincount(self.people)[self.people]

    @property
    def class_weights(self) -> FloatArray:
        """Row weights with which each person counts once in each class that they have rows of."""
        pairs = self.people * (self.c.max() + 1) + self.c
        _, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        return 1 / counts[places]

    def folds(self, count: int, rng: np.random.Generator) -> IntArray:
        """For each row, one of `count` folds that each have their share of every class's people."""
        labels = self.person_labels
        folds = np.empty(len(labels), dtype=np.intp)
        for fold, members in enumerate(stratified_folds(labels, count, rng)):
            folds[members] = fold
        return folds[self.people]

    def at_most(self, most: int, rng: np.random.Generator) -> Self:
        """The rows of enough random people to make about `most`, in random order."""
        labels = self.person_labels
        chosen = sample(labels, most * len(labels) // len(self), rng)
        return self[rng.permutation(np.flatnonzero(np.isin(self.people, chosen)))]


def sample(c: IntArray, most: int, rng: np.random.Generator) -> IntArray:
    """About `most` shuffled positions, with the classes in proportion but for a floor under rare ones."""
    counts = np.bincount(c)
    quotas = np.maximum(counts * most / len(c), max(SMALLEST_CLASS, RESERVED * most / len(counts)))
    return stratified_split(c, np.ceil(quotas).astype(np.intp), rng)[0]


def split(dataset: Dataset, most: int, rng: np.random.Generator) -> list[tuple[Sample, Sample]]:
    """Training and test rows, about `most` in all: as the user chose, or two halves, which may swap roles."""
    rows = np.arange(len(dataset.c))
    people = rows if dataset.people is None else dataset.people
    usable = Sample(dataset.z, rows, dataset.c, people)[dataset.c >= 0]
    if dataset.test is None:
        usable = usable.at_most(most, rng)
        held_out = usable.folds(2, rng) == 1
        train, test = usable[~held_out], usable[held_out]
    else:
        held_out = dataset.test[usable.rows]
        if np.count_nonzero(np.bincount(usable.c[~held_out]) >= 2) < 2:
            raise ValueError("the rows outside test must hold at least two classes of two rows each")
        if len(np.intersect1d(usable.c[~held_out], usable.c[held_out])) < 2:
            raise ValueError("test must hold at least two of the classes that the other rows hold")
        train, test = (usable[side].at_most(most // 2, rng) for side in (~held_out, held_out))
    small = len(usable) <= SWAPPED_ROWS and len(usable) * width(dataset.z) <= SWAPPED_CELLS
    # Where people are few, their number and not the time is what limits the audit.
    few = usable.people.max() < 1000 and len(usable) <= SWAPPED_ROWS and dataset.people is not None
    swapped = (small or few) and dataset.test is None and set(train.c) == set(test.c)
    return [(train, test), (test, train)] if swapped else [(train, test)]
