"""The coordinates that privatizers work in. The data stay in double precision outside them."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.games import squared_error
from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms import guard

# Directions with less than this share of the largest variance are exact dependencies between the columns.
LEAST_VARIANCE = 1e-12
QUANTILE_ROWS = 1000


class Coordinates(nn.Module):
    """The data's own coordinates, for rows of the given shape."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.spread: Tensor = nn.Buffer(torch.zeros(math.prod(shape), dtype=torch.float64))
        # The noise that covers a step's trace in the last bits of each column.
        self.dither: Tensor = nn.Buffer(torch.zeros(shape, dtype=torch.float64))

    @classmethod
    def of(cls, x: Tensor) -> "Coordinates":
        plain, varies = Coordinates(x.shape[1:]), (x != x[0]).any(0)
        if not varies.any():
            raise ValueError("x must vary, but its rows are all the same")
        if not 1e-100 < x.abs().max() < 1e100:
            raise ValueError("x must have its largest size between 1e-100 and 1e100; rescale it")
        spread = x.std(0) * varies
        # The spread sets the guard's blur, which a few outliers must not widen.
        low, high = torch.from_numpy(np.quantile(x[:QUANTILE_ROWS].numpy(), [0.1, 0.9], axis=0))
        plain.spread = spread.minimum(high - low).where(high > low, spread).flatten()
        plain.dither = guard.last_bits(x.abs().amax(0), spread) * varies
        return plain

    def guarded(self, x: FloatArray, rng: np.random.Generator, allow_discrete: bool) -> FloatArray:
        """The rows in a state that is safe to move by label."""
        return guard.continuous(
            x, rng, allow_discrete=allow_discrete, moved=self._movable(), spread=self.spread.numpy()
        )

    def _movable(self) -> np.ndarray:
        return np.ones(len(self.spread), bool)

    def costs(self) -> Tensor:
        """The squared error of a unit step along each axis."""
        return torch.ones_like(self.spread)

    def squared_error(self, output: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The squared error of each row inside, in the data's units."""
        return squared_error(output, x, y)

    def inside(self, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """The rows as a privatizer takes them, by default in torch's default precision."""
        return x.to(dtype or torch.get_default_dtype())

    def moved(self, x: Tensor, step: Tensor) -> Tensor:
        """The data after a step taken inside."""
        return x + step

    def outside(self, point: Tensor) -> Tensor:
        """A point inside, as data."""
        return point.double()


class PrincipalAxes(Coordinates):
    """Principal axes of unit variance, so that no offset, scale or correlation of the columns needs tuning.

    Constant columns and exact linear relations between columns have no axis, so no step breaks them.
    """

    def __init__(self, shape: Sequence[int], axes: int) -> None:
        super().__init__(shape)
        self.centre: Tensor = nn.Buffer(torch.zeros_like(self.dither))
        self.whiten: Tensor = nn.Buffer(self.spread.new_zeros(axes, len(self.spread)))
        self.colour: Tensor = nn.Buffer(torch.zeros_like(self.whiten))
        self.variances: Tensor = nn.Buffer(self.spread.new_zeros(axes))

    @classmethod
    def of(cls, x: Tensor, most: int | None = None) -> "PrincipalAxes":
        """All the axes of the rows `x`, or the `most` leading ones, from the largest variance down."""
        x = x.double()
        plain, centre = Coordinates.of(x), x.mean(0)
        # To keep every axis of columns that differ widely in size, they are first brought to one size.
        scale = plain.spread.sign() * (x.std(0).flatten() if most is None else 1)
        inverse = (1 / scale).where(scale > 0, 0)
        variances, axes = _spectrum((x - centre).reshape(len(x), -1) * inverse)
        kept = variances[:most] > LEAST_VARIANCE * variances[0]
        roots, axes = variances[:most][kept, None].sqrt(), axes[:most][kept]
        # Turning the axes until they are at right angles in the data's units makes their squared errors add.
        turn = torch.linalg.svd(axes * roots * scale, full_matrices=False).U.T
        result = cls(centre.shape, len(axes))
        result.spread, result.dither, result.centre = plain.spread, plain.dither, centre
        result.whiten, result.colour = turn @ (axes / roots * inverse), turn @ (axes * roots * scale)
        result.variances = result.colour.square().sum(1)
        return result

    def _movable(self) -> np.ndarray:
        return self.spread.numpy() > 0

    def costs(self) -> Tensor:
        return self.variances

    def squared_error(self, output: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return (output - x).square().double() @ self.variances.to(x.device)

    def inside(self, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        return super().inside((x - self.centre).reshape(len(x), -1) @ self.whiten.T, dtype)

    def moved(self, x: Tensor, step: Tensor) -> Tensor:
        return x + (step.double() @ self.colour).view(len(step), *self.centre.shape)

    def outside(self, point: Tensor) -> Tensor:
        return self.moved(self.centre, point)


def _spectrum(centred: Tensor) -> tuple[Tensor, Tensor]:
    """The covariance's eigenvalues, from the largest down, and its eigenvectors as rows."""
    rows, columns = centred.shape
    if rows < columns:
        _, singular, axes = torch.linalg.svd(centred, full_matrices=False)
        return singular.square() / rows, axes
    variances, axes = torch.linalg.eigh(centred.T @ centred / rows)
    return variances.flip(0), axes.T.flip(0)
