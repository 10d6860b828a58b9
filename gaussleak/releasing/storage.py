"""The saved mechanism: a ZIP archive of JSON, NumPy and Arrow files. docs/release.md describes it."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from gaussleak.files import replacing
from gaussleak.inputs import checks
from gaussleak.releasing.channel import Cells, WordChannel
from gaussleak.tables.encoding import Category, Number
from gaussleak.tables.schema import Schema

FORMAT = "gaussleak table mechanism"
VERSION = 1
HEADER = "mechanism.json"
MOST_BYTES = 2**30
KINDS: dict[str, type[Number] | type[Category]] = {"number": Number, "category": Category}
# Categories of other types, such as intervals or a mixture of types, are kept as text.
ARROW_TYPES = ("string", "boolean", "integer", "floating", "decimal", "date", "time", "empty")
DAMAGE = zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, RuntimeError, OSError
MISSHAPEN = ValueError, LookupError, TypeError, AttributeError, ArithmeticError


def save(fields: dict[str, Any], path: str | Path) -> None:
    schema = fields["schema"]
    header = {
        "format": FORMAT,
        "version": VERSION,
        **{
            name: fields[name] for name in ("private", "classes", "certified_balanced_accuracy", "distortion")
        },
        "columns": [
            {
                "kind": type(column).__name__.lower(),
                "objects": bool(examples.dtype == object),
                **asdict(column),
            }
            for column, examples in zip(schema.columns, schema.examples, strict=True)
        ],
    }
    arrays = {name: fields[name] for name in ("shares", "prior", "law")}
    for m, channel in enumerate(fields["channels"]):
        parts = {**vars(channel.cells), "matrix": channel.matrix.toarray(), "words": channel.words}
        arrays |= {f"channels/{m}/{name}": array for name, array in parts.items()}
    with replacing(path) as scratch:
        scratch.touch(mode=0o600)
        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(HEADER, json.dumps(header, indent=1, allow_nan=False))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)
            for j, examples in enumerate(schema.examples):
                archive.writestr(f"examples/{j}.arrow", _arrow(examples))


def _arrow(examples: pd.Series) -> bytes:
    if isinstance(examples.dtype, pd.SparseDtype):
        examples = examples.sparse.to_dense()
    held = examples.cat.categories if examples.dtype == "category" else examples.dropna()
    if not pd.api.types.infer_dtype(held).startswith(ARROW_TYPES):
        examples = examples.astype(object).map(str, na_action="ignore")
    buffer = io.BytesIO()
    examples.to_frame("value").to_feather(buffer)
    return buffer.getvalue()


def load(path: str | Path) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _require(sum(member.file_size for member in archive.infolist()) <= MOST_BYTES)
                header = json.loads(archive.read(HEADER))
                _require(header["format"] == FORMAT)
                if (version := header["version"]) == VERSION:
                    return _read(archive, header)
        except (*DAMAGE, *MISSHAPEN):
            raise ValueError(f"cannot read {path}: it is not a saved mechanism, or it is damaged") from None
    raise ValueError(
        f"cannot read {path}: it has format version {version!r}, and this gaussleak reads version {VERSION}"
    )


def _read(archive: zipfile.ZipFile, header: dict[str, Any]) -> dict[str, Any]:
    def array(name: str) -> np.ndarray:
        return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

    columns, examples = [], []
    for j, column in enumerate(header["columns"]):
        stored = pd.read_feather(io.BytesIO(archive.read(f"examples/{j}.arrow")))["value"]
        examples.append(stored.astype(object) if column.pop("objects") else stored)
        kind = KINDS[column.pop("kind")]
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in column.items()}
        if "has_gaps" in fields:
            fields["has_missing"] = fields.pop("has_gaps")
        for name in {"weight", "scale", "spread"} & set(fields):
            _require(0 < fields[name] < np.inf)
        columns.append(kind(**fields))
    schema, classes = Schema(tuple(columns), tuple(examples)), tuple(header["classes"])
    shares, prior, law = array("shares"), array("prior"), array("law")
    channels = []
    for m in range(len(checks.distribution("shares", shares))):
        centres, tolls, matrix, words = (
            array(f"channels/{m}/{name}") for name in ("centres", "tolls", "matrix", "words")
        )
        size = len(words)
        _require(centres.shape == (size, schema.width) and np.isfinite(centres).all())
        _require(tolls.shape == (len(classes), size) and np.isfinite(tolls.min(axis=1)).all())
        _require(checks.distribution("matrix", matrix, 2).shape == (tolls.size, size))
        _require(np.array_equal(schema.values(schema.decode(words)), words, equal_nan=True))
        _require(np.isfinite(schema.points(words)).all())
        channels.append(WordChannel(Cells(centres, tolls), csr_array(matrix), words))
    _require(
        len(checks.distribution("prior", prior)) == len(checks.distribution("law", law, 2)) == len(classes)
    )
    return {
        "private": str(header["private"]),
        "classes": classes,
        "certified_balanced_accuracy": float(
            checks.probability("bound", header["certified_balanced_accuracy"])
        ),
        "distortion": float(checks.nonnegative("distortion", header["distortion"])),
        "schema": schema,
        "channels": tuple(channels),
        "shares": shares,
        "prior": prior,
        "law": law,
    }


def _require(holds: object) -> None:
    if not holds:
        raise ValueError
