"""The coordinates that the networks work in. The data stay in double precision outside them."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.training import squared_error
from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms import guard

# Directions with less than this share of the largest variance are exact dependencies between the columns.
LEAST_VARIANCE = 1e-12


class Frame(nn.Module):
    """The data's own coordinates, for rows of the given shape."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.spread: Tensor = nn.Buffer(torch.zeros(math.prod(shape), dtype=torch.float64))
        # The noise that covers a step's trace in the last bits of each column.
        self.dither: Tensor = nn.Buffer(torch.zeros(shape, dtype=torch.float64))

    @classmethod
    def of(cls, x: Tensor) -> "Frame":
        frame, varies = Frame(x.shape[1:]), (x != x[0]).any(0)
        if not varies.any():
            raise ValueError("x must vary, but its rows are all the same")
        if not 1e-100 < x.abs().max() < 1e100:
            raise ValueError("x must have its largest size between 1e-100 and 1e100; rescale it")
        frame.spread = (x.std(0) * varies).flatten()
        frame.dither = guard.last_bits(x.abs().amax(0), x.std(0)) * varies
        return frame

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

    Constant columns and exact linear relations between columns have no axis, so no step breaks them.
    """

    def __init__(self, shape: Sequence[int], axes: int) -> None:
        super().__init__(shape)
        self.centre: Tensor = nn.Buffer(torch.zeros_like(self.dither))
        self.whiten: Tensor = nn.Buffer(self.spread.new_zeros(axes, len(self.spread)))
        self.colour: Tensor = nn.Buffer(torch.zeros_like(self.whiten))
        self.variances: Tensor = nn.Buffer(self.spread.new_zeros(axes))

    @classmethod
    def of(cls, x: Tensor) -> "Whitened":
        plain, centre = Frame.of(x), x.mean(0)
        inverse = (1 / plain.spread).where(plain.spread > 0, 0)
        standard = (x - centre).reshape(len(x), -1) * inverse
        variances, axes = torch.linalg.eigh(standard.T @ standard / len(x))
        kept = variances > LEAST_VARIANCE * variances[-1]
        roots, axes = variances[kept, None].sqrt(), axes.T[kept]
        # Turning the axes until they are at right angles in the data's units makes their squared errors add.
        turn = torch.linalg.svd(axes * roots * plain.spread, full_matrices=False).U.T
        frame = cls(centre.shape, len(axes))
        frame.spread, frame.dither, frame.centre = plain.spread, plain.dither, centre
        frame.whiten, frame.colour = turn @ (axes / roots * inverse), turn @ (axes * roots * plain.spread)
        frame.variances = frame.colour.square().sum(1)
        return frame

    def _movable(self) -> np.ndarray:
        return self.spread.numpy() > 0

    def costs(self) -> Tensor:
        return self.variances

    def squared_error(self, output: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return (output - x).square().double() @ self.variances.to(x.device)

    def inside(self, x: Tensor) -> Tensor:
        return ((x - self.centre).reshape(len(x), -1) @ self.whiten.T).float()

    def moved(self, x: Tensor, step: Tensor) -> Tensor:
        return x + (step.double() @ self.colour).view(len(step), *self.centre.shape)

    def outside(self, point: Tensor) -> Tensor:
        return self.moved(self.centre, point)
