"""The one `privatize` of all mechanisms for continuous models."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, plain
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.mechanisms.guard import continuous
from gaussleak.models.base import ContinuousModel


class ContinuousMechanism(ExactMechanism):
    """An exact mechanism for a `model` with a density. A subclass supplies only its `_move`."""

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

    def privatize(
        self, x: Any, c: Any = None, *, rng: Seed = None, guard: bool = True, allow_discrete: bool = False
    ) -> Real:
        """Release `x`, whose labels are `c`."""
        guard = checks.flag("guard", guard) and not checks.flag("allow_discrete", allow_discrete)
        checks.scalar("the mechanism's distortion", self.distortion)
        if c is None and self.sees_label:
            raise ValueError("c is needed, since this mechanism sees the label")
        rows, generator = self.model._rows(x), checks.generator(rng)
        labels = None if c is None else self.model._row_codes(c, x, len(rows))
        codes = labels if labels is not None and self.sees_label else np.zeros(len(rows), np.intp)
        z, moved = rows.copy(), self._moves(rows, codes)
        safe = continuous(rows, generator, allow_discrete=not guard, moved=self.sees_label and moved.any())
        moved &= self._moves(safe, codes)
        z[moved] = self._move(safe[moved], codes[moved], generator)
        if guard:
            z[moved] += self._dither * generator.standard_normal(z[moved].shape)
        return plain(z.reshape(np.shape(x)))
