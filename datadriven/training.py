"""The one training loop: a privatizer against an adversary, within a distortion budget."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from datadriven.games import Game, Rows, expected_costs, players
from datadriven.laws import Law, as_law
from datadriven.losses import BOUNDS, ESTIMATES, Guesses
from datadriven.recipes import DEFAULT, Recipe
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Seed

CHECK_EVERY = 25
# The share of the rounds over which the privatizer gathers speed, while the adversary finds its feet.
WARM_UP = 0.1
# The share over which any headroom is taken away.
TIGHTENING = 0.5
# Threads share torch's own generator, so they take turns to seed it.
_SEEDING = threading.RLock()


@dataclass(frozen=True)
class History:
    """Each round's batch figures, in shape (rounds, budgets). They are diagnostics, not privacy figures.

    Attributes
    ----------
    loss, distortion, adversary_accuracy : numpy.ndarray
        The privatizer's loss in nats, its mean distortion, and the share of the adversary's right guesses.

    Examples
    --------
    >>> import torch, datadriven
    >>> class Shift(torch.nn.Embedding):
    ...     def forward(self, x, c):
    ...         return x + super().forward(c)
    >>> game = datadriven.Game(Shift(2, 1), adversary=torch.nn.Linear(1, 2))
    >>> c = torch.arange(100) % 2
    >>> x = torch.randn(100, 1) + c[:, None]
    >>> history = datadriven.train(game, x, c, budget=0.25, recipe=datadriven.Recipe(rounds=10))
    >>> history.distortion.shape
    (10, 1)
    """

    loss: FloatArray
    distortion: FloatArray
    adversary_accuracy: FloatArray


def checked_device(device: str | torch.device) -> torch.device:
    """The CPU, or a CUDA device that exists."""
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    return torch.device(checks.choice("device", str(device), present + ["cuda"] * (len(present) > 1)))


@contextmanager
def seeded(rng: Seed, device: str | torch.device = "cpu") -> Iterator[None]:
    """Seed torch's own generator, which initial weights and dropout use, and put it back afterwards."""
    seed, device = int(checks.generator(rng).integers(2**63)), torch.device(device)
    with _SEEDING, torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def train(
    game: Game,
    x: Tensor,
    c: Tensor,
    y: Tensor | None = None,
    *,
    budget: float | Sequence[float] | FloatArray,
    headroom: float | FloatArray = 1.0,
    metric: str = "map",
    sees_label: bool = True,
    recipe: Recipe = DEFAULT,
    device: str | torch.device = "cpu",
    progress: bool = True,
    rng: Seed = None,
) -> History:
    """Train the game's modules on `device`, and leave them there in evaluation mode.

    A round encodes one batch once. The adversary takes its steps on fresh draws from that encoding, and the
    privatizer and decoder then take one. Divergence raises RuntimeError.

    Parameters
    ----------
    game : Game
        The players.
    x, c, y : Tensor
        The rows, their labels coded from 0, and optionally what the distortion needs besides.
    budget : float or sequence of float
        With several, the modules must be stacks, as the built-in ones are: each batch holds one block of rows
        for each budget.
    headroom : float or array
        The budget starts this many times larger, and shrinks to its value over the first rounds.
    metric, sees_label, device, progress, rng
        As in `fit`.
    recipe : Recipe
        The loss and the schedule.

    Returns
    -------
    History

    Examples
    --------
    >>> import torch, datadriven
    >>> class Shift(torch.nn.Embedding):
    ...     def forward(self, x, c):
    ...         return x + super().forward(c)
    >>> game = datadriven.Game(Shift(2, 1), adversary=torch.nn.Linear(1, 2))
    >>> c = torch.arange(100) % 2
    >>> x = torch.randn(100, 1) + c[:, None]
    >>> history = datadriven.train(game, x, c, budget=0.25, recipe=datadriven.Recipe(rounds=10))
    >>> history.distortion.shape
    (10, 1)
    """
    bound = BOUNDS[checks.choice("metric", metric, tuple(BOUNDS))]
    privacy_loss = ESTIMATES.get(recipe.loss, bound)
    device, source = checked_device(device), checks.generator(rng)
    budgets = torch.tensor(np.ravel(checks.positive("budget", budget)), device=device)
    data, runs, rounds = Rows(x, c, c if y is None else y), len(budgets), recipe.length(len(x))
    log_prior = (c.bincount() / len(c)).log()[:, None].to(device)
    noise = torch.Generator(device).manual_seed(int(source.integers(2**63)))

    players(game).to(device).train()
    ours, theirs = _trainable(game.privatizer, game.decoder), _trainable(game.adversary)
    our_adam = _adam(
        ours, recipe.rate * getattr(game.privatizer, "rate_factor", 1), recipe, recipe.weight_decay
    )
    their_adam = _adam(theirs, recipe.adversary_rate * getattr(game.adversary, "rate_factor", 1), recipe)
    price = _Price(recipe, budgets, budgets.new_tensor(checks.positive("headroom", headroom)))
    first_averaged = rounds - int(recipe.averaged * rounds)
    averages = [weights.detach().clone() for weights in ours if first_averaged < rounds]
    history = budgets.new_zeros(3, rounds, runs)

    def guess(z: Tensor, weight: Tensor, labels: Tensor) -> Guesses:
        logits = game.adversary(z.flatten(0, 1))
        if logits.shape != (weight.numel(), len(log_prior)):
            raise ValueError(f"adversary must give {len(log_prior)} logits a row, got {(*logits.shape,)}")
        log_posterior = logits.reshape(runs, -1, len(log_prior)).mT.contiguous().log_softmax(1)
        labels = labels[:, None].expand_as(weight).reshape(runs, -1)
        return Guesses(log_posterior, labels, weight.reshape(runs, -1) * (runs / len(z)), log_prior)

    batches = _batches(len(x), recipe.batch, source)
    with seeded(source, device), torch.enable_grad():
        for step in tqdm(range(rounds), "Training", unit="round", leave=False, disable=not progress or None):
            done = step / rounds
            if recipe.decay:
                left = (1 + math.cos(math.pi * done)) / 2
                our_adam.param_groups[0]["lr"] = our_adam.defaults["lr"] * left * min(1, done / WARM_UP)
                their_adam.param_groups[0]["lr"] = their_adam.defaults["lr"] * (0.2 + 0.8 * left)
            rows = data.take(next(batches).repeat(runs), device)
            law: Law = as_law(game.privatizer(rows.x, rows.c * sees_label))

            for _ in range(recipe.adversary_steps):
                with torch.no_grad():
                    z, weight = law.draw(rows.x, 1, noise)
                guesses = guess(z.detach(), weight.detach(), rows.c)
                _descend(their_adam, -guesses.mean(guesses.at_label(guesses.log_posterior)))

            z, weight = law.draw(rows.x, recipe.samples, noise)
            guesses = guess(z, weight, rows.c)
            loss = privacy_loss(guesses, recipe.order(done))
            distortion = expected_costs(game, z, weight, rows).view(runs, -1).mean(1)
            _descend(our_adam, loss + price(distortion.detach(), done) * distortion)

            with torch.no_grad():
                right = guesses.at_label(guesses.log_posterior) == guesses.log_posterior.amax(1)
                history[:, step] = torch.stack([loss, distortion, guesses.mean(right)])
                if step >= first_averaged:
                    for average, weights in zip(averages, ours, strict=True):
                        average.lerp_(weights, 1 / (step - first_averaged + 1))
            if step % CHECK_EVERY == 0 or step == rounds - 1:
                _check_finite(history[:, : step + 1], ours)

    with torch.no_grad():
        for average, weights in zip(averages, ours, strict=False):
            weights.copy_(average)
    players(game).eval().zero_grad()
    return History(*history.cpu().double().numpy())


class _Price:
    """The slope of the constraint's term: what a unit of distortion adds to the privatizer's loss."""

    def __init__(self, recipe: Recipe, budgets: Tensor, headroom: Tensor) -> None:
        self.recipe, self.budgets, self.headroom = recipe, budgets, headroom
        self.log_multiplier = torch.full_like(budgets, math.log(recipe.multiplier))

    def __call__(self, distortion: Tensor, done: float) -> Tensor:
        budgets = self.budgets * self.headroom ** max(0, 1 - done / TIGHTENING)
        if self.recipe.constraint == "penalty":
            return (1 + 10 * done) * (distortion > budgets)
        # An augmented Lagrangian in its exponential form, which needs no unit for the multiplier.
        excess = (distortion / budgets - 1).clamp(max=1)
        self.log_multiplier = (self.log_multiplier + self.recipe.multiplier_rate * excess).clamp(-7, 7)
        return (self.log_multiplier + 2 * excess).exp() / budgets


def _trainable(*modules: nn.Module) -> list[nn.Parameter]:
    return [weights for weights in nn.ModuleList(modules).parameters() if weights.requires_grad]


def _adam(weights: list[nn.Parameter], rate: float, recipe: Recipe, decay: float = 0) -> torch.optim.AdamW:
    return torch.optim.AdamW(weights, rate, recipe.betas, weight_decay=decay, fused=True)


def _descend(optimizer: torch.optim.Optimizer, losses: Tensor) -> None:
    """One step on the optimiser's own weights. The runs of a stack share none, so their losses just add."""
    optimizer.zero_grad()
    losses.sum().backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


def _batches(rows: int, size: int, rng: np.random.Generator) -> Iterator[Tensor]:
    """Full batches without end, reshuffled at each pass."""
    while True:
        yield from torch.from_numpy(rng.permutation(rows)).split(size)[: max(1, rows // size)]


def _check_finite(history: Tensor, weights: Sequence[Tensor]) -> None:
    if not all(values.isfinite().all() for values in (history, *weights)):
        raise RuntimeError(
            f"training diverged by round {history.shape[1]}: the loss, the distortion or a weight is not "
            "finite. Lower the recipe's rate and adversary_rate, and check your own modules and distortion."
        )
