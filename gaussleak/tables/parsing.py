"""From columns of text to numbers, dates, booleans and text."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gaussleak.tables.cells import MANY, MISSING, Cells, matches
from gaussleak.tables.columns import from_arrow_column
from gaussleak.tables.dates import parse_dates
from gaussleak.tables.options import ReadOptions, is_listed

UNITS = "$€£¥%"
GROUP_SPACES = " '’\u00a0\u202f"
WHOLE = r"-?\d{1,18}"
OTHER_MARK = {".": ",", ",": "."}
# Numbers whose mark can neither set off thousands nor divide a list of choices.
SURE_DECIMALS = {
    ".": r"-?(?:\d*\.(?:\d\d?|\d{4,})|(?:0|\d{4,})\.\d{3})",
    ",": r"-?(?:\d{3,},\d\d?|\d*,\d{4,}|(?:0|\d{4,}),\d{3})",
}
# Leading zeros and more digits than 64 bits hold are the signs of a code.
CODE = r"0\d+|\d{19,}"


def _number_pattern(decimal: str) -> str:
    group = f"[{OTHER_MARK[decimal]}{GROUP_SPACES}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}}"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    prefix = rf"[-+−]?(?:[{UNITS}] ?)?|[{UNITS}] ?-"
    suffix = rf"(?:[eE][-+]?\d+)?(?:[ \xa0]?[{UNITS}])?"
    return rf"(?:{prefix})(?:{digits}){suffix}|[-+]?[Ii]nf(?:inity)?"


def parse_columns(
    columns: dict[str, pa.ChunkedArray], separator: str, options: ReadOptions, notes: list[str]
) -> pd.DataFrame:
    """Give each column the type that its own cells show."""
    missing = {*MISSING, *options.missing} - {*options.not_missing}
    table, unclear, decimal_commas = {}, [], False
    for name, column in columns.items():
        cells = Cells(name, column, missing)
        if is_listed(name, [*options.text, *options.unparsed]):
            table[name] = cells.as_text()
        elif (numbers := _plain_numbers(cells.texts, options.decimal)) is not None:
            table[name] = from_arrow_column(numbers.take(cells.rows))
            decimal_commas |= any(matches(cells.texts[:100], ".*,.*"))
        elif marks := _decimal_marks(_bare(cells, notes), options.decimal):
            table[name] = _numbers(cells, marks[0])
            decimal_commas |= marks == [","]
            unclear += [cells] * (len(marks) > 1 and not cells.all_match(r"[^.,]*|.*[$£¥].*"))
        elif cells.all_match("(?i)true|false"):
            table[name] = from_arrow_column(cells.values.cast(pa.bool_()).take(cells.rows))
        else:
            dates = parse_dates(cells, options.date_order, notes)
            table[name] = cells.as_text() if dates is None else dates
    # 1.234 and 1,234 were read with a decimal point. That needs a file whose layout goes with that custom.
    for cells in unclear:
        if decimal_commas or separator == ";" or (separator != "," and not cells.all_match("[^,]*")):
            raise ValueError(
                f"in column {cells.name!r}, row {cells.first_row(matches(cells.values, '.*[.,].*'))} has a "
                "mark that may set off decimals or thousands. Give the decimal mark (--decimal)."
            )
    return pd.DataFrame(table, copy=False)


def _plain_numbers(texts: pa.Array, decimal: str | None) -> pa.Array | None:
    """A short cut for whole numbers, and for numbers with a sure decimal mark and nothing else."""
    for mark in decimal or SURE_DECIMALS:
        if not matches(texts[:100], SURE_DECIMALS[mark]).any():
            continue
        pointed = texts
        if mark == ",":  # beside decimal commas, a point must make the cast fail
            pointed = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
        with suppress(pa.ArrowInvalid):
            numbers = pointed.cast(pa.float64())
            whole = texts.filter(pc.equal(numbers, pc.floor(numbers)))
            return None if matches(whole, CODE).any() else numbers
    plain = r"-?(?:0|[1-9]\d{0,17})"
    if matches(texts[:100], plain).any() and matches(texts, plain).sum() == len(texts) - texts.null_count:
        return texts.cast(pa.int64())
    return None


def _bare(cells: Cells, notes: list[str]) -> Cells:
    """Take off a unit that many different numbers share, and give accountants' negatives a sign."""
    unit = re.fullmatch(r"[-\d.,]+( ?[a-zµ°][a-zA-Z/²³]*)", "".join(cells.values.drop_null()[:1].to_pylist()))
    if unit and cells.given.sum() >= MANY and cells.all_match(rf"[-\d.,]+{unit[1]}"):
        cells.values = pc.utf8_rtrim(cells.values, unit[1])
        notes.append(f"took the unit off the numbers in {cells.name!r}")
    signed = pc.or_(pc.ends_with(cells.values, ")"), pc.ends_with(cells.values, "-"))
    if signed.true_count and not cells.all_match(r"\(\d+\)"):
        cells.values = pc.replace_substring_regex(cells.values, r"^(?:\((.*\d.*)\)|(.*[.,]\d+)-)$", r"-\1\2")
    return cells


def _decimal_marks(cells: Cells, decimal: str | None) -> list[str]:
    """The decimal marks under which a column holds numbers, if it does."""
    if not any(cells.seen(_number_pattern(mark)) for mark in OTHER_MARK):
        return []
    numeric = {mark: matches(cells.values, _number_pattern(mark)) for mark in OTHER_MARK}
    if not cells.mostly(numeric["."] | numeric[","]) or matches(cells.values, CODE).any():
        return []
    allowed = {mark: numeric[mark] for mark in decimal or OTHER_MARK}
    fitting = [mark for mark, fits in allowed.items() if fits[cells.given].all()]
    if decimal != "," and _holds_lists(cells):
        if not fitting:
            return []
        raise ValueError(
            f"column {cells.name!r} may hold decimals or lists of choices. Give the decimal mark "
            "(--decimal , for decimals), or read the column as text (--text)."
        )
    if not fitting:
        raise cells.fault("numbers", max(allowed.values(), key=lambda fits: fits[cells.rows].sum()))
    return fitting


def _holds_lists(cells: Cells) -> bool:
    """Whether the cells could be a survey's choices, such as 1,3, and are not just halves or fractions."""
    if not cells.all_match(r"[1-9]?\d(?:, ?[1-9]?\d)*") or cells.all_match(r"\d+(?:,5)?|0,\d+"):
        return False
    lists = [[*map(int, text.split(","))] for text in cells.values.unique().drop_null().to_pylist()]
    if any(len(set(choices)) < len(choices) for choices in lists):
        return False
    # Choices rise from one short list, or else those that follow in one cell come first in another.
    later = {choice for choices in lists for choice in choices[1:]}
    rising = max(later) < MANY and all(choices == sorted(choices) for choices in lists)
    return rising or len(later & {choices[0] for choices in lists}) >= len(later) / 2


def _numbers(cells: Cells, mark: str) -> pd.Series:
    """Numbers with the given decimal mark, whole if no cell has one."""
    texts = cells.values
    units = [unit for unit in UNITS if pc.match_substring(texts, unit).true_count]
    marked = [matches(texts, f".*{re.escape(unit)}.*") for unit in units]
    if len(units) > 1 or ("%" in units and not marked[0][cells.given].all()):
        raise ValueError(
            f"column {cells.name!r} mixes units: compare rows {cells.first_row(marked[0])} and "
            f"{cells.first_row(cells.given & ~marked[0])}. Use one unit, or read it as text (--text)."
        )
    texts = pc.replace_substring_regex(texts, f"[+{UNITS}{GROUP_SPACES}{OTHER_MARK[mark]}]", "")
    texts = pc.replace_substring(pc.replace_substring(texts, "−", "-"), ",", ".")
    whole = np.array_equal(matches(texts, WHOLE), cells.given)
    return from_arrow_column(texts.cast(pa.int64() if whole else pa.float64()).take(cells.rows))
