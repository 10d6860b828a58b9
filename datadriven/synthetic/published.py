"""The setting and the figures of Table I in Xiao & Khisti, and the exact optima in that setting."""

from collections.abc import Callable

import pandas as pd

import gaussleak as gl
from gaussleak.mechanisms.base import ExactMechanism

MODEL = gl.BinaryGaussian(0.5, -3.0, 3.0, 1.0)
FAMILY_OPTIMA: dict[str, Callable[..., ExactMechanism]] = {
    "affine": gl.optimal_affine,
    "noisy": gl.optimal_noisy_affine,
}
TRAINING_ROWS, HELD_OUT_ROWS = 10_000, 5000
# The table's budgets are inferred: with these, its GAP column follows the noisy optimum to within 0.009.
BUDGETS = (1, 2, 3, 4, 5, 6)
# Distortions and accuracies by privatizer and loss. GAP's distortions are not given, so its budgets stand in.
TABLE_I = {
    ("affine", "log_loss"): (BUDGETS, (0.9742, 0.9169, 0.8633, 0.8123, 0.7545, 0.7122)),
    ("affine", "sibson"): ((0.738, 1.34, 2.904, 3.174, 3.75, 4.57), (0.98, 0.965, 0.9, 0.882, 0.85, 0.8)),
    ("noisy", "sibson"): ((0.936, 1.56, 2.31, 3.08, 4.8, 5.38), (0.975, 0.951, 0.926, 0.885, 0.784, 0.741)),
    ("encoder", "sibson"): (
        (0.867, 1.76, 2.19, 2.24, 3.05, 4.43),
        (0.9745, 0.9283, 0.8218, 0.6486, 0.56, 0.5377),
    ),
    ("encoder", "mutual_information"): (
        (1.67, 2.62, 3.64, 4.02, 4.6, 5.05, 5.31),
        (0.942, 0.921, 0.868, 0.778, 0.735, 0.724, 0.629),
    ),
}


def optimum(privatizer: str, distortion: float) -> float:
    """The least MAP accuracy that this kind of privatizer can reach on the model."""
    best: Callable[..., ExactMechanism] = FAMILY_OPTIMA.get(privatizer) or gl.optimal_mechanism
    return best(MODEL, distortion).map_accuracy()


def published() -> pd.DataFrame:
    """One row for each entry of the table. The encoder's budgets are unknown."""
    return pd.concat(
        pd.DataFrame(
            {
                "privatizer": privatizer,
                "loss": loss,
                "budget": float("nan") if privatizer == "encoder" else BUDGETS,
                "distortion": distortion,
                "accuracy": accuracy,
            }
        )
        for (privatizer, loss), (distortion, accuracy) in TABLE_I.items()
    )
