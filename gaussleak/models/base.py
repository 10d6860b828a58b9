"""What all models share: classes, priors and sampling, and the record of a fit."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, as_array, freeze
from gaussleak.inputs.labels import class_codes, encode_labels
from gaussleak.models.measures import Measures


@dataclass(frozen=True)
class Fit:
    """The labels that a model was fitted to, and the number of rows that had each."""

    classes: tuple[Any, ...]
    sizes: tuple[int, ...]


class Model(Measures):
    """A joint law of the private label C and an observation.

    Attributes
    ----------
    priors : ndarray
        The probability of each class.
    classes : tuple
        The label of each class: those that `fit` was given, and otherwise 0, 1, 2 and so on.
    fitted : Fit or None
        The `classes` and `sizes` of the rows behind a fitted model.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.BinaryGaussian.fit([1.0, 2.0, 4.0, 5.0], ["no", "no", "yes", "yes"])
    >>> model.classes, model.priors
    (('no', 'yes'), array([0.5, 0.5]))
    """

    fitted: Fit | None = None

    if TYPE_CHECKING:  # read-only, so that a field or a property may supply it

        @property
        def priors(self) -> Real: ...

    @property
    def classes(self) -> tuple[Any, ...]:
        """The label of each class."""
        return self.fitted.classes if self.fitted else tuple(range(len(self.priors)))

    @abstractmethod
    def sample(self, n: int, *, rng: Seed = None) -> tuple[Any, Any]:
        """Draw observations and their labels.

        Parameters
        ----------
        n : int
            The number of rows.
        rng : int or numpy.random.Generator, optional
            A seed. The default is fresh entropy.

        Returns
        -------
        x : ndarray
            The observations, with the rows along the first axis.
        c : ndarray
            Their labels, which are among `classes`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> x, c = gl.BinaryGaussian(0.5, -3, 3, 1).sample(1000, rng=0)
        >>> print(x.shape, round(x[c == 1].mean()))
        (1000,) 3
        """

    def _labels(self, codes: IntArray) -> np.ndarray:
        """The labels that the codes stand for."""
        if self.fitted is None:
            return codes
        uniform = len(set(map(type, self.classes))) == 1 and np.isscalar(self.classes[0])
        return (np.array(self.classes) if uniform else np.fromiter(self.classes, object))[codes]

    def _codes(self, c: Any, rows: Any = None) -> IntArray:
        """The class of each label. An unfitted model also takes a full set of any labels, sorted."""
        if self.fitted is None:
            labels = encode_labels(c, least=0, rows=rows)
            if len(labels.classes) == len(self.priors) and not labels.unlabelled:
                return labels.codes
        return class_codes(c, self.classes, rows=rows)

    def _with_fit(self, fitted: Fit | None) -> Self:
        """Record the fit on a model that has just been made."""
        freeze(self, fitted=fitted)
        return self

    def _unpacked(self, prior: Real, *others: Real) -> Iterator[Real]:
        """The parameters for `*model`. The first carries a fitted model along, for `unpacked_from`."""
        if self.fitted:
            prior = prior.view(_FittedPriors) if np.ndim(prior) else _FittedPrior(prior)
            prior.model = self
        return iter((prior, *others))


class _FittedPrior(float):
    model: Model


class _FittedPriors(np.ndarray):
    model: Model

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def unpacked_from(parameters: list[Any]) -> Any:
    """The fitted model that `*` unpacked into just these parameters, or None."""
    model: Any = getattr(parameters[0], "model", None)
    if isinstance(model, Model) and all(map(np.array_equal, model, parameters)):  # type: ignore[call-overload]
        return model
    return None


class ContinuousModel(Model):
    """A model with a density, whose rows can be turned into independent standard normal scores and back."""

    # () for a model on the line, and (columns,) otherwise.
    _row_shape: tuple[int, ...] = ()

    @abstractmethod
    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        """The scores of rows of the given classes. On the line they are Φ⁻¹(F_c(x)), perhaps infinite."""

    @abstractmethod
    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        """The inverse of `_scores`."""

    def _rows(self, x: Any) -> FloatArray:
        """`x` as finite floats, with one row along the first axis. On the line, each entry is a row."""
        values = np.asarray(checks.finite("x", x))
        if not self._row_shape:
            return values.ravel()
        if values.shape[1:] != self._row_shape:
            raise ValueError(f"x must have shape (rows, {self._row_shape[0]}), got {values.shape}")
        return values

    def _row_codes(self, c: Any, x: Any, rows: int) -> IntArray:
        """The class of each of the rows of `x`. On the line, `c` may have any shape that `x` has."""
        if not self._row_shape and np.ndim(x) != 1 and np.shape(c) == np.shape(x) != (rows, 1):
            c = as_array(c).ravel()
        codes = self._codes(c, x)
        if len(codes) != rows:
            raise ValueError(f"c must have one label for each of the {rows} rows of x, got {len(codes)}")
        return codes


def rows_to_fit(x: Any, c: Any, ndim: int, classes: int | None = None) -> tuple[FloatArray, IntArray, Fit]:
    """The checked arguments of a model's `fit`: the rows, their class codes, and the record of the fit."""
    rows = np.asarray(checks.finite("x", x))
    rows = checks.dimensions("x", rows[:, 0] if ndim == 1 and rows.shape[1:] == (1,) else rows, ndim)
    labels = encode_labels(c, least=classes or 1, rows=x)
    if len(labels.codes) != len(rows):
        raise ValueError(
            f"c must have one label for each of the {len(rows)} rows of x, got {len(labels.codes)}"
        )
    if labels.unlabelled:
        raise ValueError(f"c must have a label in every row, but has none at index {np.argmin(labels.codes)}")
    if classes and len(labels.classes) != classes:
        raise ValueError(f"c must have {classes} different labels, got {len(labels.classes)}")
    return rows, labels.codes, Fit(labels.classes, tuple(labels.counts.tolist()))
