"""The papers' image experiments: MNIST, FERG and GENKI. `load` is `datadriven.load`."""

from datadriven.learned import load

__all__ = ["load"]
