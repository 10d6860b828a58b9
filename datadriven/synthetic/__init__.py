"""The experiment of section VI-A of Xiao & Khisti, on two Gaussian classes, beside the exact optima."""

from datadriven.synthetic.experiment import reproduce

__all__ = ["reproduce"]
