"""The steps of `fit`: learn candidates, calibrate them to the budget, choose among them, and audit."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from datadriven.adversarial import trained_games
from datadriven.calibration import calibrate
from datadriven.coordinates import Coordinates, PrincipalAxes
from datadriven.games import Game, Rows, expected_costs
from datadriven.learned import Privatizer
from datadriven.networks import precision
from datadriven.options import FitOptions
from datadriven.releases import Pipeline, chunk_size, common_length
from datadriven.samples import SplitData
from datadriven.transport.estimation import TransportEstimator
from gaussleak.auditing import AuditReport, audit
from gaussleak.inputs.arrays import FloatArray, IntArray

COSTED_ROWS, DRAWS = 50_000, 4
# The training rows on which candidates are attacked, to choose among them.
TRIAL_ROWS = 8000
# With fewer training rows than this for each axis, a network only learns them by heart.
ROWS_AN_AXIS = 5


class Calibrated(NamedTuple):
    """A calibrated privatizer, the accuracy that its own training expects, and its held-out rows' costs."""

    name: str
    pipeline: Pipeline
    expected: float
    costs: FloatArray


class Fitter:
    """One sample in its coordinates, ready to be fitted at any budgets."""

    def __init__(self, sample: SplitData, options: FitOptions, rng: np.random.Generator) -> None:
        self.sample, self.options, self.rng = sample, options, rng
        kind = PrincipalAxes if options.whitened else Coordinates
        self.coordinates = kind.of(torch.tensor(sample.x[sample.training]))
        self.x, self.length = sample.x, None
        if not options.rebuilds:
            self.x = self.coordinates.guarded(sample.x, rng, options.allow_discrete)
            self.length = common_length(sample.x[sample.training]) if options.whitened else None
        x = torch.tensor(self.x)
        y = x if self.length else torch.tensor(sample.y)
        rows = Rows(self.coordinates.inside(x, torch.float64), torch.tensor(sample.c), y)
        self.training = rows.take(torch.tensor(sample.training))
        self.held_out = rows.take(torch.tensor(sample.held_out))

    def fit(self, budgets: FloatArray) -> list[Privatizer]:
        chosen = self._choices(budgets) if self.options.transport else self._networks(budgets)
        return [self._audited(*pair) for pair in zip(chosen, budgets.tolist(), strict=True)]

    def _choices(self, budgets: FloatArray) -> list[Calibrated]:
        """Transports, but a network wherever one direction misses part of the label and it does better."""
        options, (rows, axes) = self.options, self.training.x.shape
        estimator = TransportEstimator(
            self.training, self.coordinates.costs(), options.metric, options.sees_label, self.rng
        )
        # The solver's arrays are small, and on a busy machine threads would mostly wait for each other.
        with threadpool_limits(1, user_api="openmp"):
            chosen = [self._transport(estimator, budget) for budget in budgets.tolist()]
        if options.privatizer == "transport" or axes == 1 or rows < ROWS_AN_AXIS * axes:
            return chosen
        trials = [self._trial(candidate) for candidate in chosen]
        doubted = [
            run
            for run, (_, least) in enumerate(trials)
            if least > chosen[run].expected or len(self.sample.classes) > 2
        ]
        for run, network in zip(doubted, self._networks(budgets[doubted]) if doubted else (), strict=True):
            if self._trial(network)[0] < trials[run][0]:
                chosen[run] = network
        return chosen

    def _transport(self, estimator: TransportEstimator, budget: float) -> Calibrated:
        """Solving again for a smaller budget loses less than leaving random rows untouched would."""
        aim = budget
        for _ in range(2):
            transport, expected = estimator.estimate(aim)
            candidate = self._calibrated("transport", Game(transport, nn.Identity()), expected, budget)
            aim *= float(candidate.pipeline.share)
            if candidate.pipeline.share > 0.99:
                break
        return candidate

    def _networks(self, budgets: FloatArray) -> list[Calibrated]:
        games = trained_games(self.training, self.held_out, self.coordinates, budgets, self.options, self.rng)
        return [
            self._calibrated(self.options.network, game, accuracy, budget)
            for (game, accuracy), budget in zip(games, budgets.tolist(), strict=True)
        ]

    def _calibrated(self, name: str, game: Game, expected: float, budget: float) -> Calibrated:
        """The privatizer, restrained until both the training and the held-out rows are within the budget."""
        pipeline = Pipeline(
            game.privatizer, game.decoder, self.coordinates, self.options.rebuilds, self.length
        )
        game = replace(game, distortion=self.options.distortion or pipeline.squared_error)

        def distortion(share: float) -> float:
            pipeline.share.fill_(share)
            return max(self._costs(game, pipeline, rows).mean() for rows in (self.training, self.held_out))

        if pipeline.can_restrain(self.held_out.x[:2], self.held_out.c[:2] * self.options.sees_label):
            # If even the least share overspends, restraint cannot help.
            pipeline.share.fill_(calibrate(distortion, budget, 0, 1) or 1)
        return Calibrated(name, pipeline, expected, self._costs(game, pipeline, self.held_out))

    @torch.no_grad()
    def _costs(self, game: Game, pipeline: Pipeline, rows: Rows) -> FloatArray:
        """Each row's expected distortion. Every call draws the same noise."""
        noise, costs = torch.Generator().manual_seed(0), []
        for index in torch.arange(min(len(rows.x), COSTED_ROWS)).split(chunk_size(rows.x[0].numel())):
            chunk = rows.take(index).cast(precision(game.privatizer))
            law = pipeline.law(chunk.x, chunk.c * self.options.sees_label)
            costs.append(expected_costs(game, *law.draw(chunk.x, DRAWS, noise), chunk))
        return torch.cat(costs).double().numpy()

    def _attacked(self, candidate: Calibrated, rows: IntArray) -> AuditReport:
        labels = self.sample.c[rows]
        z = candidate.pipeline(self.x[rows], labels * self.options.sees_label, self.rng)
        return audit(z, labels, columns=False, rng=self.rng)

    def _trial(self, candidate: Calibrated) -> tuple[float, float]:
        """An attacker's accuracy on training rows, as the metric counts it, and its lower 95% bound."""
        report = self._attacked(candidate, self.sample.training[:TRIAL_ROWS])
        if self.options.metric == "map":
            return report.accuracy, report.accuracy_interval[0]
        return report.balanced_accuracy, report.interval[0]

    def _audited(self, candidate: Calibrated, budget: float) -> Privatizer:
        return Privatizer(
            name=candidate.name,
            classes=self.sample.classes,
            shape=self.x.shape[1:],
            columns=self.sample.columns,
            sees_label=self.options.sees_label,
            budget=budget,
            distortion=float(candidate.costs.mean()),
            distortion_error=float(candidate.costs.std() / math.sqrt(len(candidate.costs))),
            audit=self._attacked(candidate, self.sample.held_out),
            adversary_accuracy=candidate.expected,
            modules=candidate.pipeline,
        )
