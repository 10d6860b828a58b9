"""Fitting candidates on some people, and choosing among them by tests on the others."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, Seed
from gaussleak.tables.schema import Schema
from gaussleak.tables.seeding import keyed_generator
from gaussleak.transformer import certificate
from gaussleak.transformer.candidates import Candidate, Sample, front
from gaussleak.transformer.codebook import cell_means, task_codewords
from gaussleak.transformer.encoder import Encoder, canonical_points
from gaussleak.transformer.mechanism import TableMechanism
from gaussleak.transformer.quantizer import Quantizer
from gaussleak.transformer.rows import Rows, task_targets
from gaussleak.transformer.stacking import FOLDS, fit_predictor

MOST_FITTING_ROWS = 100_000
MOST_FITTING_CELLS = 10**7
TASK_ROUNDS, LABEL_ROUNDS = 120, 60
# The default limit is this many times chance, or what this many cells that reveal nothing can expect.
DEFAULT_ODDS = 1.1
DEFAULT_CELLS = 4


class Search:
    """One split of a table, with the task and the label predicted from its fitting rows."""

    def __init__(
        self, rows: Rows, y: Any, weights: Mapping[Any, float] | None, sees_label: bool, seed: Seed
    ) -> None:
        self.rows, classes = rows, len(rows.classes)
        cells = pd.concat([rows.features.reset_index(drop=True), pd.Series(rows.labels)], axis=1)
        self.rng = keyed_generator(seed, cells)
        most = min(MOST_FITTING_ROWS, MOST_FITTING_CELLS // max(classes, rows.features.shape[1]))
        self.fitting, self.held_out = rows.split(most, self.rng)
        if sees_label:
            self.fitting = self.fitting[rows.labels[self.fitting] >= 0]
        people, labels = pd.factorize(rows.people[self.fitting])[0], rows.labels[self.fitting]
        # A category is common only if several people have it.
        once = self.fitting[np.unique(people, return_index=True)[1]]
        self.schema = Schema.fit(rows.features.iloc[once], weights)
        self.values = self.schema.values(rows.features)
        self.points = canonical_points(self.schema, self.values[np.append(self.fitting, self.held_out)])
        points, held = np.split(self.points, [len(self.fitting)])

        def learn(targets: FloatArray | None, rounds: int) -> Any:
            if targets is None:
                return None, None
            seed = int(self.rng.integers(2**31))
            return fit_predictor(self.schema, points, targets, people % FOLDS, rounds, seed)

        self.task, scores = learn(
            None if y is None else task_targets(y, rows.features, self.fitting), TASK_ROUNDS
        )
        indicators = np.where(labels[:, None] < 0, np.nan, np.eye(classes)[labels])
        self.posterior, posteriors = learn(None if sees_label else indicators, LABEL_ROUNDS)
        shares = 1 / np.bincount(people)[people]
        self.sample = Sample(
            scores if self.task else points, labels, posteriors, shares, len(held) // classes
        )
        # What the finished mechanism makes of the fitting rows and of the held-out ones, which come last.
        self.scores = self.task.predict(self.points) if self.task else self.points
        self.classes = (
            self.posterior.predict(self.points)
            if self.posterior
            else np.append(labels, rows.labels[self.held_out])
        )

    def reachable(self) -> float:
        """About the lowest limit that this many people can certify of a useful mechanism."""
        expected = self.sample.forecast(np.full((len(self.rows.classes), DEFAULT_CELLS), 1 / DEFAULT_CELLS))
        return math.ceil(200 * expected) / 200

    def default_limit(self) -> float:
        return max(DEFAULT_ODDS / len(self.rows.classes), self.reachable())

    def for_limit(self, limit: float) -> TableMechanism:
        """The last candidate, from the most private on, before one fails to certify `limit`.

        If the first fails, it is returned with its own certificate, which is then above the limit.
        """
        candidates = self._front(limit, None)
        candidates = candidates[:1] + [
            c for c in candidates[1:] if c.forecast <= limit + 3 * self.sample.error
        ]
        passed, bound = [], 1 / len(self.rows.classes)
        for candidate in candidates:
            if (bound := self._certify(candidate)) > limit:
                break
            passed.append(candidate)
        for candidate in reversed(passed):
            if (
                mechanism := self._mechanism(candidate, min(bound, limit))
            ).certified_balanced_accuracy <= limit:
                return mechanism
            bound = limit
        return self._mechanism(candidates[0] if candidates else None, max(bound, limit) if passed else bound)

    def for_budget(self, budget: float) -> TableMechanism:
        """The most private candidate whose distortion on the whole table is within `budget`, or the closest."""
        constant = self._mechanism(None, 1 / len(self.rows.classes))
        if constant.distortion <= budget:
            return constant
        error = budget * len(self.schema.columns)
        candidates, mechanism = self._front(None, error), constant
        for tries, candidate in enumerate([c for c in candidates if c.error <= error] or candidates[-1:], 1):
            # The risks of all the tries sum to less than the whole.
            mechanism = self._mechanism(candidate, self._certify(candidate, 1 / (tries * (tries + 1))))
            if mechanism.distortion <= budget:
                break
        return mechanism

    def _front(self, limit: float | None, error: float | None) -> list[Candidate]:
        snap = (lambda means: means) if self.task else self.schema.snap
        return front(self.sample, snap, limit, error, self.rng)

    def _certify(self, candidate: Candidate, share: float = 1.0) -> float:
        held = slice(len(self.fitting), None)
        cells = candidate.quantizer.cells(self.scores[held], self.classes[held])
        return certificate.certify(cells, self.rows.labels[self.held_out], share * certificate.RISK)

    def _mechanism(self, candidate: Candidate | None, bound: float) -> TableMechanism:
        """The whole mechanism, with a certificate that covers the table's own rows too. None is one cell."""
        classes, labels = len(self.rows.classes), self.rows.labels
        single = Quantizer(self.scores[:1] * 0.0, np.zeros((classes, 1)))
        quantizer = candidate.quantizer if candidate else single
        cells = quantizer.cells(self.scores, self.classes)
        weights = np.append(self.sample.weights, np.ones(len(self.held_out)))
        means, scores = cell_means(self.points, self.scores, quantizer.centres, cells, weights)
        sizes = np.bincount(cells, weights, len(means))
        codewords = (
            task_codewords(self.schema, means, scores, sizes) if self.task else self.schema.codewords(means)
        )
        encoder = Encoder(
            self.schema.measured_on(self.values), self.task, self.posterior, (quantizer,), None, codewords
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
            _people=int(self.rows.people.max()) + 1,
        )
