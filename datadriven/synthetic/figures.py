"""Fig. 3 of Xiao & Khisti again, drawn over the exact curves."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

import gaussleak as gl
from datadriven.synthetic.published import MODEL, optimum

TITLES = {
    "affine": "Learned shift",
    "noisy": "Learned shift with noise",
    "encoder": "Gaussian encoder and decoder",
    "residual": "Residual network",
}
LOSS_STYLES = {
    "bound": ("Bound with labels", "#009E73", "o"),
    "sibson": ("Sibson information (86)", "#CC79A7", "s"),
    "mutual_information": ("Mutual information (90)", "#E69F00", "^"),
    "log_loss": ("GAP's log-loss", "#56B4E9", "v"),
}


def comparison(table: pd.DataFrame) -> Axes:
    """A panel for each privatizer in the table, with a mark for each row. Published values are hollow."""
    titles = {name: title for name, title in TITLES.items() if name in set(table.privatizer)}
    figure, panels = plt.subplots(
        1, len(titles), figsize=(3.6 * len(titles), 4.3), sharey=True, layout="constrained"
    )
    entries: dict[str, Artist] = {}
    for ax, (privatizer, title) in zip(panels, titles.items(), strict=True):
        gl.plots.tradeoff(MODEL, ax=ax).legend().remove()
        for (source, loss), rows in table[table.privatizer == privatizer].groupby(["source", "loss"]):
            label, colour, marker = LOSS_STYLES[loss]
            hollow = source == "published"
            style = (
                {"markerfacecolor": "none", "markersize": 9} if hollow else {"markersize": 4, "alpha": 0.8}
            )
            label += ", published" * hollow
            ax.plot(rows.distortion, rows.accuracy, marker, color=colour, label=label, **style)
        ax.set_title(title)
        ax.label_outer()
        ax.spines[["top", "right"]].set_visible(False)
        entries |= {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend([*entries.values()], [*entries], loc="outside lower center", ncols=3, frameon=False)
    return ax


def curves(table: pd.DataFrame) -> Axes:
    """The three exact curves, and the measured privatizer and loss that come closest to the limit."""
    series = [rows for _, rows in table[table.source == "measured"].groupby(["privatizer", "loss"])]
    best = min(
        series, key=lambda rows: (rows.accuracy - [optimum("residual", d) for d in rows.distortion]).mean()
    )
    ax = gl.plots.tradeoff(MODEL)
    ax.plot(best.distortion, best.accuracy, "o-", color="#009E73", linewidth=1, label="Learned from data")
    ax.legend(frameon=False)
    return ax
