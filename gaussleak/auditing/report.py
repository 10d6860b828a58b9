"""What an audit found."""

import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any

SHOWN_COLUMNS = 5


@dataclass(frozen=True)
class ColumnLeak:
    """What one column gives away. These are estimates for ranking, with no confidence bound.

    Examples
    --------
    >>> import gaussleak as gl
    >>> import pandas as pd
    >>> table = pd.DataFrame({"town": ["Leeds"] * 200, "title": ["Mr", "Ms"] * 100})
    >>> worst = gl.audit(table, ["male", "female"] * 100).columns[0]
    >>> worst.name, worst.balanced_accuracy, worst.reading
    ('title', 1.0, 'category')
    """

    #: The column's name; for an array, its index.
    name: Hashable
    #: The held-out balanced accuracy of a look-up table on this column alone.
    balanced_accuracy: float
    #: What that table reads, such as "category", "range", "exact value", "last digits" or "weekday".
    reading: str
    #: The balanced accuracy that the best attacker loses when this column is shuffled, which shows leaks
    #: that need several columns. None for one column, for more than 64, and with `columns="alone"`.
    loss_when_shuffled: float | None


@dataclass(frozen=True, repr=False)
class AuditReport:
    """How well the best attacker tried reads the label on held-out rows.

    A better attacker may exist, so these figures bound the leak from below. The intervals and the bound
    hold at every sample size if people are independent. Each person counts once, however many rows they have.

    Examples
    --------
    >>> import gaussleak as gl
    >>> report = gl.audit([1.6, 1.8] * 100, ["female", "male"] * 100)
    >>> print(report)
    Leak found: the label can be read better than by chance.
    ...
    >>> report.balanced_accuracy, report.chance_balanced_accuracy
    (1.0, 0.5)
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
    #: Rows left out because their class has fewer than four people.
    rare_rows: int
    #: Columns of free text, such as names or notes. Attackers see their words, but not what these mean.
    unread_columns: tuple[Hashable, ...] = ()
    #: The number of people among the rows used, where some have several rows. None otherwise.
    people: int | None = None
    #: The column that told the people apart, whether it was declared or found.
    person_column: Hashable | None = None
    #: A column that seems to show several rows a person, but by which the rows were not split.
    possible_person_column: Hashable | None = None
    #: The balanced accuracy on each person's most common label, from all their rows together.
    person_balanced_accuracy: float | None = None
    #: A 95% interval for it.
    person_interval: tuple[float, float] | None = None
    #: One over the number of labels that are some person's most common.
    person_chance_balanced_accuracy: float | None = None
    #: A lower bound on the maximal leakage of all a person's rows, in nats, with 95% confidence.
    person_maximal_leakage: float | None = None
    #: The number of classes that are scored, but too small to count in the figures of `columns`.
    small_classes: int = 0

    @property
    def leak_found(self) -> bool:
        """Whether a leak is shown with 95% confidence, in one row or in several. False proves nothing."""
        return max(self.maximal_leakage, self.person_maximal_leakage or 0) > 0

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as plain values for JSON.

        Returns
        -------
        dict
            Every attribute, and `leak_found`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> gl.audit([1.6, 1.8] * 100, ["female", "male"] * 100).to_dict()["leak_found"]
        True
        """
        columns = [{**asdict(column), "name": _plain(column.name)} for column in self.columns]
        names = {key: _plain(getattr(self, key)) for key in ("person_column", "possible_person_column")}
        lists = {"columns": columns, "unread_columns": list(map(_plain, self.unread_columns))}
        return {"leak_found": self.leak_found, **vars(self), **names, **lists}

    def __repr__(self) -> str:
        names = "accuracy", "balanced_accuracy", "chance_balanced_accuracy", "maximal_leakage"
        figures = ", ".join(f"{name}={getattr(self, name):.3f}" for name in names)
        return f"AuditReport({figures}, attacker={self.attacker!r})"

    def __str__(self) -> str:
        scores: dict[str, tuple[Any, ...]] = {
            "balanced accuracy": (self.balanced_accuracy, self.chance_balanced_accuracy, *self.interval),
            "accuracy": (self.accuracy, self.chance_accuracy, *self.accuracy_interval),
        }
        if self.person_interval:
            together = self.person_balanced_accuracy, self.person_chance_balanced_accuracy
            scores["a person's rows"] = (*together, *self.person_interval)
        lines = [
            "Leak found: the label can be read better than by chance."
            if self.leak_found
            else f"No leak found{', but some text could not be read' * bool(self.unread_columns)}.",
            "",
            f"{'':17}  attacker  chance  95% interval",
            *("{:17}  {:8.3f}  {:6.3f}  {:.3f} to {:.3f}".format(name, *row) for name, row in scores.items()),
            "",
            f"Maximal leakage: at least {_rounded_down(self.maximal_leakage)} nats, with 95% confidence "
            f"(the most for {self.classes} classes is {math.log(self.classes):.3f}).",
            f"Best attacker: {self.attacker}, scored on {self.test_rows:,} rows that it had not seen.",
            *self._people(),
            *self._unread(),
            *self._left_out(),
            *self._small(),
            *self._ranking(),
            "",
            "These figures are lower bounds: a better attacker, or one with more rows, may read more."
            if self.leak_found
            else "Finding nothing proves nothing: a better attacker, or one with more rows, may succeed.",
        ]
        return "\n".join(lines)

    def _people(self) -> list[str]:
        if self.possible_person_column is not None:
            return [
                f"Column {printable(self.possible_person_column)} seems to show several rows a person. If it "
                "does, these intervals are too narrow: name it as the person (person=, --person)."
            ]
        if self.people is None:
            return []
        source = "" if self.person_column is None else f" by column {printable(self.person_column)}"
        lines = [f"The rows were split{source} into {self.people:,} people, and each person counts once."]
        if self.person_maximal_leakage is not None:
            lines.append(
                f"A person's rows together give a balanced accuracy of {self.person_balanced_accuracy:.3f}, "
                f"and leak at least {_rounded_down(self.person_maximal_leakage)} nats."
            )
        return lines

    def _unread(self) -> list[str]:
        names = ", ".join(map(printable, self.unread_columns))
        return [f"Not read for meaning, only as separate words: {names}. A person may read more."] * bool(
            names
        )

    def _left_out(self) -> list[str]:
        reasons = {
            "with no label": self.unlabelled_rows,
            "in classes too small to test": self.rare_rows,
            "at random, to save time": self.rows - self.used_rows - self.unlabelled_rows - self.rare_rows,
        }
        listed = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        return [f"Left out of {self.rows:,} rows: {listed}."] if listed else []

    def _small(self) -> list[str]:
        if not self.small_classes:
            return []
        lines = [
            f"Very few rows are in {self.small_classes} of the {self.classes} classes, which makes the "
            "balanced accuracy uncertain. Merge rare labels to narrow it."
        ]
        if self.columns and self.leak_found:
            others = self.classes - self.small_classes
            lines.append(f"The columns are scored on the other {others}, where chance is {1 / others:.3f}.")
        return lines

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


def _rounded_down(bound: float) -> str:
    return f"{math.floor(bound * 1000) / 1000:.3f}"


def _plain(name: Hashable) -> str | int | None:
    return name if isinstance(name, str | int | None) else str(name)
