"""Tables as people keep them: files, column names, kinds of column and labels."""

from gaussleak.inputs.labels import Labels, encode_labels
from gaussleak.inputs.spelling import check_spelling, variants
from gaussleak.tables.columns import (
    Kind,
    as_numbers,
    column_kind,
    find_column,
)
from gaussleak.tables.identifiers import is_identifier
from gaussleak.tables.reading import read_table
from gaussleak.tables.writing import table_format, write_table

__all__ = [
    "Kind",
    "Labels",
    "as_numbers",
    "check_spelling",
    "column_kind",
    "encode_labels",
    "find_column",
    "is_identifier",
    "read_table",
    "table_format",
    "variants",
    "write_table",
]
