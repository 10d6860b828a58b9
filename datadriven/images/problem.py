"""What an image privatizer is asked to do, and the law of its release."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from datadriven.coordinates import PrincipalAxes
from datadriven.games import Rows, squared_error, task_loss
from datadriven.laws import Law

MOST_COMPONENTS, MOST_PCA_ROWS = 100, 20_000
# Principal components are scaled to give a whole image this variance, so that settings suit any data.
VARIANCE = 50


class Decoded(NamedTuple):
    """What is read from a code: an image, logits of the public label, or both."""

    image: Tensor | None = None
    logits: Tensor | None = None


@dataclass(frozen=True)
class CodeLaw(Law):
    """The law of a release that comes from a random code Z. By default the code is the image itself.

    The release is Z if the public label is read from it, and otherwise the decoded image.
    """

    mean: Tensor = field(init=False, repr=False)
    code: Callable[[np.random.Generator], Tensor] = field(kw_only=True)
    decode: Callable[[Tensor], Decoded] = field(kw_only=True, default=Decoded)

    def sample(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        code = self.code(rng)
        image, logits = self.decode(code)
        return code if image is None or logits is not None else image

    def or_untouched(self, x: Tensor, c: Tensor, log_odds: Tensor, classes: int) -> "CodeLaw":
        """This law at the given odds, and otherwise the image as it is.

        The code of an untouched image is its label, which is the most that the image can give away.
        """

        def code(rng: np.random.Generator) -> Tensor:
            z, moved = self.code(rng), (torch.from_numpy(rng.logistic(size=len(x))) < log_odds)[:, None]
            return torch.cat([z * moved, one_hot(c, classes) * ~moved], 1)

        def decode(z: Tensor) -> Decoded:
            image = self.decode(z[:, :-classes]).image
            assert image is not None
            return Decoded(x.where(z[:, -classes:].any(1)[:, None, None], image))

        return CodeLaw(code=code, decode=decode)


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    """Noise for a release comes from NumPy, since torch's seeds are few enough to try them all."""
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def categorical(rng: np.random.Generator, logits: Tensor) -> Tensor:
    """One index for each row of logits."""
    cumulative = logits.softmax(1).cumsum(1)[:, :-1]
    return (cumulative <= torch.from_numpy(rng.random((len(logits), 1), np.float32))).sum(1)


@dataclass(frozen=True)
class Problem:
    """The sizes of the data, and what the budget limits: "reconstruction", "task" or "both".

    `variance` is the squared error of replacing every image by the mean image. The hidden layers of
    Xiao & Khisti's networks are `narrower` times as narrow as printed.
    """

    height: int
    width: int
    classes: int
    public_classes: int
    variance: float
    variant: str
    rows: int = 0
    narrower: int = 1

    @classmethod
    def of(cls, training: Rows, variant: str, narrower: int = 1) -> "Problem":
        (rows, height, width), variance = training.x.shape, float(training.x.var(0).sum())
        classes, public_classes = int(training.c.max()) + 1, int(training.y.max()) + 1
        return cls(height, width, classes, public_classes, variance, variant, rows, narrower)

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def components(self) -> int:
        return min(MOST_COMPONENTS, self.pixels)

    @property
    def unit(self) -> float:
        """The length of a unit step in a principal component."""
        return math.sqrt(self.variance / VARIANCE)

    def widths(self, *printed: int) -> list[int]:
        return [width // self.narrower for width in printed]

    def axes(self, x: Tensor | None = None) -> PrincipalAxes:
        """The leading principal axes of the images `x`, in steps of `unit`. Without images they are zero."""
        axes = PrincipalAxes((self.height, self.width), self.components)
        if x is not None:
            found = PrincipalAxes.of(x[:MOST_PCA_ROWS], most=self.components)
            directions = found.colour / found.variances.sqrt()[:, None]
            axes.centre, directions = (
                found.centre,
                pad(directions, (0, 0, 0, self.components - len(directions))),
            )
            axes.whiten, axes.colour = directions / self.unit, directions * self.unit
        return axes

    def distortion(self, decoded: Decoded, x: Tensor, y: Tensor) -> Tensor:
        """Each row's squared error (70), its public cross-entropy, or the latter plus error/variance."""
        cost = x.new_zeros(len(x))
        if decoded.image is not None:
            cost = squared_error(decoded.image, x, y) / (self.variance if self.variant == "both" else 1)
        return cost if decoded.logits is None else cost + task_loss(decoded.logits, x, y)
