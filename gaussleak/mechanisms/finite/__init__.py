"""The best mechanism on a finite alphabet, and through it the limit for any Gaussian mixture."""

from gaussleak.mechanisms.finite.channel import ChannelMechanism
from gaussleak.mechanisms.finite.mixture import MixtureMechanism, optimal_mixture
from gaussleak.mechanisms.finite.optimal import optimal_channel

__all__ = ["ChannelMechanism", "MixtureMechanism", "optimal_channel", "optimal_mixture"]
