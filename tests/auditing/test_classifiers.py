"""The audit's own classifiers, beside scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

from gaussleak.auditing.boosting import boosted_trees
from gaussleak.auditing.classifiers import logistic, neighbours


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_logistic_regression(classes, form):
    rng = np.random.default_rng(0)
    c = rng.integers(classes, size=300)
    x = rng.normal(size=(300, 6)) + rng.normal(size=(classes, 6))[c]
    expected = LogisticRegression(tol=1e-8, max_iter=1000).fit(x, c).predict_proba(x)
    np.testing.assert_allclose(logistic(form(x), c, 100)(form(x)), expected, atol=0.01)


@pytest.mark.parametrize("width", [2, 6])
def test_nearest_neighbours(width):
    rng = np.random.default_rng(0)
    (x, new), c = rng.normal(size=(2, 300, width)), rng.integers(3, size=300)
    expected = KNeighborsClassifier(7).fit(x, c).predict_proba(new)
    np.testing.assert_allclose(neighbours(x, c, 7)(new), expected, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_boosted_trees(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 5))
    c = np.digitize(
        x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + rng.logistic(0, 0.3, len(x)), [0, 1][: classes - 1]
    )
    x[rng.random(len(x)) < 0.2 * (c == 0), 3] = np.nan
    ours = boosted_trees(x[:3000], c[:3000], 30 * classes, 5)
    theirs = HistGradientBoostingClassifier(max_iter=60).fit(x[:3000], c[:3000]).predict_proba
    assert log_loss(c[3000:], ours(x[3000:])) < log_loss(c[3000:], theirs(x[3000:])) + 0.04
