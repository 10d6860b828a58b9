"""The guard of every mechanism for continuous data: it tests a batch against the model, and blurs it.

A mechanism's figures describe its model. Data of another law may leak far more, and so may data on a grid:
moving each class by its own amount moves the grid, and the new place names the class.
"""

from gaussleak.mechanisms.guard.batch import FEWEST_ROWS, check_batch, check_size
from gaussleak.mechanisms.guard.blur import blur_shares, continuous, last_bits

__all__ = ["FEWEST_ROWS", "blur_shares", "check_batch", "check_size", "continuous", "last_bits"]
