"""Privatizers learned from data, by optimal transport and adversarial training. Start with `fit`."""

import sys
from importlib.util import find_spec

if not (find_spec("torch") and find_spec("safetensors")):
    _REMEDY = 'datadriven needs PyTorch and safetensors: run pip install ".[torch]" in a clone of gaussleak'
    # While `python -m` imports the package, sys.argv[0] is "-m". A command should end without a traceback.
    if sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)].removeprefix("-m") == __name__:
        sys.exit(f"Error: {_REMEDY}")
    raise ModuleNotFoundError(_REMEDY, name="torch")

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
