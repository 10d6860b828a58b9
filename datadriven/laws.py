"""What a privatizer returns: the law of each row's release, which is cheap to draw from again."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Law:
    """Z = mean + scale·N for standard normal N, with probability `gate`, and Z = X otherwise.

    Another family of laws overrides both `draw`, which training uses, and `sample`.

    Parameters
    ----------
    mean : Tensor
        One entry for each row.
    scale : Tensor, optional
        The noise's standard deviation, which broadcasts with `mean`. Without it there is no noise.
    gate : Tensor, optional
        One probability for each row. Without it every row is moved.

    Examples
    --------
    >>> import torch, datadriven
    >>> x = torch.zeros(3)
    >>> law = datadriven.Law(x + 1, scale=torch.tensor(0.1), gate=torch.full((3,), 0.5))
    """

    mean: Tensor
    scale: Tensor | None = None
    gate: Tensor | None = None

    def draw(self, x: Tensor, samples: int, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """Weighted outcomes for training. Both sides of the gate are among them, so that it has a gradient.

        Parameters
        ----------
        x : Tensor
            The rows as they were.
        samples : int
            The number of draws of the noise.
        generator : torch.Generator or None
            The source of the noise.

        Returns
        -------
        outcomes, weights : Tensor
            Of shapes (rows, outcomes, ...) and (rows, outcomes).

        Examples
        --------
        >>> import torch, datadriven
        >>> datadriven.Law(torch.ones(1), gate=torch.tensor([0.25])).draw(torch.zeros(1), 1, None)
        (tensor([[1., 0.]]), tensor([[0.2500, 0.7500]]))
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
        """One release of each row. NumPy draws it: torch's seeds have 32 bits, few enough to try them all.

        Parameters
        ----------
        x : Tensor
            The rows as they were.
        rng : numpy.random.Generator
            The source of the noise and of the gate's draws.

        Returns
        -------
        Tensor

        Examples
        --------
        >>> import numpy as np, torch, datadriven
        >>> law = datadriven.Law(torch.ones(2), gate=torch.tensor([0.0, 1.0]))
        >>> law.sample(torch.zeros(2), np.random.default_rng())
        tensor([0., 1.])
        """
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
        """The same law at `share` of its squared error: it moves fewer rows, or else moves them less far.

        Parameters
        ----------
        x : Tensor
            The rows as they were.
        share : float
            From 0 to 1.

        Returns
        -------
        Law

        Examples
        --------
        >>> import torch, datadriven
        >>> datadriven.Law(torch.ones(1)).restrained(torch.zeros(1), 0.25).mean
        tensor([0.5000])
        """
        if share == 1:
            return self
        if self.gate is not None:
            return replace(self, gate=self.gate * share)
        root = share**0.5
        return Law(x.lerp(self.mean, root), None if self.scale is None else self.scale * root)


def as_law(output: Law | Tensor) -> Law:
    """A privatizer that returns a plain tensor releases it as it is."""
    return output if isinstance(output, Law) else Law(output)
