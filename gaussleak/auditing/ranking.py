"""Which columns leak most."""

import numpy as np
import pandas as pd

from gaussleak.auditing.bounds import recalls
from gaussleak.auditing.contest import Winner
from gaussleak.auditing.features import WIDE, Columns
from gaussleak.auditing.readings import CONVINCING, readings
from gaussleak.auditing.report import ColumnLeak
from gaussleak.auditing.rows import Data, Deal, take
from gaussleak.inputs.arrays import FloatArray, IntArray

MOST_CELLS = 2_000_000
FEWEST_ROWS = 1000
SHUFFLED_ROWS = 3000
MARGIN = 2


def rank_columns(deal: Deal, winners: list[Winner], rng: np.random.Generator) -> tuple[ColumnLeak, ...]:
    """Every column, by the larger of its own advantage over chance and its worth to the winning attacker."""
    z, c = deal.z, deal.c
    width = z.size // len(z)
    most = max(FEWEST_ROWS, MOST_CELLS // width)
    alone, ways = zip(*(_alone(z, c, train[:most], test[:most]) for train, test in deal.splits), strict=True)
    scores = np.mean(alone, axis=0)
    strength = scores - 1 / len(np.unique(c[deal.splits[0][1][:most]]))
    losses = [None] * width
    if 1 < width <= WIDE:
        tests = [test[: SHUFFLED_ROWS // len(winners)] for _, test in deal.splits]
        pairs = zip(winners, tests, strict=True)
        losses = np.mean(
            [_losses(winner, take(z, rows), c[rows], rng) for winner, rows in pairs], axis=0
        ).tolist()
        strength = np.maximum(strength, np.array(losses))
    if isinstance(z, pd.DataFrame):
        names = z.columns.tolist()
    else:
        names = list(range(width) if z.ndim == 2 else np.ndindex(z.shape[1:]))
    order = np.argsort(-strength, kind="stable")
    return tuple(ColumnLeak(names[i], float(scores[i]), ways[0][i], losses[i]) for i in order)


def _alone(z: Data, c: IntArray, train: IntArray, test: IntArray) -> tuple[list[float], list[str]]:
    """For each column, the balanced accuracy of a look-up table on its best reading, and that reading."""
    columns = Columns().fit(take(z, train))
    known, fresh = (columns.transform(take(z, rows)).T for rows in (train, test))
    scores, ways = [], []
    for i, values in enumerate(known):
        options = readings(values, c[train])
        # The range comes first, and gives way only to a reading that beats it by more than noise.
        bar = options[0].merit + MARGIN / np.sqrt(len(train))
        better = [reading for reading in options if reading.merit > bar and reading.evidence > CONVINCING]
        candidates = options[:2] if i in columns.categories_ else better or options[:1]
        best = max(candidates, key=lambda reading: reading.merit)
        scores.append(recalls(best.guess(fresh[i]), c[test]).mean())
        ways.append("category" if i in columns.categories_ else best.name)
    return scores, ways


def _losses(winner: Winner, z: Data, c: IntArray, rng: np.random.Generator) -> FloatArray:
    """How much balanced accuracy the attacker loses when each column in turn is shuffled."""

    def score(data: Data) -> float:
        return recalls(winner.attacker.guesses(data)[winner.rule], c).mean()

    def shuffled(i: int) -> Data:
        data, order = z.copy(), rng.permutation(len(z))
        if isinstance(data, pd.DataFrame):
            data.isetitem(i, data.iloc[:, i].array.take(order))
        else:
            cells = data.reshape(len(z), -1)
            cells[:, i] = cells[order, i]
        return data

    return score(z) - np.array([score(shuffled(i)) for i in range(z.size // len(z))])
