"""From data to release: into a privatizer's coordinates, through it, and back."""

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.coordinates import Coordinates
from datadriven.games import squared_error
from datadriven.laws import Law, as_law
from datadriven.networks import precision
from datadriven.privatizers import BuiltIn
from datadriven.transport.module import LearnedTransport
from gaussleak.inputs.arrays import FloatArray, IntArray

CHUNK = 1024
# Rows whose lengths differ by less than this share of their spread were scaled to one length.
LENGTH_TOLERANCE = 1e-3


class Pipeline(nn.Module):
    """The trained modules, on the CPU, as a map from data to release.

    With `rebuilds` the release is the decoder's output, and otherwise it is Z. If the rows all have one
    `length`, their releases keep it, since a change of length would show the move. Calibration to the budget
    sets `share`; see `Law.restrained`.
    """

    def __init__(
        self,
        privatizer: nn.Module,
        decoder: nn.Module | None,
        coordinates: Coordinates,
        rebuilds: bool,
        length: float | None = None,
    ) -> None:
        super().__init__()
        self.privatizer, self.decoder = privatizer, decoder or nn.Identity()
        self.coordinates, self.rebuilds, self.length = coordinates, rebuilds, length
        self.share = nn.Buffer(torch.ones((), dtype=torch.float64))
        self.cpu().eval()

    @torch.no_grad()
    def forward(self, x: FloatArray, c: IntArray, rng: np.random.Generator) -> FloatArray:
        size = chunk_size(x[0].size)
        chunks = zip(torch.tensor(x).split(size), torch.tensor(c).split(size), strict=True)
        z = torch.cat([self._release(*chunk, rng) for chunk in chunks]).numpy()
        if not np.isfinite(z).all():
            raise ValueError("the release is not finite: x lies too far from the data that it was fitted on")
        return z

    def law(self, inside: Tensor, c: Tensor) -> Law:
        """The calibrated law of Z for rows in the privatizer's coordinates."""
        return as_law(self.privatizer(inside, c)).restrained(inside, float(self.share))

    @torch.no_grad()
    def can_restrain(self, inside: Tensor, c: Tensor) -> bool:
        """Whether `share` scales the distortion: Z is released, and is a change of x of a known form."""
        law = self.law(inside.to(precision(self.privatizer)), c)
        known = type(law) is Law or isinstance(self.privatizer, LearnedTransport)
        return known and not self.rebuilds and law.mean.shape == inside.shape

    def squared_error(self, output: Tensor, inside: Tensor, x: Tensor) -> Tensor:
        """The release's squared error in the data's units. Only rows of one `length` need their raw `x`."""
        if self.length is None:
            return self.coordinates.squared_error(output, inside, x)
        return squared_error(self._moved(x.double(), output - inside), x, x)

    def _release(self, x: Tensor, c: Tensor, rng: np.random.Generator) -> Tensor:
        inside = self.coordinates.inside(x, precision(self.privatizer))
        z = self.law(inside, c).sample(inside, rng)
        if self.rebuilds:
            return self.coordinates.outside(self.decoder(z))
        if not isinstance(self.privatizer, BuiltIn):
            return z.double()
        return self._moved(x, z - inside) + self.coordinates.dither * torch.from_numpy(
            rng.standard_normal(x.shape)
        )

    def _moved(self, x: Tensor, step: Tensor) -> Tensor:
        z = self.coordinates.moved(x, step)
        if self.length is None:
            return z
        # A transport's codeword must stay exact, so only the part at right angles to it is rescaled.
        rows, kept = z.flatten(1), torch.zeros_like(z.flatten(1))
        if isinstance(self.privatizer, LearnedTransport):
            axis = self.privatizer.projection @ self.coordinates.get_buffer("whiten")
            kept = (rows @ axis / (axis @ axis))[:, None] * axis
        room = (self.length**2 - kept.square().sum(1, keepdim=True)).clamp(min=0).sqrt()
        return (kept + room * nn.functional.normalize(rows - kept, eps=1e-300)).view_as(z)


def chunk_size(columns: int) -> int:
    """How many rows to take at once: more, if each has few numbers."""
    return CHUNK * max(1, 32 // columns)


def common_length(x: FloatArray) -> float | None:
    """The length that every row has, as embeddings often do, or None."""
    rows = x.reshape(len(x), -1)
    lengths, spread = np.linalg.norm(rows, axis=1), np.sqrt(rows.var(0).sum())
    # Beside one huge and steady column the lengths are all but equal too, though nothing was scaled.
    scaled = lengths.std() < LENGTH_TOLERANCE * spread and lengths.mean() < 100 * spread
    return float(lengths.mean()) if scaled and rows.shape[1] > 2 else None
