"""Randomness that a seed repeats, and that the seed alone does not give away."""

import hashlib

import numpy as np
import pandas as pd

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed


def keyed_generator(rng: Seed, table: pd.DataFrame) -> np.random.Generator:
    """A generator that depends on `rng` and on every cell of the raw `table`, in order."""
    digest = hashlib.sha256(checks.generator(rng).bytes(32))
    for _, column in table.items():
        digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return np.random.default_rng(int.from_bytes(digest.digest()))
