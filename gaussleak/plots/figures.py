"""Making and saving figures that fit one column of a journal."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from gaussleak.files import replacing

# In inches and points.
COLUMN_SIZE, FONT_SIZE = (3.4, 2.8), 8
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        with plt.rc_context({"font.size": FONT_SIZE}):
            _, ax = plt.subplots(figsize=COLUMN_SIZE, layout="constrained")
        ax.tick_params(labelsize=FONT_SIZE)
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend_above(ax: Axes) -> None:
    """Put the legend above the axes, where it covers nothing, in as many columns as fit."""
    size = 0.9 * ax.xaxis.label.get_fontproperties().get_size_in_points()
    for columns in (2, 1) if len(ax.get_legend_handles_labels()[0]) == 4 else (3, 2, 1):
        legend = ax.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=columns,
            fontsize=size,
            frameon=False,
            borderpad=0,
            columnspacing=1,
            handlelength=1.8,
            handletextpad=0.5,
        )
        for text in legend.get_texts():  # users' labels are plain text
            text.set(parse_math=False, usetex=False)
        if legend.get_window_extent().width <= 1.08 * ax.get_window_extent().width:
            return


def save(ax: Axes, path: str | Path) -> None:
    """Write the figure that holds `ax`, whole or not at all, and close it.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Any axes of the figure.
    path : str or Path
        The file, whose suffix sets the format. PDF and EPS embed TrueType fonts, SVG draws its text as
        outlines, and PNG has 300 dots per inch.

    Examples
    --------
    >>> import gaussleak as gl
    >>> gl.plots.save(gl.plots.tradeoff(gl.BinaryGaussian(0.5, -3, 3, 1)), "tradeoff.pdf")
    """
    figure = ax.figure.figure
    fonts = {"pdf.fonttype": 42, "ps.fonttype": 42, "pdf.use14corefonts": False, "svg.fonttype": "path"}
    try:
        with replacing(path) as scratch, plt.rc_context(fonts):  # type: ignore[arg-type]
            figure.savefig(scratch, dpi=300, format=scratch.suffix[1:] or "png")
    finally:
        plt.close(figure)
