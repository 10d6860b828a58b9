"""The best mechanism on a finite alphabet, and through it the limit for any Gaussian mixture."""

from gaussleak.mechanisms.finite.channel import ChannelMechanism
from gaussleak.mechanisms.finite.optimal import optimal_channel

__all__ = ["ChannelMechanism", "optimal_channel"]
