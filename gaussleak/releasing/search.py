"""Finding the groups and their rows: as private as whole people allow, or to a limit or a budget."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.apportionment import Census
from gaussleak.releasing.certificate import balanced_accuracy, crosstab, shuffled_within
from gaussleak.releasing.columns import Columns
from gaussleak.releasing.decoder import Decoder
from gaussleak.releasing.durations import Durations
from gaussleak.releasing.exchange import Allowance
from gaussleak.releasing.groups import group_and_decode
from gaussleak.releasing.repair import Copies, repair
from gaussleak.releasing.rows import LabelledRows

BUDGET_TRIES = 5
# The search ends when a draft uses this share of the budget.
NEAR_ENOUGH = 0.985
TRIAL_SHUFFLES = 8
# The last shuffle is never redrawn, so a budget leaves room for this many of its standard deviations.
SHUFFLE_MARGIN = 5


class BudgetError(ValueError):
    """A budget below the least distortion of any release."""


@dataclass(frozen=True, eq=False)
class Draft:
    """Each row's group, and each group's decoded rows, which are yet to be shuffled among its members."""

    groups: IntArray
    decoded: FloatArray


@dataclass(frozen=True, eq=False)
class GroupSearch:
    """`advance` is told how many more rows are done."""

    rows: LabelledRows
    columns: Columns
    group_size: int
    advance: Callable[[int], object]
    rng: np.random.Generator

    @cached_property
    def strata(self) -> IntArray:
        return self.rows.strata(self.rows.kept)

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.columns, self.rows.people)

    @cached_property
    def least(self) -> FloatArray:
        """Each private column's certificate by default."""
        return self._census.default.certificates

    def draft(self, limits: FloatArray | None = None) -> Draft:
        """A draft whose certificates are within the `limits`, if any."""
        plan, allowances = self._census.apportion(limits), []
        if limits is not None and (limits > plan.certificates + 1e-9).any():
            for column, total, spare in zip(
                self.rows.private, self._census.totals, limits - plan.certificates, strict=True
            ):
                allowances.append(Allowance(column.codes, 1 / (len(total) * total), spare - 1e-10))
        layout = self.rows.joint, self.strata, plan, allowances
        groups, decoded = group_and_decode(self._decoder, *layout, self.advance, self.rng)
        if self._durations.origins:
            relative = self._durations.relative
            repair(relative.rounded(decoded), groups, relative, self._relative_copies, self.rng)
            decoded = self._durations.times(decoded, self.rng)
        repair(self.columns.rounded(decoded), groups, self.columns, self.copies, self.rng)
        return Draft(groups, decoded)

    def within(self, budget: float) -> Draft:
        """The most private draft found whose distortion is within the budget."""
        best = self.draft()
        if (strict := self._ceiling(best)) <= budget:
            return best
        best = self.draft(np.ones(len(self.least)))
        if (loose := self._ceiling(best)) > budget:
            raise BudgetError(
                f"a budget of {budget:g} cannot be met. No one's own values pass through, and on this table "
                f"that alone needs about {1.15 * min(loose, strict):.3g}"
            )
        most = np.array([balanced_accuracy(best.groups, column.codes) for column in self.rows.private])
        # The root of the distortion falls about linearly with the root of the share of the way to `most`.
        (low, above), (high, below) = (0.0, strict), (1.0, loose)
        for _ in range(BUDGET_TRIES):
            if below >= NEAR_ENOUGH * budget:
                break
            aim = (1 + NEAR_ENOUGH) / 2 * budget
            middle = low + (high - low) * np.clip(
                (above**0.5 - aim**0.5) / (above**0.5 - below**0.5), 0.1, 0.9
            )
            draft = self.draft(self.least + middle**2 * np.maximum(most - self.least, 0))
            if (ceiling := self._ceiling(draft)) <= budget:
                best, high, below = draft, middle, ceiling
            else:
                low, above = middle, ceiling
        return best

    def _ceiling(self, draft: Draft) -> float:
        """A distortion that the last shuffle all but surely stays under, judged by other shuffles."""
        shuffles = (shuffled_within(draft.groups, self.rng) for _ in range(TRIAL_SHUFFLES))
        costs = np.array([self.columns.costs(draft.decoded[places]) for places in shuffles])
        by_group = np.array([np.bincount(draft.groups, cost) for cost in costs])
        variance = max(parts.var(axis=0, ddof=1).sum() for parts in (costs, by_group))
        return float(costs.mean() + SHUFFLE_MARGIN * np.sqrt(variance) / costs.shape[1])

    @cached_property
    def _census(self) -> Census:
        joint = self.rows.joint
        people = crosstab(self.strata, joint, (self.strata.max() + 1, joint.max() + 1))
        firsts = np.unique(joint, return_index=True)[1]
        return Census(
            people, np.array([column.codes[firsts] for column in self.rows.private]), self.group_size
        )

    @cached_property
    def _durations(self) -> Durations:
        return Durations.of(self.columns, self.rows.people, self.group_size, self.rng)

    @cached_property
    def _relative_copies(self) -> Copies:
        return Copies(self._durations.relative, self.rows.people)

    @cached_property
    def _decoder(self) -> Decoder:
        """People of a class too rare to balance are grouped as if each were a random other row."""
        columns, pairs = self._durations.relative, zip(self.rows.private, self._census.too_rare, strict=True)
        real, stand_ins = columns.real, columns.stand_ins
        if len(rare := np.flatnonzero(np.any([marks[column.codes] for column, marks in pairs], axis=0))):
            sources = np.arange(len(real))
            sources[rare] = shuffled_within(self.strata, self.rng)[rare]
            real, stand_ins = real[sources], stand_ins[sources]
        return Decoder(columns.variables, columns.rules, real, stand_ins, self.group_size)
