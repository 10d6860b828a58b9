"""From columns of text to numbers, dates, booleans and text."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gaussleak.tables.cells import MANY, Cells, cast, matches
from gaussleak.tables.columns import from_arrow_column
from gaussleak.tables.dates import parse_dates
from gaussleak.tables.options import ReadOptions, is_listed

UNITS = "$€£¥%"
GROUP_SPACES = " '’\u00a0\u202f"
OTHER_MARK = {".": ",", ",": "."}
# A point that cannot set off thousands.
SURE_POINT = r"-?(?:\d*\.(?:\d\d?|\d{4,})|(?:0|\d{4,})\.\d{3})"


def _number_pattern(decimal: str) -> str:
    group = f"[{OTHER_MARK[decimal]}{GROUP_SPACES}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}}"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    prefix = rf"[-+−]?(?:[{UNITS}] ?)?|[{UNITS}] ?-"
    suffix = rf"(?:[eE][-+]?\d+)?(?:[ \xa0]?[{UNITS}])?"
    return rf"(?:{prefix})(?:{digits}){suffix}|[-+]?[Ii]nf(?:inity)?"


NUMBER = {mark: _number_pattern(mark) for mark in OTHER_MARK}
ANY_NUMBER = "|".join(NUMBER.values())


def parse_columns(
    columns: dict[str, pa.ChunkedArray], separator: str, options: ReadOptions, notes: list[str]
) -> pd.DataFrame:
    """Give each column the type that its own cells show. A sheet has no `separator`."""
    table, marks, doubtful = {}, {}, []
    for name, column in columns.items():
        cells = Cells(name, column, options.missing_texts)
        if is_listed(name, [*options.text, *options.unparsed]):
            table[name] = cells.as_text()
        elif readings := _number_readings(cells, options.decimal, notes):
            table[name] = from_arrow_column(cells.by_row(next(iter(readings.values()))))
            marks[name] = "".join(readings)
            doubtful += [cells] if "," in readings else []
            _check_total(table[name], name)
        elif cells.all_match("(?i)true|false"):
            table[name] = from_arrow_column(cells.by_row(cells.values.cast(pa.bool_())))
        else:
            dates = parse_dates(cells, options.date_order, notes)
            table[name] = cells.as_text() if dates is None else dates
    if not options.decimal:
        _check_marks(doubtful, marks, separator)
    return pd.DataFrame(table, copy=False)


def _check_total(numbers: pd.Series, name: str) -> None:
    """Refuse a last number that is the sum of many positive ones above it."""
    sizes = numbers.to_numpy(float, na_value=0)
    positive = 0 < sizes[-1] == sizes.max() < 1e15 and sizes.min() >= 0 and np.count_nonzero(sizes) > MANY / 2
    if positive and np.isclose(sizes[:-1].sum(), sizes[-1], rtol=1e-9, atol=0):
        raise ValueError(f"the last row looks like a total: it holds the sum of {name!r}. Delete it.")


def _check_marks(doubtful: list[Cells], marks: dict[str, str], separator: str) -> None:
    """Refuse a column whose marks could mean something else, unless the file's custom agrees with it."""
    decimal_commas = separator == ";" or "," in marks.values()
    decimal_points = separator in ("", ",") or "." in marks.values()
    for cells in doubtful:
        # 1.234 and 1,234 fit both marks, and were read with a decimal point.
        unclear = marks[cells.name] == ".," and not cells.all_match(r"[^.,]*|.*[$£¥].*")
        if unclear and (decimal_commas or (separator != "," and not cells.all_match("[^,]*"))):
            raise ValueError(
                f"in column {cells.name!r}, row {cells.first_row(matches(cells.values, '.*[.,].*'))} has a "
                "mark that may set off decimals or thousands. Give the decimal mark (--decimal)."
            )
        if _holds_lists(cells, halves=decimal_points):
            raise ValueError(
                f"column {cells.name!r} may hold decimals or lists of choices. Give the decimal mark "
                "(--decimal , for decimals), or read the column as text (--text)."
            )


def _number_readings(cells: Cells, decimal: str | None, notes: list[str]) -> dict[str, pa.Array]:
    """The column's numbers under each decimal mark that fits them all, or under "" if they need none."""
    _take_off_units(cells, notes)
    if not cells.given.any() or _holds_codes(cells, decimal):
        return {}
    # Arrow reads the most common columns fast, as they stand.
    if (plain := cast(cells.values, pa.int64())) is not None:
        return {"": plain}
    pointed = decimal != "," and cells.sampled(SURE_POINT).any()
    if pointed and (plain := cast(cells.values, pa.float64())) is not None:
        return {".": plain}
    if not cells.sampled(ANY_NUMBER).any():
        return {}
    readings = {mark: found for mark in decimal or ".," if (found := _numbers(cells, mark)) is not None}
    if readings or _holds_lists(cells, halves=False) or not cells.mostly(matches(cells.values, ANY_NUMBER)):
        return readings
    fitting = [matches(cells.values, NUMBER[mark]) for mark in decimal or ".,"]
    bounded = matches(cells.values, "[<>≤≥].*").any()
    hint = " As text, bounds like <5 are audited and released as measurements." if bounded else ""
    raise cells.fault("numbers", max(fitting, key=lambda fits: fits[cells.rows].sum()), hint)


def _take_off_units(cells: Cells, notes: list[str]) -> None:
    """Take off a unit that many different numbers share, and give accountants' negatives a sign."""
    unit = re.fullmatch(r"[-\d.,]+( ?[a-zµ°][a-zA-Z/²³]*)", "".join(cells.values.drop_null()[:1].to_pylist()))
    if unit and cells.given.sum() >= MANY and cells.all_match(rf"[-\d.,]+{unit[1]}"):
        cells.values = pc.utf8_rtrim(cells.values, unit[1])
        notes.append(f"took the unit off the numbers in {cells.name!r}")
    signed = pc.or_(pc.ends_with(cells.values, ")"), pc.ends_with(cells.values, "-"))
    if signed.true_count and not cells.all_match(r"\(\d+\)"):
        cells.values = pc.replace_substring_regex(cells.values, r"^(?:\((.*\d.*)\)|(.*[.,]\d+)-)$", r"-\1\2")


def _holds_codes(cells: Cells, decimal: str | None) -> bool:
    """Whether a value has a leading zero, like 007 or 038.9, or more digits than 64 bits hold."""
    # Comparing is far quicker than matching. Texts that start with 00 to 09, or 0x, sort between these two.
    padded = pc.and_(pc.greater_equal(cells.values, "00"), pc.less(cells.values, "0y"))
    long = pc.and_(pc.greater(pc.binary_length(cells.values), 18), pc.ascii_is_decimal(cells.values))
    suspects = cells.values.filter(pc.or_(padded, long))
    codes = suspects.filter(matches(suspects, r"0\d+(?:[.,]\d+)?|0[xX]\w+|\d{19,}"))
    places = len(re.sub(r"^\d*.?", "", codes[0].as_py())) if len(codes) else 0
    if not places or not cells.all_match(rf"[-+]?\d+[.,]\d{{{places}}}"):
        return len(codes) > 0
    if not decimal:  # amounts of a fixed width look the same
        raise ValueError(
            f"column {cells.name!r} may hold codes, or decimals with zeros in front. Read it as text "
            "(--text), or give the decimal mark (--decimal)."
        )
    return False


def _holds_lists(cells: Cells, halves: bool) -> bool:
    """Whether the cells could be a survey's choices, like 1,3 or 101,102. With `halves`, 2,5 and 0,2 too."""
    choices = r"[1-9]?\d(?:, ?[1-9]?\d)*|[1-9]\d\d(?:[, ] ?[1-9]\d\d)*"
    numbers = r"\d+" if halves else r"\d+(?:,5)?|0,\d+"
    if not cells.all_match(choices) or cells.sampled(numbers).all():
        return False
    lists = [[*map(int, re.findall(r"\d+", text))] for text in cells.values.drop_null().to_pylist()]
    if any(len(set(chosen)) < len(chosen) for chosen in lists):
        return False
    # Choices rise from one short list, or else those that follow in one cell come first in another.
    later = {choice for chosen in lists for choice in chosen[1:]}
    rising = max(later) < MANY and all(chosen == sorted(chosen) for chosen in lists)
    return rising or len(later & {chosen[0] for chosen in lists}) >= len(later) / 2


def _numbers(cells: Cells, mark: str) -> pa.Array | None:
    """The values as numbers with this decimal mark, whole if none has it, or None if one does not fit."""
    if not cells.sampled(NUMBER[mark]).all():
        return None
    texts = cells.values
    if mark == ",":  # Arrow knows only the decimal point
        texts = pc.replace_substring(pc.replace_substring(texts, ".", " "), ",", ".")
        if cells.sampled(".*,.*").any() and (plain := cast(texts, pa.float64())) is not None:
            return plain
    if not cells.all_match(NUMBER[mark]):
        return None
    marked = {u: matches(texts, f".*[{u}].*") for u in UNITS if pc.match_substring(texts, u).true_count}
    if len(marked) > 1 or ("%" in marked and not marked["%"][cells.given].all()):
        first = next(iter(marked.values()))
        raise ValueError(
            f"column {cells.name!r} mixes units: compare rows {cells.first_row(first)} and "
            f"{cells.first_row(cells.given & ~first)}. Use one unit, or read it as text (--text)."
        )
    texts = pc.replace_substring_regex(texts, f"[+,{UNITS}{GROUP_SPACES}]", "")
    return cast(pc.replace_substring(texts, "−", "-"), pa.int64(), pa.float64())
