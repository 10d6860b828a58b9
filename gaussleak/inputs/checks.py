"""Argument checks. Each names the argument, the rule and the offending value, and returns the clean value.

Numbers come back as a plain float for a scalar and as a float array otherwise. Every rule tests for the
valid range, so NaN fails it.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, as_array, plain

# Probabilities kept in single precision, or typed to seven digits, pass and are renormalised.
SUM_TOLERANCE = 1e-6


def numbers(name: str, value: Any, rule: str, holds: Callable[[Real], Any]) -> Real:
    """Real numbers that all satisfy `holds`; `rule` says that in words."""
    if isinstance(value, float | int) and holds(value):
        return float(value)
    try:
        given = as_array(value)
        if value is None or given.dtype.kind not in "biufO":
            raise TypeError
        array = given.astype(float, copy=False)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a real number or a rectangular array of real numbers") from None
    valid = np.asarray(holds(array))
    if not valid.all():
        index = tuple(int(i) for i in np.unravel_index(np.argmin(valid), valid.shape))
        place = f" at index {index[0] if len(index) == 1 else index}" if index else ""
        raise ValueError(f"{name} must be {rule}, got {array[index]}{place}")
    return plain(array)


def finite(name: str, value: Any) -> Real:
    return numbers(name, value, "finite", lambda v: (v > -math.inf) & (v < math.inf))


def positive(name: str, value: Any) -> Real:
    return numbers(name, value, "finite and above 0", lambda v: (v > 0) & (v < math.inf))


def nonnegative(name: str, value: Any) -> Real:
    return numbers(name, value, "finite and at least 0", lambda v: (v >= 0) & (v < math.inf))


def probability(name: str, value: Any) -> Real:
    return numbers(name, value, "between 0 and 1", lambda v: (v >= 0) & (v <= 1))


def order(alpha: Any) -> Real:
    """An order of information, in (0, ∞]."""
    return numbers("alpha", alpha, "above 0 (inf is allowed)", lambda v: v > 0)


def scalar(name: str, value: Real) -> float:
    if np.ndim(value):
        raise ValueError(f"{name} must be a single number, got shape {np.shape(value)}")
    return float(value)


def dimensions(name: str, value: Real, ndim: int) -> FloatArray:
    """A non-empty array with `ndim` axes."""
    if np.ndim(value) != ndim or np.size(value) == 0:
        raise ValueError(f"{name} must be a non-empty {ndim}-dimensional array, got shape {np.shape(value)}")
    return np.asarray(value)


def distribution(name: str, value: Any, ndim: int = 1) -> FloatArray:
    """A probability vector, or with `ndim=2` a matrix whose rows are probability vectors."""
    array = dimensions(name, nonnegative(name, value), ndim)
    totals = array.sum(axis=-1, keepdims=True)
    worst = int(np.argmax(abs(totals - 1)))
    if abs(totals.flat[worst] - 1) > SUM_TOLERANCE:
        subject = name if ndim == 1 else f"row {worst} of {name}"
        raise ValueError(f"{subject} must sum to 1, got {totals.flat[worst]:.9g}")
    return array / totals


def broadcast(**values: Real) -> tuple[int, ...]:
    """The shape that the named values broadcast to."""
    shapes = {name: value.shape for name, value in values.items() if isinstance(value, np.ndarray)}
    try:
        return np.broadcast_shapes(*shapes.values()) if shapes else ()
    except ValueError:
        listed = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise ValueError(f"shapes must broadcast together, but {listed}") from None


def count(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    """A whole number from `least` to `most`."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number, got {value!r}") from None
    if number < least or (most is not None and number > most):
        bounds = f"at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be {bounds}, got {number}")
    return number


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")
    return value


def labels(name: str, value: Any, size: int, shape: tuple[int, ...]) -> IntArray:
    """Codes 0 to `size` - 1 (booleans count as 0 and 1), in an array of the given shape."""
    rule = "0 or 1" if size == 2 else f"a whole number from 0 to {size - 1}"
    codes = np.asarray(numbers(name, value, rule, lambda v: (v >= 0) & (v < size) & (v == np.floor(v))))
    if codes.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, one entry for each row of x, got {codes.shape}")
    return codes.astype(np.intp)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def generator(rng: Seed) -> np.random.Generator:
    """A NumPy generator; None gives fresh entropy."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng must be None, a whole number from 0 up or a Generator, got {rng!r}") from None
