"""The trade-off curves, and pictures of what a privatizer does."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import Tensor

from datadriven.games import Rows
from datadriven.images.baselines import BASELINES
from datadriven.images.experiment import released
from datadriven.learned import load
from gaussleak.numerics.splitting import rank_in_class
from gaussleak.plots.figures import save

SHOWN = 10
BUDGETS = {
    "reconstruction": "Squared error of an image",
    "task": "Cross-entropy of the public label (nats)",
    "both": "Cross-entropy + squared error / variance",
}


def tradeoff(table: pd.DataFrame, variant: str, private: str, public: str | None, path: Path) -> None:
    """The attackers' accuracy against distortion and, if there is a public task, against its accuracy."""
    panels = {"distortion": BUDGETS[variant]} | (
        {"public_accuracy": f"Accuracy on {public}"} if public else {}
    )
    size = (3 + 4.5 * len(panels), 4.4)
    figure, (axes,) = plt.subplots(
        1, len(panels), figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (column, title) in zip(axes, panels.items(), strict=True):
        colours, marks = cycle(plt.color_sequences["tab10"]), cycle("xs^D")
        for name, rows in table.dropna(subset=column).groupby("model", sort=False):
            rows = rows.sort_values(column)
            if name == "raw":
                style: dict[str, Any] = {"color": "black", "fmt": "*"}
            elif name == "balanced groups":
                style = {"color": "black", "fmt": ".-", "linewidth": 1}
            elif name in BASELINES:
                style = {"color": "0.55", "fmt": f"{next(marks)}--", "linewidth": 1, "fillstyle": "none"}
            else:
                style = {"color": next(colours), "fmt": "o-", "zorder": 3}
            errors = [rows.accuracy - rows.low, rows.high - rows.accuracy]
            ax.errorbar(rows[column], rows.accuracy, errors, elinewidth=0.6, label=name, **style)
        ax.axhline(table.chance.max(), color="black", linestyle=":", linewidth=1)
        ax.set(xlabel=title, ylim=(0, 1.03))
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel(f"Fresh attackers' accuracy on {private} (dotted: chance)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    save(axes[0], path)


def pictures(table: pd.DataFrame, test: Rows, out: Path, seed: int, inspect: bool) -> None:
    """Each model's test images by budget. `inspect` adds what it changes, and what an attacker gets wrong."""
    # The classes take turns, so that the first few images show them all.
    shown = np.lexsort([test.c.numpy(), rank_in_class(test.c.numpy())])[:SHOWN]
    for name, rows in table[table.seed == seed].dropna(subset=["file", "squared_error"]).groupby("model"):
        stem, releases = str(name).replace(" ", "-"), {}
        mistakes: dict[str, Tensor] = {}
        for budget, file, wrong in zip(rows.budget, rows.file, rows.mistakes, strict=True):
            # With the same seed, this is the release that was attacked.
            release = released(load(out / file).modules.privatizer, test, seed)[1].image
            assert release is not None
            title = f"budget {budget:g}"
            releases[title] = release
            mistakes |= {f"{title}: original": test.x[wrong], f"{title}: released": release[wrong]}
        rows_shown = {title: images[shown] for title, images in {"original": test.x, **releases}.items()}
        grid(rows_shown, out / f"images-{stem}.png")
        if inspect:
            changes(test.x, releases, out / f"changes-{stem}.png")
            grid(mistakes, out / f"mistakes-{stem}.png")


def grid(rows: Mapping[str, Tensor], path: Path) -> None:
    """A labelled row for each stack of images, with its first few."""
    height, width = next(iter(rows.values())).shape[1:]
    sheet = torch.ones(len(rows), height + 1, SHOWN, width + 1)
    for place, images in zip(sheet, rows.values(), strict=True):
        place[:-1, : len(images), :-1] = images[:SHOWN].transpose(0, 1)
    size = (6.3 + 0.09 * max(map(len, rows)), 0.2 + 0.58 * len(rows) * height / width)
    _, ax = plt.subplots(figsize=size, layout="compressed")
    ax.imshow(sheet.flatten(2).flatten(0, 1).numpy(), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    ax.set_yticks([(i + 0.5) * (height + 1) - 1 for i in range(len(rows))], list(rows))
    ax.tick_params(left=False, bottom=False, labelbottom=False)
    ax.spines[:].set_visible(False)
    save(ax, path)


def changes(images: Tensor, releases: Mapping[str, Tensor], path: Path) -> None:
    """The mean image, and how far each release moves each pixel."""
    size = (2 * (1 + len(releases)), 2.4)
    figure, axes = plt.subplots(1, 1 + len(releases), figsize=size, layout="constrained")
    axes[0].imshow(images.mean(0).numpy(), cmap="gray")
    for ax, release in zip(axes[1:], releases.values(), strict=True):
        moves = ax.imshow((release - images).square().mean(0).sqrt().numpy(), vmin=0)
        figure.colorbar(moves, ax=ax, location="bottom", label="RMS change")
    for ax, title in zip(axes, ["mean image", *releases], strict=True):
        ax.set(title=title, xticks=[], yticks=[])
    save(axes[0], path)
