"""Fresh attackers of released images and codes."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch import Tensor, nn

import gaussleak as gl
from datadriven.images.data import ImageSplit
from datadriven.images.networks import convolutions, dense
from datadriven.training import seeded

# A Draw gives a fresh release of the same rows at each call. An Encoding makes one from images and labels.
Draw = Callable[[np.random.Generator], Tensor]
Encoding = Callable[[Tensor, Tensor], Draw]
Batches = Sequence[tuple[Callable[[], Tensor], Tensor]]

BATCH = 128
MOST_AUDITED_ROWS = 10_000
RATES = (3e-3, 1e-3, 3e-4)
PATIENCE = 2
# The fall in held-out cross-entropy, in nats, that counts as progress.
PROGRESS = 2e-3
# On small sets, a kernel on a few whitened axes finds leaks that networks lack the rows to learn.
MOST_KERNEL_ROWS, KERNEL_AXES = 5000, 20


class NetworkAttacker(nn.Module):
    """A convolutional classifier of images, or a dense one of codes. `z` is a sample of the release."""

    def __init__(self, z: Tensor, classes: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.mean, self.scale = nn.Buffer(z.mean(0)), nn.Buffer(z.var(0).mean().sqrt() + 1e-12)
        with seeded(rng):
            if z.ndim == 2:
                self.layers = dense(z.shape[1], 192, 192, classes, activation=nn.SiLU)
            else:
                features, size = convolutions(z.shape[1], z.shape[2], [(16, 5, 2), (32, 3, 2)])
                self.layers = features + dense(size, 128, classes)

    def forward(self, z: Tensor) -> Tensor:
        parts = ((part.to(self.mean) - self.mean) / self.scale for part in z.split(2 * BATCH))
        return torch.cat([self.layers(part) for part in parts]).cpu()

    def learn(self, training: Batches, checking: tuple[Tensor, Tensor], rng: np.random.Generator) -> None:
        """Train on a fresh release at every step.

        When the loss on `checking` stalls, the best weights come back and the rate falls. The third stall
        ends the training.
        """
        adam = torch.optim.Adam(self.parameters(), fused=True)
        least, best = math.inf, self.state_dict()
        for rate in RATES:
            adam.param_groups[0]["lr"], stalls = rate, 0
            while stalls < PATIENCE:
                for index in np.resize(rng.permutation(len(training)), np.clip(len(training), 15, 200)):
                    draw, labels = training[index]
                    adam.zero_grad()
                    nn.functional.cross_entropy(self(draw()), labels).backward()
                    adam.step()
                with torch.no_grad():
                    loss = float(nn.functional.cross_entropy(self(checking[0]), checking[1]))
                stalls = 0 if loss < least - PROGRESS else stalls + 1
                if loss < least:
                    least, best = loss, copy.deepcopy(self.state_dict())
            self.load_state_dict(best)


def attack(
    encode: Encoding, data: ImageSplit, z: Tensor, device: str, rng: np.random.Generator, *, audit: bool
) -> tuple[dict[str, float], Tensor]:
    """Each attacker's accuracy on `z`, the release of the test rows, and the network's first guesses.

    A privatizer may treat the rows that it learned from unlike new ones, and so mislead attackers that learn
    from them. So the attackers learn from the training and validation rows, and then from the latter alone.
    """
    training, validation = (_batches(encode, rows.x, rows.c, rows.c, rng) for rows in data[:2])
    held = math.ceil(len(validation) / 4)
    checking, unseen = _drawn(validation[:held]), validation[held:]
    network, guesses = NetworkAttacker(checking[0], int(data.test.c.max()) + 1, rng).to(device), []
    for lessons in ([*training, *validation[held:]], unseen):
        network.learn(lessons, checking, rng)
        with torch.no_grad():
            guesses.append(network(z).argmax(1))
    kind, c = "convolutional" if z.ndim == 3 else "dense", data.test.c
    both, new = ({kind: float((guess == c).double().mean())} for guess in guesses)
    if audit:
        new |= _audit(_drawn(validation), z, c, rng)
        if len(data.training.c) + len(data.validation.c) <= MOST_AUDITED_ROWS:
            both |= _audit(_drawn([*training, *validation]), z, c, rng)
    return both | {f"{name}, new rows": score for name, score in new.items()}, guesses[0]


def public_accuracy(encode: Encoding, data: ImageSplit, z: Tensor, rng: np.random.Generator) -> float:
    """How well the audit's classifiers read the public label from `z`, the release of the test rows."""
    known = [batch for rows in within(data, MOST_AUDITED_ROWS)[:2] for batch in _batches(encode, *rows, rng)]
    return max(_audit(_drawn(known), z, data.test.y, rng, kernel=False).values())


def within(data: ImageSplit, rows: int) -> ImageSplit:
    """The split with only as many training rows as the validation rows leave room for."""
    room = max(0, rows - len(data.validation.c))
    return data._replace(training=data.training.take(torch.arange(len(data.training.c))[:room]))


@torch.no_grad()
def _batches(encode: Encoding, x: Tensor, c: Tensor, labels: Tensor, rng: np.random.Generator) -> Batches:
    """The rows in shuffled batches, each as a source of fresh releases and the labels to read from them."""
    order, count = torch.from_numpy(rng.permutation(len(x))), math.ceil(len(x) / BATCH)
    # Even a small set is cut in four, so that one batch can be held back.
    parts = order.tensor_split(min(len(x), max(4, count))) if count else ()
    return [(partial(torch.no_grad()(encode(x[part], c[part])), rng), labels[part]) for part in parts]


def _drawn(batches: Batches) -> tuple[Tensor, Tensor]:
    return torch.cat([draw() for draw, _ in batches]), torch.cat([labels for _, labels in batches])


def _audit(
    known: tuple[Tensor, Tensor], z: Tensor, c: Tensor, rng: np.random.Generator, kernel: bool = True
) -> dict[str, float]:
    """The accuracy on `z` of the audit's choice of attacker and, on a small set, of a kernel machine.

    The kernel machine stands apart, since few rows are too few to choose it reliably.
    """
    rows, labels, test = known[0].flatten(1).numpy(), known[1].numpy(), (z.flatten(1).numpy(), c.numpy())
    report = gl.audit(rows, labels, test=test, columns=False, rng=rng)
    scores = {report.attacker: report.accuracy}
    if (
        kernel
        and len(rows) <= MOST_KERNEL_ROWS
        and rows.shape[1] > KERNEL_AXES
        and np.ptp(rows, axis=0).any()
    ):
        axes = PCA(min(KERNEL_AXES, len(rows) // 4), whiten=True, random_state=0)
        scores["kernel"] = make_pipeline(axes, SVC()).fit(rows, labels).score(*test)
    return scores
