"""Run any mechanism or function on draws from any model."""

import inspect
import math
from typing import Any

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.mechanisms.base import ExactMechanism, Mechanism
from gaussleak.mechanisms.limit.optimal import MODELS
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.channel import Channel
from gaussleak.models.laws import Mixture

# Noise of these shares, of a class's spread and of a value's size, hides the last bits of a draw.
SMOOTHING, RELATIVE_SMOOTHING = 1e-9, 1e-11


def single_model(model: Any) -> Any:
    """`model`, checked to be of a kind that has a limit, with no arrays of parameters."""
    if not isinstance(model, MODELS):
        kinds = ", ".join(kind.__name__ for kind in MODELS)
        raise ValueError(f"model must be one of {kinds}, got {type(model).__name__}")
    if isinstance(model, BinaryGaussian) and model.shape:
        raise ValueError(f"model must have a single value of each parameter, got {model!r}")
    return model


def model_for(privatize: Any, model: Any) -> Any:
    """The checked model on which to run a mechanism or function. The default is the mechanism's own."""
    if not isinstance(privatize, Mechanism) and not callable(privatize):
        raise ValueError(
            f"privatize must be a function of (x, c) or a gaussleak.Mechanism, got {type(privatize).__name__}"
        )
    if inspect.isfunction(privatize):
        try:
            inspect.signature(privatize, follow_wrapped=False).bind("x", "c")
        except TypeError:
            raise ValueError(
                "privatize must take the arrays x and c, even if it ignores the labels: lambda x, c: f(x)"
            ) from None
    if model is None and not hasattr(privatize, "model"):
        raise ValueError("model is needed, since this mechanism has none of its own")
    return single_model(privatize.model if model is None else model)


def simulate(privatize: Any, model: Any, n: int, rng: Seed) -> tuple[FloatArray, IntArray, FloatArray]:
    """Draws x, their class codes, and their releases z in the shape of x."""
    # A stream of its own keeps the draws independent of a function that was given the same seed.
    generator = np.random.default_rng(checks.generator(rng).integers(2**63, size=4))
    x, labels = model.sample(n, rng=generator)
    codes = model._codes(labels)
    x = _smoothed(model, x, codes, generator)
    if isinstance(privatize, Mechanism):
        released = _by_mechanism(privatize, model, x.copy(), codes, generator)
    else:
        released = privatize(x.copy(), labels.copy())
    z = np.asarray(checks.finite("the result of privatize", released))
    if z.shape[:1] != (n,) or z.size != x.size:
        each = "one number" if x.ndim == 1 else f"{x.shape[1]} numbers"
        raise ValueError(f"privatize must return {each} for each row, in shape {x.shape}, got {z.shape}")
    return x, codes, z.reshape(x.shape)


def _smoothed(model: Any, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
    """Adding a class's mean leaves its own trace in the last bits, which is no fault of the mechanism."""
    if isinstance(model, Channel):
        return x
    if not isinstance(model, Mixture):
        spreads = model.sigmas[codes] if hasattr(model, "sigmas") else model._spreads
        return x + SMOOTHING * spreads * rng.standard_normal(x.shape)
    noisy = x * (1 + RELATIVE_SMOOTHING * rng.standard_normal(len(x)))
    low, high, discrete = np.array([[*law.support, law.discrete] for law in model._laws])[codes].T
    return np.where((low < noisy) & (noisy < high) & (discrete == 0), noisy, x)


def _by_mechanism(
    mechanism: Any, model: Any, x: FloatArray, codes: IntArray, rng: np.random.Generator
) -> Any:
    """The release, with the rows and labels given in the form that the mechanism was fitted to."""
    labels, own = model._labels(codes), getattr(getattr(mechanism, "model", mechanism), "classes", ())
    if len(own) == len(model.classes):
        # Classes are matched by name if they can be, and otherwise in order.
        named = {str(label): label for label in own}
        same = named.keys() == set(map(str, model.classes))
        labels = np.array([named[str(label)] for label in model.classes] if same else own)[codes]
    shape = getattr(mechanism, "shape", (len(mechanism.columns),) if hasattr(mechanism, "columns") else None)
    if shape is not None and math.prod(shape) == x[0].size:
        x = x.reshape(len(x), *shape)
    try:
        return mechanism.privatize(x, labels, rng=rng)
    except ValueError:
        if not (isinstance(mechanism, ExactMechanism) and hasattr(mechanism, "model")):
            raise
        # The guard refuses another model's data, but what would leak from them is a fair question.
        return mechanism.privatize(x, labels, rng=rng, guard=False)  # type: ignore[call-arg]
