"""Columns of text that hold measurements, some of which are only bounds: `<5`, `>89`."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gaussleak.tables.cells import MANY

# Three digits after a comma could be thousands, so such a column is left as text.
CELL = re.compile(r"\s*(?P<sign>[<>]=?|[≤≥])?\s*(?P<number>-?\d{1,12}(?:\.\d{1,8}|,\d\d?)?)\s*")


@dataclass(frozen=True)
class Censoring:
    """A bound counts as the number one step past it, in the last of the column's decimal `places`."""

    places: int
    bounds: dict[float, str]

    @classmethod
    def of(cls, column: pd.Series) -> "Censoring | None":
        """None unless the column is text, and holds nothing but many numbers and some bounds."""
        if pd.api.types.infer_dtype(column) != "string":
            return None
        cells = []
        for text in column.dropna().unique():
            if not (cell := CELL.fullmatch(text)):
                return None
            cells.append(cell)
        if len(cells) <= MANY or not (bounds := [cell for cell in cells if cell["sign"]]):
            return None
        places = max(len(re.sub(r"^-?\d+.?", "", cell["number"])) for cell in cells)
        return cls(places, {_number(cell, places): cell[0].strip().replace(",", ".") for cell in bounds})

    def numbers(self, column: pd.Series) -> pd.Series:
        codes, texts = pd.factorize(column)
        cells = (CELL.fullmatch(str(text)) for text in texts)
        numbers = [_number(cell, self.places) if cell else np.nan for cell in cells]
        return pd.Series(np.append(numbers, np.nan)[codes], column.index, name=column.name)

    def texts(self, numbers: pd.Series) -> pd.Series:
        """The numbers as text, with each bound back in its place."""
        rounded = numbers.round(self.places)
        texts = {n: self.bounds.get(n, f"{n:.{self.places}f}") for n in rounded.dropna().unique()}
        return rounded.map(texts)


def _number(cell: re.Match[str], places: int) -> float:
    steps = 0 if not cell["sign"] else -1 if cell["sign"][0] in "<≤" else 1
    return float(np.round(float(cell["number"].replace(",", ".")) + steps / 10**places, places))
