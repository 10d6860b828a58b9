"""`gaussleak.releasing.tradeoff` under its other name."""

from gaussleak.releasing import tradeoff

__all__ = ["tradeoff"]
