"""Anyone's mechanism, measured by simulation and set against the limit."""

from gaussleak.mechanisms.evaluate.evaluation import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
