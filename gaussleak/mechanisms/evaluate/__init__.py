"""Anyone's mechanism, measured by simulation and set against the limit."""

from gaussleak.mechanisms.evaluate.evaluation import Evaluation
from gaussleak.mechanisms.evaluate.run import evaluate

__all__ = ["Evaluation", "evaluate"]
