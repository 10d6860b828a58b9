"""Array types, and the conversions at the public boundary."""

import math
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
# A plain float for scalar arguments, and an array of the broadcast shape otherwise. A union would make
# every caller's type checker ask which, so, as in typeshed, it is left open.
Real: TypeAlias = Any
# None draws fresh entropy. Anyone who knows a seed can subtract the noise, so seeds are for experiments.
Seed: TypeAlias = np.random.Generator | int | None


def from_library(value: Any, library: str, *types: str) -> bool:
    """Whether `value` has one of a library's types. Nothing has until it is imported, so this never does."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in types))


def as_array(value: Any) -> np.ndarray:
    """A NumPy array from a sequence, a pandas or polars object, a torch tensor or a masked array.

    What is masked comes back as missing: NaN among numbers, and None among anything else.
    """
    if from_library(value, "torch", "Tensor"):
        # NumPy has no bfloat16 or 8-bit floats, and single precision holds them exactly.
        narrow = value.is_floating_point() and value.element_size() < 4
        return (value.float() if narrow else value).numpy(force=True)
    if from_library(value, "numpy.ma", "MaskedArray") and value.mask.any():
        missing = np.nan if value.dtype.kind in "biuf" else None
        return np.where(value.mask, np.array(missing), value.data)
    if isinstance(value, list | tuple) and any(map(_needs_conversion, set(map(type, value)))):
        return np.asarray([as_array(part) for part in value])
    return np.asarray(value)


def _needs_conversion(kind: type) -> bool:
    """Whether `np.asarray` would misread a list with items of this type."""
    return kind.__module__.startswith(("torch", "numpy.ma"))


def plain(value: ArrayLike) -> Real:
    """A Python float for a scalar, and a float array otherwise."""
    array = np.asarray(value, dtype=float)
    return array if array.ndim else float(array)


def freeze(instance: object, **fields: object) -> None:
    """Set fields of a frozen dataclass. Arrays are copied and locked, so no later edit reaches them."""
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.flags.writeable = False
        object.__setattr__(instance, name, value)


def show(value: Any) -> str:
    """A number or an array in a few digits, for printing."""
    if np.ndim(value) == 0:
        return f"{value:.6g}"
    return np.array2string(np.asarray(value), precision=4, threshold=12, edgeitems=2, separator=", ")


def rounded_up(bound: float) -> str:
    """An upper bound to three decimals, which is still one."""
    return f"{math.ceil(round(bound * 1000, 9)) / 1000:.3f}"
