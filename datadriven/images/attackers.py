"""Fresh attackers of released images and codes."""

import copy
import math
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from torch import Tensor, nn

import gaussleak as gl
from datadriven.images.base import BLOCK
from datadriven.images.networks import convolutions, dense
from datadriven.training import seeded
from gaussleak.auditing import default_attackers
from gaussleak.inputs.arrays import Seed

BATCH = 128
MOST_CHECKING_ROWS = 3000
RATES = (3e-3, 1e-3, 3e-4)
PATIENCE = 2
# The fall in held-out cross-entropy, in nats, that counts as progress.
PROGRESS = 2e-3
# On small sets, a kernel on a few whitened axes finds leaks that networks lack the rows to learn.
MOST_KERNEL_ROWS = 5000
KERNEL_AXES = 20


class Network(ClassifierMixin, BaseEstimator):
    """A convolutional classifier of images, or a dense one of codes, trained until it stops improving.

    It keeps a tenth of its rows to check on. When they stall it returns to its best weights and lowers its
    rate, and the third stall ends the training.
    """

    def __init__(self, device: str = "cpu", random_state: int | None = None) -> None:
        self.device, self.random_state = device, random_state

    def fit(self, z: np.ndarray, c: np.ndarray) -> Self:
        self.classes_, codes = np.unique(c, return_inverse=True)
        x, labels = torch.tensor(z, dtype=torch.float32), torch.from_numpy(codes).to(self.device)
        self.mean_, self.scale_ = x.mean(0), x.var(0).mean().sqrt() + 1e-12
        with seeded(self.random_state):
            self.layers_ = self._layers(z.shape[1:]).to(self.device)
            order = torch.randperm(len(x))
            checking, training = order.tensor_split([min(MOST_CHECKING_ROWS, math.ceil(len(x) / 10))])
            adam = torch.optim.Adam(self.layers_.parameters(), fused=True)
            least, best = math.inf, self.layers_.state_dict()
            for rate in RATES:
                adam.param_groups[0]["lr"], stalls = rate, 0
                while stalls < PATIENCE:
                    for _ in range(np.clip(len(training) // BATCH, 15, 200)):
                        rows = training[torch.randint(len(training), (min(BATCH, len(training)),))]
                        adam.zero_grad()
                        nn.functional.cross_entropy(self._logits(x[rows]), labels[rows]).backward()
                        adam.step()
                    with torch.no_grad():
                        loss = float(nn.functional.cross_entropy(self._logits(x[checking]), labels[checking]))
                    stalls = 0 if loss < least - PROGRESS else stalls + 1
                    if loss < least:
                        least, best = loss, copy.deepcopy(self.layers_.state_dict())
                self.layers_.load_state_dict(best)
        return self

    def _layers(self, shape: tuple[int, ...]) -> nn.Module:
        if len(shape) == 1:
            return dense(*shape, 192, 192, len(self.classes_), activation=nn.SiLU)
        features, size = convolutions(shape[0], shape[1], [(16, 5, 2), (32, 3, 2)])
        return features + dense(size, 128, len(self.classes_))

    def _logits(self, x: Tensor) -> Tensor:
        blocks = ((block - self.mean_) / self.scale_ for block in x.split(BLOCK))
        return torch.cat([self.layers_(block.to(self.device)) for block in blocks])

    @torch.no_grad()
    def predict_proba(self, z: np.ndarray) -> np.ndarray:
        return self._logits(torch.tensor(z, dtype=torch.float32)).softmax(1).cpu().numpy()

    def predict(self, z: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(z).argmax(1)]


def panels(z: Tensor, device: str) -> list[dict[str, Any]]:
    """The attackers of each audit: the usual ones with a `Network` and, on a small set, a kernel machine.

    The kernel machine stands alone, since few rows are too few to choose it reliably.
    """
    usual = {**default_attackers(z), "convolutional" if z.ndim == 3 else "dense": Network(device)}
    if len(z) > MOST_KERNEL_ROWS or z[0].numel() <= KERNEL_AXES:
        return [usual]
    flat = FunctionTransformer(lambda rows: rows.reshape(len(rows), -1))
    return [usual, {"kernel": make_pipeline(flat, PCA(min(KERNEL_AXES, len(z) // 4), whiten=True), SVC())}]


def attack(z: Tensor, labels: Tensor, tested: int, attackers: dict[str, Any], rng: Seed) -> gl.AuditReport:
    """An audit in which the last `tested` rows score, and the others train."""
    test = np.arange(len(z)) >= len(z) - tested
    return gl.audit(z.numpy(), labels.numpy(), attackers=attackers, test=test, columns=False, rng=rng)
