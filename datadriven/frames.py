"""The coordinates that the networks work in. The data stay in double precision outside them."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from datadriven.training import squared_error

# Directions with less than this share of the largest variance are exact dependencies between the columns.
LEAST_VARIANCE = 1e-12


class Frame(nn.Module):
    """The data's own coordinates."""

    @property
    def varies(self) -> ArrayLike:
        """Which columns a step can move."""
        return True

    def costs(self, axes: int) -> Tensor:
        """The squared error of a unit step along each axis."""
        return torch.ones(axes, dtype=torch.float64)

    def squared_error(self, output: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The squared error of each row inside, in the data's units."""
        return squared_error(output, x, y)

    def inside(self, x: Tensor) -> Tensor:
        """The rows as the networks take them."""
        return x.float()

    def moved(self, x: Tensor, step: Tensor) -> Tensor:
        """The data after a step taken inside."""
        return x + step

    def outside(self, point: Tensor) -> Tensor:
        """A point inside, as data."""
        return point.double()


class Whitened(Frame):
    """Principal axes of unit variance, so that no offset, scale or correlation of the columns needs tuning.

    Constant columns and exact linear relations between columns have no axis, and the release keeps them.
    """

    def __init__(self, shape: tuple[int, ...], axes: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(shape, dtype=torch.float64))
        self.whiten, self.colour = (
            nn.Buffer(self.centre.new_zeros(axes, self.centre.numel())) for _ in range(2)
        )
        self.variances = nn.Buffer(self.centre.new_zeros(axes))

    @classmethod
    def of(cls, x: Tensor) -> "Whitened":
        centre = x.mean(0)
        varies = (x != x[0]).any(0).flatten()
        rows = (x - centre).reshape(len(x), -1)
        spread = rows.std(0) * varies
        inverse = (1 / spread).where(varies, 0)
        standard = rows * inverse
        variances, axes = torch.linalg.eigh(standard.T @ standard / len(x))
        kept = variances > LEAST_VARIANCE * variances[-1]
        roots, axes = variances[kept, None].sqrt(), axes.T[kept]
        # Turning the axes until they are at right angles in the data's units makes their squared errors add.
        turn = torch.linalg.svd(axes * roots * spread, full_matrices=False).U.T
        frame = cls(tuple(centre.shape), len(axes))
        frame.centre, frame.whiten, frame.colour = (
            centre,
            turn @ (axes / roots * inverse),
            turn @ (axes * roots * spread),
        )
        frame.variances = frame.colour.square().sum(1)
        return frame

    @property
    def varies(self) -> ArrayLike:
        return self.colour.any(0).numpy()

    def costs(self, axes: int) -> Tensor:
        return self.variances

    def squared_error(self, output: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return (output - x).square().double() @ self.variances.to(x.device)

    def inside(self, x: Tensor) -> Tensor:
        return ((x - self.centre).reshape(len(x), -1) @ self.whiten.T).float()

    def moved(self, x: Tensor, step: Tensor) -> Tensor:
        return x + (step.double() @ self.colour).view(len(step), *self.centre.shape)

    def outside(self, point: Tensor) -> Tensor:
        return self.moved(self.centre, point)
