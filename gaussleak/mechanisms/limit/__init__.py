"""The best of all mechanisms, for every kind of model."""

from gaussleak.mechanisms.limit.base import EXACT_METRICS, LimitMechanism
from gaussleak.mechanisms.limit.optimal import optimal_mechanism

__all__ = ["EXACT_METRICS", "LimitMechanism", "optimal_mechanism"]
