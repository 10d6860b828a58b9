"""The default attackers: scikit-learn classifiers that take tables and arrays as users pass them."""

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import ThreadpoolController

from gaussleak.auditing.features import WIDE, Columns, Scaled, Summary
from gaussleak.auditing.readings import Symbols
from gaussleak.auditing.rows import sample, take
from gaussleak.inputs.arrays import FloatArray, IntArray

# An attacker learns from at most this many cells, or this many rows if that is more.
MOST_CELLS = 10_000_000
FEWEST_ROWS = 2000
MOST_NEIGHBOURS = 20_000
# Boosting grows a tree for each class in each round.
MOST_TREES = 400
NETWORK_STEPS = 1000
INTERRUPTED = "Training interrupted"

_POOLS = ThreadpoolController()


class Quadratic(ClassifierMixin, BaseEstimator):
    """Quadratic discriminant analysis that copes with tiny classes and constant columns.

    Each class's covariance is shrunk towards the pooled one, with the weight of one row for each column.
    """

    def fit(self, x: np.ndarray, c: IntArray) -> Self:
        self.classes_, self.sizes_ = np.unique(c, return_counts=True)
        groups = [x[c == label].astype(float) for label in self.classes_]
        self.means_ = [group.mean(axis=0) for group in groups]
        scatters = np.array([(g - mean).T @ (g - mean) for g, mean in zip(groups, self.means_, strict=True)])
        width = x.shape[1]
        shrunk = (scatters + width * scatters.sum(axis=0) / len(x)) / (self.sizes_ + width)[:, None, None]
        self.factors_ = np.linalg.cholesky(shrunk + 1e-6 * np.eye(width))
        return self

    def predict_proba(self, x: np.ndarray) -> FloatArray:
        scores = [
            -np.sum(solve_triangular(factor, (x - mean).T, lower=True) ** 2, axis=0) / 2
            - np.log(np.diag(factor)).sum()
            for mean, factor in zip(self.means_, self.factors_, strict=True)
        ]
        return softmax(np.column_stack(scores) + np.log(self.sizes_), axis=1)


def _linear(rows: int, width: int, classes: int) -> list[Any]:
    return [Scaled(), LogisticRegression(max_iter=30 if width > WIDE else 100)]


def _quadratic(rows: int, width: int, classes: int) -> list[Any]:
    return [Scaled(), Summary(), Quadratic()]


def _neighbours(rows: int, width: int, classes: int) -> list[Any]:
    # Many neighbours average out noise in few dimensions, and blur the classes in many.
    count = max(1, round(rows ** (0.25 if width > WIDE else 0.45)))
    search = "kd_tree" if width <= 3 else "brute"
    return [Scaled(), Summary(), KNeighborsClassifier(count, algorithm=search)]


def _trees(rows: int, width: int, classes: int) -> list[Any]:
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=int(np.clip(min(15 + 5 * width, rows // 10, MOST_TREES // classes), 5, 60)),
        max_leaf_nodes=int(np.clip(min(4 + 4 * width, rows // 50), 4, 31)),
        min_samples_leaf=int(np.clip(rows // 20, 1, 20)),
        l2_regularization=1.0,
        early_stopping=False,
    )
    return [Scaled(indicators=False), Summary(), trees]


def _exact_values(rows: int, width: int, classes: int) -> list[Any]:
    return [Columns(), Symbols(), LogisticRegression(max_iter=40)]


def _network(rows: int, width: int, classes: int) -> list[Any]:
    batch = min(rows, 128)
    epochs = int(np.clip(NETWORK_STEPS * batch // rows, 3, 40))
    return [Scaled(), MLPClassifier((128,), batch_size=batch, learning_rate_init=2e-3, max_iter=epochs)]


# Simple attackers come first, and win ties.
RECIPES: dict[str, Callable[[int, int, int], list[Any]]] = {
    "linear": _linear,
    "quadratic": _quadratic,
    "neighbours": _neighbours,
    "boosted trees": _trees,
    "exact values": _exact_values,
    "network": _network,
}


class Attacker(ClassifierMixin, BaseEstimator):
    """One of the default attackers, sized when it is fitted to the rows, columns and classes at hand."""

    def __init__(self, kind: str, random_state: int | None = None) -> None:
        self.kind = kind
        self.random_state = random_state

    def fit(self, z: Any, c: Any) -> Self:
        rng = np.random.default_rng(self.random_state)
        width = math.prod(z.shape[1:])
        self.classes_, codes = np.unique(c, return_inverse=True)
        most = max(FEWEST_ROWS, MOST_CELLS // max(width, 2 * len(self.classes_)))
        most = min(most, MOST_NEIGHBOURS) if self.kind == "neighbours" else most
        rows = sample(np.arange(len(z)), codes, most, rng)
        self.model_ = seeded(make_pipeline(*RECIPES[self.kind](len(rows), width, len(self.classes_))), rng)
        with warnings.catch_warnings(), self._few_threads(z):
            # The steps are limited on purpose: held-out rows judge the result.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            # scikit-learn's network turns Ctrl-C into this warning, and would carry on half trained.
            warnings.filterwarnings("error", INTERRUPTED)
            try:
                self.model_.fit(take(z, rows), codes[rows])
            except UserWarning as warning:
                raise KeyboardInterrupt if str(warning).startswith(INTERRUPTED) else warning from None
        return self

    def predict_proba(self, z: Any) -> FloatArray:
        with self._few_threads(z):
            return self.model_.predict_proba(z)

    def predict(self, z: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(z).argmax(axis=1)]

    @staticmethod
    def _few_threads(z: Any) -> Any:
        """Threads pay only in the matrix products of wide data. On a busy machine, the rest mostly wait."""
        return _POOLS.limit(limits=1, user_api="openmp" if math.prod(z.shape[1:]) > WIDE else None)


def seeded(model: Any, rng: np.random.Generator) -> Any:
    """Give a seed to every part of a model that has none, so that it leaves NumPy's global state alone."""
    if not hasattr(model, "get_params"):
        return model
    unset = [
        name for name, seed in model.get_params().items() if name.endswith("random_state") and seed is None
    ]
    return model.set_params(**{name: int(rng.integers(2**31)) for name in unset})


def default_attackers(z: Any) -> dict[str, Any]:
    """The attackers that `audit` would use on `z`, unfitted and by name. Add to them and pass them back.

    They are linear, quadratic, neighbours, boosted trees and exact values, and a network if `z` has more
    than 64 columns. Each takes a DataFrame or an array of any shape, with missing values.
    """
    wide = math.prod(np.shape(z)[1:]) > WIDE
    return {kind: Attacker(kind) for kind in RECIPES if wide or kind != "network"}
