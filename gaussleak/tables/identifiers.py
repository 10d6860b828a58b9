"""Columns that name people, and do not describe them."""

import numpy as np
import pandas as pd

from gaussleak.tables.columns import column_kind

# Fewer different values than this are categories, however short the table.
FEWEST_IDENTIFIERS = 10


def is_identifier(column: pd.Series) -> bool:
    """Whether a column looks like names, codes, free text or row numbers, and not like a measurement.

    That is text in which most rows have a value of their own, or whole numbers that hardly repeat and
    fill most of their range. Numeric codes spread over a wide range pass for measurements.
    """
    kind = column_kind(column)
    if kind not in ("category", "whole"):
        return False
    counts = column.value_counts().to_numpy()
    rows, alone = counts.sum(), np.count_nonzero(counts == 1)
    if alone < FEWEST_IDENTIFIERS:
        return False
    if kind == "category":
        return bool(alone > rows / 2)
    return bool(alone >= 0.9 * rows and int(column.dropna().max()) - int(column.dropna().min()) < 2 * rows)
