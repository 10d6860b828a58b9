"""The late digits of numbers, in which a label can hide from any attacker that treats them as smooth.

A fold wraps the line around a circle, so that values with the same late digits land together. It maps each
value to its phase, from 0 to 1. An attacker tries every fold and keeps those that explain the labels.
"""

from dataclasses import dataclass

import numpy as np

from gaussleak.inputs.arrays import FloatArray

MANTISSA_BITS = 52
# The low bits of a double in which arithmetic leaves its traces, when done in double or in single precision.
DOUBLE_ROUNDING_BITS, SINGLE_ROUNDING_BITS = 14, 40


@dataclass(frozen=True)
class Fold:
    """The phase of a value within a decimal `period`, or within the low `bits` of its mantissa.

    The lowest `ignored_bits` of each value are dropped first. NaN has the phase NaN.
    """

    period: float = 1.0
    bits: int = 0
    ignored_bits: int = 0

    def __call__(self, values: FloatArray) -> FloatArray:
        kept = np.asarray(values, dtype=float).view(np.int64) >> self.ignored_bits
        if self.bits:
            return np.where(np.isnan(values), np.nan, (kept & (2**self.bits - 1)) / 2**self.bits)
        with np.errstate(over="ignore", invalid="ignore"):
            turns = (kept << self.ignored_bits).view(float) / self.period
            return turns - np.floor(turns)

    def digits(self, values: FloatArray, symbols: int) -> FloatArray:
        """The phase as a whole number below `symbols`. Period 100 and 100 symbols give two digits."""
        return np.round(self(values) * symbols) % symbols


def rounding_bits(values: FloatArray) -> int:
    """How many low bits of these values may be traces of floating-point rounding."""
    with np.errstate(over="ignore"):
        single = np.array_equal(values, values.astype(np.float32), equal_nan=True)
    return SINGLE_ROUNDING_BITS if single else DOUBLE_ROUNDING_BITS


def decimal_folds(values: FloatArray, ignored_bits: int = 0, *, first: int = 2) -> list[Fold]:
    """A fold at each power of ten, from `first` digits below the size of these finite values to their end."""
    size = np.floor(np.log10(max(np.median(abs(values)), 1e-100)))
    last = (MANTISSA_BITS - ignored_bits) * 3 // 10
    return [Fold(10 ** (size - place), ignored_bits=ignored_bits) for place in range(first, last)]


def binary_folds(ignored_bits: int = 0) -> list[Fold]:
    """Folds at every fifth bit of the mantissa."""
    return [Fold(bits=bits, ignored_bits=ignored_bits) for bits in range(4, 50 - ignored_bits, 5)]
