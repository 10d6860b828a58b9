"""The candidate channels, one for each codebook size and level of leakage.

The certificate rests on this module: a candidate is a function of the fitting rows, the class sizes and a
seed. It sees no certifying row, no budget and no target, and does not depend on which other candidates were
asked for.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import euclidean_distances

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.finite import optimal_channel
from gaussleak.releasing import cells as clustering
from gaussleak.releasing.certificate import best_balanced_accuracy, margin
from gaussleak.releasing.channel import Cells, WordChannel, blocks
from gaussleak.tables.encoding import Points
from gaussleak.tables.schema import Schema

MOST_WORDS = 1024
MOST_CELLS = 8192
MOST_SIZES = 8
MOST_LEVELS = 8
ROWS_PER_WORD = 15
# Cells are shaped on a sample; the channel between them counts every fitting row.
SAMPLE_PER_WORD = 60
SAMPLE_RANGE = (4_000, 30_000)
TOLERANCE = 5e-3
LEAST_ODDS = 1e-4
# Each round solves for the channel, then moves the words to the centres of what they receive.
ROUNDS = 2


class Grid:
    """Candidates by `size`, an index into `sizes`, and `level`, an index into `levels`.

    A level is the share that a channel keeps, on the fitting rows, of the attacker's advantage over chance.
    """

    def __init__(
        self,
        schema: Schema,
        values: FloatArray,
        labels: IntArray,
        held_out: IntArray,
        rng: np.random.Generator,
    ) -> None:
        """`values` and `labels` are the fitting rows, shuffled; `held_out` counts the rest by class."""
        self.schema, self.values, self.labels, self.rng = schema, values, labels, rng
        self.counts = np.bincount(labels)
        largest = max(2, min(MOST_WORDS, MOST_CELLS // len(self.counts), len(labels) // ROWS_PER_WORD))
        self.sizes = [largest >> k for k in reversed(range(MOST_SIZES)) if largest >> k > 1]
        # Each level adds to the margin, so levels closer together than the margin would only cost.
        self.levels = np.linspace(0, 1, int(np.clip(0.35 / margin(held_out), 3, MOST_LEVELS))) ** 2
        self.centre = schema.snap(np.mean(np.concatenate(self._sample(MOST_WORDS)), axis=0, keepdims=True))
        self._codebooks: list[Points] = []

    def __len__(self) -> int:
        return len(self.sizes) * len(self.levels)

    def constant(self) -> WordChannel:
        """The channel that releases one fixed row."""
        return self._plain(self.centre)

    def channel(self, size: int, level: int) -> WordChannel:
        centres, sample = self._codebook(size), self._sample(self.sizes[size])
        if level == len(self.levels) - 1:
            return self._plain(centres)
        chance = 1 / len(self.counts)
        filled = [np.bincount(clustering.nearest(part, centres), minlength=len(centres)) for part in sample]
        exposed = best_balanced_accuracy(np.array([rows / rows.sum() for rows in filled]))
        aim = chance + self.levels[level] * max(0.0, exposed - chance)
        centres, tolls = clustering.blend(sample, centres, aim, self.schema.snap)
        return self._optimal(self._close_thin_cells(centres, tolls, sample), math.log(aim / chance))

    def _sample(self, words: int) -> list[Points]:
        """The same share of each class, as points."""
        share = np.clip(SAMPLE_PER_WORD * words, *SAMPLE_RANGE) / len(self.labels)
        members = (np.flatnonzero(self.labels == label) for label in range(len(self.counts)))
        return [self.schema.points(self.values[rows[: math.ceil(share * len(rows))]]) for rows in members]

    def _codebook(self, size: int) -> Points:
        """Plain clusters. Sizes grow one from another, so the generator is used in one fixed order."""
        for words in self.sizes[len(self._codebooks) : size + 1]:
            start = self._codebooks[-1] if self._codebooks else self.centre
            points = np.concatenate(self._sample(words))
            self._codebooks.append(clustering.grow(points, start, words, self.schema.snap, self.rng))
        return self._codebooks[size]

    def _plain(self, centres: Points) -> WordChannel:
        return WordChannel.plain(centres, self.schema.codewords(centres), len(self.counts))

    def _close_thin_cells(self, centres: Points, tolls: FloatArray, sample: list[Points]) -> Cells:
        """Keep a class to cells that it fills. A rare class gets fewer, so that their shares are known."""
        allowed = np.ceil(2 * len(centres) * self.counts / self.counts.max()).astype(int)
        for toll, points, most in zip(tolls, sample, allowed, strict=True):
            rows = np.bincount(clustering.nearest(points, centres, toll), minlength=len(centres))
            toll[np.argsort(-rows, kind="stable")[min(most, np.count_nonzero(rows)) :]] = np.inf
        return Cells(centres, tolls)

    def _optimal(self, cells: Cells, leakage: float) -> WordChannel:
        """The cheapest channel from these cells with at most this maximal leakage on the fitting rows."""
        found, size = cells.find(self.schema, self.values, self.labels), cells.tolls.size
        parts = blocks(np.arange(len(found)), self.schema.width)
        totals = sum(clustering.sums(self.schema.points(self.values[at]), found[at], size) for at in parts)
        totals, rows = np.asarray(totals), np.bincount(found, minlength=size)
        used, count = np.flatnonzero(rows), len(cells.centres)
        joint = np.zeros((len(self.counts), len(used)))
        joint[used // count, np.arange(len(used))] = rows[used] / len(found)
        means, words = totals[used] / rows[used, None], cells.centres
        # A cell without fitting rows keeps its own word.
        odds = np.tile(np.eye(count), (len(self.counts), 1))
        goal: dict[str, Any] = {
            "target": leakage,
            "metric": "maximal_leakage",
            "tolerance": TOLERANCE,
        }
        for _ in range(ROUNDS):
            cost = euclidean_distances(means, words, squared=True)
            solved = optimal_channel(joint, cost, sees_label=False, **goal).matrix[0]
            odds[used] = np.where(solved < LEAST_ODDS, 0, solved)
            matrix = csr_array(odds / odds.sum(axis=1, keepdims=True))
            words = clustering.recentre(words, matrix.T @ totals, matrix.T @ rows, self.schema.snap)
        return WordChannel(cells, matrix, self.schema.codewords(words))
