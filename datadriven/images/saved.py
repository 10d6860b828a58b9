"""The image privatizers by name, and on disk."""

from dataclasses import asdict
from pathlib import Path

from datadriven.images.base import ImagePrivatizer, Problem
from datadriven.images.bottleneck import Bottleneck
from datadriven.images.linear import Barycentre, TaskCode
from datadriven.images.papers import Fnnp, PaperFerg, PaperMnist, Tcnnp
from datadriven.storage import load_weights, save_weights
from datadriven.training import seeded

MODELS: dict[str, type[ImagePrivatizer]] = {
    "bottleneck": Bottleneck,
    "barycentre": Barycentre,
    "task-code": TaskCode,
    "paper-mnist": PaperMnist,
    "paper-ferg": PaperFerg,
    "fnnp": Fnnp,
    "tcnnp": Tcnnp,
}


def save(privatizer: ImagePrivatizer, model: str, path: Path) -> None:
    save_weights(path, privatizer.state_dict(), {"images": model, "problem": asdict(privatizer.problem)})


def load(path: str | Path) -> ImagePrivatizer:
    """A privatizer that an image command saved. Its `privatize(x, c, *, rng=None)` releases new images."""
    weights, header = load_weights(path)
    try:
        with seeded(0):
            privatizer = MODELS[header["images"]](Problem(**header["problem"]))
        privatizer.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError):
        raise ValueError(f"{path} is not an image privatizer that this release can read") from None
    return privatizer.eval()
