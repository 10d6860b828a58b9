"""Quantizers that trade squared error against leakage, fitted on the fitting rows alone.

The best attacker scores V = (1/G) Σ_k max_c Q_c(k), where Q_c is the law of the cell in class c. Writing each
maximum as one over the attacker's mixed guesses turns "error + λ·V" into a game. The best reply to the
guesses is a `Quantizer`, whose potentials are the guesses scaled by λ/G and divided by the class shares. So
the guesses climb their gradient, the centres follow Lloyd's iteration, and λ rises slowly from near 0.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus

from gaussleak.inputs.arrays import FloatArray
from gaussleak.transformer.quantizer import Quantizer
from gaussleak.transformer.sample import FittingSample

# A cell holds at least this many fitting people, so that no one's row comes out as itself.
FEWEST_PEOPLE = 10
LLOYD_STEPS = 6
# Steps of the guesses to each step of the centres. Few cells lie in a chain, which is slow to settle.
ASCENT_STEPS = 4
FEW_CELLS = 16
# λ, in units of the points' variance, and the least and the most that it grows by in a step.
MULTIPLIERS = (0.02, 200)
GROWTH = (1.04, 1.5)
# The attacker's guess is soft between classes whose shares of a cell are within this many standard errors.
SOFTNESS = 1.8
# A path ends when its forecast is this near to its floor, in standard errors. One of many cells, whose
# steps are costly, also ends when this many steps at a λ above 1 have not lowered it by a tenth of one.
SETTLED = 0.5
IDLE_STEPS = 6
# A step moves a potential by about this share, at most, of a row's usual lead over its second nearest cell.
TRUST = 0.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A quantizer, its mean squared error, and the certificate that it can expect."""

    quantizer: Quantizer
    error: float
    forecast: float


class MixedGuesses:
    """The attacker's mixed guess of the class in each cell, which climbs its gradient at adaptive rates."""

    def __init__(self, sample: FittingSample, size: int) -> None:
        self.sample, self.prior = sample, (sample.counts / sample.counts.sum())[:, None]
        self.odds = self.prior.repeat(size, axis=1)
        self.rates, self.moves = np.ones_like(self.odds), np.zeros_like(self.odds)

    def ascend(self, law: FloatArray, fastest: float) -> None:
        """Take one step against cells that have this `law`, at rates of at most `fastest`."""
        self.rates = self.rates.clip(1e-3 * fastest, fastest)
        noise = np.sqrt(np.mean(self.sample.noise(law) ** 2, axis=0))
        gradient = (law - SOFTNESS * noise * self.odds) / (self.prior.T @ law + 1e-9)
        steps = self.rates * self.prior
        moves = _onto_simplex(self.odds + steps * gradient, steps) - self.odds
        # As in Rprop, a rate grows while its moves agree, and shrinks when one overshoots.
        agreement = moves * self.moves
        self.rates = self.rates * np.select([agreement > 0, agreement < 0], [1.15, 0.7], 1)
        self.odds, self.moves = self.odds + moves, moves

    def rescale(self, kept: np.ndarray, growth: float) -> None:
        """Keep some cells, and the same differences in potential although λ grows."""
        self.odds = self.prior + (self.odds[:, kept] - self.prior) / growth
        self.rates, self.moves = self.rates[:, kept] / growth, self.moves[:, kept]


def path(
    sample: FittingSample,
    size: int,
    aim: float,
    snap: Callable[[FloatArray], FloatArray],
    rng: np.random.Generator,
) -> Iterator[Candidate]:
    """Quantizers of up to `size` cells, from the least error to the least leakage.

    They lie closest together where the forecast nears `aim`. `snap` takes means to the centres allowed.
    """
    points, weights = sample.points.astype(np.float32, copy=False), sample.weights
    posteriors = None if sample.posteriors is None else sample.posteriors.astype(np.float32)
    centres = kmeans_plusplus(points[: 20 * size + 1000], size, random_state=int(rng.integers(2**31)))[0]
    guesses, rows = MixedGuesses(sample, size), np.arange(len(points) + 1)
    second_moment = np.average(np.vecdot(points, points), weights=weights)
    multiplier, growth, before, step = MULTIPLIERS[0], GROWTH[1], 1.0, -LLOYD_STEPS
    lowest, idle = 1.0, 0
    while multiplier < MULTIPLIERS[1] and (idle < IDLE_STEPS or size <= FEW_CELLS):
        distances = points @ (-2 * centres.T.astype(np.float32))
        distances += np.vecdot(centres, centres).astype(np.float32)
        lead = np.diff(np.partition(distances[:500], 1)[:, :2]).mean() + 1e-4 * sample.variance
        for _ in range(1 if step < 0 else ASCENT_STEPS * (2 if size <= FEW_CELLS else 1)):
            scale = multiplier * sample.variance / len(guesses.prior)
            potentials = (scale * (guesses.odds / guesses.prior - 1)).astype(np.float32)
            costs = potentials.take(sample.labels, axis=0) if posteriors is None else posteriors @ potentials
            cells = np.add(costs, distances, out=costs).argmin(axis=1)
            law, people = sample.tally(cells, len(centres))
            if step >= 0:
                guesses.ascend(law, TRUST * lead / scale)
        kept = people >= FEWEST_PEOPLE
        if kept.sum() < 2:
            return
        forecast = sample.forecast(law)
        if step >= 0 and not people[~kept].any():
            error = second_moment + np.average(distances[rows[:-1], cells], weights=weights)
            quantizer = Quantizer(
                centres[kept].astype(float), potentials[:, kept].astype(float), np.arange(kept.sum())
            )
            yield Candidate(quantizer, float(error), forecast)
            if forecast < sample.floor(law.mean(axis=0)) + SETTLED * sample.standard_error:
                return
        if forecast < lowest - sample.standard_error / 10 or multiplier < 1:
            lowest, idle = forecast, -1
        idle += 1
        members = csr_array((weights.astype(np.float32), cells, rows), (len(points), len(centres)))
        centres = snap((members.T @ points)[kept] / people[kept, None])
        wanted = max(sample.standard_error / 2, (forecast - aim) / 4)
        growth = np.clip(1 + (growth - 1) * min(2, wanted / (abs(before - forecast) + 1e-9)), *GROWTH)
        guesses.rescale(kept, growth if step >= 0 else 1)
        multiplier, before, step = multiplier * (growth if step >= 0 else 1), forecast, step + 1


def _onto_simplex(values: FloatArray, steps: FloatArray) -> FloatArray:
    """Each column of `values` less the multiple of `steps` that makes its positive parts sum to 1."""
    order = np.argsort(-values / steps, axis=0)
    sums, totals = (np.take_along_axis(part, order, axis=0).cumsum(axis=0) for part in (values, steps))
    return (values - steps * ((sums - 1) / totals).max(axis=0)).clip(0)
