"""The default attackers. Each learns from a `Matrix` and class codes, and returns a `Predictor`."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from gaussleak.auditing import classifiers, features
from gaussleak.auditing.boosting import boosted_trees
from gaussleak.auditing.classifiers import Predictor
from gaussleak.auditing.encoding import Matrix
from gaussleak.auditing.features import SUMMARISED_FROM, WIDE
from gaussleak.auditing.lookup import symbol_indicators
from gaussleak.auditing.splits import sample
from gaussleak.inputs.arrays import FloatArray, IntArray

Attacker: TypeAlias = Callable[[Any, IntArray, np.random.Generator], Predictor]

# An attacker learns from at most this many cells, or this many rows if that is more.
MOST_CELLS = 10_000_000
FEWEST_ROWS = 2000
MOST_NEIGHBOURS = 20_000
NEIGHBOURS_CELLS = 700_000
STATISTICS_ROWS = 12_000
# Boosting updates a score for each row and class in each round.
MOST_UPDATES = 100_000_000
NETWORK_STEPS = 1000
INTERRUPTED = "Training interrupted"


def linear(x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    steps = 30 if x.shape[1] > WIDE else 100
    return _chain(features.standardiser(x), partial(classifiers.logistic, steps=steps), x, c)


def quadratic(x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    scores = _chain(features.summariser(x, c, rng), classifiers.gaussian_scores, x, c)
    return lambda x: classifiers.softmax(scores(x)).T


def neighbours(x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    summarise = features.summariser(x, c, rng)
    x, c = _at_most(min(MOST_NEIGHBOURS, NEIGHBOURS_CELLS // max(1, summarise(x[:1]).size)), x, c, rng)
    # Many neighbours average out noise in few dimensions, and blur the classes in many.
    count = max(1, round(len(c) ** (0.25 if x.shape[1] > WIDE else 0.45)))
    return _chain(summarise, partial(classifiers.neighbours, count=count), x, c)


def trees(x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    (rows, width), classes = x.shape, c.max() + 1
    rounds = min(15 + 5 * width, rows // 10, 60) * min(classes / 2, 2)
    rounds = int(max(5, min(rounds, MOST_UPDATES / (rows * classes))))
    depth = int(np.clip(np.log2(min(8 + 8 * width, rows / 40)), 2, 5))
    summarise = features.summariser(x, c, rng) if width >= SUMMARISED_FROM else lambda x: x.values
    return _chain(summarise, partial(boosted_trees, rounds=rounds, depth=depth), x, c)


def row_statistics(x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    """Trees on each row's statistics, and on what quadratic attackers make of them and of its logarithms.

    A rule that ties the columns together shows in these: a fixed length or sum, or a ratio such as a BMI.
    """
    x, c = _at_most(STATISTICS_ROWS, x, c, rng)
    statistics = features.row_statistics(x)
    standardise = features.standardiser(x)
    centred = standardise(x)
    centred -= centred.mean(axis=0)
    # Moving a class changes its rows' lengths by their projections on the move. Half the rows estimate the
    # moves, so that the trees, which learn from the other half, do not trust them too much.
    early, late = slice(0, None, 2), slice(1, None, 2)
    moves = (classifiers.indicators(c)[:, early] @ centred[early])[: min(c.max(), 8)].T

    def with_projections(x: Matrix) -> Matrix:
        return Matrix(np.hstack([statistics(x).cells, standardise(x) @ moves]))

    views = [with_projections]
    positive = np.flatnonzero(np.mean(x.numbers > 0, axis=0) > 0.9)
    if 2 <= len(positive) <= WIDE:
        views.append(lambda x: Matrix(np.log(np.where(x.numbers > 0, x.numbers, np.nan)[:, positive])))
    if len(np.unique(c[late])) <= c.max():
        late = slice(None)
    x, c = x[late], c[late]
    scorers = [
        _chain(features.standardiser(v := view(x)), classifiers.gaussian_scores, v, c) for view in views
    ]

    def stacked(x: Matrix) -> FloatArray:
        seen = [view(x) for view in views]
        scores = [scorer(matrix) for scorer, matrix in zip(scorers, seen, strict=True)]
        return np.hstack([seen[0].cells, *((s - s.mean(axis=0))[: moves.shape[1]].T for s in scores)])

    return _chain(stacked, partial(boosted_trees, rounds=20, depth=3), x, c)


def exact_values(x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    """Logistic regression on the values and digits of the columns and their sum, and on words in text."""

    def with_sum(x: Matrix) -> FloatArray:
        with np.errstate(over="ignore", invalid="ignore"):
            total = np.nansum(x.numbers, axis=1, keepdims=True)
        several = x.shape[1] - len(x.categories) > 1
        return np.hstack([x.values, np.where(np.isfinite(total), total, np.nan)]) if several else x.values

    symbols, words = symbol_indicators(with_sum(x), c), features.word_indicators(x)

    def both(x: Matrix) -> sparse.csr_array:
        return sparse.hstack([symbols(with_sum(x)), words(x)], format="csr")

    return _chain(both, partial(classifiers.logistic, steps=40), x, c)


def network(x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    batch = min(len(c), 128)
    epochs = int(np.clip(NETWORK_STEPS * batch // len(c), 3, 40))
    seed = int(rng.integers(2**31))
    model = MLPClassifier(
        (128,), batch_size=batch, learning_rate_init=2e-3, max_iter=epochs, random_state=seed
    )
    with warnings.catch_warnings():
        # The steps are limited on purpose: held-out rows judge the result.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        # scikit-learn turns Ctrl-C into this warning, and would carry on half trained.
        warnings.filterwarnings("error", INTERRUPTED)
        try:
            return _chain(features.standardiser(x), lambda x, c: model.fit(x, c).predict_proba, x, c)
        except UserWarning as warning:
            raise KeyboardInterrupt if str(warning).startswith(INTERRUPTED) else warning from None


# Simple attackers come first, and win ties.
ATTACKERS: dict[str, Attacker] = {
    "linear": linear,
    "quadratic": quadratic,
    "neighbours": neighbours,
    "boosted trees": trees,
    "row statistics": row_statistics,
    "exact values": exact_values,
    "network": network,
}


def attackers_for(x: Matrix) -> dict[str, Attacker]:
    """The default attackers that suit `x`, by name."""
    unsuited = {"row statistics": x.shape[1] - len(x.categories) < 2, "network": x.shape[1] <= WIDE}
    return {name: partial(train, name) for name in ATTACKERS if not unsuited.get(name)}


def train(name: str, x: Matrix, c: IntArray, rng: np.random.Generator) -> Predictor:
    """Train a default attacker on as many rows as it can afford, in random order."""
    x, c = _at_most(MOST_CELLS // max(x.shape[1], 2 * (c.max() + 1)), x, c, rng)
    return ATTACKERS[name](x, c, rng)


def _at_most(most: int, x: Matrix, c: IntArray, rng: np.random.Generator) -> tuple[Matrix, IntArray]:
    rows = sample(c, max(FEWEST_ROWS, most), rng)
    return x[rows], c[rows]


def _chain(
    transform: Predictor, fit: Callable[[Any, IntArray], Predictor], x: Matrix, c: IntArray
) -> Predictor:
    """Fit a classifier on the transformed rows, and return it with the transform in front."""
    predict = fit(transform(x), c)
    return lambda x: predict(transform(x))
