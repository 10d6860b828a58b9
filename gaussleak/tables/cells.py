"""One column of text, in which a text that repeats is parsed once."""

import unicodedata
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N", "?")
# These can name a category, so they are missing only among numbers and dates.
NO_VALUE = r"(?i)[-–—.]|--|na|n\.a\.|n/a|nan|nat|none|null"
# Other text is taken for a fault if numbers or dates make up this share of the rows, or of many texts.
MOSTLY = 0.8
MANY = 20
SAMPLE = 1000
REMEDY = (
    "Correct it, delete the row if it gives units or totals, give its text as a missing value (--missing), "
    "or read the column as text (--text)."
)
# Spreadsheets run text that starts like this. An apostrophe before it keeps it text.
FORMULA_START = r"'*(?:[=@\t\r]|[-+].*[^\d.])"


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which texts match a pattern from start to end."""
    return np.asarray(pc.match_substring_regex(texts, f"(?s)^(?:{pattern})$").fill_null(False))


def _repeats(texts: pa.Array) -> bool:
    """Whether enough texts repeat that finding the different ones saves time."""
    sample = texts[:: 1 + len(texts) // (20 * SAMPLE)]
    return len(sample.unique()) < 0.95 * len(sample)


class Cells:
    """A column's `texts`, in which missing ones are null, and the index of each row's own."""

    def __init__(self, name: str, column: pa.ChunkedArray, missing: Collection[str]) -> None:
        self.name = name
        texts, self.rows = column.combine_chunks(), np.arange(len(column))
        if _repeats(texts):
            coded = texts.dictionary_encode()
            texts, self.rows = coded.dictionary, coded.indices.to_numpy()
        absent = pc.is_in(texts, pa.array(["", *missing]))
        self.texts = pc.if_else(absent, None, texts) if absent.true_count else texts

    @cached_property
    def given(self) -> np.ndarray:
        """Which texts could be numbers or dates."""
        return np.asarray(self.texts.is_valid()) & ~matches(self.texts, NO_VALUE)

    @cached_property
    def values(self) -> pa.Array:
        return pc.if_else(self.given, self.texts, None)

    def seen(self, pattern: str) -> bool:
        """Whether a sample of the values has a match: a quick way to rule out what most of them are."""
        present = np.flatnonzero(self.given)
        return bool(matches(self.values.take(present[:: 1 + len(present) // SAMPLE]), pattern).any())

    def all_match(self, pattern: str) -> bool:
        return self.seen(pattern) and bool(matches(self.values, pattern)[self.given].all())

    def mostly(self, chosen: np.ndarray) -> bool:
        """Whether so many of the values are `chosen` that the others must be faults."""
        by_rows = chosen[self.rows].sum() >= max(1, MOSTLY * self.given[self.rows].sum())
        return bool(by_rows or chosen.sum() >= max(MANY, MOSTLY * self.given.sum()))

    def first_row(self, chosen: np.ndarray) -> int:
        return int(np.argmax(chosen[self.rows])) + 1

    def fault(self, kind: str, valid: np.ndarray, *hints: str) -> ValueError:
        return ValueError(
            f"column {self.name!r} holds {kind}, but row {self.first_row(self.given & ~valid)} is not one, "
            f"or is not written like the rest. {' '.join([REMEDY, *hints])}"
        )

    def as_text(self) -> pd.Series:
        texts = pc.replace_substring_regex(self.texts, f"(?s)^'({FORMULA_START})", r"\1")
        texts = pc.replace_substring_regex(texts, r"\r\n?", "\n")
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            # Arrow's own NFC decomposes accents in some releases.
            texts = pa.array([t and unicodedata.normalize("NFC", t) for t in texts.to_pylist()], pa.string())
        return texts.take(self.rows).to_pandas()
