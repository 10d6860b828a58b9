"""Array types, and the conversions at the public boundary."""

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
