"""From the text in a file's cells to typed columns."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N", "?")
# These can name a category, so they are missing only among numbers.
NO_NUMBER = r"(?i)[-–—.]|--|na|n\.a\.|n/a|nan|none|null"
# Other text is taken for a fault if numbers make up this share of the rows, or of many different texts.
MOSTLY_NUMBERS = 0.8
MANY_NUMBERS = 20
REMEDY = (
    "Correct it, delete the row if it gives units or totals, give its text as a missing value (--missing), "
    "or read the column as text (--text)."
)
TOTAL = r"(?i)(?:grand |sub-?)?totals?:?|(?:sum|average):?"
# Spreadsheets run text that starts like this. An apostrophe before it keeps it text.
FORMULA_START = r"'*(?:[=@\t\r]|[-+].*[^\d.])"

UNITS = "$€£¥%"
GROUP_SPACES = " '’\u00a0\u202f"
WHOLE = r"-?\d{1,18}"
OTHER_MARK = {".": ",", ",": "."}
CLOCK = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
DATE_FORMS = {
    rf"\d{{4}}-\d\d-\d\d(?:{CLOCK})?": ["ISO8601"],
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d? [A-Za-z]{3} \d{4}": ["%d %b %Y"],
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
}
ZONED_TIME = rf"\d{{4}}-\d\d-\d\d{CLOCK}(?:Z|[-+]\d\d(?::?\d\d)?)"


def _number_pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]}{GROUP_SPACES}]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    prefix = rf"[-+−]?(?:[{UNITS}] ?)?|[{UNITS}] ?-"
    suffix = rf"(?:[eE][-+]?\d+)?(?:[ \xa0]?[{UNITS}])?"
    return rf"(?:{prefix})(?:{digits}){suffix}|[-+]?[Ii]nf(?:inity)?"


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
        found = pc.match_substring_regex(pa.array(self.texts), f"^(?:{pattern})$")
        return found.fill_null(False).to_numpy(zero_copy_only=False)

    @cached_property
    def given(self) -> np.ndarray:
        """Which texts stand for a value, if this is a column of numbers."""
        return self.texts.notna().to_numpy() & ~self.matches(NO_NUMBER)

    @cached_property
    def numeric(self) -> dict[str, np.ndarray]:
        """For each decimal mark, which texts are numbers."""
        if self.plainly_whole:
            return dict.fromkeys(OTHER_MARK, self.given)
        return {mark: self.matches(_number_pattern(mark)) for mark in OTHER_MARK}

    @cached_property
    def plainly_whole(self) -> bool:
        return bool(self.matches(WHOLE)[self.given].all())

    @cached_property
    def holds_numbers(self) -> bool:
        numeric = self.numeric["."] | self.numeric[","]
        mostly = numeric.any() and numeric[self.rows].sum() >= MOSTLY_NUMBERS * self.given[self.rows].sum()
        mostly = mostly or numeric.sum() >= self._most(self.given)
        # Leading zeros and more digits than 64 bits hold are the signs of a code.
        return bool(mostly) and not self.matches(r"0\d+|\d{19,}").any()

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which every value is a number."""
        return [mark for mark, numeric in self.numeric.items() if numeric[self.given].all()]

    @property
    def ends_in_total(self) -> bool:
        """Whether the last row, and no other, has a word such as Total."""
        last = self.texts[self.rows[-1]] if len(self.rows) > MANY_NUMBERS else None
        named = isinstance(last, str) and re.fullmatch(TOTAL, last)
        return bool(named) and np.count_nonzero(self.rows == self.rows[-1]) == 1

    def as_text(self) -> pd.Series:
        texts = self.texts.mask(self.matches(f"(?s)'{FORMULA_START}.*"), self.texts.str[1:])
        # Arrow's own NFC decomposes accents in some releases.
        composed = texts.map(partial(unicodedata.normalize, "NFC"), na_action="ignore")
        return pa.array(composed, pa.string(), from_pandas=True).take(self.rows).to_pandas()

    def as_words(self) -> pd.Series:
        """Booleans, dates that can be read in only one way, or text."""
        present = self.texts.notna().to_numpy()

        def all_match(pattern: str) -> bool:
            return bool(present.any() and self.matches(pattern)[present].all())

        if all_match("(?i)true|false"):
            truths = self.texts.str.lower().eq("true")
            return self._spread(truths.astype("bool" if present.all() else "boolean"))
        if all_match(r"\d.*\d\d.*"):
            zoned = all_match(ZONED_TIME)
            forms = next(
                (forms for shape, forms in DATE_FORMS.items() if all_match(shape)), ["ISO8601"] * zoned
            )
            times = [pd.to_datetime(self.texts, format=form, errors="coerce", utc=zoned) for form in forms]
            valid = [reading for reading in times if reading[present].notna().all()]
            if len(valid) == 1:
                return self._spread(valid[0])
        elif (dated := self.matches("|".join(DATE_FORMS))).sum() >= self._most(present):
            raise ValueError(
                f"column {self.name!r} holds dates, but row {self._first(present & ~dated)} is not one. "
                f"{REMEDY}"
            )
        return self.as_text()

    def as_numbers(self, mark: str) -> pd.Series:
        """Numbers with the given decimal mark, whole if no cell has one."""
        if (faulty := self.given & ~self.numeric[mark]).any():
            raise ValueError(
                f"column {self.name!r} holds numbers, but row {self._first(faulty)} is not one, or is not "
                f"written like the rest. {REMEDY}"
            )
        texts = self.texts.where(self.given)
        if self.matches(r".*[^-\d.eE].*" if mark == "." else r".*[^-\d].*")[self.given].any():
            self._check_one_unit()
            texts = texts.str.replace(rf"[+{UNITS}{GROUP_SPACES}{OTHER_MARK[mark]}]", "", regex=True)
            texts = texts.str.replace("−", "-").str.replace(mark, ".")
        if self.plainly_whole or texts.str.fullmatch(WHOLE).all():
            whole = texts.astype("int64[pyarrow]")
            return self._spread(whole.astype("int64" if self.given.all() else "Int64"))
        return self._spread(pc.cast(pa.array(texts), pa.float64()).to_pandas())

    def decimal_mark(self, usual: str | None) -> str:
        """The mark that suits most rows. Where both suit, as for 1,234, it takes the file's `usual` one."""
        if len(self.marks) < 2:
            return max(self.numeric, key=lambda mark: self.numeric[mark][self.rows].sum())
        if usual is None and (unclear := self.given & self.matches(".*[.,].*")).any():
            raise ValueError(
                f"in column {self.name!r}, row {self._first(unclear)} has a mark that may set off "
                "decimals or thousands. Give the decimal mark (--decimal , or --decimal .)."
            )
        return usual or "."

    def _check_one_unit(self) -> None:
        units = {unit: self.matches(f".*{re.escape(unit)}.*") for unit in UNITS}
        used = [marked for marked in units.values() if marked.any()]
        if len(used) > 1 or (units["%"].any() and not units["%"][self.given].all()):
            raise ValueError(
                f"column {self.name!r} mixes units: compare rows {self._first(used[0])} and "
                f"{self._first(self.given & ~used[0])}. Use one unit, or read the column as text (--text)."
            )

    @staticmethod
    def _most(among: np.ndarray) -> float:
        """How many of these different texts must be of one kind for the rest to be taken for faults."""
        return max(MANY_NUMBERS, MOSTLY_NUMBERS * among.sum())

    def _first(self, chosen: np.ndarray) -> int:
        return int(np.argmax(chosen[self.rows])) + 1

    def _spread(self, values: pd.Series) -> pd.Series:
        return pd.Series(values.array.take(self.rows), dtype=values.dtype)


def typed_table(
    columns: list[Cells], separator: str, decimal: str | None, text: Collection[object]
) -> pd.DataFrame:
    """Give each column its type. Columns that show their decimal mark settle it for those that do not."""
    if any(cells.ends_in_total for cells in columns):
        raise ValueError(f"the last row, {len(columns[0].rows):,}, looks like a total. Delete it.")
    numeric = {cells.name: cells for cells in columns if cells.name not in text and cells.holds_numbers}
    shown = {cells.marks[0] for cells in numeric.values() if len(cells.marks) == 1}
    usual = next(iter(shown)) if len(shown) == 1 else None

    def typed(cells: Cells) -> pd.Series:
        if cells.name not in numeric:
            return cells.as_text() if cells.name in text else cells.as_words()
        # Semicolons between cells suggest a country where 1.234 is a thousand and more.
        points = not shown and separator != ";" and not cells.matches(".*,.*").any()
        return cells.as_numbers(decimal or cells.decimal_mark("." if points else usual))

    return pd.DataFrame({cells.name: typed(cells) for cells in columns})
