"""The papers' image experiments: MNIST, FERG and GENKI."""

from datadriven.images.saved import load

__all__ = ["load"]
