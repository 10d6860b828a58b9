"""Predicting the task or the label from a row: ridge regression and boosted trees, stacked out of fold.

A poor prediction costs quality. It cannot make a certificate wrong.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables.encoding import Category, PointArray
from gaussleak.tables.schema import Schema
from gaussleak.transformer.predictor import StackedPredictor, link
from gaussleak.transformer.quantizer import fixed_point
from gaussleak.transformer.trees import LEAVES, Trees

FOLDS = 3
# The linear part reads a number only up to this many standard deviations from its mean.
FURTHEST = 4
RIDGES = np.geomspace(1e-1, 1e5, 13)
# Each class needs a tree a round, so many classes get fewer rounds: this many times `rounds` trees in all.
TREES_PER_ROUND = 3
MOST_TREE_CLASSES = 20
MOST_TREE_FEATURES = 40
# Boosting rounds are cut at these shares into stages. Stacking weighs each stage, which stops it early.
STAGES = (0, 0.12, 0.4, 1)
# A category's mean target is shrunk as if by this many average rows.
PRIOR_ROWS = 20
# Below this many values, threads wait on each other for longer than they save.
VALUES_FOR_THREADS = 2 * 10**6
THREADS = ThreadpoolController()


def fit_predictor(
    schema: Schema, points: PointArray, targets: FloatArray, folds: IntArray, rounds: int, seed: int
) -> tuple[StackedPredictor, FloatArray]:
    """A predictor of `targets`, and what it would say of each row had that row's fold been left out.

    `targets` has a column of standardised numbers, or an indicator for each class. Rows of NaN are unknown.
    """
    stretch = np.repeat([column.weight**0.5 for column in schema.columns], [c.width for c in schema.columns])
    reach, known = FURTHEST * stretch, ~np.isnan(targets[:, 0])
    x = points.clip(-reach, reach) / stretch
    # Every fit gets a row of each class.
    always = np.isin(np.arange(len(x)), np.nanargmax(targets, axis=0))
    trained = [known & ((folds != fold) | always) for fold in range(FOLDS)]
    parts = np.zeros((len(STAGES), *targets.shape))
    slopes, parts[0] = _ridge(x, targets, known, folds)
    features, trees, stages = np.zeros((schema.width, 0)), None, []
    if targets.shape[1] <= MOST_TREE_CLASSES:
        for fold, rows in enumerate(trained):
            if (held := folds == fold).any():
                features, trees = _boost(schema, points[rows], targets[rows], rounds, seed)
                for part, stage in zip(parts[1:], _stages(trees), strict=True):
                    part[held, -trees.outputs :] = trees.subset(stage).predict(points[held] @ features)
        features, trees = _boost(schema, points[known], targets[known], rounds, seed)
        stages = _stages(trees)
    weights, intercept = _stack(parts[:, known], targets[known])
    if trees:
        shrunk = np.repeat(weights[1:], [len(stage) for stage in stages])
        trees = replace(trees, leaves=fixed_point(trees.leaves * shrunk[:, None]))
        trees = trees.subset(np.flatnonzero(shrunk)) if shrunk.any() else None
    slopes *= weights[0]
    centred = intercept - x[known].mean(axis=0) @ slopes
    predictor = StackedPredictor(reach, slopes / stretch[:, None], centred, features, trees)
    return predictor, link(np.tensordot(weights, parts, 1) + intercept)


def _ridge(x: FloatArray, targets: FloatArray, known: np.ndarray, folds: IntArray) -> tuple[FloatArray, ...]:
    """Slopes at the ridge that predicts best out of fold, and those predictions."""
    x, y = x - x[known].mean(axis=0), np.nan_to_num(targets - targets[known].mean(axis=0))
    held = [x[known & (folds == fold)] for fold in range(FOLDS)]
    grams = np.array([part.T @ part for part in held])
    products = np.array([part.T @ y[known & (folds == fold)] for fold, part in enumerate(held)])
    gram, product, errors, paths = grams.sum(axis=0), products.sum(axis=0), np.zeros(len(RIDGES)), []
    for own_gram, own_product in zip(grams, products, strict=True):
        sizes, axes = np.linalg.eigh(gram - own_gram)
        path = axes @ (axes.T @ (product - own_product) / (sizes[:, None] + RIDGES[:, None, None]))
        errors += np.sum(path * (own_gram @ path - 2 * own_product), axis=(1, 2))
        paths.append(path)
    best, predicted = errors.argmin(), np.empty_like(y)
    for fold, path in enumerate(paths):
        predicted[folds == fold] = x[folds == fold] @ path[best]
    return np.linalg.solve(gram + RIDGES[best] * np.eye(len(gram)), product), predicted


def _boost(
    schema: Schema, points: PointArray, targets: FloatArray, rounds: int, seed: int
) -> tuple[FloatArray, Trees]:
    features, classes = _tree_features(schema, points, targets), targets.shape[1]
    x = points @ features
    allowed = min(rounds, TREES_PER_ROUND * rounds // classes, 10 + len(x) // 20)
    booster = (HistGradientBoostingClassifier if classes > 1 else HistGradientBoostingRegressor)(
        learning_rate=0.15 if allowed >= 100 else 0.2,
        max_iter=allowed,
        max_leaf_nodes=int(np.clip(len(x) // 100, 4, LEAVES)),
        min_samples_leaf=10,
        l2_regularization=1,
        max_features=0.5,
        early_stopping=False,
        random_state=seed,
    )
    with THREADS.limit(limits=1 if x.size < VALUES_FOR_THREADS else None, user_api="openmp"):
        booster.fit(x, targets.argmax(axis=1) if classes > 1 else targets[:, 0])
        theirs = (booster.decision_function if classes > 1 else booster.predict)(x[:100])
    trees = Trees.of(booster)
    if np.ptp(trees.predict(x[:100]) - theirs.reshape(-1, trees.outputs), axis=0).max() > 1e-6:
        raise RuntimeError(
            "this version of scikit-learn lays out its trees in a way that gaussleak cannot read"
        )
    return features, trees


def _tree_features(schema: Schema, points: PointArray, targets: FloatArray) -> FloatArray:
    """A matrix that takes points to what trees split on: numbers, and categories by their mean target."""
    totals, features = points.T @ (targets - targets.mean(axis=0)).astype(np.float32), []
    for column, span in schema.spans():
        block = np.zeros((schema.width, 1 if isinstance(column, Category) else column.width))
        if isinstance(column, Category):
            root = np.sqrt(np.count_nonzero(points[:, span], axis=0) + PRIOR_ROWS)[:, None]
            block[span] = np.linalg.svd(totals[span] / root, full_matrices=False)[0][:, :1] / root
        else:
            block[span] = np.eye(column.width)
        features.append(block)
    matrix = np.hstack(features)
    if matrix.shape[1] <= MOST_TREE_FEATURES:
        return matrix
    # A feature may tell by its mean in each class, or by its spread.
    x = points[:20_000] @ matrix
    x -= x.mean(axis=0)
    sizes = abs(x) - abs(x).mean(axis=0)
    told = [np.square(targets[:20_000].T @ v).sum(axis=0) / (v.var(axis=0) + 1e-30) for v in (x, sizes)]
    return matrix[:, np.sort(np.argsort(-np.maximum(*told))[:MOST_TREE_FEATURES])]


def _stages(trees: Trees) -> list[IntArray]:
    ends = np.ceil(np.multiply(STAGES, len(trees.leaves) // trees.outputs)).astype(int) * trees.outputs
    return np.split(np.arange(len(trees.leaves)), ends[1:-1])


def _stack(parts: FloatArray, targets: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The weights of the parts, none below 0, and the intercept that have the least log or squared loss."""
    count, flat = len(parts), parts.reshape(len(parts), -1)
    units = np.sqrt(np.mean(flat**2, axis=1)) + 1e-9
    flat = flat / units[:, None]

    def loss(terms: FloatArray) -> tuple[float, FloatArray]:
        scores = (terms[:count] @ flat).reshape(targets.shape) + terms[count:]
        if targets.shape[1] > 1:
            logs = log_softmax(scores, axis=1)
            value, errors = -np.vdot(logs, targets), np.exp(logs) - targets
        else:
            errors = scores - targets
            value = np.vdot(errors, errors) / 2
        return value / len(targets), np.append(flat @ errors.ravel(), errors.sum(axis=0)) / len(targets)

    start = np.append(np.zeros(count), np.log(targets.mean(axis=0)) if targets.shape[1] > 1 else 0)
    bounds = [(0, 20)] * count + [(None, None)] * targets.shape[1]
    terms = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 60}).x
    return terms[:count] / units, terms[count:]
