"""Mechanisms that hide the label, and the optimisers that find them."""
