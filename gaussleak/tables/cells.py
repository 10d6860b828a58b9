"""One column of text, held as its different texts, so that each is parsed once."""

import unicodedata
from collections.abc import Collection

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


class Cells:
    """A column's different `texts`, the index of each row's own, and the `values` among the texts.

    Missing texts are null. `values` also lacks the texts that stand for no number or date.
    """

    def __init__(self, name: str, column: pa.ChunkedArray, missing: Collection[str]) -> None:
        coded = pc.dictionary_encode(column.combine_chunks())
        absent = pc.is_in(coded.dictionary, pa.array(["", *missing]))
        self.name = name
        self.rows = coded.indices.to_numpy()
        self.texts = pc.if_else(absent, None, coded.dictionary)
        self.given = ~np.asarray(absent) & ~matches(self.texts, NO_VALUE)
        self.values = pc.if_else(self.given, self.texts, None)
        present = np.flatnonzero(self.given)
        self._sampled = np.union1d(
            present[:: 1 + len(present) // SAMPLE], self.rows[:: 1 + len(column) // SAMPLE]
        )

    def seen(self, pattern: str) -> bool:
        """Whether a sample of the values has a match: a quick way to rule out what most of them are."""
        return bool(matches(self.values.take(self._sampled), pattern).any())

    def all_match(self, pattern: str) -> bool:
        return self.seen(pattern) and bool(matches(self.values, pattern)[self.given].all())

    def mostly(self, chosen: np.ndarray) -> bool:
        """Whether so many of the values are `chosen` that the others must be faults."""
        by_rows = chosen[self.rows].sum() >= max(1, MOSTLY * self.given[self.rows].sum())
        return bool(by_rows or chosen.sum() >= max(MANY, MOSTLY * self.given.sum()))

    def first_row(self, chosen: np.ndarray) -> int:
        return int(np.argmax(chosen[self.rows])) + 1

    def fault(self, kind: str, valid: np.ndarray) -> ValueError:
        return ValueError(
            f"column {self.name!r} holds {kind}, but row {self.first_row(self.given & ~valid)} is not one, "
            f"or is not written like the rest. {REMEDY}"
        )

    def as_text(self) -> pd.Series:
        texts = pc.replace_substring_regex(self.texts, f"(?s)^'({FORMULA_START})", r"\1")
        texts = pc.replace_substring_regex(texts, r"\r\n?", "\n")
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            # Arrow's own NFC decomposes accents in some releases.
            texts = pa.array([t and unicodedata.normalize("NFC", t) for t in texts.to_pylist()], pa.string())
        return texts.take(self.rows).to_pandas()
