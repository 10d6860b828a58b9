"""Mechanisms and converses for two Gaussian classes with one covariance matrix."""
