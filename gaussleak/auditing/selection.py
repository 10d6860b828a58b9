"""Training the attackers and choosing among them, with training rows alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaussleak.auditing.attackers import Attacker
from gaussleak.auditing.bounds import recalls
from gaussleak.auditing.classifiers import Predictor
from gaussleak.auditing.rows import Data, take, width
from gaussleak.auditing.splits import Sample
from gaussleak.inputs.arrays import FloatArray, IntArray

# With fewer training people than this, one fold is too few to choose by, so all take a turn.
FEW_PEOPLE = 400
FOLDS = 3
VALIDATION_ROWS = 4000
# Beyond this many cells, the validation rows add too little to be worth a second fit.
REFITTED_CELLS = 1_000_000
BLOCK_CELLS = 2_000_000
# No one row counts for more than these odds against a class, when a person's rows are pooled.
LEAST_RATIO = 1e-3


@dataclass(frozen=True)
class TrainedAttacker:
    """An attacker's predictor, the classes that it knows, and their shares of its training rows."""

    name: str
    predict: Predictor
    classes: IntArray
    priors: FloatArray

    def guesses(self, z: Data) -> IntArray:
        """Two rows of guesses: the most probable class, and the likeliest once the priors are divided out."""
        blocks = [[p.argmax(axis=1), (p / self.priors).argmax(axis=1)] for _, p in self._probabilities(z)]
        return self.classes[np.hstack(blocks)]

    def pooled_guesses(self, rows: Sample) -> IntArray:
        """For each person, the class under which all their rows together are likeliest."""
        totals = np.zeros((rows.people.max() + 1, len(self.classes)))
        for block, probabilities in self._probabilities(rows.data):
            np.add.at(totals, rows.people[block], np.log(probabilities / self.priors + LEAST_RATIO))
        return self.classes[totals.argmax(axis=1)]

    def _probabilities(self, z: Data) -> Iterator[tuple[slice, np.ndarray]]:
        step = max(1, BLOCK_CELLS // max(width(z), len(self.classes)))
        blocks = (slice(i, i + step) for i in range(0, len(z), step))
        return ((block, self.predict(take(z, block))) for block in blocks)


class Choice(NamedTuple):
    """An attacker, which of its two rows of guesses to use, and its score on the validation rows."""

    attacker: TrainedAttacker
    rule: int
    score: float

    def guesses(self, z: Data) -> IntArray:
        return self.attacker.guesses(z)[self.rule]


class Selection(NamedTuple):
    """The best attackers by accuracy, by balanced accuracy, and on each person's rows pooled."""

    plain: Choice
    balanced: Choice
    pooled: Choice
    #: Each attacker's balanced accuracy on the validation rows.
    scores: FloatArray


def select(
    attackers: dict[str, Attacker], rows: Sample, rng: np.random.Generator, advance: Callable[[], object]
) -> Selection:
    """Train each attacker on some of `rows`, validate it on the others, and return the best."""
    people = rows.people.max() + 1
    count = max(FOLDS, min(len(rows) // VALIDATION_ROWS, people // FEW_PEOPLE))
    folds = rows.folds(count, rng)
    turns = np.unique(folds) if people < FEW_PEOPLE else [0]
    parts = [(rows[folds != turn], rows[folds == turn]) for turn in turns]
    held = [part for _, part in parts]
    c, labels = np.hstack([part.c for part in held]), np.hstack([part.person_labels for part in held])
    weights = np.hstack([(part.weights, part.class_weights) for part in held])
    trained, plain, balanced, pooled = [], [], [], []
    for name, attacker in attackers.items():
        models = [_train(name, attacker, part, rng) for part, _ in parts]
        guesses = np.hstack([model.guesses(part.data) for model, part in zip(models, held, strict=True)])
        plain.append(np.average(guesses == c, axis=1, weights=weights[0]))
        balanced.append([recalls(row, c, weights[1]).mean() for row in guesses])
        if people < len(rows):
            together = [model.pooled_guesses(part) for model, part in zip(models, held, strict=True)]
            pooled.append(recalls(np.hstack(together), labels).mean())
        trained.append(models[-1])
        advance()
    scores = np.max(balanced, axis=1)
    places = [divmod(int(np.argmax(table)), 2) for table in (plain, balanced)]
    # People are few beside rows, so the score on rows steadies the choice for people.
    places.append((int(np.argmax(pooled + scores)), 1) if pooled else places[1])
    if len(rows) * width(rows.z) <= REFITTED_CELLS:
        for i in sorted({i for i, _ in places}):
            trained[i] = _train(trained[i].name, attackers[trained[i].name], rows, rng)
    best = np.max(plain), scores.max(), (pooled or scores)[places[2][0]]
    first, second, third = (Choice(trained[i], rule, s) for (i, rule), s in zip(places, best, strict=True))
    return Selection(first, second, third, scores)


def _train(name: str, attacker: Attacker, rows: Sample, rng: np.random.Generator) -> TrainedAttacker:
    classes, codes, sizes = np.unique(rows.c, return_inverse=True, return_counts=True)
    predict = attacker(rows.data, codes, rng) if len(classes) > 1 else lambda z: np.ones((len(z), 1))
    return TrainedAttacker(name, predict, classes, sizes / len(rows))
