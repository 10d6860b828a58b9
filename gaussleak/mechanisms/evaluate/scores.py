"""Ways to turn a row of many columns into one number that tells two classes apart."""

from collections.abc import Callable

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

View = Callable[[FloatArray], FloatArray]

MOST_BOOSTED_ROWS, MOST_BOOSTED_COLUMNS = 50_000, 16


def fit_scores(z: FloatArray, c: IntArray, discriminant: FloatArray) -> tuple[list[View], IntArray]:
    """The raw data's discriminant, the release's own and boosted trees; and the columns, best first."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    centre, units = z.mean(axis=0), np.where(z.std(axis=0) > 0, z.std(axis=0), 1)
    standard, signs = (z - centre) / units, c - c.mean()
    variances, axes = np.linalg.eigh(standard.T @ standard / len(z))
    whitening = axes / np.sqrt(np.maximum(variances, 1e-12))
    linear = whitening @ (signs @ standard @ whitening)
    columns = np.argsort(-np.maximum(abs(signs @ standard), abs(signs @ abs(standard))))

    def features(z: FloatArray) -> FloatArray:
        standard = (z - centre) / units
        radii = np.linalg.norm(standard @ whitening, axis=1)
        return np.column_stack(
            [z @ discriminant, standard @ linear, radii, z[:, columns[:MOST_BOOSTED_COLUMNS]]]
        )

    trees = HistGradientBoostingClassifier(
        learning_rate=0.2, max_iter=60, early_stopping=False, random_state=0
    )
    trees.fit(features(z[:MOST_BOOSTED_ROWS]), c[:MOST_BOOSTED_ROWS])
    return [
        lambda z: z @ discriminant,
        lambda z: (z - centre) @ (linear / units),
        lambda z: trees.decision_function(features(z)),
    ], columns
