"""Tables as people keep them: files, column names, kinds of column and labels."""

from gaussleak.data.tables.columns import (
    Kind,
    as_numbers,
    column_kind,
    find_column,
    is_identifier,
    split_private,
)
from gaussleak.data.tables.labels import Labels, encode_labels
from gaussleak.data.tables.spelling import check_spelling, variants
from gaussleak.data.tables.storage import read_table, table_format, write_table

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
    "split_private",
    "table_format",
    "variants",
    "write_table",
]
