"""Quantizers that trade squared error against leakage, fitted on the fitting rows alone.

The best attacker scores V = (1/G) Σ_k max_c Q_c(k), where Q_c is the law of the cell in class c. Writing each
maximum as one over the attacker's mixed guesses turns "error + λ·V" into a game. The best reply to the
guesses is a `Quantizer`, whose potentials are the guesses scaled by λ/G and divided by the class shares. So
the guesses climb their gradient, the centres follow Lloyd's iteration, and λ rises slowly from near 0.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.transformer.certificate import upper_bound
from gaussleak.transformer.quantizer import Quantizer

# A cell holds at least this many fitting people, so that no one's row comes out as itself.
FEWEST_PEOPLE = 10
ASCENT_STEPS = 4
LLOYD_STEPS = 8
# λ, in units of the points' variance, and the least and the most that it grows by in a step.
MULTIPLIERS = (0.02, 200)
GROWTH = (1.08, 1.5)
SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
LEAST_GAIN = 0.003
NOISE_DRAWS = 64
SHRINKAGE = 1.8


@dataclass(frozen=True, eq=False)
class Candidate:
    """A quantizer, its mean squared error, and the certificate that it can expect."""

    quantizer: Quantizer
    error: float
    forecast: float


@dataclass(frozen=True, eq=False)
class Sample:
    """The fitting rows. The `weights` of a person's rows sum to 1, and a label of -1 is unknown.

    `posteriors` is None if the mechanism sees the label. Each class has `held_out` people to certify on.
    """

    points: FloatArray
    labels: IntArray
    posteriors: FloatArray | None
    weights: FloatArray
    held_out: int

    @cached_property
    def counts(self) -> FloatArray:
        """The people in each class."""
        return np.bincount(self.labels + 1, self.weights)[1:]

    @cached_property
    def variance(self) -> float:
        mean = np.average(self.points, axis=0, weights=self.weights)
        return float(np.average(np.square(self.points - mean).sum(axis=1), weights=self.weights))

    @property
    def error(self) -> float:
        """The standard error of a balanced accuracy near chance, on the held-out people."""
        chance = 1 / len(self.counts)
        return math.sqrt(chance * (1 - chance) * chance / self.held_out)

    def tally(self, cells: IntArray, size: int) -> tuple[FloatArray, FloatArray]:
        """The law of the cell in each class, and the people in each cell."""
        shape = len(self.counts) + 1, size
        people = np.bincount((self.labels + 1) * size + cells, self.weights, math.prod(shape)).reshape(shape)
        return people[1:] / self.counts[:, None], people.sum(axis=0)

    def noise(self, law: FloatArray) -> FloatArray:
        """The standard deviation by which the held-out people's law will differ from this one."""
        shares = law.mean(axis=0)
        return np.sqrt(np.outer(1 / self.counts + 1 / self.held_out, (shares * (1 - shares)).clip(0)))

    def forecast(self, law: FloatArray) -> float:
        classes = len(law)
        draws = np.random.default_rng(0).standard_normal((max(2, NOISE_DRAWS // classes), *law.shape))
        errors = np.concatenate([draws, -draws]) * self.noise(law)
        accuracy = (law + errors).max(axis=1).sum(axis=1).mean() / classes
        return upper_bound(accuracy * classes * self.held_out, classes * self.held_out)


def front(
    sample: Sample,
    snap: Callable[[FloatArray], FloatArray],
    limit: float | None,
    error: float | None,
    rng: np.random.Generator,
) -> list[Candidate]:
    """Candidates around a `limit` or a mean squared `error`, with rising forecasts and falling errors."""
    found: list[Candidate] = []
    record, stalled = math.inf, 0
    for size in SIZES:
        if size * FEWEST_PEOPLE > sample.weights.sum() or stalled == 2 or not sample.variance:
            break
        for candidate in path(sample, size, snap, rng):
            found.append(candidate)
            if limit and size > 2 and candidate.forecast < limit - 3 * sample.error:
                break
            if error and candidate.error > error:
                break
        if limit:
            best = min((c.error / sample.variance for c in found if c.forecast <= limit), default=1.0)
        else:
            best = min((c.forecast for c in found if c.error <= 0.95 * error), default=math.inf)
        stalled, record = stalled + 1 if best > record - LEAST_GAIN and best < math.inf else 0, best
    kept: list[Candidate] = []
    for candidate in sorted(found, key=lambda candidate: (candidate.forecast, candidate.error)):
        if not kept or candidate.error < kept[-1].error:
            kept.append(candidate)
    return kept


def path(
    sample: Sample, size: int, snap: Callable[[FloatArray], FloatArray], rng: np.random.Generator
) -> Iterator[Candidate]:
    """Quantizers of up to `size` cells, from the least error to the least leakage.

    `snap` takes the means of cells to the centres that are allowed.
    """
    points, weights = sample.points.astype(np.float32), sample.weights
    prior = sample.counts / sample.counts.sum()
    centres = kmeans_plusplus(points[: 50 * size + 1000], size, random_state=int(rng.integers(2**31)))[0]
    guesses, moves = np.repeat(prior[:, None], size, axis=1), np.zeros((len(prior), size))
    rates = np.full_like(guesses, 1.0)
    posteriors = None if sample.posteriors is None else sample.posteriors.astype(np.float32)
    second_moment = np.average(np.vecdot(points, points), weights=weights)
    multiplier, before, rows = MULTIPLIERS[0], 1.0, np.arange(len(points) + 1)
    for step in range(-LLOYD_STEPS, 200):
        distances = points @ (-2 * centres.T.astype(np.float32))
        distances += np.vecdot(centres, centres).astype(np.float32)
        scale = multiplier * sample.variance / len(prior) / prior[:, None]
        for ascent in range(ASCENT_STEPS if step >= 0 else 1):
            potentials = (scale * guesses).astype(np.float32)
            costs = potentials.take(sample.labels, axis=0) if posteriors is None else posteriors @ potentials
            costs += distances
            cells = costs.argmin(axis=1)
            law, people = sample.tally(cells, len(centres))
            if step >= 0:
                guesses, moves, rates = _ascend(guesses, moves, rates, law, sample)
        kept = people >= FEWEST_PEOPLE
        if kept.sum() < 2:
            return
        accuracy = law.max(axis=0).sum() / len(prior)
        if step >= 0 and not people[~kept].any():
            error = second_moment + np.average(distances[rows[:-1], cells], weights=weights)
            quantizer = Quantizer(centres[kept].astype(float), potentials[:, kept].astype(float))
            yield Candidate(quantizer, float(error), sample.forecast(law[:, kept]))
        members = csr_array((weights.astype(np.float32), cells, rows), (len(points), len(centres)))
        centres = snap((members.T @ points)[kept] / people[kept, None])
        guesses, moves, rates = guesses[:, kept], moves[:, kept], rates[:, kept]
        if step >= 0:
            growth = np.clip(1 + 0.1 * sample.error / (abs(before - accuracy) + 1e-9), *GROWTH)
            multiplier, before = multiplier * growth, accuracy
            guesses = prior[:, None] + (guesses - prior[:, None]) / growth
            rates = rates / growth
            if multiplier > MULTIPLIERS[1]:
                return


def _ascend(guesses, moves, rates, law, sample):
    prior = sample.counts / sample.counts.sum()
    noise = np.sqrt(np.mean(sample.noise(law) ** 2, axis=0))
    gradient = (law - SHRINKAGE * noise * guesses) / (prior @ law + 1e-9)
    steps = rates * prior[:, None]
    moved = _onto_simplex(guesses + steps * gradient, steps)
    agree = (moved - guesses) * moves
    rates = (rates * np.where(agree > 0, 1.25, np.where(agree < 0, 0.6, 1))).clip(1e-5, 50)
    return moved, moved - guesses, rates


def _onto_simplex(values: FloatArray, steps: FloatArray) -> FloatArray:
    """Each column of `values` less the multiple of `steps` that makes its positive parts sum to 1."""
    order = np.argsort(-values / steps, axis=0)
    sums, totals = (np.take_along_axis(part, order, axis=0).cumsum(axis=0) for part in (values, steps))
    return (values - steps * ((sums - 1) / totals).max(axis=0)).clip(0)
