"""Anyone's one-dimensional mechanism, measured by simulation and set against the limit."""

from gaussleak.mechanisms.evaluate.simulation import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
