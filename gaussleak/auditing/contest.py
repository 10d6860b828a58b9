"""Choosing among attackers, with training rows alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from gaussleak.auditing.attackers import seeded
from gaussleak.auditing.bounds import recalls
from gaussleak.auditing.rows import Data, folds, take
from gaussleak.inputs.arrays import FloatArray, IntArray

# Below this many training rows, one fold is too few to choose by, so all take a turn.
FEW_ROWS = 400
FOLDS = 3
JUDGING_ROWS = 4000
# Beyond this many cells, the rows that judged add too little to be worth a second fit.
REFITTED_CELLS = 1_000_000
BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Trained:
    """A fitted attacker, and the size of each class in its training rows."""

    name: str
    model: Any
    sizes: IntArray

    def guesses(self, z: Data) -> IntArray:
        """Two rows of guesses: the most probable class, and the same with the priors divided out."""
        step = max(1, BLOCK_CELLS // max(z.size // len(z), len(self.sizes)))
        return np.hstack([self._guesses(take(z, slice(i, i + step))) for i in range(0, len(z), step)])

    def _guesses(self, z: Data) -> IntArray:
        if not hasattr(self.model, "predict_proba"):
            guesses = np.asarray(self.model.predict(z))
            if guesses.shape != (len(z),):
                raise ValueError(f"attacker {self.name!r} must predict one label a row, got {guesses.shape}")
            return np.stack([guesses, guesses])
        classes = np.asarray(getattr(self.model, "classes_", np.flatnonzero(self.sizes)))
        odds = np.asarray(self.model.predict_proba(z))
        if odds.shape != (len(z), len(classes)) or np.isnan(odds).any():
            raise ValueError(f"attacker {self.name!r} must give a probability for each row and class")
        return classes[np.stack([odds.argmax(axis=1), (odds / self.sizes[classes]).argmax(axis=1)])]


@dataclass(frozen=True)
class Winner:
    """An attacker, and which of its two rows of guesses to use."""

    attacker: Trained
    rule: int


@dataclass(frozen=True)
class Outcome:
    """The winners by plain and by balanced accuracy, and every attacker's balanced accuracy."""

    plain: Winner
    balanced: Winner
    trial: FloatArray


def named(attackers: Any) -> dict[str, Any]:
    """Attackers by name, from a mapping, a list or a single classifier."""
    if not isinstance(attackers, Mapping):
        listed = attackers if isinstance(attackers, list | tuple) else [attackers]
        kinds = [getattr(model, "kind", type(model).__name__) for model in listed]
        names = [kind if kinds.count(kind) == 1 else f"{kind} {i + 1}" for i, kind in enumerate(kinds)]
        attackers = dict(zip(names, listed, strict=True))
    if not attackers:
        raise ValueError("attackers must hold at least one classifier")
    for name, model in attackers.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise ValueError(f"attacker {name!r} must be a classifier with fit and predict, got {model!r}")
    return {str(name): model for name, model in attackers.items()}


def contest(
    attackers: dict[str, Any],
    z: Data,
    c: IntArray,
    rows: IntArray,
    rng: np.random.Generator,
    advance: Callable[[], object],
) -> Outcome:
    """Train each attacker on some of `rows`, judge it on the others, and return the best."""

    def train(name: str, chosen: IntArray) -> Trained:
        model = seeded(clone(attackers[name], safe=False), rng)
        try:
            model.fit(take(z, chosen), c[chosen])
        except (ValueError, TypeError) as error:
            raise ValueError(f"attacker {name!r} could not learn from z: {error}") from error
        return Trained(name, model, np.bincount(c[chosen]))

    parts = folds(rows, c, max(FOLDS, len(rows) // JUDGING_ROWS), rng)
    judging = parts if len(rows) < FEW_ROWS else parts[:1]
    labels = c[np.concatenate(judging)]
    trained: dict[str, Trained] = {}
    guesses: list[IntArray] = []
    for name in attackers:
        turns = []
        for part in judging:
            trained[name] = train(name, rows[~np.isin(rows, part)])
            turns.append(trained[name].guesses(take(z, part)))
        guesses.extend(np.hstack(turns))
        advance()
    plain = np.array([np.mean(row == labels) for row in guesses])
    balanced = np.array([recalls(row, labels).mean() for row in guesses])
    best = [divmod(int(np.argmax(scores)), 2) for scores in (plain, balanced)]
    names = list(attackers)
    if len(rows) * (z.size // len(z)) <= REFITTED_CELLS:
        trained |= {name: train(name, rows) for name in dict.fromkeys(names[i] for i, _ in best)}
    first, second = (Winner(trained[names[i]], rule) for i, rule in best)
    return Outcome(first, second, balanced.reshape(-1, 2).max(axis=1))
