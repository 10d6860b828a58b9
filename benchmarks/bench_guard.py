"""What the guard of `privatize` refuses, what it lets through, and how long it takes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gaussleak as gl
from benchmarks.timing import Reading, best_time, duration
from gaussleak.mechanisms.guard.batch import findings

MODEL = gl.BinaryGaussian(0.5, 0, 2, 1)
SHIFT = gl.optimal_affine(MODEL, 1)
SIZES, BATCHES, NULL_BATCHES = (200, 2000, 20_000), 40, 5000
# Each fault takes standard normal numbers, the labels and a size, and spoils the numbers.
FAULTS: dict[str, Callable[[np.ndarray, np.ndarray, float], np.ndarray]] = {
    "error in one class's mean, in σ": lambda noise, c, size: noise + size * c,
    "relative error in one class's σ": lambda noise, c, size: noise * (1 + size * c),
}


def refused(x: np.ndarray, c: np.ndarray, rng: np.random.Generator) -> bool:
    try:
        SHIFT.privatize(x, c, rng=rng)
    except ValueError:
        return True
    return False


def least_refused(fault: Callable, rows: int, rng: np.random.Generator) -> float:
    """The least size of a fault, in steps of 10%, at which nine batches in ten are refused."""
    c, size = np.arange(rows) % 2, 5 / rows**0.5
    while (
        np.mean([refused(fault(rng.normal(size=rows), c, size) + 2 * c, c, rng) for _ in range(BATCHES)])
        < 0.9
    ):
        size *= 1.1
    return size


def run(data: Path | None) -> Iterator[Reading]:
    rng = np.random.default_rng(0)
    for name, fault in FAULTS.items():
        found = " / ".join(f"{least_refused(fault, rows, rng):.2g}" for rows in SIZES)
        yield Reading(f"Least refused {name}, at 200 / 2,000 / 20,000 rows", found)

    # One refusal in a million is too rare to count, so the p-values are checked where they can be.
    batches = (MODEL.sample(200, rng=rng) for _ in range(NULL_BATCHES))
    p = np.array([[found.p for found in findings(MODEL, *batch, np.array([0.01]), rng)] for batch in batches])
    yield Reading(
        f"Of {NULL_BATCHES:,} batches from the model, the most that any test gives p < 0.01; the least p",
        f"{np.mean(p < 0.01, axis=0).max():.2%}; {p.min():.0e}",
    )

    wide = gl.optimal_multivariate(0.5, np.zeros(100), np.full(100, 0.2), np.eye(100), 0.5)
    for mechanism, rows in [(SHIFT, 1000), (SHIFT, 10**6), (wide, 10_000)]:
        x, c = mechanism.model.sample(rows, rng=rng)
        times = (best_time(partial(mechanism.privatize, x, c, guard=guard)) for guard in (True, False))
        yield Reading(
            f"`privatize`, shape {x.shape}, with / without the guard", " / ".join(map(duration, times))
        )
