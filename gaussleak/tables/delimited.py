"""Splitting delimited text into cells, with Arrow's CSV reader."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gaussleak.tables.cells import cast, matches
from gaussleak.tables.options import ReadOptions
from gaussleak.tables.vocabulary import names_people, suits

# In order of preference: commas turn up inside cells more often than the others do.
SEPARATORS = "\t;|,"
INSPECTED_LINES = 100
MOST_EXTRA_CELLS = 100
MOST_ROWLIKE_LINES = 4
QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
QUOTE_REMEDY = "Close the quote, or read quotes as ordinary text (--no-quotes)."


def split_text(text: str, options: ReadOptions) -> tuple[pa.Table, str]:
    """The cells of every row, null past the end of a short one, and the separator."""
    quoted = options.quotes is not False and '"' in text
    lines = [line for line in text[:1_000_000].splitlines()[:INSPECTED_LINES] if line.strip(f"{SEPARATORS} ")]
    if not lines:
        raise ValueError("it is empty")
    head = "\n".join(lines) + "\n"
    # The separator is the one that cuts most rows into the same number of cells.
    separator = options.separator or max(SEPARATORS, key=lambda mark: _usual_width(head, mark, quoted)[0])
    rows, width = _usual_width(head, separator, quoted)
    if not options.separator and not rows:
        if '" "' in lines[0] or _usual_width(_single_spaced(head), " ", quoted)[0] == len(lines):
            raise ValueError("it has one column, or spaces between its cells. Give --separator , or ' '.")
        separator = ","
    if separator == " " and ("  " in lines[0] or rows < len(lines)):
        text, width = _single_spaced(text), _usual_width(_single_spaced(head), " ", quoted)[1]
    grid, others = _parse(text, separator, quoted, width)
    # Above two columns, a single cell is a title.
    short_header = width > 2 and [(row.number, row.actual_columns) for row in others] == [(1, width - 1)]
    if short_header and _has_row_names(grid, lines, separator):
        others = [others[0]._replace(actual_columns=width, text=separator + others[0].text)]
    if others:
        grid = _with_other_rows(grid, others, separator, quoted)
    if quoted and not options.quotes:
        _check_quotes(grid, text, separator, width)
    return grid, separator


def _parse(text: str, separator: str, quoted: bool, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows that have `width` cells, and the others."""
    if not separator.isascii():  # Arrow splits at single bytes
        grid, others = _parse(text.replace(separator, "\x1f"), "\x1f", quoted, width)
        return pa.table([pc.replace_substring(c, "\x1f", separator) for c in grid], grid.column_names), others
    mark = re.escape(separator)
    # Arrow knows a quote within quotes only if it is doubled. Spark and R put a backslash before it.
    if quoted and "\\" in text and re.search(rf'(?m)(?:^|{mark})"[^"\n]*\\"[^"{mark}\r\n]', text):
        text = text.replace('\\"', '""')
    # Arrow sees an opening quote only if no space comes before it.
    if quoted and separator != " " and ' "' in text and re.search(f'{mark} +"', text):
        text = re.sub(rf"(?<![^{mark}\r\n]) *+({QUOTED})", r"\1", text)
    names, others = list(map(str, range(width))), []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    # With threads, Arrow does not number the rows that it sets aside.
    reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24)
    parsing = csv.ParseOptions(delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted)
    parsing.ignore_empty_lines, parsing.invalid_row_handler = False, set_aside
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        return csv.read_csv(pa.py_buffer(text.encode()), reading, parsing, as_text), others
    except pa.ArrowInvalid:
        raise ValueError(f"a row is over 16 MB long, as after an unclosed quote. {QUOTE_REMEDY}") from None


def _usual_width(text: str, separator: str, quoted: bool) -> tuple[int, int]:
    """How many rows have the most common number of cells above one, and that number."""
    widths = Counter(row.actual_columns for row in _parse(text, separator, quoted, 1)[1])
    return max(((rows, width) for width, rows in widths.items()), default=(0, 1))


def _single_spaced(text: str) -> str:
    """Text whose columns were lined up with spaces, with one space between cells."""
    return re.sub(rf"(?<!\S)({QUOTED})|(?<![^\r\n]) +| +(?![^\r\n])|( ) +", r"\1\2", text)


def _has_row_names(rows: pa.Table, lines: list[str], separator: str) -> bool:
    """Whether a header that is one name short lacks the first, as R writes it, and not the last."""
    first, names = rows.column(0), [name.strip('" ') for name in lines[0].split(separator)]
    if not (len(first.unique()) == len(first) > 1 and matches(rows.columns[-1], r".*\S.*").any()):
        return False
    # R quotes its header and its row names by default, but no other number.
    quoted = lines[0].startswith('"') and lines[1].startswith('"')
    numbered = quoted and re.fullmatch(r'"\d+"(?!.*"\d+\.?\d*").*', lines[1]) is not None
    # Unquoted row names are words or rising numbers. Codes like P17 are more likely the first named column.
    rising = (numbers := cast(first, pa.int64())) is not None and (np.diff(numbers) > 0).all()
    words = matches(first, r".*\pL.*").all() and not matches(first, r".*\d.*").all()
    # The names must suit the columns from the second on no worse than those from the first on.
    columns = list(rows[:INSPECTED_LINES].to_pydict().values())
    gain = sum(map(suits, names, columns[1:])) - sum(map(suits, names, columns))
    names_rows = names_people(names[0]) or re.search(r"(?i)(id|no|number|name|code)$", names[0]) is not None
    return bool(quoted or rising or words) and gain + numbered >= names_rows


def _with_other_rows(grid: pa.Table, others: list[csv.InvalidRow], separator: str, quoted: bool) -> pa.Table:
    """Put the rows of other lengths back in their places."""
    places, widths = np.array([(row.number - 1, row.actual_columns) for row in others]).T
    if widths.max() > grid.num_columns + MOST_EXTRA_CELLS:
        raise ValueError(f"line {places[widths.argmax()] + 1} has far more cells than the others")
    parts, order = [grid], [np.delete(np.arange(len(grid) + len(others)), places)]
    for width in np.unique(widths):
        text = "".join(f"{others[i].text}\n" for i in np.flatnonzero(widths == width))
        parts.append(_parse(text, separator, quoted, width)[0])
        order.append(places[widths == width])
    return pa.concat_tables(parts, promote_options="default").take(np.argsort(np.concatenate(order)))


def _check_quotes(grid: pa.Table, text: str, separator: str, width: int) -> None:
    """Refuse quotes that run to the end of the file, or that mostly enclose whole rows."""
    # Spreadsheets end rows with \r\n, and lines within a cell with \n alone.
    row_end = "\r\n" if "\r" in text and text.count("\r\n") >= len(grid) - 1 > 0 else "\r\n|\r|\n"
    breaks, swallowed = 0, Counter[int]()
    for place, column in enumerate(grid.columns):
        # Searching the column's bytes at one go is far quicker than searching its cells.
        stored = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
        if b"\n" not in stored and b"\r" not in stored:
            continue
        for row in np.flatnonzero(matches(column, ".*[\r\n].*")).tolist():
            cell = column[row].as_py()
            if row == len(grid) - 1 and text.endswith(cell.replace('"', '""')):
                raise ValueError(f"line {row + 1} has an unclosed quote. {QUOTE_REMEDY}")
            lines = re.split(row_end, separator * place + cell + separator * (width - 1 - place))
            whole = [line.count(separator) == width - 1 for line in lines if line.strip(f"{separator} ")]
            breaks += len(lines) - 1
            if len(whole) > 1 and sum(whole) > 2 / 3 * len(whole):
                swallowed[row] += len(lines) - 1
    if swallowed.total() > breaks / 2 or max(swallowed.values(), default=0) > MOST_ROWLIKE_LINES:
        raise ValueError(
            f"a quote in line {min(swallowed) + 1} takes in lines that look like rows. {QUOTE_REMEDY} "
            "If those lines do belong to one cell, give --quotes."
        )
