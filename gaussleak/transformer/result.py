"""New rows after a mechanism, with what is known about them."""

import math
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import IntArray, rounded_up
from gaussleak.transformer.classes import UNLABELLED
from gaussleak.transformer.profile import IMPUTATION

if TYPE_CHECKING:
    from gaussleak.auditing import AuditReport

# With fewer rows in a class, an audit has nothing to learn from or to score.
FEWEST_TO_AUDIT = 10


@dataclass(frozen=True, eq=False, repr=False)
class AppliedTable:
    """What `TableMechanism.apply` returns. Only `table` is for publishing; the rest is for the owner.

    Parameters
    ----------
    table : DataFrame
        The released rows, shuffled, without the private columns or the index.
    order : array
        For each released row, its position in the input, so `input.iloc[order]` lines up with `table`.
    distortion : float
        The distortion of these very rows.
    column_distortions : dict
        The same for each column, without its weight.
    certified_balanced_accuracy : float
        The mechanism's certificate, or one taken afresh on these rows' labels if that is higher. It is 1 for
        rows without labels that plainly come from another population.
    unlabelled_rows : int
        The rows left out because the mechanism needs a label and they have none.
    imputed_cells : dict
        For each column that has any, the cells for which the mechanism has no code: rare or unseen
        categories, and blanks where it learned from none.
    mechanism : TableMechanism
        The mechanism that was applied.

    Examples
    --------
    >>> import pandas as pd, gaussleak as gl
    >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
    >>> result = gl.TablePrivatizer(private="sex").fit(people).mechanism_.apply(people)
    >>> result.rows, result.chance_balanced_accuracy
    (200, 0.5)
    """

    table: pd.DataFrame
    order: IntArray
    distortion: float
    column_distortions: dict[str, float]
    certified_balanced_accuracy: float
    unlabelled_rows: int
    imputed_cells: dict[str, int]
    mechanism: Any
    _raw: pd.DataFrame
    _labels: IntArray
    _audit_options: dict[str, Any]

    def __repr__(self) -> str:
        return (
            f"AppliedTable(rows={self.rows}, distortion={self.distortion:.3g}, "
            f"certified_balanced_accuracy={self.certified_balanced_accuracy:.3f})"
        )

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
    def audit(self) -> "AuditReport | None":
        """Fresh attackers on the released rows, run on first use. None if too few rows have labels."""
        return self._attack(self.table)

    @cached_property
    def raw_audit(self) -> "AuditReport | None":
        """The same on the rows before release."""
        return self._attack(self._raw.iloc[self.order])

    def _attack(self, table: pd.DataFrame) -> "AuditReport | None":
        from gaussleak.auditing import audit

        common = np.bincount(self._labels[self._labels >= 0]) >= FEWEST_TO_AUDIT
        rows = np.isin(self._labels, np.flatnonzero(common))
        return audit(table[rows], self._labels[rows], **self._audit_options) if common.sum() > 1 else None

    def to_dict(self) -> dict[str, Any]:
        """The figures by attribute name, as plain values for JSON. No audit is run.

        Returns
        -------
        dict

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).mechanism_.apply(people).to_dict()["rows"]
        200
        """
        counts = "rows", "unlabelled_rows", "imputed_cells"
        figures = "distortion", "column_distortions", "chance_balanced_accuracy"
        bounds = "certified_balanced_accuracy", "certified_maximal_leakage"
        return {name: getattr(self, name) for name in counts + figures + bounds} | {
            "mechanism": figures_of(self.mechanism)
        }

    def summary(self) -> str:
        """The release in plain words. No audit is run.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> print(gl.TablePrivatizer(private="sex").fit(people).mechanism_.apply(people).summary())
        Released 200 rows, shuffled, at distortion ...
        """
        opening = f"Released {self.rows:,} rows, shuffled, at distortion {self.distortion:.3g}."
        if self.unlabelled_rows:
            opening += f" Left out {self.unlabelled_rows:,} with no label."
        notes, bound = [], rounded_up(self.certified_balanced_accuracy)
        if self.imputed_cells:
            counts = ", ".join(f"{count:,} in {name!r}" for name, count in self.imputed_cells.items())
            notes.append(f"Blank, rare or unseen cells were imputed: {counts}. {IMPUTATION}")
        if self.certified_balanced_accuracy > self.mechanism.certified_balanced_accuracy:
            notes.append(
                f"Taken afresh on these rows' labels, the bound is {bound}. New rows certify less when they "
                "are few or different."
                if (self._labels != UNLABELLED).any()
                else "These rows are unlike those that were fitted, so the bound does not hold for them. Fit "
                "again on rows like these."
            )
        if copied := [repr(name) for name in self.table.columns[len(self.mechanism.columns) :]]:
            notes.append(f"The bound does not cover the columns that passed through: {', '.join(copied)}.")
        return "\n\n".join([opening, describe(self.mechanism), *(textwrap.fill(note, 100) for note in notes)])


def figures_of(mechanism: Any) -> dict[str, Any]:
    """A `TableMechanism`'s figures, as plain values for JSON."""
    names = "private", "classes", "bands", "columns", "sees_label", "codebook_size", "distortion"
    bounds = "certified_balanced_accuracy", "certified_by_column", "certified_parity_gap"
    return {name: getattr(mechanism, name) for name in names + bounds}


def describe(mechanism: Any) -> str:
    """What a `TableMechanism` promises, in plain words."""
    private, chance = " and ".join(map(repr, mechanism.labels)), 1 / len(mechanism.classes)
    bound, gap = map(rounded_up, (mechanism.certified_balanced_accuracy, mechanism.certified_parity_gap))
    lines = [
        f"For {private}, on new people from the fitted population, with 95% confidence:",
        f"  any attacker's balanced accuracy    at most {bound}  (chance is {chance:.3f})",
    ]
    if len(mechanism.labels) > 1:
        for name, alone in mechanism.certified_by_column.items():
            title, odds = f"for {name!r} alone", 1 / len(mechanism.labels[name])
            lines.append(f"    {title:32}  at most {rounded_up(alone)}  (chance is {odds:.3f})")
    lines += [
        f"  any model's demographic-parity gap  at most {gap}",
        "These are averages over people, for one row of each that is not joined to other data on them.",
    ]
    for name, bands in mechanism.bands.items():
        cut = f"{name!r} was cut into {len(bands)} bands (bands=, --bands): {'; '.join(bands)}."
        lines.append(textwrap.fill(f"{cut} The bounds are for the band, not the value within it.", 100))
    return "\n".join(lines)
