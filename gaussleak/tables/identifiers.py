"""Columns that name people, and do not describe them."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables.columns import as_numbers, column_kind
from gaussleak.tables.vocabulary import names_an_attribute, names_people, read_as_names

# Fewer different values than this are categories, however short the table.
FEWEST_IDENTIFIERS = 10
INSPECTED_VALUES = 500
# Whole numbers that stay below this may well be amounts, however evenly they spread.
LONG_CODE = 9e6
# The years 1990 to 2040 in Unix seconds.
UNIX_TIMES = (6.3e8, 2.2e9)
# Two rows of one person differ in their label at most this often, relative to chance, for people with 2 and
# with 8 rows. A survey weight, which depends on the label and repeats now and then, comes to about 0.1.
MOST_DISAGREEMENT = (0.03, 0.1)
LEAST_ODDS = 1e6


def is_identifier(column: pd.Series) -> bool:
    """Whether a column looks like names, personal codes, free text or row numbers, repeated or not.

    The signs are a header such as `patient_id`; text in which most rows have a value of their own; values
    that read as names, addresses or codes; and whole numbers that count the rows, or are long and spread
    without the thin tails of a measurement. A header such as `price` or `city` overrules the last two.
    `person_column` finds the repeating ones that show no such sign.
    """
    kind = column_kind(column)
    if kind not in ("category", "whole"):
        return False
    counts = column.value_counts(sort=False)
    counts = counts[counts > 0]
    if len(counts) < FEWEST_IDENTIFIERS:
        return False
    rows, alone = counts.sum(), np.count_nonzero(counts == 1)
    if names_people(column.name) or (kind == "category" and alone >= FEWEST_IDENTIFIERS and alone > rows / 2):
        return True
    if names_an_attribute(column.name):
        return False
    if kind == "category":
        return read_as_names([str(value) for value in counts.index[:INSPECTED_VALUES]])
    values = np.sort(as_numbers(counts.index.to_series()))
    return bool(alone >= 0.9 * rows and values[-1] - values[0] < 2 * rows) or _long_codes(values)


def _long_codes(values: FloatArray) -> bool:
    """Whether different whole numbers, in order, are long codes and not amounts or times."""
    if values[0] < 0 or values[-1] < LONG_CODE or _times(values):
        return False
    if values[-1] < 2**53 and np.mean(values % 10 == 0) > 0.5:
        return False
    # Codes are dealt out in blocks with sharp ends, whereas measurements thin out towards an end.
    count = max(FEWEST_IDENTIFIERS - 1, round(len(values) ** 0.5))
    outer_gap = max(values[count] - values[0], values[-1] - values[-1 - count]) / count
    return bool(outer_gap <= 4 * np.median(np.diff(values)) / np.log(2))


def _times(values: FloatArray) -> bool:
    """Whether ordered whole numbers are Unix times in some unit, or dates written like 20240131."""
    if any(
        UNIX_TIMES[0] < values[0] / unit and values[-1] / unit < UNIX_TIMES[1] for unit in (1, 1e3, 1e6, 1e9)
    ):
        return True
    days = values // 10.0 ** (np.floor(np.log10(values[-1])) - 7)
    year, month, day = days // 10_000, days // 100 % 100, days % 100
    return bool(np.all((abs(year - 2000) < 200) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)))


def person_column(table: pd.DataFrame, codes: IntArray) -> Hashable | None:
    """The name of a column that shows several rows a person, or None.

    Its values repeat, and either it is an identifier or the label stays the same within its values far
    beyond chance. `table` holds every column but the private ones, and `codes` has each row's class, or -1.
    Identifiers are preferred, and then the column with the most values.
    """
    found = []
    for position, (_, column) in enumerate(table.items()):
        try:
            kind = column_kind(column)
        except ValueError:  # a column that is about to be dropped may hold anything
            continue
        if kind not in ("category", "whole"):
            continue
        people, values = pd.factorize(column, sort=kind == "whole")
        known = (people >= 0) & (codes >= 0)
        sizes = np.bincount(people[known], minlength=1)
        repeated = sizes[sizes > 1]
        if len(repeated) < FEWEST_IDENTIFIERS or repeated.sum() < 0.1 * sizes.sum():
            continue
        rows = np.flatnonzero(known)[sizes[people[known]] > 1]
        named, constant = is_identifier(column), _label_is_constant(people[rows], codes[rows])
        # A few large categories may fix the label too, and so may a measurement that separates the classes.
        unlike_people = repeated.max() > 0.2 * sizes.sum() or (
            kind == "whole" and constant and _separates(people[rows], codes[rows])
        )
        if named or (constant and not unlike_people):
            found.append((named and constant, named, len(values), -position))
    return table.columns[-max(found)[-1]] if found else None


def _label_is_constant(people: IntArray, codes: IntArray) -> bool:
    """Whether two rows of a person, who each have several, differ in label far less often than chance."""
    people, sizes = np.unique(people, return_inverse=True, return_counts=True)[1:]
    shares = np.bincount(codes) / len(codes)
    cells, counts = np.unique(people * len(shares) + codes, return_counts=True)
    agreement = np.bincount(cells // len(shares), counts * (counts - 1.0)) / (sizes * (sizes - 1.0))
    # By chance, n rows share a label with a probability of at most Σ p² · (max p)^(n - 2).
    surprise = -np.sum(np.log(shares @ shares) + (sizes - 2) * np.log(shares.max()))
    allowed = np.interp(np.median(sizes), (2, 8), MOST_DISAGREEMENT)
    return bool(
        len(sizes) >= 2 * np.count_nonzero(shares)
        and surprise > np.log(LEAST_ODDS)
        and 1 - agreement.mean() < allowed * (1 - shares @ shares)
    )


def _separates(ranks: IntArray, codes: IntArray) -> bool:
    """Whether the label follows the order of the values, in rows that are not grouped by value."""
    shares = np.bincount(codes) / len(codes)
    ordered = codes[np.unique(ranks, return_index=True)[1]]
    grouped = np.count_nonzero(np.diff(ranks)) < len(ordered)
    return bool(np.mean(np.diff(ordered) != 0) < 0.5 * (1 - shares @ shares) and not grouped)
