"""The layers of the image models."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import nn

DIGIT = 28


def dense(*widths: int, activation: Callable[[], nn.Module] = nn.ReLU, dropout: float = 0.0) -> nn.Sequential:
    """Dense layers, from the input's width to the output's. The last is linear."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), activation(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


def convolutions(
    height: int, width: int, layers: Sequence[tuple[int, int, int]]
) -> tuple[nn.Sequential, int]:
    """Padded ReLU convolutions (filters, length, stride) of a grey image, and their flat output's size."""
    stack, channels = nn.Sequential(nn.Unflatten(1, (1, height))), 1
    for filters, length, stride in layers:
        stack.extend([nn.Conv2d(channels, filters, length, stride, length // 2), nn.ReLU()])
        channels, height, width = filters, math.ceil(height / stride), math.ceil(width / stride)
    return stack.append(nn.Flatten()), channels * height * width


def deconvolutions(latent: int, filters: Sequence[int], height: int, width: int) -> nn.Sequential:
    """The decoder of section VI-B, which draws 28x28 pixels. VI-C's dense layer gives any other size."""
    a, b, c = filters
    stack = nn.Sequential(nn.Unflatten(1, (latent, 1, 1)))
    stack.extend([nn.ConvTranspose2d(latent, a, 3), nn.ReLU(), nn.ConvTranspose2d(a, b, 5), nn.ReLU()])
    stack.extend([nn.ConvTranspose2d(b, c, 5, 2, 2, 1), nn.ReLU(), nn.ConvTranspose2d(c, 1, 5, 2, 2, 1)])
    stack.append(nn.Flatten())
    if (height, width) != (DIGIT, DIGIT):
        stack.append(nn.Linear(DIGIT**2, height * width))
    # The output is linear: under squared error, a sigmoid saturates at an all-black image and stays there.
    return stack.append(nn.Unflatten(1, (height, width)))
