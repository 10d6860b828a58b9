"""How a pairing by rank keeps the last bits of a float from naming the class.

Floats are a grid, and each class's map would send it to a grid of its own. So values are spread over the gaps
between floats, and all that passes on is a cell of ranks that both classes share.
"""

import numpy as np

from gaussleak.inputs.arrays import FloatArray

# Far above the rounding of floats, and far below any distortion.
RANK_CELL = 2.0**-30


def spread_over_floats(x: FloatArray, rng: np.random.Generator) -> FloatArray:
    """What to add to each value, after subtracting a nearby origin, to spread it over its float's width."""
    return np.spacing(x) * rng.uniform(-0.5, 0.5, len(x))


def redrawn(ranks: FloatArray, rng: np.random.Generator) -> FloatArray:
    """A uniform draw from the cell of each rank."""
    return (np.floor(ranks / RANK_CELL) + rng.random(len(ranks))) * RANK_CELL
