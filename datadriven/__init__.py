"""Privatizers learned from data by adversarial training."""

from importlib.util import find_spec

if not (find_spec("torch") and find_spec("safetensors")):
    raise ModuleNotFoundError('datadriven needs PyTorch: run pip install ".[torch]" in a clone of gaussleak')
