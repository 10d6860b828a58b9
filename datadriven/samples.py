"""The caller's rows and labels: checked, coded and split."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, as_array
from gaussleak.inputs.labels import aligned, encode_labels
from gaussleak.numerics.splitting import stratified_split

FEWEST_OF_A_CLASS = 10
FEWEST_HELD_OUT = 4


@dataclass(frozen=True)
class SplitData:
    """Rows x, coded labels c and targets y, with the positions of the training and the held-out rows."""

    x: FloatArray
    c: IntArray
    y: np.ndarray
    classes: tuple[Any, ...]
    columns: tuple[str, ...]
    training: IntArray
    held_out: IntArray

    @classmethod
    def of(
        cls, x: ArrayLike, c: ArrayLike, y: ArrayLike | None, held_out: float, rng: np.random.Generator
    ) -> "SplitData":
        values, labels = as_rows("x", x), encode_labels(c, rows=x)
        codes, sizes = labels.codes, labels.counts
        check_length("c", codes, len(values))
        if labels.unlabelled:
            raise ValueError(f"c must label every row, but has no label at index {codes.argmin()}")
        if sizes.min() < FEWEST_OF_A_CLASS:
            raise ValueError(
                f"c must have at least {FEWEST_OF_A_CLASS} rows of each label, but the label at index "
                f"{np.argmax(codes == sizes.argmin())} has {sizes.min()}"
            )
        targets = codes if y is None else _targets(aligned(y, x, "y"), len(values))
        held, kept = stratified_split(codes, np.maximum(FEWEST_HELD_OUT, (held_out * sizes).round()), rng)
        return cls(values, codes, targets, labels.classes, column_names(x), kept, held)


def as_rows(name: str, values: ArrayLike) -> FloatArray:
    """Finite numbers with rows on the first axis, laid out as torch needs them."""
    array = np.asarray(checks.finite(name, values))
    if not array.ndim or not array.size:
        raise ValueError(
            f"{name} must be a non-empty array with a row for each label, got shape {array.shape}"
        )
    return np.ascontiguousarray(array) if min(array.strides) >= 0 else array.copy()


def check_length(name: str, values: Sized, rows: int) -> None:
    if len(values) != rows:
        raise ValueError(f"{name} must have one entry for each of the {rows} rows of x, got {len(values)}")


def column_names(x: ArrayLike) -> tuple[str, ...]:
    return tuple(map(str, getattr(x, "column_names", getattr(x, "columns", ()))))


def _targets(y: ArrayLike, rows: int) -> np.ndarray:
    """Integers stay integers, as a cross-entropy needs them."""
    values = as_rows("y", y)
    check_length("y", values, rows)
    return values.astype(np.int64) if as_array(y).dtype.kind in "biu" else values
