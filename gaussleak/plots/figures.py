"""Making and saving figures."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from gaussleak.files import replacing


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = plt.subplots(figsize=(7, 4.4), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def save(ax: Axes, path: str | Path) -> None:
    """Write the figure that holds `ax`, whole or not at all, and close it. The suffix sets the format."""
    figure = ax.figure.figure
    try:
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=150, format=scratch.suffix[1:] or "png")
    finally:
        plt.close(figure)
