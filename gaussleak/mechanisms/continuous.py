"""The one `privatize` of all mechanisms for continuous models."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, plain
from gaussleak.mechanisms.allowance import DistanceBound
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.mechanisms.guard import blur_shares, check_batch, check_size
from gaussleak.models.base import ContinuousModel
from gaussleak.models.measures import Measures

# Without a move by class, only a grid that is coarse beside this share of the spread matters.
COARSE = 1e-2


class ContinuousMechanism(ExactMechanism):
    """An exact mechanism for a model with a density, whose `privatize` checks the data against that model.

    The measures are exact for a stated model. For a model from `fit`, they are upper bounds at about 95%
    confidence that allow for the error of the fit, and `released` has the figures without that allowance.

    Attributes
    ----------
    model : Model
        The law of X given C.

    Examples
    --------
    >>> import gaussleak as gl
    >>> x, c = gl.BinaryGaussian(0.5, 0, 2, 1).sample(5000, rng=0)
    >>> mechanism = gl.optimal_affine(gl.BinaryGaussian.fit(x, c), D=0.5)
    >>> print(f"{mechanism.released.map_accuracy():.2f}, at most {mechanism.map_accuracy():.2f}")
    0.61, at most 0.62
    """

    if TYPE_CHECKING:  # read-only, so that a field or a property may supply it

        @property
        def model(self) -> ContinuousModel: ...

    @abstractmethod
    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        """The release of checked rows. The codes are all 0 if the mechanism does not see the label."""

    def _moves(self, x: FloatArray, codes: IntArray) -> np.ndarray:
        """Which rows go to `_move`. The others are released as they are."""
        return np.full(len(x), self.distortion > 0)

    @property
    def _dither(self) -> Real:
        """The standard deviation of noise that hides a move's trace in the last bits of a float."""
        return 0.0

    @property
    def _reach(self) -> Real:
        """How far each column moves by class, at most."""
        return math.inf

    def _bound(self) -> Measures:
        """The measures that allow for the error of a fitted model."""
        return DistanceBound(self.model, self.released)

    def map_accuracy(self) -> Real:
        return (self._bound() if self.model.fitted else self.released).map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return (self._bound() if self.model.fitted else self.released)._sibson(alpha)

    def privatize(
        self, x: Any, c: Any = None, *, rng: Seed = None, guard: bool = True, allow_discrete: bool = False
    ) -> Real:
        """Release data that follow the model.

        The batch is first tested against the model. Whatever is moved by its label is then blurred, so that
        no rounding can name the class. The blur leaves each class's law, and so the leakage, as it was. It
        adds at most 1% to the distortion: as much as 1.5 more rows would, and 0.1% with several columns.

        Parameters
        ----------
        x : array_like
            At least 200 values, or for a model with several columns, rows of shape (rows, columns).
        c : array_like, optional
            The label of each row, among `model.classes`. A model that was not fitted also takes any other
            labels, in sorted order. They may be left out unless `sees_label`.
        rng : int or numpy.random.Generator, optional
            A seed, for experiments: anyone who knows it can take the noise off. The default is fresh entropy.
        guard : bool, default True
            False applies the plain mechanism, with no test and no blur, for simulations.
        allow_discrete : bool, default False
            True is the same as `guard=False`.

        Returns
        -------
        ndarray
            The released values, in the shape of `x`.

        Raises
        ------
        ValueError
            If the batch is too small to judge or does not follow the model. A batch that the model drew fails
            the tests less than once in a million.

        Examples
        --------
        >>> import gaussleak as gl
        >>> shift = gl.optimal_affine(gl.BinaryGaussian(0.5, 163, 176, 7), D=25)
        >>> x, c = shift.model.sample(1000, rng=0)
        >>> shift.privatize(x, c).shape
        (1000,)
        >>> shift.privatize(x / 100, c)
        Traceback (most recent call last):
        ValueError: The data do not follow the model, ...
        >>> shift.privatize([160, 180], [0, 1], guard=False)
        array([165., 175.])
        """
        guard = checks.flag("guard", guard) and not checks.flag("allow_discrete", allow_discrete)
        checks.scalar("the mechanism's distortion", self.distortion)
        if c is None and self.sees_label:
            raise ValueError("c is needed, since this mechanism sees the label")
        given = np.asarray(checks.finite("x", x))
        rows, generator = self.model._rows(given), checks.generator(rng)
        labels = None if c is None else self.model._row_codes(c, x, given.shape)
        codes = labels if labels is not None and self.sees_label else np.zeros(len(rows), np.intp)
        shares = self._checked(rows, labels, generator) if guard and len(rows) else np.zeros(1)

        moved = self._moves(rows, codes)
        chosen = slice(None) if moved.all() else np.flatnonzero(moved)
        values, codes = rows[chosen], codes[chosen]
        if shares.any():
            blurred = self.model._blurred(values, codes, shares, generator)
            # As in Metropolis's method, undoing the few steps that leave the moving part keeps the law.
            left = ~self._moves(blurred, codes)
            blurred[left] = values[left]
            values = blurred
        z = rows.copy()
        z[chosen] = self._move(values, codes, generator)
        if guard and self.sees_label and np.any(dither := self._dither):
            z[chosen] += dither * generator.standard_normal(values.shape)
        return plain(z.reshape(given.shape))

    def _checked(self, rows: FloatArray, labels: IntArray | None, rng: np.random.Generator) -> FloatArray:
        """Refuse a batch that the figures do not describe, and give the blur for one that they do."""
        spreads = self.model._spreads
        check_size(rows, spreads)
        scales, shares = np.full(len(spreads), COARSE), np.zeros(len(spreads))
        if labels is not None and self.sees_label and self.distortion > 0:
            scales, shares = blur_shares(self.model, self._reach, self.distortion, labels)
        check_batch(self.model, rows, labels, scales, rng)
        return shares
