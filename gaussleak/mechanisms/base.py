"""The contract that every mechanism keeps, and the layer of exact measures on it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from gaussleak.inputs.arrays import Real, Seed
from gaussleak.models.base import Model
from gaussleak.models.measures import Measures


class Mechanism(ABC):
    """A rule that releases Z in place of X. Every mechanism is one, whether analytic, for a table or learned.

    Attributes
    ----------
    distortion : float
        The mean cost of a row's change: E(Z-X)², unless the mechanism states another cost.
    sees_label : bool
        Whether `privatize` needs the private label.

    Examples
    --------
    >>> import gaussleak as gl
    >>> import numpy as np
    >>> class Noise(gl.Mechanism):
    ...     distortion, sees_label = 1.0, False
    ...
    ...     def privatize(self, x, c=None, *, rng=None):
    ...         return np.random.default_rng(rng).normal(x, 1.0)
    >>> Noise().privatize(np.zeros(5)).shape
    (5,)
    """

    if TYPE_CHECKING:  # read-only, so that a field or a property may supply each

        @property
        def distortion(self) -> Real: ...

        @property
        def sees_label(self) -> bool: ...

    else:
        distortion: Real
        sees_label: bool

    @abstractmethod
    def privatize(self, x: Any, c: Any = None, *, rng: Seed = None) -> Any:
        """Release data.

        Parameters
        ----------
        x : array_like or table
            The rows to release.
        c : array_like, optional
            The private label of each row. It may be left out unless `sees_label`.
        rng : int or numpy.random.Generator, optional
            A seed, for experiments: anyone who knows it can take the noise off. The default is fresh entropy.

        Returns
        -------
        ndarray or table
            One released row for each row of `x`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> shift = gl.optimal_affine(gl.BinaryGaussian(0.5, 0, 2, 1), D=0.25)
        >>> x, c = shift.model.sample(1000, rng=0)
        >>> print(f"{((shift.privatize(x, c) - x) ** 2).mean():.2f}")
        0.25
        """


class ExactMechanism(Mechanism, Measures):
    """A mechanism whose release has a known law, `released`, and so has the four measures of a model.

    Examples
    --------
    >>> import gaussleak as gl
    >>> shift = gl.optimal_affine(gl.BinaryGaussian(0.5, 0, 2, 1), D=0.25)
    >>> round(shift.map_accuracy(), 4), shift.released
    (0.6915, BinaryGaussian(p=0.5, mu0=0.5, mu1=1.5, sigma=1))
    """

    @property
    @abstractmethod
    def released(self) -> Model:
        """The law of Z given C, as a model that can be sampled."""

    def map_accuracy(self) -> Real:
        return self.released.map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return self.released._sibson(alpha)
