"""Weights on disk: safetensors with a versioned JSON header. Loading runs no code."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from gaussleak.files import replacing

# Format 2 added transports, and privatizers that do not see the label.
VERSION, READABLE = "2", ("1", "2")


def save_weights(path: str | Path, weights: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    """Write a state dict and a header of JSON values, whole or not at all, for its owner alone."""
    tensors = {name: value.detach().cpu().contiguous().clone() for name, value in weights.items()}
    text = json.dumps(header)
    metadata = {"datadriven": VERSION, "header": text, "sha256": _digest(tensors, text)}
    with replacing(path, owner_only=True) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, metadata))


def load_weights(path: str | Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The state dict, on the CPU, and the header. A damaged or foreign file raises ValueError."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path} is not a file")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a saved privatizer: {error}") from None
    if "datadriven" not in metadata:
        raise ValueError(f"{path} is not a saved privatizer")
    if metadata["datadriven"] not in READABLE:
        raise ValueError(f"{path} has format {metadata['datadriven']!r}; this release reads 1 and 2")
    if metadata.get("sha256") != _digest(tensors, metadata.get("header", "")):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    return tensors, json.loads(metadata["header"])


def _digest(tensors: dict[str, Tensor], header: str) -> str:
    digest = hashlib.sha256(header.encode())
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {[*value.shape]}".encode())
        digest.update(value.double().numpy().tobytes())
    return digest.hexdigest()
