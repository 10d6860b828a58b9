"""What all models share: classes, priors and sampling, and the record of a fit."""

from __future__ import annotations

import math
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
    """The labels that a model was fitted to, the rows with each, and whether they share a spread."""

    classes: tuple[Any, ...]
    sizes: tuple[int, ...]
    pooled: bool

    @property
    def freedom(self) -> IntArray:
        """The degrees of freedom behind each class's spread."""
        each = np.array(self.sizes) - 1
        return np.full_like(each, each.sum()) if self.pooled else each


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
    # The labels, unless they are just 0, 1, 2 and so on.
    _classes: tuple[Any, ...] | None = None

    if TYPE_CHECKING:  # read-only, so that a field or a property may supply it

        @property
        def priors(self) -> Real: ...

    @property
    def classes(self) -> tuple[Any, ...]:
        """The label of each class."""
        return self._classes or tuple(range(len(self.priors)))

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

    @property
    def _numbered(self) -> bool:
        """Whether the classes have no labels of their own."""
        return self._classes is None and self.classes == tuple(range(len(self.priors)))

    def _labels(self, codes: IntArray) -> np.ndarray:
        """The labels that the codes stand for."""
        if self._numbered:
            return codes
        uniform = len(set(map(type, self.classes))) == 1 and np.isscalar(self.classes[0])
        return (np.array(self.classes) if uniform else np.fromiter(self.classes, object))[codes]

    def _codes(self, c: Any, rows: Any = None) -> IntArray:
        """The class of each label. An unfitted model also takes a full set of any labels, sorted."""
        if self._numbered:
            labels = encode_labels(c, least=0, rows=rows)
            if len(labels.classes) == len(self.priors) and not labels.unlabelled:
                return labels.codes
        return class_codes(c, self.classes, rows=rows)

    def _with_fit(self, fitted: Fit | None) -> Self:
        """Record the fit on a model that has just been made."""
        freeze(self, fitted=fitted, _classes=fitted and fitted.classes)
        return self

    def _with_classes(self, other: Model) -> Self:
        """Give a model that has just been made the labels of another."""
        freeze(self, _classes=other._classes)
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
    """A model with a density, whose rows can be turned into standard normal scores and back."""

    # () for a model on the line, and (columns,) otherwise.
    _row_shape: tuple[int, ...] = ()
    # Whether the rows of a fit were too few to estimate every direction's variance.
    _underdetermined: bool = False
    # The widest blur that is applied in any case, as a share of the spread.
    _widest_blur = 0.3

    @abstractmethod
    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        """Φ⁻¹(F_c(x)) for each column of rows of the given classes. It is infinite where x cannot be."""

    @abstractmethod
    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        """The inverse of `_scores`."""

    @property
    def _plain(self) -> ContinuousModel:
        """A fitted model as the plain estimates give it, with no shrinkage."""
        return self

    @property
    def _spreads(self) -> FloatArray:
        """Each column's typical spread within a class."""
        codes = np.arange(len(self.priors))
        high, low = (self._values(np.full(len(codes), score), codes) for score in (1.0, -1.0))
        return np.array([math.hypot(*np.sqrt(self.priors) * (high - low) / 2)])

    def _blurred(
        self, x: FloatArray, codes: IntArray, shares: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Add noise of these shares of the spread, and draw the rows in so that each class keeps its law."""
        scores = np.sqrt(1 - shares**2) * self._scores(x, codes)
        return self._values(scores + shares * rng.standard_normal(len(x)), codes)

    def _rows(self, x: Any) -> FloatArray:
        """`x` as finite floats, with one row along the first axis. On the line, each entry is a row."""
        values = np.asarray(checks.finite("x", x))
        if not self._row_shape:
            return values.ravel()
        if values.shape[1:] != self._row_shape:
            raise ValueError(f"x must have shape (rows, {self._row_shape[0]}), got {values.shape}")
        return values

    def _row_codes(self, c: Any, x: Any, shape: tuple[int, ...]) -> IntArray:
        """The class of each row of `x`, which has this shape. On the line, `c` may have that shape too."""
        rows = shape[0] if self._row_shape else math.prod(shape)
        if not self._row_shape and shape not in ((rows,), (rows, 1)) and np.shape(c) == shape:
            c = as_array(c).ravel()
        codes = self._codes(c, x)
        if len(codes) != rows:
            raise ValueError(f"c must have one label for each of the {rows} rows of x, got {len(codes)}")
        return codes


def rows_to_fit(x: Any, c: Any, *, ndim: int, pooled: bool) -> tuple[FloatArray, IntArray, Fit]:
    """The checked arguments of a model's `fit`: the rows, their class codes, and the record of the fit.

    A `pooled` model has just two classes, with one spread.
    """
    rows = np.asarray(checks.finite("x", x))
    rows = checks.dimensions("x", rows[:, 0] if ndim == 1 and rows.shape[1:] == (1,) else rows, ndim)
    labels = encode_labels(c, least=2 if pooled else 1, rows=x)
    if len(labels.codes) != len(rows):
        raise ValueError(
            f"c must have one label for each of the {len(rows)} rows of x, got {len(labels.codes)}"
        )
    if labels.unlabelled:
        raise ValueError(f"c must have a label in every row, but has none at index {np.argmin(labels.codes)}")
    if pooled and len(labels.classes) != 2:
        raise ValueError(f"c must have 2 different labels, got {len(labels.classes)}")
    return rows, labels.codes, Fit(labels.classes, tuple(labels.counts.tolist()), pooled)
