"""The rule that puts a row in one of a few cells, and arithmetic that gives a row one answer in any batch."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gaussleak.inputs.arrays import FloatArray, IntArray

# Rows as points, in single precision, or as the task's scores, in double.
Vectors: TypeAlias = NDArray[np.floating]

# Products of two multiples of this are exact, and so are their sums up to 8,192.
RESOLUTION = 2.0**-20


def fixed_point(values: ArrayLike) -> FloatArray:
    """`values` on a grid on which a matrix product does not round.

    Libraries add in an order that depends on the batch and the processor, and rounding would then settle
    a tie between two cells either way.
    """
    scaled = np.multiply(values, 1 / RESOLUTION, dtype=float)
    return np.multiply(np.rint(scaled, out=scaled), RESOLUTION, out=scaled)


@dataclass(frozen=True, eq=False)
class Quantizer:
    """A row of class c falls in the cell k with the least squared distance plus `potentials[c, k]`.

    Where the class is unknown, the potentials are averaged over its posterior. Cell k gives the output
    `outputs[k]`.
    """

    centres: FloatArray
    potentials: FloatArray
    outputs: IntArray

    def cells(self, points: Vectors, classes: IntArray | FloatArray) -> IntArray:
        """The output of each row's cell. `classes` has a label for each row, or a posterior."""
        centres = fixed_point(self.centres)
        costs = fixed_point(points) @ (-2 * centres.T)
        costs += np.vecdot(centres, centres)
        if classes.ndim == 1:
            costs += self.potentials[classes.astype(np.intp)]
        else:
            costs += fixed_point(classes) @ fixed_point(self.potentials)
        return self.outputs[costs.argmin(axis=1)]
