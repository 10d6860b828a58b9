"""Rows as points whose squared distances stand for distortion."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gaussleak.inputs.arrays import IntArray

Singles = NDArray[np.float32]
BLOCK_ENTRIES = 2**17


@dataclass(frozen=True, eq=False)
class Points:
    """Coordinates: first `numbers`, then an indicator for each category, held as its `axes[row, column]`.

    The indicators of a column have its `lengths`, and `width` counts all the coordinates.
    """

    numbers: Singles
    axes: NDArray[np.int32]
    lengths: Singles
    width: int = field(kw_only=True)

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Points":
        """Points with no categories."""
        none = np.empty((len(numbers), 0), np.int32)
        return cls(numbers.astype(np.float32), none, np.empty(0, np.float32), width=numbers.shape[1])

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: IntArray) -> "Points":
        return Points(
            self.numbers.take(rows, axis=0), self.axes.take(rows, axis=0), self.lengths, width=self.width
        )

    def means(self, groups: IntArray, count: int) -> Singles:
        """The centre of each of `count` groups."""
        sizes = np.bincount(groups, minlength=count)
        places = groups[:, None] * self.width + self.axes
        lengths = np.broadcast_to(self.lengths, places.shape)
        sums = np.bincount(places.ravel(), lengths.ravel(), count * self.width).astype(np.float32)
        sums = sums.reshape(count, self.width)
        members = csr_array(
            (np.ones(len(self), np.float32), groups, np.arange(len(self) + 1)), (len(self), count)
        )
        sums[:, : self.numbers.shape[1]] = members.T @ self.numbers
        return sums / np.maximum(sizes, 1).astype(np.float32)[:, None]

    def project(self, directions: np.ndarray, which: IntArray) -> Singles:
        """Each point's product with `directions[which]`."""
        dense = np.ascontiguousarray(directions[:, : self.numbers.shape[1]])
        products = np.empty(len(self), np.float32)
        step = 1 + BLOCK_ENTRIES // (self.numbers.shape[1] + self.axes.shape[1])
        for first in range(0, len(self), step):
            rows = slice(first, first + step)
            products[rows] = np.einsum("ij,ij->i", self.numbers[rows], dense.take(which[rows], axis=0))
            products[rows] += directions.take(which[rows, None] * self.width + self.axes[rows]) @ self.lengths
        return products

    def dense(self) -> Singles:
        full = np.zeros((len(self), self.width), np.float32)
        full[:, : self.numbers.shape[1]] = self.numbers
        np.put_along_axis(full, self.axes, self.lengths, axis=1)
        return full

    def scatter(self, groups: IntArray) -> float:
        """The mean squared distance from a point to the centre of its group."""
        sizes = np.bincount(groups)
        total = np.square(self.numbers).sum(dtype=float) + len(self) * float(self.lengths @ self.lengths)
        return float(total - sizes @ np.square(self.means(groups, len(sizes))).sum(axis=1)) / len(self)
