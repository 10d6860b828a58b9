"""The best of all mechanisms for two Gaussian classes."""

from gaussleak.mechanisms.limit.law import LimitRelease
from gaussleak.mechanisms.limit.mechanism import LimitMechanism, optimal_mechanism

__all__ = ["LimitMechanism", "LimitRelease", "optimal_mechanism"]
