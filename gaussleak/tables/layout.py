"""Where the table is in a delimited text file: its separator and its header.

DuckDB reads the rows, but is told the layout. Left to guess, it takes the header of a file with semicolons
and decimal commas for a title, and reads a file with one short row as a single column.
"""

import csv
import re
from collections import Counter
from typing import NamedTuple

from gaussleak.inputs.spelling import tidy

# In order of preference: commas turn up inside cells more often than the others do.
SEPARATORS = "\t;|,"
MOST_TITLES = 50


class Layout(NamedTuple):
    """The separator, the column names ("" for none) and the number of lines down to the header's last."""

    separator: str
    names: list[str]
    header_line: int


def find_layout(lines: list[str], separator: str | None = None) -> Layout:
    """The layout that the first lines of a file show.

    The separator is the one that cuts most rows into the same number of cells. The header is the first row
    that names every column, though the first may go unnamed, as an index does. Rows above it are titles.
    """
    readings = {mark: _rows(lines, mark) for mark in separator or SEPARATORS}
    agreeing = {mark: _usual_width(rows)[1] for mark, rows in readings.items()}
    separator = max(agreeing, key=agreeing.__getitem__) if any(agreeing.values()) else separator or ","
    rows = readings[separator]
    if not rows:
        raise ValueError("it is empty")
    width = _usual_width(rows)[0]
    in_use = Counter(i for cells in rows.values() if len(cells) == width for i in _filled(cells))
    needed = set(in_use) - {0} if len(in_use) > 1 else set(in_use)
    for place, (line, cells) in enumerate(rows.items()):
        filled = _filled(cells)
        if needed <= filled:
            # Below a title, a row of numbers is more likely data whose header was passed over.
            if place and any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in cells):
                break
            return Layout(separator, cells, line)
        if place == MOST_TITLES or len(filled) > max(2, len(in_use) / 2):
            raise ValueError(
                f"line {line} looks like the header, but gives column {min(needed - filled) + 1} no name. "
                "Name every column, or delete the line if it is a title."
            )
    raise ValueError("no row names every column. Put the names in the first row, and delete any title.")


def _rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The rows that are not empty, by the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = {}
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows[reader.line_num] = [tidy(cell) for cell in cells]
    except csv.Error:  # an overlong cell, as from a wrong separator; the rows before it still count
        pass
    return rows


def _usual_width(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The most common number of cells above one, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows.values() if len(cells) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _filled(cells: list[str]) -> set[int]:
    return {i for i, cell in enumerate(cells) if cell}
