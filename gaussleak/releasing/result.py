"""A released table, with what is known about it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gaussleak.auditing import AuditReport, audit
from gaussleak.auditing.rows import mostly_common
from gaussleak.inputs.arrays import IntArray
from gaussleak.releasing.channel import Lottery
from gaussleak.releasing.rows import Labelled, Rows
from gaussleak.releasing.summary import summarise

if TYPE_CHECKING:
    from gaussleak.releasing.mechanism import TableMechanism

# With fewer rows in a class, an audit has nothing to learn from or to score.
FEWEST_TO_AUDIT = 10


@dataclass(frozen=True, eq=False, repr=False)
class ReleaseResult:
    """A release. Only `table` is for publishing: the rest, `order` above all, is for the owner."""

    #: The released rows, shuffled, without the private column or the index.
    table: pd.DataFrame
    #: For each released row, its position in the input: `input.iloc[order]` lines up with `table`.
    order: IntArray
    #: The distortion of these very rows.
    distortion: float
    #: The same for each column, by its name as text, without its weight.
    column_distortions: dict[str, float]
    #: With 95% confidence, no attacker reads the label from a released row with higher balanced accuracy.
    certified_balanced_accuracy: float
    #: The number of rows left out because they have no label.
    unlabelled_rows: int
    #: The mechanism, for saving and for new rows.
    mechanism: "TableMechanism"
    _raw: pd.DataFrame
    _labels: IntArray
    _fitted_here: bool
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
        """Fresh attackers on the released rows, run on first use. None if the classes are too small."""
        return self._attack(self.table)

    @cached_property
    def raw_audit(self) -> AuditReport | None:
        """The same on the rows before release."""
        return self._attack(self._raw)

    def _attack(self, table: pd.DataFrame) -> AuditReport | None:
        counts = np.bincount(self._labels)
        if np.count_nonzero(counts >= FEWEST_TO_AUDIT) < 2 or not mostly_common(counts):
            return None
        return audit(table, self._labels, progress=self._progress, rng=self._audit_seed)

    def to_dict(self) -> dict[str, Any]:
        """The figures and both audits, by attribute name, as plain values for JSON."""
        figures = "rows", "unlabelled_rows", "distortion", "column_distortions", "chance_balanced_accuracy"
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
        return summarise(self, np.bincount(self._labels), self._fitted_here)


def shuffled(
    mechanism: "TableMechanism",
    rows: Labelled,
    lottery: Lottery,
    drawn: IntArray,
    bound: float,
    progress: bool,
    rng: np.random.Generator,
) -> ReleaseResult:
    """The result of drawing the words `drawn` for `rows`."""
    order = rng.permutation(len(drawn))
    changes = lottery.column_distortions(drawn).tolist()
    return ReleaseResult(
        table=lottery.spell(drawn[order], rows.table.columns),
        order=rows.positions[order],
        distortion=lottery.distortion(drawn),
        column_distortions=dict(zip(mechanism.columns, changes, strict=True)),
        certified_balanced_accuracy=bound,
        unlabelled_rows=rows.given - len(order),
        mechanism=mechanism,
        _raw=rows.table.iloc[order].reset_index(drop=True),
        _labels=rows.labels[order],
        _fitted_here=isinstance(rows, Rows),
        _progress=progress,
        _audit_seed=int(rng.integers(2**32)),
    )
