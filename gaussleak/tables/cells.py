"""One column of text, in which a text that repeats is parsed once."""

import unicodedata
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N", "?")
# These can name a category, so they are missing only among numbers and dates.
NO_VALUE = ["-", "–", "—", ".", "--", "NA", "N.A.", "N/A", "NaN", "NaT", "None", "Null"]
NO_VALUE += [change(text) for text in NO_VALUE for change in (str.lower, str.upper, str.capitalize)]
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


def cast(texts: pa.Array | pa.ChunkedArray, *kinds: pa.DataType) -> pa.Array | None:
    """The texts as the first of these types in which Arrow can read them all."""
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            texts[:100].cast(kind)  # failing on every text is slow
            return texts.cast(kind)
    return None


class Cells:
    """A column's `texts`, the `values` among them that may be numbers or dates, and each row's index."""

    def __init__(self, name: str, column: pa.ChunkedArray, missing: Collection[str]) -> None:
        texts, rows = column.combine_chunks(), np.arange(len(column))
        spaced = texts[:: 1 + len(texts) // (20 * SAMPLE)]
        if len(spaced.unique()) < 0.95 * len(spaced):
            coded = texts.dictionary_encode()
            texts, rows = coded.dictionary, coded.indices.to_numpy()
        self.name, self.texts, self.rows, self.missing = name, texts, rows, ["", *missing]
        self.given = ~np.asarray(pc.is_in(texts, pa.array([*self.missing, *NO_VALUE])))
        self.values = texts if self.given.all() else pc.if_else(self.given, texts, None)
        self._sample = np.flatnonzero(self.given)[:: 1 + self.given.sum() // SAMPLE].copy()

    def sampled(self, pattern: str) -> np.ndarray:
        """Which of a sample of the values match: a quick way to rule out what all or most of them are."""
        return matches(self.values.take(self._sample), pattern)

    def all_match(self, pattern: str) -> bool:
        return bool(self.sampled(pattern).any() and matches(self.values, pattern)[self.given].all())

    def mostly(self, chosen: np.ndarray) -> bool:
        """Whether so many of the values are `chosen` that the others must be faults."""
        by_rows = chosen[self.rows].sum() >= max(1, MOSTLY * self.given[self.rows].sum())
        return bool(by_rows or chosen.sum() >= max(MANY, MOSTLY * self.given.sum()))

    def by_row(self, parsed: pa.Array) -> pa.Array:
        """From one value for each text to one for each row."""
        return parsed if len(parsed) == len(self.rows) else parsed.take(self.rows)

    def first_row(self, chosen: np.ndarray) -> int:
        return int(np.argmax(chosen[self.rows])) + 1

    def fault(self, kind: str, valid: np.ndarray, hint: str = "") -> ValueError:
        return ValueError(
            f"column {self.name!r} holds {kind}, but row {self.first_row(self.given & ~valid)} is not one, "
            f"or is not written like the rest. {REMEDY}{hint}"
        )

    def as_text(self) -> pd.Series:
        texts = pc.if_else(pc.is_in(self.texts, pa.array(self.missing)), None, self.texts)
        texts = pc.replace_substring_regex(texts, f"(?s)^'({FORMULA_START})", r"\1")
        texts = pc.replace_substring_regex(texts, r"\r\n?", "\n")
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            # Arrow's own NFC decomposes accents in some releases.
            texts = pa.array([t and unicodedata.normalize("NFC", t) for t in texts.to_pylist()], pa.string())
        return self.by_row(texts).to_pandas()
