"""Fitting candidates on some people, and choosing among them by tests on the others."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.tables.encoding import MOST_CATEGORIES
from gaussleak.tables.schema import Schema
from gaussleak.tables.seeding import keyed_generator
from gaussleak.transformer import certificate
from gaussleak.transformer.candidates import FEWEST_PEOPLE, Candidate
from gaussleak.transformer.codebook import cell_means, task_codewords
from gaussleak.transformer.encoder import RowEncoder, canonical_points
from gaussleak.transformer.fronts import front_for_error, front_for_limit
from gaussleak.transformer.grouping import people_alike
from gaussleak.transformer.mechanism import TableMechanism
from gaussleak.transformer.predictor import StackedPredictor, task_scores
from gaussleak.transformer.profile import Profile
from gaussleak.transformer.quantizer import Quantizer, Vectors
from gaussleak.transformer.rows import FitTable, task_targets
from gaussleak.transformer.sample import FittingSample
from gaussleak.transformer.stacking import FOLDS, fit_predictor

MOST_FITTING_ROWS = 100_000
MOST_FITTING_VALUES = 2 * 10**7
# Many columns of categories share about this many between them.
ALL_CATEGORIES = 1500
TASK_ROUNDS, LABEL_ROUNDS = 120, 60
# The most cells for each dimension of a task, and without a task.
TASK_CELLS, MOST_CELLS = 16, 256
# The default limit is this many times chance, or what this many cells that reveal nothing can expect.
DEFAULT_ODDS = 1.1
DEFAULT_CELLS = 4
# The most dither, in standard deviations of the scores. It sets in as the share of the task's
# variance that they explain rises through this range.
DITHER = 0.35
CERTAINTY = (0.6, 0.8)


class Search:
    """One split of a table, with the task and the label predicted from its fitting rows.

    The certificate rests on this: the candidates and their order depend on `sample`, which holds nothing of
    the held-out people but their number.
    """

    def __init__(
        self,
        rows: FitTable,
        y: pd.Series | None,
        weights: Mapping[Any, float] | None,
        sees_label: bool,
        seed: Seed,
    ) -> None:
        self.rows, classes = rows, len(rows.classes)
        self.rng = keyed_generator(keyed_generator(seed, pd.DataFrame(rows.labels)), rows.features)
        texts = rows.features.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz", "timedelta"])
        categories = int(np.clip(ALL_CATEGORIES // max(1, texts.shape[1]), 16, MOST_CATEGORIES))
        width = rows.features.shape[1] + texts.nunique().clip(0, categories).sum()
        most = int(min(MOST_FITTING_ROWS, MOST_FITTING_VALUES // max(classes, width)))
        fitting, held_out = rows.split(most, self.rng)
        fitting = fitting[rows.labels[fitting] >= 0] if sees_label else fitting
        people, labels = pd.factorize(rows.people[fitting])[0], rows.labels[fitting]
        # A category is common only if several people have it.
        once = fitting[np.unique(people, return_index=True)[1]]
        self.schema = Schema.fit(rows.features.iloc[once], weights, most_categories=categories)
        self.values, self.used = self.schema.values(rows.features), np.append(fitting, held_out)
        self.profile = Profile.of(self.schema, rows.features, self.values)
        self.points = canonical_points(self.schema, self.values[self.used])
        self.held_out = slice(len(fitting), None)
        scores: Vectors = self.points[: len(fitting)]
        self.task = self.posterior = posteriors = None
        self.dither = 0.0
        if not sees_label:
            indicators = np.where(labels[:, None] < 0, np.nan, labels[:, None] == np.arange(classes))
            self.posterior, posteriors = self._learn(indicators, people, LABEL_ROUNDS)
        if y is not None and (targets := task_targets(y, fitting)) is not None:
            self.task, predictions = self._learn(targets, people, TASK_ROUNDS)
            self.dither = _dither(predictions)
            scores = task_scores(predictions, self.points[: len(fitting)], self.dither)
        self.sample = FittingSample(
            scores, labels, posteriors, 1 / np.bincount(people)[people], len(held_out) // classes
        )
        # What the finished mechanism makes of the rows that are used, fitting and held out.
        self.scores = (
            task_scores(self.task.predict(self.points), self.points, self.dither)
            if self.task
            else self.points
        )
        self.classes = self.posterior.predict(self.points) if self.posterior else rows.labels[self.used]

    @property
    def chance(self) -> float:
        return 1 / len(self.rows.classes)

    @property
    def reachable(self) -> float:
        """About the lowest limit that this many people can certify of a useful mechanism."""
        return math.ceil(200 * self.sample.even_floor(DEFAULT_CELLS)) / 200

    @property
    def default_limit(self) -> float:
        roomy = self.sample.even_floor(DEFAULT_CELLS) + self.sample.standard_error
        return max(round(DEFAULT_ODDS * self.chance, 9), math.ceil(200 * roomy) / 200)

    def candidates(self, limit: float) -> list[Candidate]:
        """The quantizers to test against `limit`, from the most private on."""
        most = min(MOST_CELLS, TASK_CELLS * max(1, self.scores.shape[1] - 1)) if self.task else MOST_CELLS
        return front_for_limit(self.sample, limit, most, self._snap, self.rng)

    def for_limit(self, limit: float) -> TableMechanism:
        """The last candidate that certifies `limit` before one fails to.

        If the first fails, it is returned with its own certificate, which is then above the limit.
        """
        candidates, passed, bound = self.candidates(limit), 0, self.chance
        while passed < len(candidates) and (bound := self._certify(candidates[passed])) <= limit:
            passed += 1
        for candidate in reversed(candidates[1:passed]):
            mechanism = self._mechanism(candidate, min(bound, limit))
            if mechanism.certified_balanced_accuracy <= limit:
                return mechanism
            bound = limit
        return self._mechanism(candidates[0] if candidates else None, min(bound, limit) if passed else bound)

    def for_budget(self, budget: float) -> TableMechanism:
        """The most private candidate whose distortion on the table is within `budget`, or the closest."""
        mechanism, error = self._mechanism(None, self.chance), budget * len(self.schema.columns)
        if mechanism.distortion <= budget:
            return mechanism
        candidates = front_for_error(self.sample, error, self._snap, self.rng)
        for tries, candidate in enumerate(candidates, 1):
            # These shares of the risk sum to less than 1, however many tries there are.
            mechanism = self._mechanism(candidate, self._certify(candidate, 1 / (tries * (tries + 1))))
            if mechanism.distortion <= budget:
                break
        return mechanism

    def _snap(self, means: FloatArray) -> FloatArray:
        """Without a task, a centre is a valid row."""
        return means if self.task else self.schema.snap(means).astype(float)

    def _learn(
        self, targets: FloatArray, people: IntArray, rounds: int
    ) -> tuple[StackedPredictor, FloatArray]:
        points, seed = self.points[: len(targets)], int(self.rng.integers(2**31))
        predictor, predictions = fit_predictor(self.schema, points, targets, people % FOLDS, rounds, seed)
        # The folds would spread equal rows over several cells, which the finished predictor cannot.
        common = people_alike(points, 1 / np.bincount(people)[people]) >= FEWEST_PEOPLE
        predictions[common] = predictor.predict(points[common])
        return predictor, predictions

    def _certify(self, candidate: Candidate, share: float = 1.0) -> float:
        cells = candidate.quantizer.cells(self.scores[self.held_out], self.classes[self.held_out])
        return certificate.certify(
            cells, self.rows.labels[self.used[self.held_out]], share * certificate.RISK
        )

    def _codewords(self, quantizer: Quantizer) -> FloatArray:
        cells, weights = quantizer.cells(self.scores, self.classes), np.ones(len(self.used))
        weights[: len(self.sample.weights)] = self.sample.weights
        centres = quantizer.centres[np.unique(quantizer.outputs, return_index=True)[1]]
        if not self.task:
            return self.schema.codewords(cell_means(self.points, self.points, centres, cells, weights)[0])
        scores = task_scores(self.task.predict(self.points), self.points, dither=0)
        return task_codewords(self.schema, self.points, scores, centres, cells, weights)

    def _mechanism(self, candidate: Candidate | None, bound: float) -> TableMechanism:
        """The whole mechanism, with a certificate that covers the table's own rows too. None is one cell."""
        classes, labels = len(self.rows.classes), self.rows.labels
        single = Quantizer(np.zeros((1, self.scores.shape[1])), np.zeros((classes, 1)), np.zeros(1, np.intp))
        quantizer, schema = candidate.quantizer if candidate else single, self.schema.measured_on(self.values)
        encoder = RowEncoder(
            schema, self.task, self.dither, self.posterior, (quantizer,), None, self._codewords(quantizer)
        )
        rows = slice(None) if self.posterior else labels >= 0
        drawn = encoder.draw(self.values[rows], labels[rows], None)
        law, counts = encoder.law(drawn, labels[rows], classes), np.bincount(labels[labels >= 0])
        return TableMechanism(
            certified_balanced_accuracy=max(bound, certificate.best_balanced_accuracy(law)),
            distortion=encoder.distortion(encoder.column_distortions(self.values[rows], drawn)),
            _classes=self.rows.classes,
            _encoder=encoder,
            _prior=counts / counts.sum(),
            _law=law,
            _people=len(np.unique(self.rows.people)),
            _profile=self.profile,
        )


def _dither(predictions: FloatArray) -> float:
    if predictions.shape[1] == 1:
        return 0.0
    shares = predictions.mean(axis=0)
    explained = predictions.var(axis=0).sum() / (shares @ (1 - shares))
    return float(
        np.interp(explained, CERTAINTY, (0, DITHER)) * math.sqrt(np.sqrt(predictions).var(axis=0).sum())
    )
