"""Finding the header and the rows among the cells of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaussleak.inputs.spelling import tidy
from gaussleak.tables.cells import FORMULA_START, MANY, NO_VALUE, matches
from gaussleak.tables.dates import MONTH
from gaussleak.tables.options import ReadOptions
from gaussleak.tables.vocabulary import is_person_among, is_usual_name

INSPECTED_ROWS = 200
# Loosely, a number, a date or a time.
FIGURES = re.compile(
    r"[-+−$€£¥]*\.?\d(?:[\d\W]|[eETZ]\b|[eET]\d|[AP]M)*"
    rf"|(?i:\d\d?\W*(?:{MONTH})|(?:{MONTH})\W+\d\d?\b)\W*\d.*"
)
YEAR = re.compile(r"(?:19|20)\d\d")
TOTAL = r"(?i)(?:grand |sub-?)?totals?:?|(?:sum|average):?"


def find_columns(grid: pa.Table, options: ReadOptions, notes: list[str]) -> dict[str, pa.ChunkedArray]:
    """The text of each column, by name. What is skipped is added to `notes`."""
    grid = pa.table([pc.utf8_trim_whitespace(cells) for cells in grid.columns], grid.column_names)
    # A row of dashes is a rule, or a row of units that gives none.
    empty, dashes = np.arange(len(grid)), "-–—" if grid.num_columns > 1 else ""
    for cells in grid.columns:
        rest = pc.utf8_ltrim(cells.take(empty) if len(empty) < len(grid) else cells, dashes)
        empty = empty[np.asarray(pc.binary_length(rest).fill_null(0)) == 0]
    lines = np.delete(np.arange(len(grid)), empty)
    if not len(lines):
        raise ValueError("it is empty")
    # Below the names, Qualtrics puts each question's wording and then a key of its own.
    labels = [1, 2] if matches(grid.column(0)[2:3], r'\{"ImportId":.*').any() else []
    lines = np.delete(lines, labels)
    grid = grid.take(lines) if len(lines) < len(grid) else grid
    if options.header is False or (options.names and not options.header):
        titles, start = 0, 0
        names = [f"column{i + 1}" if cells[0].is_valid else "" for i, cells in enumerate(grid.columns)]
    else:
        titles, names = _find_header(grid, lines + 1, options)
        start = titles + 1
        if not options.header:
            _check_second_header(grid[start:], options)
    if options.names:
        if len(options.names) != (width := sum(map(bool, names))):
            raise ValueError(f"it has {width} columns, but {len(options.names)} names were given")
        given = iter(options.names)
        names = [name and next(given) for name in names]
    # Footnotes follow an empty row, and are words in one cell each.
    end = 1 + int(max(np.flatnonzero(np.diff(lines) > 1), default=-1))
    first, *others = grid[end:].columns
    notelike = end > start and len(names) > 2 and matches(first, r".*\pL.*").all()
    if not notelike or any(matches(cells, ".+").any() for cells in others):
        end = len(grid)
    skipped = {"title row": titles, "label row": len(labels), "empty row": len(empty)}
    for what, count in [*skipped.items(), ("footnote", len(grid) - end)]:
        notes += [f"skipped {count:,} {what}{'s' * (count > 1)}"] if count else []
    return _named(grid[start:end], [tidy(name) for name in names], notes)


def _find_header(grid: pa.Table, lines: np.ndarray, options: ReadOptions) -> tuple[int, list[str]]:
    """The first row that names every column, though the first may go unnamed, as an index does."""
    head = list(zip(*grid[:INSPECTED_ROWS].to_pydict().values(), strict=True))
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
        votes = list(_votes(grid[place:], options))
        if not options.header and (numbered or (max(votes) > 0 and sum(votes) >= 0)):
            raise ValueError(
                f"no row names every column: line {lines[place]} looks like data"
                f"{', and those above it name too few' * (place > 0)}. If there is no header, give "
                "--no-header or --names. If that line is the header, and is not repeated, give --header."
            )
        if unnamed := needed - filled[place]:
            raise ValueError(
                f"line {lines[place]} looks like the header, but gives column {min(unnamed) + 1} no name. "
                "Name every column, delete the line if it is a title, or give --no-header if it is data."
            )
        return place, names
    raise ValueError("no row names every column. Put the names in the first row, or give --no-header.")


def _check_second_header(rows: pa.Table, options: ReadOptions) -> None:
    votes = list(takewhile(lambda vote: vote <= 0, _votes(rows, options))) if len(rows) > MANY else []
    if len(votes) == rows.num_columns and np.count_nonzero(votes) > 1:
        raise ValueError(
            "row 1 below the header looks like a second header, of units or questions. Delete it, "
            "or give --header if it is data."
        )


def _votes(rows: pa.Table, options: ReadOptions) -> Iterator[int]:
    """For each cell of the first row, the evidence that it is a value (above 0) or a name (below 0)."""
    row = [cells[0].as_py() or "" for cells in rows.columns]
    whole = [int(cell) for cell in row if re.fullmatch(r"\d{1,9}", cell)]
    steps = {after - before for before, after in pairwise(whole)}
    if len(whole) > 2 and len(steps) == 1 and min(steps) > 0:  # names may count up, as pandas' do
        row = ["" if cell.isdigit() else cell for cell in row]
    missing = {*options.missing_texts, *NO_VALUE}
    return (_vote(cell, cells[1:], missing) for cell, cells in zip(row, rows, strict=True))


def _vote(cell: str, below: pa.ChunkedArray, missing: set[str]) -> int:
    inspected = below[:INSPECTED_ROWS].to_pylist()
    counts = Counter(text for text in inspected if text and text not in missing)
    # In a survey, the column of a choice is often named by the only text that it holds.
    if not cell or not counts or (list(counts) == [cell] and "" in inspected):
        return 0
    if cell in missing:
        return 1
    if _most_match(FIGURES, counts):
        # A year may name a column of amounts, and a bound like >89 may be a name or a value.
        year = YEAR.fullmatch(cell) and cell not in counts and not _most_match(YEAR, counts)
        if year or cell[0] in "<>≤≥":
            return 0
        return 1 if FIGURES.fullmatch(cell) or cell in counts else -2 - is_usual_name(cell)
    if pc.index(below, cell).as_py() >= 0:
        return 2
    if re.sub(r"\d+", "0", cell) in {re.sub(r"\d+", "0", text) for text in counts}:  # P17 above P18
        return 1
    if is_person_among(cell, list(counts)):
        return 1
    # A new text tells only among categories that repeat.
    return -(list(counts.values()).count(1) <= counts.total() / 10) - is_usual_name(cell)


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
        end = cells[-1].as_py() if len(cells) > 5 else ""
        if re.fullmatch(TOTAL, end) and pc.index(cells, end).as_py() == len(cells) - 1:
            raise ValueError(f"the last row, {len(cells):,}, looks like a total. Delete it.")
        columns[name] = cells
    return columns
