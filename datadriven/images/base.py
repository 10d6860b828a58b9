"""What every image privatizer shares: its task, its output, and the measure of its distortion."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from datadriven.images.data import Split
from datadriven.recipes import Recipe
from datadriven.training import squared_error, task_loss
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed

BLOCK = 500


class Output(NamedTuple):
    """A latent code Z, the image rebuilt from it and logits of the public label, where a model has them."""

    code: Tensor | None = None
    image: Tensor | None = None
    logits: Tensor | None = None

    @property
    def released(self) -> Tensor:
        """Z if the public task is read from it, and otherwise the image."""
        released = self.image if self.logits is None else self.code
        assert released is not None
        return released


Releaser = Callable[[Tensor, Tensor, np.random.Generator], Output]


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    """Noise for a release comes from NumPy, since torch's seeds are few enough to try them all."""
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


@dataclass(frozen=True)
class Problem:
    """The size of the data, and what the budget limits: "reconstruction", "task" or "both"."""

    height: int
    width: int
    classes: int
    public_classes: int
    variance: float
    variant: str

    @classmethod
    def of(cls, data: Split, variant: str) -> "Problem":
        (_, height, width), c, y = data.fit.x.shape, data.fit.c, data.fit.y
        return cls(height, width, int(c.max()) + 1, int(y.max()) + 1, data.variance, variant)

    @property
    def pixels(self) -> int:
        return self.height * self.width

    def distortion(self, output: Output, x: Tensor, y: Tensor) -> Tensor:
        """Each row's squared error (70), its public cross-entropy, or the latter plus error/variance."""
        cost = x.new_zeros(len(x))
        if output.image is not None:
            cost = squared_error(output.image, x, y) / (self.variance if self.variant == "both" else 1)
        return cost if output.logits is None else cost + task_loss(output.logits, x, y)


class ImagePrivatizer(nn.Module):
    """A privatizer of grey images. Subclasses implement `learn`, and `forward` as a `Releaser`."""

    #: The paper's schedule, if the model is one of the papers' presets.
    preset: Recipe | None = None

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem

    def learn(self, data: Split, budget: float, device: str, rng: np.random.Generator) -> float | None:
        """Fit the model. Returns the training adversary's last accuracy, a diagnostic, if there is one."""
        raise NotImplementedError

    def privatize(self, x: ArrayLike, c: ArrayLike, *, rng: Seed = None) -> np.ndarray:
        """Release images of shape (rows, height, width), in 0..1, whose private labels are coded from 0.

        The result is an image for each, or a code Z if the budget involved the public task.
        """
        images = np.asarray(checks.numbers("x", x, "about 0 to 1", lambda v: abs(v - 0.5) < 1))
        shape = (self.problem.height, self.problem.width)
        if images.shape[1:] != shape or not len(images):
            raise ValueError(f"x must be one or more images of shape {shape}, got shape {images.shape}")
        labels = checks.labels("c", c, self.problem.classes, (len(images),))
        output = apply(self, torch.tensor(images, dtype=torch.float32), torch.tensor(labels), rng)
        return output.released.numpy()


@torch.no_grad()
def apply(privatizer: Releaser, x: Tensor, c: Tensor, rng: Seed) -> Output:
    """One draw for each row, made in blocks to bound the memory."""
    rng = checks.generator(rng)
    blocks = [privatizer(*rows, rng) for rows in zip(x.split(BLOCK), c.split(BLOCK), strict=True)]
    return Output(*(None if parts[0] is None else torch.cat(parts) for parts in zip(*blocks, strict=True)))


class Components(nn.Module):
    """Coordinates along the leading principal axes, scaled so that a whole image has variance `VARIANCE`."""

    MOST = 100
    VARIANCE = 50
    mean: Tensor
    axes: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.count, self.unit = min(self.MOST, problem.pixels), math.sqrt(problem.variance / self.VARIANCE)
        self.register_buffer("mean", torch.zeros(problem.height, problem.width))
        self.register_buffer("axes", torch.zeros(problem.pixels, self.count))

    def fit(self, x: Tensor) -> Tensor:
        """Find the axes, and return the coordinates of x. Few images leave the last axes at zero."""
        self.mean = x.mean(0)
        axes = torch.svd_lowrank((x - self.mean).flatten(1), min(len(x), self.count + 20))[2][:, : self.count]
        self.axes[:, : axes.shape[1]] = axes
        return self(x)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean).flatten(1) @ self.axes / self.unit

    def image(self, coordinates: Tensor) -> Tensor:
        return self.mean + (self.unit * coordinates @ self.axes.T).view(-1, *self.mean.shape)
