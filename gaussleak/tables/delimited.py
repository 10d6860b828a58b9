"""Splitting delimited text into cells, with Arrow's CSV reader."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gaussleak.tables.cells import matches
from gaussleak.tables.options import ReadOptions

# In order of preference: commas turn up inside cells more often than the others do.
SEPARATORS = "\t;|,"
INSPECTED_LINES = 100
MOST_EXTRA_CELLS = 100
MOST_ROWLIKE_LINES = 4
QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
QUOTE_REMEDY = "Close the quote, or read quotes as ordinary text (--no-quotes)."


def split_text(text: str, options: ReadOptions) -> tuple[pa.Table, str]:
    """The cells of every row, null past the end of a short one, and the separator."""
    quote = '"' if options.quotes is not False and '"' in text else False
    lines = [line for line in text[:1_000_000].splitlines()[:INSPECTED_LINES] if line.strip(f"{SEPARATORS} ")]
    if not lines:
        raise ValueError("it is empty")
    head = "\n".join(lines) + "\n"
    # The separator is the one that cuts most rows into the same number of cells.
    usual = {mark: _usual_width(head, mark, quote) for mark in options.separator or SEPARATORS}
    separator = max(usual, key=lambda mark: usual[mark][0])
    if not options.separator and not usual[separator][0]:
        if '" "' in lines[0] or _usual_width(_single_spaced(head), " ", quote)[0] == len(lines):
            raise ValueError("it has one column, or spaces between its cells. Give --separator , or ' '.")
        separator = ","
    if separator == " " and ("  " in lines[0] or usual[" "][0] < len(lines)):
        text, usual[" "] = _single_spaced(text), _usual_width(_single_spaced(head), " ", quote)
    grid, others = _parse(text, separator, quote, width := usual[separator][1])
    short_header = [(row.number, row.actual_columns) for row in others] == [(1, width - 1)]
    # Above two columns, a single cell is a title.
    if short_header and width > 2 and _has_row_names(grid, lines, separator):
        others = [others[0]._replace(actual_columns=width, text=separator + others[0].text)]
    if others:
        grid = _with_other_rows(grid, others, separator, quote)
    if quote and not options.quotes:
        _check_quotes(grid, text, separator, width)
    return grid, separator


def _parse(text: str, separator: str, quote: str | bool, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows that have `width` cells, and the others."""
    if not separator.isascii():  # Arrow splits at single bytes
        grid, others = _parse(text.replace(separator, "\x1f"), "\x1f", quote, width)
        return pa.table([pc.replace_substring(c, "\x1f", separator) for c in grid], grid.column_names), others
    mark = re.escape(separator)
    # Arrow sees an opening quote only if no space comes before it.
    if quote and separator != " " and re.search(f'{mark} +"', text):
        text = re.sub(rf"(?<![^{mark}\r\n]) *+({QUOTED})", r"\1", text)
    names, others = list(map(str, range(width))), []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    layout = {
        "newlines_in_values": bool(quote),
        "ignore_empty_lines": False,
        "invalid_row_handler": set_aside,
    }
    try:
        return csv.read_csv(
            pa.py_buffer(text.encode()),
            # With threads, Arrow does not number the rows that it sets aside.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            csv.ParseOptions(delimiter=separator, quote_char=quote, **layout),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ), others
    except pa.ArrowInvalid:
        raise ValueError(f"a row is over 16 MB long, as after an unclosed quote. {QUOTE_REMEDY}") from None


def _usual_width(text: str, separator: str, quote: str | bool) -> tuple[int, int]:
    """How many rows have the most common number of cells above one, and that number."""
    widths = Counter(row.actual_columns for row in _parse(text, separator, quote, 1)[1])
    return max(((rows, width) for width, rows in widths.items()), default=(0, 1))


def _single_spaced(text: str) -> str:
    """Text whose columns were lined up with spaces, with one space between cells."""
    return re.sub(rf"(?<!\S)({QUOTED})|(?<![^\r\n]) +| +(?![^\r\n])|( ) +", r"\1\2", text)


def _has_row_names(rows: pa.Table, lines: list[str], separator: str) -> bool:
    """Whether a header that is one name short lacks the first, as R writes it, and not the last."""
    first, last = rows.column(0), rows.columns[-1]
    distinct = len(first.unique()) == len(first) > 1 and bool(matches(last, r".*\S.*").any())
    if not distinct or lines[1].startswith('"'):  # R quotes its row names by default
        return distinct
    # Unquoted ones are words or rising row numbers. Codes like P17 are more likely the first named column.
    if re.search(r"(?i)(id|no|number|name)\W*$", lines[0].split(separator)[0]):
        return False
    if matches(first, r"\d{1,18}").all():
        return bool((np.diff(first.cast(pa.int64())) > 0).all())
    return bool(matches(first, r".*\pL.*").all() and not matches(first, r".*\d.*").all())


def _with_other_rows(
    grid: pa.Table, others: list[csv.InvalidRow], separator: str, quote: str | bool
) -> pa.Table:
    """Put the rows of other lengths back in their places."""
    widths = np.array([row.actual_columns for row in others])
    places = np.array([row.number - 1 for row in others])
    if widths.max() > grid.num_columns + MOST_EXTRA_CELLS:
        raise ValueError(f"line {places[widths.argmax()] + 1} has far more cells than the others")
    parts, order = [grid], [np.delete(np.arange(len(grid) + len(others)), places)]
    for width in np.unique(widths):
        text = "".join(f"{others[i].text}\n" for i in np.flatnonzero(widths == width))
        parts.append(_parse(text, separator, quote, width)[0])
        order.append(places[widths == width])
    return pa.concat_tables(parts, promote_options="default").take(np.argsort(np.concatenate(order)))


def _check_quotes(grid: pa.Table, text: str, separator: str, width: int) -> None:
    """Refuse quotes that run to the end of the file, or that mostly enclose whole rows."""
    # Spreadsheets end rows with \r\n, and lines within a cell with \n alone.
    row_end = "\r\n" if text.count("\r\n") >= len(grid) - 1 > 0 else "\r\n|\r|\n"
    breaks, swallowed = 0, Counter[int]()
    for place, column in enumerate(grid.columns):
        # Searching the column's bytes at one go is far quicker than searching its cells.
        stored = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
        if b"\n" not in stored and b"\r" not in stored:
            continue
        rows = pc.indices_nonzero(pc.match_substring_regex(column, "[\r\n]"))
        for row, cell in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
            if row == len(grid) - 1 and text.endswith(cell.replace('"', '""')):
                raise ValueError(f"line {row + 1} has an unclosed quote. {QUOTE_REMEDY}")
            lines = re.split(row_end, separator * place + cell + separator * (width - 1 - place))
            whole = [line.count(separator) == width - 1 for line in lines if line.strip(f"{separator} ")]
            breaks += len(lines) - 1
            if len(whole) > 1 and np.mean(whole) > 2 / 3:
                swallowed[row] += len(lines) - 1
    if swallowed.total() > breaks / 2 or max(swallowed.values(), default=0) > MOST_ROWLIKE_LINES:
        raise ValueError(
            f"a quote in line {min(swallowed) + 1} takes in lines that look like rows. {QUOTE_REMEDY} "
            "If those lines do belong to one cell, give --quotes."
        )
