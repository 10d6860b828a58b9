"""Finding the header and the rows among the cells of a text file or a sheet."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaussleak.inputs.spelling import tidy
from gaussleak.tables.cells import FORMULA_START, MISSING, NO_VALUE, matches
from gaussleak.tables.dates import MONTH
from gaussleak.tables.options import ReadOptions

INSPECTED_ROWS = 200
# Loosely, a number, a date or a time.
FIGURES = re.compile(
    r"[-+−$€£¥]*\.?\d(?:[\d\W]|[eETZ]\b|[eET]\d|[AP]M)*"
    rf"|(?i:\d\d?\W*(?:{MONTH})|(?:{MONTH})\W+\d\d?\b)\W*\d.*"
)
YEAR = re.compile(r"(?:19|20)\d\d")
ABSENT = re.compile("|".join([NO_VALUE, *map(re.escape, MISSING)]))
TOTAL = r"(?i)(?:grand |sub-?)?totals?:?|(?:sum|average):?"


def find_columns(grid: pa.Table, options: ReadOptions, notes: list[str]) -> dict[str, pa.ChunkedArray]:
    """The text of each column, by name. What is skipped is added to `notes`."""
    grid = pa.table([pc.utf8_trim_whitespace(cells) for cells in grid.columns], grid.column_names)
    # A row of dashes is a rule, or a row of units that gives none.
    empty, content = np.arange(len(grid)), "[^-–—]" if grid.num_columns > 1 else "."
    for cells in grid.columns:
        rest = cells.take(empty) if len(empty) < len(grid) else cells
        empty = empty[~np.asarray(pc.match_substring_regex(rest, content).fill_null(False))]
    lines = np.delete(np.arange(len(grid)), empty)
    if not len(lines):
        raise ValueError("it is empty")
    head = list(zip(*grid.take(lines[:INSPECTED_ROWS]).to_pydict().values(), strict=True))
    if options.header is False or (options.names and not options.header):
        titles, start = 0, 0
        names = [f"column{i + 1}" if cell is not None else "" for i, cell in enumerate(head[0])]
    else:
        titles, names = _find_header(head, lines + 1, options)
        start = titles + 1
    if options.names:
        if len(options.names) != (width := sum(map(bool, names))):
            raise ValueError(f"it has {width} columns, but {len(options.names)} names were given")
        given = iter(options.names)
        names = [name and next(given) for name in names]
    # Footnotes follow an empty row, and are words in one cell each.
    end = 1 + int(max(np.flatnonzero(np.diff(lines) > 1), default=-1))
    first, *others = grid[lines[end] :].columns
    notelike = end > start and len(names) > 2 and matches(first.drop_null(), r"[-–—]*|.*\pL.*").all()
    if not notelike or any(matches(cells, ".+").any() for cells in others):
        end = len(lines)
    for count, what in [(titles, "title row"), (len(empty), "empty row"), (len(lines) - end, "footnote")]:
        if count:
            notes.append(f"skipped {count:,} {what}{'s' * (count > 1)}")
    rows = grid.take(lines[start:end]) if len(empty) else grid[start:]
    return _named(rows, [tidy(name) for name in names], notes)


def _find_header(head: list[tuple], lines: np.ndarray, options: ReadOptions) -> tuple[int, list[str]]:
    """The first row that names every column, though the first may go unnamed, as an index does."""
    filled = [{i for i, cell in enumerate(row) if cell} for row in head]
    lengths = [len(row) - row.count(None) for row in head]
    width = max(Counter(lengths).items(), key=lambda item: (item[0] > 1, item[1], item[0]))[0]
    in_use = set().union(*(cells for cells, length in zip(filled, lengths, strict=True) if length == width))
    needed = in_use - {0} or in_use
    for place, row in enumerate(head):
        names = [cell or "" for cell in row]
        sparse = not needed <= filled[place] and len(filled[place]) <= max(2, len(in_use) / 2)
        if sparse or (names[0].startswith("#") and lengths[place] != width):
            continue
        # Below a title, a row with a number is more likely data whose header was passed over.
        numbered = place and any(FIGURES.fullmatch(name) and not YEAR.fullmatch(name) for name in names)
        if not options.header and (numbered or _looks_like_data(names, head[place + 1 :])):
            raise ValueError(
                f"no row names every column: line {lines[place]} looks like data"
                f"{', and those above it name too few' * (place > 0)}. If there is no header, give "
                "--no-header or --names. If that line is the header, give --header."
            )
        if unnamed := needed - filled[place]:
            raise ValueError(
                f"line {lines[place]} looks like the header, but gives column {min(unnamed) + 1} no name. "
                "Name every column, delete the line if it is a title, or give --no-header if it is data."
            )
        return place, names
    raise ValueError("no row names every column. Put the names in the first row, or give --no-header.")


def _looks_like_data(names: list[str], rows: list[tuple]) -> bool:
    """Whether the cells of a row are, on balance, like those below them."""
    whole = [int(name) for name in names if re.fullmatch(r"\d{1,9}", name)]
    steps = {after - before for before, after in pairwise(whole)}
    counting = len(whole) > 2 and len(steps) == 1 and min(steps) > 0  # names may count up, as pandas' do
    alike = unlike = 0
    for name, *below in zip(names, *rows, strict=True):
        cells = Counter(cell for cell in below if cell and not ABSENT.fullmatch(cell))
        if not name or ABSENT.fullmatch(name) or not cells or (counting and name.isdigit()):
            continue
        if name in cells:
            alike += 1
        elif not _most_match(FIGURES, cells):  # a new text tells only among categories that repeat
            unlike += list(cells.values()).count(1) <= cells.total() / 10
        elif not FIGURES.fullmatch(name):
            unlike += 2
        elif not YEAR.fullmatch(name) or _most_match(YEAR, cells):  # a year may name a column of amounts
            alike += 1
    return alike >= max(1, unlike)


def _most_match(pattern: re.Pattern[str], cells: Counter[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _named(rows: pa.Table, names: list[str], notes: list[str]) -> dict[str, pa.ChunkedArray]:
    last = max(i for i, name in enumerate(names) if name)
    if (row := pc.index(rows.column(last).is_null(), True).as_py()) >= 0:
        raise ValueError(
            f"row {row + 1} below the header has fewer than {last + 1} cells. Complete it, or delete it "
            "if it is a note or a total. If a stray quote joins its cells, give --no-quotes."
        )
    columns = {}
    for i, (name, cells) in enumerate(zip(names, rows.columns, strict=True)):
        if not name and not (filled := matches(cells, ".+")).any():
            continue
        if not name and i:
            raise ValueError(
                f"row {filled.argmax() + 1} below the header has a value in column {i + 1}, which has no "
                "name. Name the column, or put quotes around any cell that holds the separator."
            )
        if not name:
            notes.append("named the first column 'unnamed'")
        name = re.sub(f"^'(?={FORMULA_START})", "", name) or "unnamed"
        if name in columns:
            raise ValueError(f"more than one column is named {name!r}. Rename all but one.")
        if (
            len(cells) > 5
            and re.fullmatch(TOTAL, end := cells[-1].as_py())
            and pc.index(cells, end).as_py() == len(cells) - 1
        ):
            raise ValueError(f"the last row, {len(cells):,}, looks like a total. Delete it.")
        columns[name] = cells
    return columns
