"""Checking a user's table, and keeping the rows that can be released."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.auditing.rows import MOST_CLASSES
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import IntArray
from gaussleak.releasing.copies import check_copies
from gaussleak.tables import (
    as_numbers,
    check_spelling,
    column_kind,
    encode_labels,
    find_column,
    is_identifier,
    split_private,
)
from gaussleak.tables.encoding import key

FEWEST_ROWS = 40
# Squares and sums of larger numbers overflow.
LARGEST = 1e100
WEIGHT_RANGE = (1e-6, 1e6)


@dataclass(frozen=True, eq=False)
class Labelled:
    """The labelled rows of the columns to release. `positions` are their places among all `given` rows."""

    table: pd.DataFrame
    labels: IntArray
    positions: IntArray
    given: int


@dataclass(frozen=True, eq=False)
class Rows(Labelled):
    """Labelled rows that are fit to make a mechanism from."""

    private: Hashable
    classes: tuple[Any, ...]
    numeric: list[bool]
    weights: list[float]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        private: Hashable,
        drop: Any,
        weights: Mapping[Any, float] | None,
        allow_copies: bool = False,
    ) -> "Rows":
        features, column = split_private(table, private, drop)
        name = f"the private column {column.name!r}"
        labels = encode_labels(column, name)
        positions = np.flatnonzero(labels.codes >= 0)
        if len(positions) < FEWEST_ROWS:
            raise ValueError(
                f"too few rows: a release needs at least {FEWEST_ROWS} with a label, got {len(positions)}, "
                "on which no balanced accuracy much below 1 can be certified"
            )
        _check_classes(labels.codes, labels.counts, name)
        for what, texts in (
            ("column names", [*features, column.name]),
            (f"labels in {name}", labels.classes),
        ):
            if len(set(map(key, texts))) < len(texts):
                raise ValueError(
                    f"two {what} differ only in type or spacing, like 1 and '1'; make them differ"
                )
        numeric = [check_numbers(values) for _, values in features.items()]
        kept, codes = features.iloc[positions].reset_index(drop=True), labels.codes[positions]
        if named := [repr(name) for name, values in kept.items() if is_identifier(values)]:
            raise ValueError(
                f"identifiers and free text cannot be released. Drop (drop=, --drop): {', '.join(named)}. "
                "Dates can stay if they have a date type, or are written like 2024-01-31 in a CSV file."
            )
        for _, values in features.items():
            check_spelling(values, f"column {values.name!r}")
        if not checks.flag("allow_copies", allow_copies):
            check_copies(kept, codes)
        scaled = _weights(features.columns, weights)
        return cls(kept, codes, positions, len(table), column.name, labels.classes, numeric, scaled)


def check_numbers(column: pd.Series) -> bool:
    """Whether a column holds numbers or times. Infinite and huge ones are refused."""
    if column_kind(column) in ("category", "boolean"):
        return False
    if (huge := abs(as_numbers(column)) > LARGEST).any():
        raise ValueError(
            f"column {column.name!r} is beyond ±{LARGEST:g} in row {np.argmax(huge) + 1}; rescale it, or "
            "make the value missing"
        )
    return True


def _check_classes(codes: IntArray, counts: IntArray, name: str) -> None:
    remedy = "Merge rare labels, bin a number into ranges, or delete a row that is not a person"
    if len(counts) > MOST_CLASSES:
        raise ValueError(f"{name} may have at most {MOST_CLASSES:,} labels, got {len(counts):,}. {remedy}")
    if counts.min() < 2:
        raise ValueError(
            f"each label in {name} needs at least 2 rows, one to fit and one to certify, but the label in "
            f"row {np.argmax(codes == counts.argmin()) + 1} has no other. {remedy}"
        )


def _weights(names: pd.Index, weights: Mapping[Any, float] | None) -> list[float]:
    if not isinstance(weights, Mapping | pd.Series | None):
        raise ValueError(f"weights must map column names to numbers, got {type(weights).__name__}")
    low, high = WEIGHT_RANGE
    rule = f"from {low:g} to {high:g} (drop a column that does not matter)"
    found = {}
    for name, weight in () if weights is None else weights.items():
        what = f"the weight of {name!r}"
        checked = checks.numbers(what, weight, rule, lambda v: (v >= low) & (v <= high))
        found[find_column(names, name, "weighted column")] = checks.scalar(what, checked)
    return [found.get(name, 1.0) for name in names]
