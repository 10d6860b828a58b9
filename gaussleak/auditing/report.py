"""What an audit found."""

import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any

SHOWN_COLUMNS = 5


@dataclass(frozen=True)
class ColumnLeak:
    """What one column gives away. These are estimates for ranking, with no confidence bound."""

    #: The column's name; for an array, its index.
    name: Hashable
    #: The held-out balanced accuracy of a look-up table on this column alone.
    balanced_accuracy: float
    #: What that table reads: "category", "range", "exact value", "last digits" or "fractional part".
    reading: str
    #: The balanced accuracy that the best attacker loses when this column is shuffled, which shows leaks
    #: that need several columns. None for one column and for more than 64.
    loss_when_shuffled: float | None


@dataclass(frozen=True, repr=False)
class AuditReport:
    """How well the best attacker tried reads the label on held-out rows.

    A better attacker may exist, so these figures bound the leak from below. The intervals and the bound
    hold at every sample size if the rows are independent: one row a person.
    """

    #: The share of right guesses, by the attacker chosen for that.
    accuracy: float
    #: A 95% interval for that attacker's accuracy.
    accuracy_interval: tuple[float, float]
    #: The accuracy of always guessing the most common class.
    chance_accuracy: float
    #: The mean over classes of the share of right guesses, by the attacker chosen for that.
    balanced_accuracy: float
    #: A 95% interval for that attacker's balanced accuracy.
    interval: tuple[float, float]
    #: One over the number of classes.
    chance_balanced_accuracy: float
    #: A lower bound on maximal leakage, in nats, with 95% confidence.
    maximal_leakage: float
    #: The attacker behind `balanced_accuracy`; two names if the halves of the rows chose differently.
    attacker: str
    #: Each attacker's balanced accuracy on the training rows set aside to choose by.
    attackers: dict[str, float]
    #: The columns, from the one that leaks most. Empty if the ranking was skipped.
    columns: tuple[ColumnLeak, ...]
    #: The number of classes among the rows scored.
    classes: int
    #: The number of rows given, and how many were used and scored.
    rows: int
    used_rows: int
    test_rows: int
    #: Rows left out because they have no label.
    unlabelled_rows: int
    #: Rows left out because their class has fewer than four.
    rare_rows: int

    @property
    def leak_found(self) -> bool:
        """Whether a leak is shown with 95% confidence. False proves nothing."""
        return self.maximal_leakage > 0

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as plain values for JSON."""
        columns = [{**asdict(column), "name": _plain(column.name)} for column in self.columns]
        return {"leak_found": self.leak_found, **vars(self), "columns": columns}

    def __repr__(self) -> str:
        names = "accuracy", "balanced_accuracy", "chance_balanced_accuracy", "maximal_leakage"
        figures = ", ".join(f"{name}={getattr(self, name):.3f}" for name in names)
        return f"AuditReport({figures}, attacker={self.attacker!r})"

    def __str__(self) -> str:
        scores = {
            "balanced accuracy": (self.balanced_accuracy, self.chance_balanced_accuracy, *self.interval),
            "accuracy": (self.accuracy, self.chance_accuracy, *self.accuracy_interval),
        }
        leakage = math.floor(self.maximal_leakage * 1000) / 1000
        lines = [
            "Leak found: the label can be read better than by chance."
            if self.leak_found
            else "No leak found.",
            "",
            f"{'':17}  attacker  chance  95% interval",
            *("{:17}  {:8.3f}  {:6.3f}  {:.3f} to {:.3f}".format(name, *row) for name, row in scores.items()),
            "",
            f"Maximal leakage: at least {leakage:.3f} nats, with 95% confidence "
            f"(the most for {self.classes} classes is {math.log(self.classes):.3f}).",
            f"Best attacker: {self.attacker}, scored on {self.test_rows:,} rows that it had not seen.",
            *self._left_out(),
            *self._ranking(),
            "",
            "These figures are lower bounds: a better attacker, or one with more rows, may read more."
            if self.leak_found
            else "Finding nothing proves nothing: a better attacker, or one with more rows, may succeed.",
        ]
        return "\n".join(lines)

    def _left_out(self) -> list[str]:
        reasons = {
            "with no label": self.unlabelled_rows,
            "in classes too small to test": self.rare_rows,
            "at random, to save time": self.rows - self.used_rows - self.unlabelled_rows - self.rare_rows,
        }
        listed = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        return [f"Left out of {self.rows:,} rows: {listed}."] if listed else []

    def _ranking(self) -> list[str]:
        if not (self.columns and self.leak_found):
            return []
        shown = self.columns[:SHOWN_COLUMNS]
        names = [printable(column.name) for column in shown]
        title = "Columns that leak most"
        width = max(map(len, [title, *names]))
        shuffled = shown[0].loss_when_shuffled is not None
        lines = ["", f"{title:{width}}  alone  {'loss if shuffled  ' * shuffled}read by"]
        for name, column in zip(names, shown, strict=True):
            loss = f"{column.loss_when_shuffled:z16.3f}  " if shuffled else ""
            lines.append(f"{name:{width}}  {column.balanced_accuracy:5.3f}  {loss}{column.reading}")
        return lines


def printable(name: Hashable) -> str:
    """A column's name, with no control character left to act on a terminal."""
    return text if (text := str(name)).isprintable() else repr(text)


def _plain(name: Hashable) -> str | int:
    return name if isinstance(name, str | int) else str(name)
