"""A learned privatizer: releasing data with it, saving it and loading it."""

import copy
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from datadriven.coordinates import Coordinates, PrincipalAxes
from datadriven.networks import NetworkLayout
from datadriven.privatizers import BuiltIn, build
from datadriven.releases import Pipeline
from datadriven.samples import as_rows, check_length, column_names
from datadriven.storage import load_weights, save_weights
from datadriven.transport.module import LearnedTransport
from gaussleak.auditing import AuditReport
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Seed
from gaussleak.inputs.labels import class_codes
from gaussleak.mechanisms.base import Mechanism

# The prefix of the coordinates' weights, in memory and in a file.
HELD, STORED = "coordinates.", "frame."


@dataclass(frozen=True, eq=False, kw_only=True)
class Privatizer(Mechanism):
    """A mechanism learned from data, as `fit` and `load` return it.

    Its figures come from rows that took no part in training. One that was not measured is None.

    Attributes
    ----------
    name : str
        The built-in privatizer's name, or "own" for a module that was passed in.
    classes, shape, columns : tuple
        The labels, and the shape and any column names of a row of x.
    sees_label : bool
        Whether `privatize` needs the labels.
    budget : float
        The distortion that was allowed.
    distortion, distortion_error : float
        The mean distortion on the held-out rows, and its standard error.
    audit : gaussleak.AuditReport
        What fresh attackers read from the release of the held-out rows: a lower bound on the leak.
    adversary_accuracy : float
        The accuracy that training expects of its own adversary, before calibration. It is only a diagnostic.
    modules : torch.nn.Module
        The trained modules: `modules.privatizer` and `modules.decoder`.

    Examples
    --------
    >>> import datadriven, gaussleak as gl
    >>> x, c = gl.BinaryGaussian(0.5, -3, 3, 1).sample(1000, rng=0)
    >>> learned = datadriven.fit(x, c, budget=2, rng=0)
    >>> isinstance(learned, gl.Mechanism), learned.classes, learned.distortion <= 2
    (True, (0, 1), True)
    """

    name: str
    classes: tuple[Any, ...]
    shape: tuple[int, ...]
    columns: tuple[str, ...] = ()
    sees_label: bool = True
    budget: float | None = None
    distortion: Any = None
    distortion_error: float | None = None
    audit: AuditReport | None = None
    adversary_accuracy: float | None = None
    modules: Pipeline = field(repr=False)

    def __repr__(self) -> str:
        figures = {
            "budget": self.budget,
            "distortion": self.distortion,
            "audited_accuracy": self.audit and self.audit.accuracy,
            "adversary_accuracy": self.adversary_accuracy,
        }
        known = [f"{name}={value:.4g}" for name, value in figures.items() if value is not None]
        return f"Privatizer({', '.join([repr(self.name), *known])})"

    def privatize(
        self, x: ArrayLike, c: ArrayLike | None = None, *, rng: Seed = None, allow_discrete: bool = False
    ) -> FloatArray:
        """Release new rows.

        Parameters
        ----------
        x : array, table or tensor
            Rows of the shape and in the units of those given to `fit`. A flat array and a single column
            stand for each other.
        c : labels, optional
            Each row's label, among those seen in `fit`. They are not read unless `sees_label`.
        rng : int or numpy.random.Generator, optional
            A seed, for experiments only: whoever knows it can undo the random draws.
        allow_discrete : bool
            Accept whole numbers, coarsely rounded and heavily repeated values, whose label a move exposes.
            A privatizer whose decoder rebuilds the whole output always accepts them.

        Returns
        -------
        numpy.ndarray
            The release of each row.

        Examples
        --------
        >>> import datadriven, gaussleak as gl
        >>> model = gl.BinaryGaussian(0.5, -3, 3, 1)
        >>> learned = datadriven.fit(*model.sample(1000, rng=0), budget=2, rng=0)
        >>> learned.privatize(*model.sample(500)).shape
        (500,)
        """
        values, generator = as_rows("x", x), checks.generator(rng)
        if {(given := values.shape)[1:], self.shape} == {(), (1,)}:
            values = values.reshape(-1, *self.shape)
        if values.shape[1:] != self.shape:
            wanted = f"shape (rows, {', '.join(map(str, self.shape))})" if self.shape else "one number a row"
            raise ValueError(f"x must have {wanted}, as in fit, got shape {given}")
        if self.columns and column_names(x) not in ((), self.columns):
            raise ValueError(f"x must have the columns {list(self.columns)} in that order, as in fit")
        if self.sees_label and c is None:
            raise ValueError(
                "c is needed, since this privatizer sees the label; or fit with sees_label=False"
            )
        codes = class_codes(c, self.classes, rows=x) if self.sees_label else np.zeros(len(values), np.intp)
        check_length("c", codes, len(values))
        if not self.modules.rebuilds:
            values = self.modules.coordinates.guarded(values, generator, allow_discrete)
        released = self.modules(values, codes, generator)
        return released.reshape(given) if released.shape == values.shape else released

    def save(self, path: str | Path) -> None:
        """Write the privatizer as safetensors. It is learned from raw data, so only its owner can read it.

        Parameters
        ----------
        path : str or Path
            The file, which is written whole or not at all.

        Examples
        --------
        >>> import datadriven, gaussleak as gl
        >>> x, c = gl.BinaryGaussian(0.5, -3, 3, 1).sample(1000, rng=0)
        >>> datadriven.fit(x, c, budget=2, rng=0).save("privatizer.safetensors")
        """
        if not all(isinstance(label, str | int | float) for label in self.classes):
            raise ValueError("only a privatizer whose labels are words, numbers or booleans can be saved")
        header = {part.name: getattr(self, part.name) for part in fields(self) if part.repr}
        header |= {"audit": self.audit and asdict(self.audit), "rebuilds": self.modules.rebuilds}
        header["length"] = self.modules.length
        privatizer = self.modules.privatizer
        if isinstance(privatizer, BuiltIn):
            header["layout"] = asdict(privatizer.layout)
        elif self.name != "own":
            header["images"] = privatizer.settings
        save_weights(path, _renamed(self.modules.state_dict(), HELD, STORED), header)


def load(
    path: str | Path, *, privatizer: nn.Module | None = None, decoder: nn.Module | None = None
) -> Privatizer:
    """Read a privatizer that `Privatizer.save` or an image experiment wrote. Loading runs no stored code.

    Parameters
    ----------
    path : str or Path
        The file.
    privatizer, decoder : torch.nn.Module, optional
        If it was fitted with modules of your own, fresh ones of the same form.

    Returns
    -------
    Privatizer

    Examples
    --------
    >>> import datadriven, gaussleak as gl
    >>> x, c = gl.BinaryGaussian(0.5, -3, 3, 1).sample(1000, rng=0)
    >>> datadriven.fit(x, c, budget=2, rng=0).save("privatizer.safetensors")
    >>> datadriven.load("privatizer.safetensors").budget
    2.0
    """
    weights, header = load_weights(path)
    privatizer, decoder = copy.deepcopy((privatizer, decoder))
    if "images" in header:
        from datadriven.images.saved import restore

        weights, header, privatizer, decoder = restore(weights, header)
    if "rebuilds" not in header:
        raise ValueError(f"{path} was not written by Privatizer.save")
    if header["name"] == "transport":
        stored = {name: values for name, values in weights.items() if name.startswith("privatizer.")}
        privatizer = LearnedTransport(
            NetworkLayout(**header["layout"]), **_renamed(stored, "privatizer.", "")
        )
    elif "layout" in header:
        privatizer, its_decoder = build(header["name"], NetworkLayout(**header["layout"]), torch.Generator())
        decoder = decoder or its_decoder
    if privatizer is None:
        raise ValueError(f"{path} holds the weights of a module of your own: pass one as privatizer=")
    shape, axes = header["shape"], weights.get(STORED + "variances")
    coordinates = Coordinates(shape) if axes is None else PrincipalAxes(shape, len(axes))
    modules = Pipeline(privatizer, decoder, coordinates, header["rebuilds"], header.get("length"))
    try:
        modules.load_state_dict(_renamed(weights, STORED, HELD), assign=True)
    except RuntimeError as error:
        raise ValueError(f"privatizer and decoder must match the modules saved in {path}. {error}") from None
    if header.get("audit"):
        header["audit"] = AuditReport(**_with_tuples(header["audit"]))
    known = {part.name: header[part.name] for part in fields(Privatizer) if part.name in header}
    return Privatizer(**_with_tuples(known), modules=modules)


def _renamed(weights: dict[str, Tensor], old: str, new: str) -> dict[str, Tensor]:
    return {
        new + name[len(old) :] if name.startswith(old) else name: value for name, value in weights.items()
    }


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
