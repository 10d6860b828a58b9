"""Between the audit's attackers and scikit-learn's classifiers, in both directions."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from gaussleak.auditing.attackers import Attacker, attackers_for, train
from gaussleak.auditing.classifiers import Predictor
from gaussleak.auditing.encoding import fit_encoder
from gaussleak.auditing.rows import as_data
from gaussleak.inputs.arrays import FloatArray, IntArray, as_array


class DefaultAttacker(ClassifierMixin, BaseEstimator):
    """One of the default attackers, as a classifier of tables and arrays."""

    def __init__(self, kind: str, random_state: int | None = None) -> None:
        self.kind = kind
        self.random_state = random_state

    def fit(self, z: Any, c: Any) -> Self:
        z = as_data(z, "z")
        self.classes_, codes = np.unique(as_array(c), return_inverse=True)
        self.encode_ = fit_encoder(z)
        self.predict_ = train(self.kind, self.encode_(z), codes, np.random.default_rng(self.random_state))
        return self

    def predict_proba(self, z: Any) -> FloatArray:
        return self.predict_(self.encode_(as_data(z, "z")))

    def predict(self, z: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(z).argmax(axis=1)]


def default_attackers(z: Any) -> dict[str, Any]:
    """The attackers that `audit` would use on `z`. Add to them, and pass them back as `attackers`.

    Parameters
    ----------
    z : DataFrame or array
        The data to be audited. Its layout decides which attackers suit it.

    Returns
    -------
    dict
        Unfitted scikit-learn classifiers by name. Each takes data like `z`, with missing values.

    Examples
    --------
    >>> import gaussleak as gl
    >>> list(gl.default_attackers([1.5, 2.5, 0.5]))
    ['linear', 'quadratic', 'neighbours', 'boosted trees', 'exact values']
    """
    first = as_data(z, "z")
    return {kind: DefaultAttacker(kind) for kind in attackers_for(fit_encoder(first)(first[:1]))}


def as_attackers(classifiers: Any) -> dict[str, Attacker]:
    """Attackers by name, from a mapping, a list or a single classifier."""
    if not isinstance(classifiers, Mapping):
        listed = classifiers if isinstance(classifiers, list | tuple) else [classifiers]
        kinds = [getattr(model, "kind", type(model).__name__) for model in listed]
        names = [kind if kinds.count(kind) == 1 else f"{kind} {i + 1}" for i, kind in enumerate(kinds)]
        classifiers = dict(zip(names, listed, strict=True))
    if not classifiers:
        raise ValueError("attackers must hold at least one classifier")
    for name, model in classifiers.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise ValueError(f"attacker {name!r} must be a classifier with fit and predict, got {model!r}")
    return {str(name): partial(_train_copy, name, model) for name, model in classifiers.items()}


def _train_copy(name: str, model: Any, z: Any, c: IntArray, rng: np.random.Generator) -> Predictor:
    model = clone(model, safe=False)
    # Every part that has no seed gets one, so that it leaves NumPy's global state alone.
    for key, seed in model.get_params().items() if hasattr(model, "get_params") else ():
        if key.endswith("random_state") and seed is None:
            model.set_params(**{key: int(rng.integers(2**31))})
    try:
        model.fit(z, c)
    except (ValueError, TypeError) as error:
        raise ValueError(f"attacker {name!r} could not learn from z: {error}") from error
    codes = np.arange(c.max() + 1)

    def predict(z: Any) -> np.ndarray:
        if not hasattr(model, "predict_proba"):
            guesses = np.asarray(model.predict(z))
            if guesses.shape != (len(z),):
                raise ValueError(f"attacker {name!r} must predict one label a row, got {guesses.shape}")
            return (guesses[:, None] == codes).astype(float)
        probabilities = np.asarray(model.predict_proba(z))
        if probabilities.shape != (len(z), len(codes)) or np.isnan(probabilities).any():
            raise ValueError(f"attacker {name!r} must give a probability for each row and class")
        return probabilities[:, np.argsort(getattr(model, "classes_", codes))]

    return predict
