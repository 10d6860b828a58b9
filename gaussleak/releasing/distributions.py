"""Each column's distribution before and after, in bins coarse enough to show no one."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gaussleak.inputs.arrays import FloatArray
from gaussleak.releasing.columns import Columns
from gaussleak.releasing.fidelity import Fidelity
from gaussleak.tables.encoding import Category, Number

MOST_COLUMNS = 60
MOST_BINS = 10


@dataclass(frozen=True)
class Bin:
    """The shares of the raw and the released rows. `before` is None if few people are in the bin."""

    label: str
    before: float | None
    after: float


def distributions(
    columns: Columns, released: FloatArray, fidelity: Fidelity, fewest: int
) -> dict[Hashable, list[Bin]]:
    """The bins of the columns that changed most in distribution, in the table's order."""
    ranked = sorted(columns.changed, key=lambda j: -fidelity.columns[columns.names[j]].distance)
    result = {}
    for j in sorted(ranked[:MOST_COLUMNS]):
        column, pair = columns.schema.columns[j], np.array([columns.exact[:, j], released[:, j]])
        if isinstance(column, Category):
            labels = ["(missing)" if key is None else key for key in column.keys[:MOST_BINS]] + ["(others)"]
            codes = np.minimum(pair, len(labels) - 1).astype(np.intp)
        else:
            edges, labels = _bands(pair[1], column, columns, j)
            codes = np.where(np.isnan(pair), len(labels), np.searchsorted(edges, pair, side="right"))
            labels.append("(missing)")
        before, after = (np.bincount(side, minlength=len(labels)) for side in codes)
        result[columns.names[j]] = [
            Bin(label, None if 0 < old < fewest else old / len(released), new / len(released))
            for label, old, new in zip(labels, before.tolist(), after.tolist(), strict=True)
            if old or new
        ]
    return result


def _bands(released: FloatArray, column: Number, columns: Columns, j: int) -> tuple[FloatArray, list[str]]:
    """Edges and labels, which come from the released values alone."""
    from matplotlib.ticker import MaxNLocator

    def shown(values: FloatArray) -> list[str]:
        if column.is_time:
            return [
                text.removesuffix(" 00:00:00")
                for text in map(str, column.decode(values, columns.schema.examples[j]))
            ]
        return [f"{value:,.10g}" for value in values]

    levels = np.unique(released[~np.isnan(released)])
    if len(levels) <= MOST_BINS + 2:
        return levels[:-1] / 2 + levels[1:] / 2, shown(levels) or ["any"]
    low, high = np.nanquantile(released, [0.02, 0.98])
    low, high = (low, high) if low < high else levels[[0, -1]]
    edges = np.asarray(MaxNLocator(MOST_BINS - 1, steps=[1, 2, 5, 10]).tick_values(low, high))
    edges = column.round(np.linspace(low, high, 7)) if column.is_time else edges
    edges = np.unique(edges[(edges > levels[0]) & (edges <= high)])
    edges = edges if len(edges) else levels[[len(levels) // 2]]
    texts = shown(edges)
    return edges, [f"under {texts[0]}", *(f"from {text}" for text in texts)]
