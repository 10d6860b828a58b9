"""After training: bringing the distortion within the budget on rows that the privatizer has not seen."""

from collections.abc import Sequence

import torch
from scipy.optimize import brentq

from datadriven.laws import Law, as_law
from datadriven.training import Game, Rows
from gaussleak.inputs.arrays import FloatArray

MOST_ROWS, CHUNK, DRAWS = 50_000, 1024, 4
# The root is sought a little under the budget, so that rounding cannot leave it above.
MARGIN = 1e-5


@torch.no_grad()
def row_costs(game: Game, rows: Rows, share: float) -> FloatArray:
    """Each row's expected distortion at `share` (see `Law.restrained`). Every call draws the same noise."""
    noise, costs = torch.Generator().manual_seed(0), []
    for index in torch.arange(min(len(rows.x), MOST_ROWS)).split(CHUNK):
        chunk = rows.take(index)
        law = as_law(game.privatizer(chunk.x, chunk.c)).restrained(chunk.x, share)
        costs.append(game.cost(*law.draw(chunk.x, DRAWS, noise), chunk))
    return torch.cat(costs).double().numpy()


@torch.no_grad()
def affordable_share(game: Game, parts: Sequence[Rows], budget: float) -> float:
    """The largest share that keeps each part of the rows within the budget; 1 if no restraint can help."""

    def excess(share: float) -> float:
        return max(row_costs(game, rows, share).mean() for rows in parts) / budget - 1 + MARGIN

    x, c, _ = parts[0].take(torch.arange(2))
    law = as_law(game.privatizer(x, c))
    if type(law) is Law and law.mean.shape == x.shape and excess(1) > 0 > excess(0):
        return brentq(excess, 0, 1, rtol=MARGIN / 10, xtol=1e-30)
    return 1.0
