"""From the text in a file's cells to typed columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N", "?")
# These can name a category, so they are missing only among numbers.
NO_NUMBER = r"(?i)[-–—.]|--|na|n\.a\.|n/a|nan|none|null"
# From this share of numbers up, other text in a column is taken for a fault.
MOSTLY_NUMBERS = 0.8
# Spreadsheets run text that starts like this. An apostrophe before it keeps it text.
FORMULA_START = r"'*(?:[=@\t\r]|[-+].*[^\d.])"

UNITS = "$€£¥%"
GROUP_SPACES = " '’\u00a0\u202f"
OTHER_MARK = {".": ",", ",": "."}
ISO_TIME = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"


def _number_pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]}{GROUP_SPACES}]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return (
        rf"[-+−]?(?:[{UNITS}] ?)?-?(?:{digits})(?:[eE][-+]?\d+)?(?:[ \xa0]?[{UNITS}])?|[-+]?[Ii]nf(?:inity)?"
    )


@dataclass
class Cells:
    """One column of a text file: its different texts, and for each row the index of its own."""

    name: str
    texts: pd.Series
    rows: np.ndarray

    @classmethod
    def of(cls, name: str, column: pa.ChunkedArray, missing: Collection[str]) -> "Cells":
        coded = pc.dictionary_encode(pc.utf8_trim_whitespace(column).combine_chunks())
        texts = pd.Series(coded.dictionary, dtype="string[pyarrow]")
        return cls(name, texts.mask(texts.isin(["", *missing])), coded.indices.to_numpy())

    def matches(self, pattern: str) -> np.ndarray:
        return self.texts.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool, na_value=False)

    @cached_property
    def given(self) -> np.ndarray:
        """Which texts stand for a value, if this is a column of numbers."""
        return self.texts.notna().to_numpy() & ~self.matches(NO_NUMBER)

    @cached_property
    def numeric(self) -> dict[str, np.ndarray]:
        """For each decimal mark, which texts are numbers."""
        return {mark: self.matches(_number_pattern(mark)) for mark in OTHER_MARK}

    @cached_property
    def holds_numbers(self) -> bool:
        numeric = (self.numeric["."] | self.numeric[","])[self.rows].sum()
        mostly = numeric > 0 and numeric >= MOSTLY_NUMBERS * self.given[self.rows].sum()
        # Leading zeros and more digits than 64 bits hold are the signs of a code.
        return bool(mostly) and not self.matches(r"0\d+|\d{19,}").any()

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which every value is a number."""
        return [mark for mark, numeric in self.numeric.items() if numeric[self.given].all()]

    def as_text(self) -> pd.Series:
        texts = self.texts.mask(self.matches(f"(?s)'{FORMULA_START}.*"), self.texts.str[1:])
        composed = pc.utf8_normalize(pa.array(texts), "NFC")
        return composed.take(self.rows).to_pandas()

    def as_words(self) -> pd.Series:
        """Booleans, ISO dates or text."""
        present = self.texts.notna().to_numpy()
        if present.any() and self.matches("(?i)true|false")[present].all():
            return self._spread(
                self.texts.str.lower().eq("true").astype("bool" if present.all() else "boolean")
            )
        if present.any() and self.matches(ISO_TIME)[present].all():
            times = pd.to_datetime(self.texts, format="ISO8601", errors="coerce")
            if times[present].notna().all():
                return self._spread(times)
        return self.as_text()

    def as_numbers(self, decimal: str | None) -> pd.Series:
        """Numbers, whole if no cell has a decimal mark. `decimal` settles cells such as 1,234."""
        mark = self._decimal_mark(decimal)
        texts = self.texts.where(self.given)
        if texts.str.contains(r"[^-\d.eE]" if mark == "." else r"[^-\d]").any():
            self._check_one_unit()
            texts = texts.str.replace(rf"[+{UNITS}{GROUP_SPACES}{OTHER_MARK[mark]}]", "", regex=True)
            texts = texts.str.replace("−", "-").str.replace(mark, ".")
        if texts.str.fullmatch(r"-?\d{1,18}").all():
            return self._spread(
                texts.astype("int64[pyarrow]").astype("int64" if self.given.all() else "Int64")
            )
        return self._spread(pc.cast(pa.array(texts), pa.float64()).to_pandas())

    def _decimal_mark(self, decimal: str | None) -> str:
        marks = self.marks
        if not marks:
            usual = max(self.numeric.values(), key=lambda numeric: numeric[self.rows].sum())
            raise ValueError(
                f"column {self.name!r} holds numbers, but row {self._first(self.given & ~usual)} is not one, or "
                "not written like the rest. Correct it, name its text as a missing value (--missing), or "
                "read the column as text (--text)."
            )
        unclear = self.given & self.matches(r".*[.,].*")
        if len(marks) == 2 and decimal is None and unclear.any():
            raise ValueError(
                f"in column {self.name!r}, row {self._first(unclear)} has a mark that may set off "
                "decimals or thousands. Give the decimal mark (--decimal , or --decimal .)."
            )
        return decimal if decimal in marks else marks[0]

    def _check_one_unit(self) -> None:
        units = {unit: self.matches(f".*{re.escape(unit)}.*") for unit in UNITS}
        used = [marked for marked in units.values() if marked.any()]
        if len(used) > 1 or (units["%"].any() and not units["%"][self.given].all()):
            raise ValueError(
                f"column {self.name!r} mixes units: compare rows {self._first(used[0])} and "
                f"{self._first(self.given & ~used[0])}. Use one unit, or read the column as text (--text)."
            )

    def _first(self, chosen: np.ndarray) -> int:
        return int(np.argmax(chosen[self.rows])) + 1

    def _spread(self, values: pd.Series) -> pd.Series:
        return pd.Series(values.array.take(self.rows), dtype=values.dtype)


def typed_table(
    columns: list[Cells], separator: str, decimal: str | None, text: Collection[object]
) -> pd.DataFrame:
    """Give each column its type. Columns that show their decimal mark settle it for those that do not."""
    numeric = {cells.name: cells for cells in columns if cells.name not in text and cells.holds_numbers}
    shown = {cells.marks[0] for cells in numeric.values() if len(cells.marks) == 1}
    if decimal is None and len(shown) == 1:
        (decimal,) = shown

    def typed(cells: Cells) -> pd.Series:
        if cells.name not in numeric:
            return cells.as_text() if cells.name in text else cells.as_words()
        # Semicolons between cells suggest a country where 1.234 is a thousand and more.
        points = not shown and separator != ";" and not cells.matches(".*,.*").any()
        return cells.as_numbers(decimal or ("." if points else None))

    return pd.DataFrame({cells.name: typed(cells) for cells in columns})
