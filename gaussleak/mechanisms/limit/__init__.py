"""The best of all mechanisms for two Gaussian classes."""

from gaussleak.mechanisms.limit.law import LimitRelease
from gaussleak.mechanisms.limit.mechanism import EXACT_METRICS, LimitMechanism, optimal_mechanism

__all__ = ["EXACT_METRICS", "LimitMechanism", "LimitRelease", "optimal_mechanism"]
