"""A released table, with what is known about it."""

import math
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gaussleak.data.audit import AuditReport, audit
from gaussleak.data.release.certificate import RISK
from gaussleak.data.release.channel import Lottery
from gaussleak.numerics.arrays import IntArray

if TYPE_CHECKING:
    from gaussleak.data.release.mechanism import TableMechanism

# With fewer rows in a class, an audit has nothing to learn from or to score.
FEWEST_TO_AUDIT = 10


@dataclass(frozen=True, eq=False, repr=False)
class ReleaseResult:
    """A release. Only `table` is for publishing: the rest, `order` above all, is for the owner."""

    #: The released rows, shuffled, without the private column or the index.
    table: pd.DataFrame
    #: For each released row, its position in the input: `table.iloc[result.order]` lines up with it.
    order: IntArray
    #: The distortion of these very rows.
    distortion: float
    #: With 95% confidence, no attacker reads the label from a released row with higher balanced accuracy.
    certified_balanced_accuracy: float
    #: The number of rows left out because they have no label.
    unlabelled_rows: int
    #: The mechanism, for saving and for new rows.
    mechanism: "TableMechanism"
    _raw: pd.DataFrame
    _labels: IntArray
    _progress: bool
    _audit_seed: int

    @property
    def rows(self) -> int:
        """The number of rows released."""
        return len(self.order)

    @property
    def chance_balanced_accuracy(self) -> float:
        """One over the number of classes."""
        return 1 / len(self.mechanism.classes)

    @property
    def certified_maximal_leakage(self) -> float:
        """The certificate as an upper bound on maximal leakage, in nats."""
        return max(0.0, math.log(self.certified_balanced_accuracy / self.chance_balanced_accuracy))

    @cached_property
    def audit(self) -> AuditReport | None:
        """Fresh attackers on the released rows, run on first use. None unless two classes have 10 rows."""
        return self._attack(self.table)

    @cached_property
    def raw_audit(self) -> AuditReport | None:
        """The same on the rows before release."""
        return self._attack(self._raw)

    def _attack(self, table: pd.DataFrame) -> AuditReport | None:
        if np.count_nonzero(np.bincount(self._labels) >= FEWEST_TO_AUDIT) < 2:
            return None
        return audit(table, self._labels, progress=self._progress, rng=self._audit_seed)

    def to_dict(self) -> dict[str, Any]:
        """The figures and both audits, by attribute name, as plain values for JSON."""
        figures = "rows", "unlabelled_rows", "distortion", "chance_balanced_accuracy"
        bounds = "certified_balanced_accuracy", "certified_maximal_leakage"
        described = "private", "columns", "codebook_size", "distortion", "certified_balanced_accuracy"
        reports = {"audit": self.audit, "raw_audit": self.raw_audit}
        return {
            **{name: getattr(self, name) for name in figures + bounds},
            "mechanism": {name: getattr(self.mechanism, name) for name in described},
            **{name: report and report.to_dict() for name, report in reports.items()},
        }

    def __repr__(self) -> str:
        return (
            f"ReleaseResult(rows={self.rows}, distortion={self.distortion:.3g}, "
            f"certified_balanced_accuracy={self.certified_balanced_accuracy:.3f}, "
            f"chance_balanced_accuracy={self.chance_balanced_accuracy:.3f})"
        )

    def summary(self) -> str:
        """The release before and after, in plain words. It runs both audits."""
        private, fitted = self.mechanism.private, self.mechanism.certified_balanced_accuracy
        lines = [f"Released {self.rows:,} rows, shuffled, at distortion {self.distortion:.3g}."]
        if self.unlabelled_rows:
            lines.append(f"Left out {self.unlabelled_rows:,} with no label.")
        lines += ["", f"How well {private!r} can be guessed from a row (balanced accuracy):"]
        for when, report in (("before", self.raw_audit), ("after", self.audit)):
            if report:
                low, high = report.interval
                figure = f"{report.balanced_accuracy:.3f}  (95% interval {low:.3f} to {high:.3f})"
                lines.append(f"  {when + ', best attacker tried':29}{figure}")
        ceiling = f"{_round_up(self.certified_balanced_accuracy)}  (at most, with {1 - RISK:.0%} confidence)"
        lines.append(f"  {'after, any attacker':29}{ceiling}")
        lines.append(f"  {'by chance':29}{self.chance_balanced_accuracy:.3f}")
        notes = [
            "The bound is an average over people, with one row for each. It does not hold if released rows "
            "are joined to other data on the same people, or to a second release. It is not differential "
            "privacy."
        ]
        if self.certified_balanced_accuracy > fitted:
            notes.append(
                f"If these rows come from the population that the mechanism was fitted on, its own bound of "
                f"{_round_up(fitted)} applies too. New rows certify less when they are few or different."
            )
        return "\n\n".join(["\n".join(lines), *(textwrap.fill(note, 100) for note in notes)])


def shuffled(
    mechanism: "TableMechanism",
    lottery: Lottery,
    drawn: IntArray,
    bound: float,
    raw: pd.DataFrame,
    labels: IntArray,
    positions: IntArray,
    given: int,
    progress: bool,
    rng: np.random.Generator,
) -> ReleaseResult:
    """The result of a draw for the `raw` rows, which were at `positions` among `given` rows."""
    order = rng.permutation(len(drawn))
    return ReleaseResult(
        table=lottery.spell(drawn[order], raw.columns),
        order=positions[order],
        distortion=lottery.distortion(drawn),
        certified_balanced_accuracy=bound,
        unlabelled_rows=given - len(positions),
        mechanism=mechanism,
        _raw=raw.iloc[order].reset_index(drop=True),
        _labels=labels[order],
        _progress=progress,
        _audit_seed=int(rng.integers(2**32)),
    )


def _round_up(bound: float) -> str:
    return f"{math.ceil(round(bound * 1000, 9)) / 1000:.3f}"
