"""What a privatizer returns: the law of each row's release, which is cheap to draw from again."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Law:
    """Z = mean + scale·N for standard normal N, with probability `gate`, and Z = X otherwise.

    `mean` has one entry for each row, `scale` broadcasts with it, and `gate` has shape (rows,). Without a
    scale there is no noise, and without a gate every row is moved. Another family overrides both
    `draw`, which training uses, and `sample`.
    """

    mean: Tensor
    scale: Tensor | None = None
    gate: Tensor | None = None

    def draw(self, x: Tensor, samples: int, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """Outcomes of shape (rows, outcomes, ...) and their probabilities, of shape (rows, outcomes).

        Both sides of the gate are among the outcomes, so that the gate has a gradient.
        """
        z = self.mean[:, None]
        if self.scale is not None:
            shape = (len(z), samples, *z.shape[2:])
            noise = torch.randn(shape, generator=generator, device=z.device, dtype=z.dtype)
            z = z + self.scale.expand_as(self.mean)[:, None] * noise
        weight = z.new_full(z.shape[:2], 1 / z.shape[1])
        if self.gate is None:
            return z, weight
        gate = self.gate[:, None]
        return torch.cat([z, x[:, None]], 1), torch.cat([gate * weight, 1 - gate], 1)

    def sample(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        """One release of each row. NumPy draws it: torch's seeds have 32 bits, few enough to try them all."""
        if type(self).draw is not Law.draw:
            raise ValueError(f"{type(self).__name__} overrides Law.draw, so it must override Law.sample too")
        z = self.mean
        if self.scale is not None:
            z = z + self.scale * torch.from_numpy(rng.standard_normal(z.shape)).to(z)
        if self.gate is None:
            return z
        touched = torch.from_numpy(rng.random(len(z))).to(z.device) < self.gate
        return z.where(touched.view(-1, *[1] * (z.ndim - 1)), x)

    def restrained(self, x: Tensor, share: float) -> "Law":
        """The same law at `share` of its squared error: it moves fewer rows, or else moves them less far."""
        if share == 1:
            return self
        if self.gate is not None:
            return replace(self, gate=self.gate * share)
        root = share**0.5
        return Law(x.lerp(self.mean, root), None if self.scale is None else self.scale * root)


def as_law(output: Law | Tensor) -> Law:
    """A privatizer that returns a plain tensor releases it as it is."""
    return output if isinstance(output, Law) else Law(output)
