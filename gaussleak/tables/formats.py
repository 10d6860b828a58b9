"""Archives, workbooks, Arrow's formats and the files of statistics packages, each read by its library."""

import importlib
import io
import lzma
import sys
import zipfile
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
import pyarrow as pa

from gaussleak.tables.columns import check_table
from gaussleak.tables.options import ReadOptions, is_listed
from gaussleak.tables.parsing import parse_columns

FOLDER = "/"
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ARROW = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".arrow": "Feather"}
STATISTICS = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
# With more codes than this that have no label, a column is a measurement whose labels mark a few values.
MOST_UNLABELLED = 10


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(f"this format needs {module}; run pip install 'gaussleak[{extra}]'") from None


def unpack(path: Path) -> tuple[bytes, str]:
    """The bytes of a file, unpacked in memory, and the ending that gives their format."""
    if str(path) != "-" and path.is_dir():
        return b"", FOLDER
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    suffix = path.suffix.lower()
    try:
        if suffix in CODECS:
            return pa.input_stream(io.BytesIO(data), CODECS[suffix]).read(), Path(path.stem).suffix.lower()
        if suffix == ".xz":
            return lzma.decompress(data), Path(path.stem).suffix.lower()
        if suffix != ".zip":
            return data, suffix
        archive = zipfile.ZipFile(io.BytesIO(data))
        # macOS adds hidden files of its own.
        names = [n for n in archive.namelist() if not n.endswith("/") and not Path(n).name.startswith(".")]
        if len(names) == 1:
            return archive.read(names[0]), Path(names[0]).suffix.lower()
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise ValueError("it is not compressed as its name says, or it is damaged or locked") from None
    raise ValueError(f"it holds {len(names)} files. Unpack it, and choose one.")


def read_sheet(data: bytes, suffix: str, options: ReadOptions, notes: list[str]) -> pa.Table:
    """The cells of the chosen sheet, or of the only visible one that holds a table, as text."""
    calamine = import_extra("python_calamine", "excel")
    merges = suffix != ".ods"  # the library cannot find them there
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        names = [n for n in book.sheet_names if is_listed(n, [options.sheet])] if options.sheet else visible
        sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
    except calamine.CalamineError:
        raise ValueError("it is not a workbook, or it is damaged or locked with a password") from None
    if len(sheets) > 1:
        sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if len(sheets) != 1:
        raise ValueError(f"choose one of its sheets (--sheet): {', '.join(map(repr, book.sheet_names))}")
    if len(book.sheet_names) > 1:
        notes.append(f"took sheet {sheets[0].name!r} of {len(book.sheet_names)}")

    def text(cell: object) -> str:
        if not isinstance(cell, float):
            return str(cell)
        return str(cell).removesuffix(".0").replace(".", options.decimal or ".")

    rows = sheets[0].to_python(skip_empty_area=False)
    # A cell that is merged down a column holds the value of each row that it spans.
    for (top, left), (bottom, _) in sheets[0].merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    columns = zip(*rows, strict=True)
    return pa.table({str(i): pa.array(map(text, cells), pa.string()) for i, cells in enumerate(columns)})


def read_typed(
    data: bytes, suffix: str, path: Path, options: ReadOptions, notes: list[str]
) -> pd.DataFrame | None:
    """A table with `missing` and `text` applied, if its format stores each column's name and type."""
    if suffix == FOLDER:
        table = _read_parts(path, options, notes)
    elif suffix in ARROW:
        table = _read_arrow(data, ARROW[suffix])
    elif suffix in STATISTICS:
        table = _read_statistics(data, STATISTICS[suffix], path, options, notes)
    else:
        return None
    if options.names or options.header is False:
        raise ValueError("this format names its own columns; leave out --names and --no-header")
    for name, column in table.items():
        as_text = is_listed(name, options.text)
        if options.missing or as_text:
            texts = column.astype("string")
            absent = texts.isin([*options.missing, *(f"{text}.0" for text in options.missing)])
            kept = texts if as_text else column.convert_dtypes() if column.dtype.kind in "iu" else column
            table[name] = kept.mask(absent) if as_text or absent.any() else column
    return table


def _read_arrow(data: bytes, name: str) -> pd.DataFrame:
    from pyarrow import feather, parquet

    try:
        if name == "Feather":
            return check_table(feather.read_table(pa.BufferReader(data)))
        # Spark's 96-bit timestamps overflow as nanoseconds.
        return check_table(
            parquet.ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit="us").read()
        )
    except (OSError, pa.ArrowException):
        raise ValueError(f"it is not a {name} file, or it is damaged") from None


def _read_parts(folder: Path, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """A folder of Parquet parts. Subfolders with names like `year=2024` give columns."""
    from pyarrow import dataset, fs

    if (folder / "_delta_log").exists():
        raise ValueError("it is a Delta table, whose parts include deleted rows. Export it as Parquet.")
    folder = folder.resolve()
    form = dataset.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})
    source = partial(dataset.dataset, str(folder), format=form, filesystem=fs.LocalFileSystem())
    with suppress(OSError, pa.ArrowException):
        # Arrow would go by the first part's columns alone, and take the subfolder zip=01234 for a number.
        schemas = {Path(part.path): part.physical_schema for part in source().get_fragments()}
        if len({frozenset(schema.names) for schema in schemas.values()}) == 1:
            stored = pa.unify_schemas([*schemas.values()], promote_options="permissive")
            found = [n.split("=")[0] for p in schemas for n in p.parent.relative_to(folder).parts if "=" in n]
            keys = pa.schema({key: pa.string() for key in found if key not in stored.names})
            rows = source(pa.schema([*stored, *keys]), partitioning=dataset.HivePartitioning(keys)).to_table()
            notes.append(f"joined {len(schemas):,} Parquet parts")
            parsed = parse_columns({key: rows[key].fill_null("") for key in keys.names}, ",", options, notes)
            return check_table(rows.select(stored.names)).join(parsed)
    raise ValueError("a folder must hold only Parquet parts, undamaged and with the same columns")


def _read_statistics(
    data: bytes, form: str, path: Path, options: ReadOptions, notes: list[str]
) -> pd.DataFrame:
    """A file from Stata, SPSS or SAS. Value labels become categories, in the order of their codes."""
    readstat = import_extra("pyreadstat", "stats")
    # These files name their own encoding, but old ones may not.
    settings = {} if options.encoding == "utf-8" or form == "por" else {"encoding": options.encoding}
    try:
        columns, about = getattr(readstat, f"read_{form}")(io.BytesIO(data), output_format="dict", **settings)
        label_sets = about.value_labels
        # SAS keeps its labels in a catalog beside the data.
        for catalog in (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")):
            if form in ("sas7bdat", "xport") and catalog.is_file():
                stored = readstat.read_sas7bcat(catalog, **settings)[1].value_labels
                by_name = {_format_name(name): labels for name, labels in stored.items()}
                label_sets = {n: by_name.get(_format_name(n), {}) for n in about.variable_to_label.values()}
    except (readstat.ReadstatError, readstat.PyreadstatError, UnicodeError, OverflowError):
        raise ValueError("it is damaged, is not what its name says, or needs another --encoding") from None
    table = {}
    for name, values in columns.items():
        labels = label_sets.get(about.variable_to_label.get(name), {})
        values = [None if value == "" or labels.get(value) in options.missing else value for value in values]
        table[name] = column = _labelled(values, labels, options) or pa.array(values, from_pandas=True)
        if labels and not pa.types.is_dictionary(column.type):
            notes.append(f"kept the numbers in {name!r}, since few have labels")
        if pa.types.is_floating(column.type):
            if all(value is None or (value % 1 == 0 and abs(value) < 2**53) for value in values):
                table[name] = column.cast(pa.int64())
            elif about.readstat_variable_types[name] == "float":
                table[name] = column.cast(pa.float32())
    return check_table(pa.table(table))


def _format_name(text: str) -> str:
    """The name of a SAS format, without the width that may follow it: SEXF for sexf8."""
    return text.rstrip("0123456789.").upper()


def _labelled(values: list[Any], labels: dict[Any, str], options: ReadOptions) -> pa.Array | None:
    codes = sorted({value for value in values if value is not None})
    if not any(code in labels for code in codes) or len({*codes} - {*labels}) > MOST_UNLABELLED:
        return None
    texts = {code: str(code).removesuffix(".0") for code in codes}
    names = {code: labels.get(code) or text for code, text in texts.items() if text not in options.missing}
    return pa.array(
        pd.Categorical([names.get(value) for value in values], list(dict.fromkeys(names.values())))
    )
