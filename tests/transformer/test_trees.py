"""Boosted trees as plain arrays."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from gaussleak.transformer.trees import LEAVES, Trees


@pytest.mark.parametrize(("classes", "leaves"), [(2, LEAVES), (4, 5), (3, 2)])
def test_the_arrays_predict_what_scikit_learn_does(classes, leaves):
    rng = np.random.default_rng(classes)
    x, new = rng.integers(9, size=(900, 4)).astype(float), rng.integers(-2, 20, size=(3000, 4)) / 2
    y = (x[:, 0] * x[:, 1] + rng.integers(2, size=900)) % classes
    booster = HistGradientBoostingClassifier(max_iter=12, max_leaf_nodes=leaves).fit(x, y)
    # The new rows fall on the thresholds too. The two differ only by the booster's constant term.
    difference = Trees.of(booster).predict(new) - booster.decision_function(new).reshape(3000, -1)
    assert np.ptp(difference, axis=0).max() < 1e-9
