"""Which columns leak most."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from gaussleak.auditing.bounds import is_rare, recalls
from gaussleak.auditing.encoding import Matrix
from gaussleak.auditing.features import WIDE
from gaussleak.auditing.lookup import CONVINCING, lookup_tables
from gaussleak.auditing.report import ColumnLeak
from gaussleak.auditing.rows import Data, width
from gaussleak.auditing.selection import Choice
from gaussleak.auditing.splits import Sample
from gaussleak.inputs.arrays import FloatArray, IntArray

Ranking = bool | Literal["alone"]

MOST_CELLS = 2_000_000
FEWEST_ROWS = 1000
# The rows that are scored with each column shuffled. Finding neighbours is slow, so it gets fewer.
SHUFFLED_ROWS, SHUFFLED_FOR_NEIGHBOURS = 3000, 800
MARGIN = 2
# The recall of a class with fewer scored rows is mostly luck, and would rank columns that say nothing.
FEWEST_SCORED = 20


def small_classes(splits: list[tuple[Sample, Sample]]) -> IntArray:
    """The classes that are too small to rank by. The two largest never are."""
    counts = np.bincount(np.hstack([test.c for _, test in splits]))
    small = (counts > 0) & (counts < FEWEST_SCORED) & is_rare(counts)
    return np.flatnonzero(small)


def rank_columns(
    x: Matrix,
    names: list[Hashable],
    splits: list[tuple[Sample, Sample]],
    best: list[Choice],
    rng: np.random.Generator,
) -> tuple[ColumnLeak, ...]:
    """Every column, by the larger of its own advantage over chance and its worth to any `best` attacker."""
    if len(small := small_classes(splits)):
        splits = [(train[~np.isin(train.c, small)], test[~np.isin(test.c, small)]) for train, test in splits]
    most = max(FEWEST_ROWS, MOST_CELLS // len(names))
    alone, readings = zip(*(_alone(x, train[:most], test[:most]) for train, test in splits), strict=True)
    scores = np.mean(alone, axis=0)
    strength = scores - 1 / len(np.unique(splits[0][1].c[:most]))
    losses = [None] * len(names)
    if best and 1 < len(names) <= WIDE:
        slow = any(choice.attacker.name == "neighbours" for choice in best)
        count = (SHUFFLED_FOR_NEIGHBOURS if slow else SHUFFLED_ROWS) // len(best)
        tests = [test[:count] for _, test in splits]
        losses = np.mean([_losses(*pair, rng) for pair in zip(best, tests, strict=True)], axis=0).tolist()
        strength = np.maximum(strength, np.array(losses))
    order = np.argsort(-strength, kind="stable")
    return tuple(ColumnLeak(names[i], float(scores[i]), readings[0][i], losses[i]) for i in order)


def _alone(x: Matrix, train: Sample, test: Sample) -> tuple[list[float], list[str]]:
    """For each column, the balanced accuracy of its best look-up table, and what that table reads."""
    known, fresh = (np.ascontiguousarray(x[rows.rows].values.T) for rows in (train, test))
    scores, readings = [], []
    for i, values in enumerate(known):
        tables = lookup_tables(values, train.c)
        # The range comes first, and gives way only to a table that beats it by more than noise.
        bar = tables[0].cross_validated + MARGIN / np.sqrt(len(train))
        better = [table for table in tables if table.cross_validated > bar and table.evidence > CONVINCING]
        candidates = tables[:2] if i in x.categories else better or tables[:1]
        best = max(candidates, key=lambda table: table.cross_validated)
        scores.append(recalls(best.guess(fresh[i]), test.c).mean())
        readings.append("category" if i in x.categories else best.name)
    return scores, readings


def _losses(best: Choice, test: Sample, rng: np.random.Generator) -> FloatArray:
    """How much balanced accuracy the attacker loses when each column in turn is shuffled."""
    z = test.data

    def score(data: Data) -> float:
        return recalls(best.guesses(data), test.c).mean()

    return score(z) - np.array([score(_shuffled(z, i, rng.permutation(len(z)))) for i in range(width(z))])


def _shuffled(z: Data, i: int, order: IntArray) -> Data:
    if isinstance(z, Matrix):
        texts = {j: text[order] if j == i else text for j, text in z.texts.items()}
        return replace(z, cells=_shuffled(z.cells, i, order), texts=texts)
    z = z.copy()
    if isinstance(z, pd.DataFrame):
        z.isetitem(i, z.iloc[:, i].array.take(order))
    else:
        cells = z.reshape(len(z), -1)
        cells[:, i] = cells[order, i]
    return z
