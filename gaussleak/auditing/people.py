"""What an attacker gets from all of a person's rows together."""

import numpy as np
from scipy import sparse

from gaussleak.auditing.attackers import attackers_for
from gaussleak.auditing.bounds import Score
from gaussleak.auditing.encoding import Matrix
from gaussleak.auditing.features import SUMMARY_ROWS, summariser
from gaussleak.auditing.selection import Choice, select
from gaussleak.auditing.splits import Sample


def score_people(x: Matrix, train: Sample, test: Sample, pooled: Choice, rng: np.random.Generator) -> Score:
    """Guess each test person's most common label. `x` holds all the rows, encoded.

    One way pools the evidence that the best attacker finds in each row. The other trains fresh attackers on
    a summary of each person, and so sees what no row shows: how many rows they have, and how these vary.
    """
    summarise = summariser(x[train.rows[:SUMMARY_ROWS]], train.c[:SUMMARY_ROWS], rng)
    known, fresh = (_summaries(summarise(x[rows.rows]), rows) for rows in (train, test))
    summarised = select(attackers_for(known.z), known, rng, lambda: None).balanced
    # The best of many scores on few people flatters, so it has to win by a standard error.
    if summarised.score > pooled.score + 0.5 / np.sqrt(len(known)):
        return Score.of(summarised.guesses(fresh.data), fresh)
    return Score.of(pooled.attacker.pooled_guesses(test), fresh)


def _summaries(features: np.ndarray, rows: Sample) -> Sample:
    """A row for each person, with the mean and spread of each feature, and the count of their rows."""
    averages = sparse.csr_array((rows.weights, (rows.people, np.arange(len(rows)))))
    means = averages @ features
    spreads = np.sqrt(averages @ (features - means[rows.people]) ** 2)
    people = np.arange(len(means))
    cells = np.column_stack([means, spreads, np.bincount(rows.people)])
    return Sample(Matrix(cells), people, rows.person_labels, people)
