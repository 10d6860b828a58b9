"""Checks on the columns of a table that is to be released."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from gaussleak.inputs import checks
from gaussleak.inputs.spelling import check_spelling
from gaussleak.tables.columns import column_kind, find_column
from gaussleak.tables.encoding import key
from gaussleak.tables.identifiers import is_identifier

WEIGHT_RANGE = (1e-6, 1e6)


def check_releasable(table: pd.DataFrame) -> None:
    """Refuse identifiers, free text, and categories that are spelled in several ways."""
    if found := {name: column for name, column in table.items() if is_identifier(column)}:
        named = ", ".join(map(repr, found))
        message = f"identifiers and free text cannot be released. Drop (drop=, --drop): {named}."
        kinds = set(map(column_kind, found.values()))
        if "category" in kinds:
            message += (
                " If one holds dates, give it a date type, or write them like 2024-01-31 in a CSV file."
            )
        if "whole" in kinds:
            message += " If one is a measurement, rescale it or rename it."
        raise ValueError(message)
    for name, column in table.items():
        check_spelling(column, f"column {name!r}")


def check_distinct(what: str, values: Iterable[Hashable]) -> None:
    """Refuse names or labels that a saved file could not tell apart."""
    keys = list(map(key, values))
    if len(set(keys)) < len(keys):
        raise ValueError(f"two {what} differ only in type or spacing, like 1 and '1'; make them differ")


def column_weights(names: Iterable[Hashable], weights: Mapping[Any, float] | None) -> list[float]:
    """The weight of each column's distortion, which is 1 unless `weights` names the column."""
    if not isinstance(weights, Mapping | pd.Series | None):
        raise ValueError(f"weights must map column names to numbers, got {type(weights).__name__}")
    names, (low, high) = list(names), WEIGHT_RANGE
    rule = f"from {low:g} to {high:g} (drop a column that does not matter)"
    found = {}
    for name, weight in () if weights is None else weights.items():
        what = f"the weight of {name!r}"
        checked = checks.numbers(what, weight, rule, lambda v: (v >= low) & (v <= high))
        found[find_column(names, name, "weighted column")] = checks.scalar(what, checked)
    return [found.get(name, 1.0) for name in names]
