"""A learned privatizer: releasing data with it, saving it and loading it."""

import copy
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from datadriven.frames import Frame, Whitened
from datadriven.laws import as_law
from datadriven.networks import Layout
from datadriven.privatizers import BuiltIn, build
from datadriven.storage import load_weights, save_weights
from gaussleak.auditing import AuditReport
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.tables import encode_labels

CHUNK = 4096


class Release(nn.Module):
    """The trained modules, on the CPU, as a map from data to release.

    With `rebuilds` the release is the decoder's output, and otherwise it is Z. Calibration to the budget sets
    `share`; see `Law.restrained`.
    """

    def __init__(
        self, privatizer: nn.Module, decoder: nn.Module | None, frame: Frame, rebuilds: bool
    ) -> None:
        super().__init__()
        self.privatizer, self.decoder, self.frame = privatizer, decoder or nn.Identity(), frame
        self.rebuilds = rebuilds
        self.share = nn.Buffer(torch.ones((), dtype=torch.float64))
        self.cpu().eval()

    @torch.no_grad()
    def forward(self, x: FloatArray, c: IntArray, rng: np.random.Generator) -> FloatArray:
        chunks = zip(torch.tensor(x).split(CHUNK), torch.tensor(c).split(CHUNK), strict=True)
        z = torch.cat([self._chunk(*chunk, rng) for chunk in chunks]).numpy()
        if not np.isfinite(z).all():
            raise ValueError("the release is not finite: x lies too far from the data that it was fitted on")
        return z

    def _chunk(self, x: Tensor, c: Tensor, rng: np.random.Generator) -> Tensor:
        inside = self.frame.inside(x)
        z = as_law(self.privatizer(inside, c)).restrained(inside, float(self.share)).sample(inside, rng)
        if self.rebuilds:
            return self.frame.outside(self.decoder(z))
        if not isinstance(self.privatizer, BuiltIn):
            return z.double()
        return self.frame.moved(x, z - inside) + self.frame.dither * torch.from_numpy(
            rng.standard_normal(x.shape)
        )


@dataclass(frozen=True, eq=False)
class Privatizer:
    """What `fit` returns. Its figures come from rows that took no part in training."""

    #: The built-in privatizer's name, or "own" for a module that was passed in.
    name: str
    #: The labels, and the shape and any column names of a row of x.
    classes: tuple[Any, ...]
    shape: tuple[int, ...]
    columns: tuple[str, ...]
    budget: float
    #: The mean distortion on the held-out rows, and its standard error.
    distortion: float
    distortion_error: float
    #: What fresh attackers read from the release of the held-out rows: a lower bound on the leak.
    audit: AuditReport
    #: The training adversary's accuracy on held-out rows, before calibration. It is only a diagnostic.
    adversary_accuracy: float
    #: The trained torch modules: `modules.privatizer` and `modules.decoder`.
    modules: Release = field(repr=False)

    def __repr__(self) -> str:
        return (
            f"Privatizer({self.name!r}, budget={self.budget:.4g}, distortion={self.distortion:.4g}, "
            f"audited_accuracy={self.audit.accuracy:.3f}, adversary_accuracy={self.adversary_accuracy:.3f})"
        )

    def privatize(
        self, x: ArrayLike, c: ArrayLike, *, rng: Seed = None, allow_discrete: bool = False
    ) -> FloatArray:
        """Release the rows `x`, whose labels `c` are among those seen in `fit`.

        Unless a decoder rebuilds the whole output, whole numbers, coarsely rounded and heavily repeated
        values are refused, since a shift exposes their label; `allow_discrete=True` accepts that.
        """
        values, generator = as_rows("x", x), checks.generator(rng)
        if values.shape[1:] != self.shape:
            raise ValueError(f"x must hold rows of shape {self.shape}, as in fit, got shape {values.shape}")
        if self.columns and column_names(x) not in ((), self.columns):
            raise ValueError(f"x must have the columns {list(self.columns)} in that order, as in fit")
        codes, found = coded(c, len(values), least=1)
        places = {label: code for code, label in enumerate(self.classes)}
        codes = np.array([places.get(label, -1) for label in found])[codes]
        if codes.min() < 0:
            raise ValueError(f"c has a label that fit did not see, at index {codes.argmin()}")
        if not self.modules.rebuilds:
            values = self.modules.frame.guarded(values, generator, allow_discrete)
        return self.modules(values, codes, generator)

    def save(self, path: str | Path) -> None:
        """Write the privatizer as safetensors. It is learned from the raw data, so guard the file alike."""
        if not all(isinstance(label, str | int | float) for label in self.classes):
            raise ValueError("only a privatizer whose labels are words, numbers or booleans can be saved")
        header = {part.name: getattr(self, part.name) for part in fields(self) if part.repr}
        header |= {"audit": asdict(self.audit), "rebuilds": self.modules.rebuilds}
        if isinstance(self.modules.privatizer, BuiltIn):
            header["layout"] = asdict(self.modules.privatizer.layout)
        save_weights(path, self.modules.state_dict(), header)


def load(
    path: str | Path, *, privatizer: nn.Module | None = None, decoder: nn.Module | None = None
) -> Privatizer:
    """Read a saved privatizer. If it has modules of your own, pass fresh ones of the same form."""
    weights, header = load_weights(path)
    if "rebuilds" not in header:
        raise ValueError(f"{path} was not written by Privatizer.save")
    privatizer, decoder = copy.deepcopy((privatizer, decoder))
    if "layout" in header:
        privatizer, its_decoder = build(header["name"], Layout(**header.pop("layout")), torch.Generator())
        decoder = decoder or its_decoder
    if privatizer is None:
        raise ValueError(f"{path} holds the weights of a module of your own: pass one as privatizer=")
    shape, axes = header["shape"], weights.get("frame.variances")
    frame = Frame(shape) if axes is None else Whitened(shape, len(axes))
    modules = Release(privatizer, decoder, frame, header.pop("rebuilds"))
    try:
        modules.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"privatizer and decoder must match the modules saved in {path}. {error}") from None
    report = AuditReport(**_with_tuples(header.pop("audit")))
    return Privatizer(**_with_tuples(header), audit=report, modules=modules)


def as_rows(name: str, values: ArrayLike) -> FloatArray:
    """Finite numbers with rows on the first axis, laid out as torch needs them."""
    array = np.asarray(checks.finite(name, values))
    if not array.ndim or not array.size:
        raise ValueError(
            f"{name} must be a non-empty array with a row for each label, got shape {array.shape}"
        )
    return array.copy() if min(array.strides) < 0 else array


def coded(c: ArrayLike, rows: int, least: int) -> tuple[IntArray, tuple[Any, ...]]:
    """A code for each row's label, and the labels in the order of their codes."""
    labels = encode_labels(c, least=least)
    if len(labels.codes) != rows:
        raise ValueError(f"c must have one label for each of the {rows} rows of x, got {len(labels.codes)}")
    if labels.unlabelled:
        raise ValueError(f"c must label every row, but has no label at index {labels.codes.argmin()}")
    return labels.codes, labels.classes


def column_names(x: ArrayLike) -> tuple[str, ...]:
    return tuple(map(str, getattr(x, "columns", ())))


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
