"""The saved mechanism: a ZIP archive of JSON, NumPy and Arrow files. docs/transformer.md describes it."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from gaussleak.files import replacing
from gaussleak.inputs import checks
from gaussleak.tables.encoding import Category, Number, key
from gaussleak.tables.schema import Schema
from gaussleak.transformer.classes import Classes
from gaussleak.transformer.encoder import RowEncoder
from gaussleak.transformer.predictor import StackedPredictor
from gaussleak.transformer.profile import Profile
from gaussleak.transformer.quantizer import Quantizer
from gaussleak.transformer.trees import LEAVES, Trees

FORMAT = "gaussleak table mechanism"
VERSION = 2
HEADER = "mechanism.json"
MOST_BYTES = 2**30
KINDS: dict[str, type[Number] | type[Category]] = {"number": Number, "category": Category}
PREDICTOR_ARRAYS = "reach", "slopes", "intercept", "features"
TREE_ARRAYS = "columns", "thresholds", "left", "leaves"
# Categories of other types, such as intervals or a mixture of types, are kept as text.
ARROW_TYPES = ("string", "boolean", "integer", "floating", "decimal", "date", "time", "empty")
DAMAGE = zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, RuntimeError, OSError, MemoryError
MISSHAPEN = ValueError, LookupError, TypeError, AttributeError, ArithmeticError


def save(mechanism: dict[str, Any], path: str | Path) -> None:
    """Write the fields of a `TableMechanism`."""
    encoder: RowEncoder = mechanism["_encoder"]
    header = {
        "format": FORMAT,
        "version": VERSION,
        "certified_balanced_accuracy": mechanism["certified_balanced_accuracy"],
        "distortion": mechanism["distortion"],
        "dither": encoder.dither,
        "people": mechanism["_people"],
        "inputs": mechanism["_inputs"],
        "private": asdict(mechanism["_classes"]),
        "columns": [
            {
                "kind": type(column).__name__.lower(),
                "objects": bool(examples.dtype == object),
                **asdict(column),
            }
            for column, examples in zip(encoder.schema.columns, encoder.schema.examples, strict=True)
        ],
    }
    arrays = {"prior": mechanism["_prior"], "law": mechanism["_law"], "codewords": encoder.codewords}
    if mechanism["_profile"]:
        arrays |= {f"profile/{name}": array for name, array in vars(mechanism["_profile"]).items()}
    for m, quantizer in enumerate(encoder.quantizers):
        arrays |= {f"quantizers/{m}/{name}": array for name, array in vars(quantizer).items()}
    if encoder.matrix is not None:
        arrays |= {f"matrix/{name}": getattr(encoder.matrix, name) for name in ("data", "indices", "indptr")}
    for role, predictor in (("task", encoder.task), ("posterior", encoder.posterior)):
        if predictor:
            arrays |= {f"{role}/{name}": getattr(predictor, name) for name in PREDICTOR_ARRAYS}
        if predictor and predictor.trees:
            arrays |= {f"{role}/trees/{name}": getattr(predictor.trees, name) for name in TREE_ARRAYS}
    with (
        replacing(path, owner_only=True) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr(HEADER, json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
        for j, examples in enumerate(encoder.schema.examples):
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
    """Read the fields of a `TableMechanism`."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _require(sum(member.file_size for member in archive.infolist()) <= MOST_BYTES)
                header = json.loads(archive.read(HEADER))
                _require(header["format"] == FORMAT)
                if (version := header["version"]) in (1, VERSION):
                    arrays = {
                        name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                        for name in archive.namelist()
                        if name.endswith(".npy")
                    }
                    if version == 1:
                        _migrate(header, arrays)
                    return _mechanism(header, _schema(archive, header["columns"]), arrays)
        except (*DAMAGE, *MISSHAPEN):
            raise ValueError(f"cannot read {path}: it is not a saved mechanism, or it is damaged") from None
    raise ValueError(
        f"cannot read {path}: it has format version {version!r}, and this gaussleak reads up to {VERSION}"
    )


def _migrate(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Turn version 1, a mixture of channels from cells to codewords, into version 2."""
    for column in header["columns"]:
        if "has_gaps" in column:
            column["has_missing"] = column.pop("has_gaps")
    combinations = [[code] for code in range(len(header["classes"]))]
    private = {"names": [header["private"]], "labels": [header["classes"]], "edges": [[]]}
    header |= {"private": private | {"combinations": combinations}, "people": 0, "dither": 0}
    shares, blocks = checks.distribution("shares", arrays["shares"]), []
    for m, share in enumerate(shares):
        arrays[f"quantizers/{m}/centres"] = arrays[f"channels/{m}/centres"]
        arrays[f"quantizers/{m}/potentials"] = arrays[f"channels/{m}/tolls"]
        arrays[f"quantizers/{m}/outputs"] = np.arange(len(arrays[f"channels/{m}/words"]))
        blocks.append(sparse.csr_array(share * arrays[f"channels/{m}/matrix"]))
    matrix = sparse.block_diag(blocks, format="csr")
    arrays |= {f"matrix/{name}": getattr(matrix, name) for name in ("data", "indices", "indptr")}
    arrays["codewords"] = np.concatenate([arrays[f"channels/{m}/words"] for m in range(len(shares))])


def _schema(archive: zipfile.ZipFile, described: list[dict[str, Any]]) -> Schema:
    columns, examples = [], []
    for j, column in enumerate(described):
        stored = pd.read_feather(io.BytesIO(archive.read(f"examples/{j}.arrow")))["value"]
        examples.append(stored.astype(object) if column.pop("objects") else stored)
        kind = KINDS[column.pop("kind")]
        _require(all(0 < column[name] < np.inf for name in {"weight", "scale", "spread"} & set(column)))
        columns.append(kind(**{name: _tuples(value) for name, value in column.items()}))
    return Schema(tuple(columns), tuple(examples))


def _mechanism(header: dict[str, Any], schema: Schema, arrays: dict[str, Any]) -> dict[str, Any]:
    classes = Classes(*(_tuples(header["private"][field.name]) for field in fields(Classes)))
    task, posterior = (_predictor(arrays, role) for role in ("task", "posterior"))
    count = sum(name.endswith("/potentials") for name in arrays)
    quantizers = [
        Quantizer(*(arrays[f"quantizers/{m}/{field.name}"] for field in fields(Quantizer)))
        for m in range(count)
    ]
    for quantizer in quantizers:
        checks.labels("outputs", quantizer.outputs, len(quantizer.centres), (len(quantizer.centres),))
        _require(quantizer.potentials.shape == (len(classes.texts), len(quantizer.centres)))
        _require(np.isfinite(quantizer.centres).all() and np.isfinite(quantizer.potentials.min(axis=1)).all())
    codewords, matrix = arrays["codewords"], None
    _require(np.array_equal(schema.values(schema.decode(codewords)), codewords, equal_nan=True))
    _require(np.isfinite(schema.points(codewords)).all())
    if "matrix/data" in arrays:
        sizes = [quantizer.potentials.size for quantizer in quantizers]
        parts = (
            checks.probability("odds", arrays["matrix/data"]),
            arrays["matrix/indices"],
            arrays["matrix/indptr"],
        )
        matrix = sparse.csr_array(parts, shape=(sum(sizes), len(codewords)))
        matrix.check_format()
        totals = np.split(matrix.sum(axis=1), np.cumsum(sizes)[:-1])
        _require(np.allclose([sum(map(np.min, totals)), sum(map(np.max, totals))], 1) and not posterior)
    else:
        _require(count == 1 and len(codewords) == quantizers[0].outputs.max() + 1)
    encoder = RowEncoder(
        schema,
        task,
        checks.nonnegative("dither", header["dither"]),
        posterior,
        tuple(quantizers),
        matrix,
        codewords,
    )
    # Arrays that do not fit together fail here, and not on someone's rows.
    encoder.probabilities(codewords[:1], np.zeros(1, np.intp))
    prior, law = checks.distribution("prior", arrays["prior"]), checks.distribution("law", arrays["law"], 2)
    _require(len(prior) == len(law) == len(classes))
    inputs = tuple(header.get("inputs", ()))
    _require(not inputs or {column.name for column in schema.columns} <= set(map(key, inputs)))
    return {
        "certified_balanced_accuracy": float(
            checks.probability("bound", header["certified_balanced_accuracy"])
        ),
        "distortion": float(checks.nonnegative("distortion", header["distortion"])),
        "_classes": classes,
        "_encoder": encoder,
        "_prior": arrays["prior"],
        "_law": arrays["law"],
        "_people": checks.count("people", header["people"], 1 if posterior else 0),
        "_profile": _profile(arrays, len(schema.columns)),
        "_inputs": inputs,
    }


def _profile(arrays: dict[str, Any], columns: int) -> Profile | None:
    if "profile/ranges" not in arrays:
        return None
    blank, unknown, ranges, most_blanks = (arrays[f"profile/{field.name}"] for field in fields(Profile))
    _require(checks.probability("shares", [blank, unknown]).shape == (2, columns))
    _require(ranges.shape == (4, columns))
    return Profile(blank, unknown, ranges.astype(float), int(most_blanks))


def _predictor(arrays: dict[str, Any], role: str) -> StackedPredictor | None:
    if f"{role}/slopes" not in arrays:
        return None
    reach, slopes, intercept, features = (
        checks.finite(name, arrays[f"{role}/{name}"]) for name in PREDICTOR_ARRAYS
    )
    trees = None
    if f"{role}/trees/leaves" in arrays:
        columns, thresholds, left, leaves = (arrays[f"{role}/trees/{name}"] for name in TREE_ARRAYS)
        _require(checks.finite("leaves", leaves).shape == (len(columns), LEAVES))
        trees = Trees(columns, thresholds, left, leaves, len(intercept) if len(intercept) > 2 else 1)
    return StackedPredictor(reach, slopes, intercept, features, trees)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _require(holds: object) -> None:
    if not holds:
        raise ValueError
