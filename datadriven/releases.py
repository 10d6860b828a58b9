"""From data to release: into a privatizer's coordinates, through it, and back."""

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.coordinates import Coordinates
from datadriven.laws import Law, as_law
from datadriven.networks import precision
from datadriven.privatizers import BuiltIn
from gaussleak.inputs.arrays import FloatArray, IntArray

CHUNK = 1024


class Pipeline(nn.Module):
    """The trained modules, on the CPU, as a map from data to release.

    With `rebuilds` the release is the decoder's output, and otherwise it is Z. Calibration to the budget sets
    `share`; see `Law.restrained`.
    """

    def __init__(
        self, privatizer: nn.Module, decoder: nn.Module | None, coordinates: Coordinates, rebuilds: bool
    ) -> None:
        super().__init__()
        self.privatizer, self.decoder = privatizer, decoder or nn.Identity()
        self.coordinates, self.rebuilds = coordinates, rebuilds
        self.share = nn.Buffer(torch.ones((), dtype=torch.float64))
        self.cpu().eval()

    @torch.no_grad()
    def forward(self, x: FloatArray, c: IntArray, rng: np.random.Generator) -> FloatArray:
        # Rows of few numbers go in larger chunks.
        size = CHUNK * max(1, 32 // x[0].size)
        chunks = zip(torch.tensor(x).split(size), torch.tensor(c).split(size), strict=True)
        z = torch.cat([self._release(*chunk, rng) for chunk in chunks]).numpy()
        if not np.isfinite(z).all():
            raise ValueError("the release is not finite: x lies too far from the data that it was fitted on")
        return z

    def law(self, inside: Tensor, c: Tensor) -> Law:
        """The calibrated law of Z for rows in the privatizer's coordinates."""
        return as_law(self.privatizer(inside, c)).restrained(inside, float(self.share))

    def _release(self, x: Tensor, c: Tensor, rng: np.random.Generator) -> Tensor:
        inside = self.coordinates.inside(x, precision(self.privatizer))
        z = self.law(inside, c).sample(inside, rng)
        if self.rebuilds:
            return self.coordinates.outside(self.decoder(z))
        if not isinstance(self.privatizer, BuiltIn):
            return z.double()
        dither = self.coordinates.dither * torch.from_numpy(rng.standard_normal(x.shape))
        return self.coordinates.moved(x, z - inside) + dither
