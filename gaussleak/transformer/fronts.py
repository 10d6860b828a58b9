"""Which numbers of cells to try, and which of their quantizers to keep as candidates.

More cells give less error, but a higher certificate: each adds noise that an attacker might be fitting.
"""

import math
from collections.abc import Callable

import numpy as np

from gaussleak.inputs.arrays import FloatArray
from gaussleak.transformer.candidates import FEW_CELLS, FEWEST_PEOPLE, Candidate, path
from gaussleak.transformer.grouping import grouped
from gaussleak.transformer.sample import FittingSample

SIZES = (2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768)
# In standard errors: a forecast this far below a limit all but surely passes, and this far above it fails.
SURE = 4
# The search ends after this many sizes in a row that are no better.
PATIENCE = 2


def front_for_limit(
    sample: FittingSample,
    limit: float,
    most: int,
    snap: Callable[[FloatArray], FloatArray],
    rng: np.random.Generator,
) -> list[Candidate]:
    """Candidates of up to `most` cells, from one that surely certifies `limit` to one that may."""
    unit, record, stalled = sample.standard_error, math.inf, 0
    found, sure = list(grouped(sample, snap, rng)), limit - SURE * unit
    for size in reversed(_sizes(sample)):
        floor, has_sure = sample.even_floor(size), any(candidate.forecast < sure for candidate in found)
        # Past the best size, a smaller one is tried only to fall back on. Two cells are the last resort.
        needless = stalled >= PATIENCE and (has_sure or (floor > sure and size > FEW_CELLS // 2))
        if size > 2 and (size > most or floor > limit + unit * (size <= FEW_CELLS) or needless):
            continue
        for step, candidate in enumerate(path(sample, size, limit if size > 2 else 0, snap, rng)):
            found.append(candidate)
            if step == 0 and candidate.error > record:
                stalled = PATIENCE
            if size > 2 and (candidate.forecast < sure or (has_sure and candidate.error > 1.2 * record)):
                break
        best = min((candidate.error for candidate in found if candidate.forecast <= limit), default=math.inf)
        stalled, record = 0 if best < record or best == math.inf else stalled + 1, best
    front = _front(found)
    return front[:1] + [candidate for candidate in front[1:] if candidate.forecast <= limit + SURE * unit]


def front_for_error(
    sample: FittingSample,
    error: float,
    snap: Callable[[FloatArray], FloatArray],
    rng: np.random.Generator,
) -> list[Candidate]:
    """Candidates with at most this mean squared error, from the most private on, or else the closest one."""
    found, record, stalled = list(grouped(sample, snap, rng)), math.inf, 0
    for size in _sizes(sample):
        if stalled >= PATIENCE or (floor := sample.even_floor(size)) > record + sample.standard_error:
            break
        for candidate in path(sample, size, floor, snap, rng):
            found.append(candidate)
            if candidate.error > error:
                break
        best = min((candidate.forecast for candidate in found if candidate.error <= error), default=math.inf)
        stalled, record = 0 if best < record or best == math.inf else stalled + 1, best
    front = _front(found)
    return [candidate for candidate in front if candidate.error <= error] or front[-1:]


def _sizes(sample: FittingSample) -> list[int]:
    return [size for size in SIZES if size * FEWEST_PEOPLE <= sample.weights.sum() and sample.variance > 0]


def _front(found: list[Candidate]) -> list[Candidate]:
    """Those that no other beats in both forecast and error, by rising forecast."""
    front: list[Candidate] = []
    for candidate in sorted(found, key=lambda candidate: (candidate.forecast, candidate.error)):
        if not front or candidate.error < front[-1].error:
            front.append(candidate)
    return front
