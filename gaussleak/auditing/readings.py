"""Ways to read one column as a symbol: its range, its exact value, or some of its digits.

Smooth models miss a label that hides in digits, as when one class of whole numbers is moved by 0.37.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from gaussleak.inputs.arrays import FloatArray, IntArray

Key: TypeAlias = Callable[[FloatArray], np.ndarray]

# The evidence, in standard deviations, from which a reading is worth learning from.
CONVINCING = 3
MOST_READINGS = 32
SCREENED_CELLS = 1_000_000
FEWEST_SCREENED_ROWS = 1000


def _digits(values: FloatArray, scale: float, modulus: int) -> FloatArray:
    """round(values · scale) mod `modulus`."""
    period = modulus / scale
    with np.errstate(over="ignore", invalid="ignore"):
        return np.round((values - period * np.floor(values / period)) * scale) % modulus


@dataclass(frozen=True)
class Reading:
    """One way to read a column, with the count of each symbol in each class of the fitting rows.

    Values whose key was not seen twice share one symbol, and missing values have the last.
    """

    name: str
    key: Key
    known: np.ndarray
    counts: IntArray

    @classmethod
    def fit(cls, name: str, key: Key, values: FloatArray, c: IntArray) -> Self:
        keys, seen = np.unique(key(values[~np.isnan(values)]), return_counts=True)
        known, classes = keys[seen > 1], c.max() + 1
        cells = _symbols(values, key, known) * classes + c
        return cls(
            name, key, known, np.bincount(cells, minlength=(len(known) + 2) * classes).reshape(-1, classes)
        )

    def symbols(self, values: FloatArray) -> IntArray:
        return _symbols(values, self.key, self.known)

    def guess(self, values: FloatArray) -> IntArray:
        """The class under which each value's symbol was likeliest."""
        return np.argmax(self.counts / np.maximum(self.counts.sum(axis=0), 1), axis=1)[self.symbols(values)]

    @property
    def evidence(self) -> float:
        """How far Pearson's χ² stands above its mean under independence, in standard deviations."""
        counts = self.counts[self.counts.any(axis=1)][:, self.counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        freedom = (len(counts) - 1) * (counts.shape[1] - 1)
        return float((np.sum((counts - expected) ** 2 / expected) - freedom) / np.sqrt(2 * max(freedom, 1)))

    @property
    def merit(self) -> float:
        """The balanced accuracy of `guess` on the fitting rows, each left out in turn, up to a factor."""
        sizes = np.maximum(self.counts.sum(axis=0), 1)
        shares = self.counts / sizes
        best = shares.max(axis=1)
        runner_up = np.sort(shares, axis=1)[:, -2] if shares.shape[1] > 1 else 0
        return float(best[best - 1 / sizes[shares.argmax(axis=1)] > runner_up].sum())


def _symbols(values: FloatArray, key: Key, known: np.ndarray) -> IntArray:
    keys = key(values)
    places = np.searchsorted(known, keys)
    found = np.append(known, np.nan)[places] == keys
    return np.where(np.isnan(values), len(known) + 1, np.where(found, places, len(known)))


def readings(values: FloatArray, c: IntArray) -> list[Reading]:
    """Every reading that suits these values, the plainest first."""
    present = np.sort(values[~np.isnan(values)])
    bins = round(len(present) ** (1 / 3)) + 1
    edges = present[np.arange(1, bins) * len(present) // bins] if len(present) else present
    keys: list[tuple[str, Key]] = [("range", edges.searchsorted)]
    different = np.count_nonzero(present[1:] != present[:-1]) + 1
    if different < len(present):
        keys.append(("exact value", np.asarray))
    # Where values repeat often, the exact value says all that its digits do.
    if len(present) and different > len(present) / 20:
        extent = present[-1] / 2 - present[0] / 2
        keys += [("last digits", partial(_digits, scale=1, modulus=m)) for m in (10, 100) if m < extent]
        if np.any(present != np.round(present)):
            places = [(20, 20), (1e3, 1000), (1e6, 1000)]
            keys += [("fractional part", partial(_digits, scale=s, modulus=m)) for s, m in places]
    return [Reading.fit(name, key, values, c) for name, key in keys]


def strongest_columns(x: np.ndarray, c: IntArray, most: int) -> IntArray:
    """The columns whose mean or spread differs most between the classes."""
    members = (c == np.unique(c)[:, None]).astype(x.dtype)
    explained = []
    for values in (x, abs(x - x.mean(axis=0))):
        centred = values - values.mean(axis=0)
        between = np.sum((members @ centred) ** 2 / members.sum(axis=1, keepdims=True), axis=0)
        explained.append(between / (np.sum(centred**2, axis=0) + 1e-12))
    return np.argsort(-np.maximum(*explained), kind="stable")[:most]


class Symbols(TransformerMixin, BaseEstimator):
    """Indicators for the symbols of the most telling readings of a matrix's columns."""

    def fit(self, x: FloatArray, c: IntArray) -> Self:
        rows = max(FEWEST_SCREENED_ROWS, SCREENED_CELLS // x.shape[1])
        found = [(i, reading) for i in range(x.shape[1]) for reading in readings(x[:rows, i], c[:rows])]
        evidence = np.array([reading.evidence for _, reading in found])
        chosen = np.argsort(-evidence, kind="stable")[
            : np.clip(np.sum(evidence > CONVINCING), 1, MOST_READINGS)
        ]
        self.readings_ = [(i, Reading.fit(r.name, r.key, x[:, i], c)) for i, r in (found[k] for k in chosen)]
        return self

    def transform(self, x: FloatArray) -> sparse.csr_matrix:
        starts = np.cumsum([0, *(len(reading.counts) for _, reading in self.readings_)])
        places = np.column_stack([reading.symbols(x[:, i]) for i, reading in self.readings_]) + starts[:-1]
        rows = np.arange(len(x) + 1) * places.shape[1]
        return sparse.csr_matrix((np.ones(places.size), places.ravel(), rows), shape=(len(x), starts[-1]))
