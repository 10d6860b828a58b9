"""The loop, its recipes and the stacked networks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from datadriven import DEFAULT, PAPER, Game, Law, Recipe, losses, train
from datadriven.adversaries import DenseAdversary, PiecewiseLinear
from datadriven.games import Rows, expected_costs, players
from datadriven.networks import NetworkLayout
from datadriven.privatizers import PRIVATIZERS, build, unstacked
from datadriven.training import _Price, seeded

X = torch.randn(200, 1, generator=torch.Generator().manual_seed(0))
C = torch.arange(200) % 2


class Shift(nn.Module):
    def __init__(self):
        super().__init__()
        self.shift, self.dropout = nn.Parameter(torch.zeros(2, 1)), nn.Dropout(0.2)

    def forward(self, x, c):
        return Law(x + self.dropout(self.shift[c]), torch.tensor(0.1))


def new_game(**parts):
    with seeded(0):
        return Game(Shift(), nn.Linear(1, 2), **parts)


def test_a_round_encodes_once_and_the_adversary_sees_fresh_noise():
    game, encoded, seen = new_game(), [], []
    game.privatizer.register_forward_hook(lambda *_: encoded.append(1))
    game.adversary.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0]))
    history = train(game, X, C, budget=1, recipe=replace(PAPER, epochs=1, batch=100), rng=0)
    assert len(encoded) == len(history.loss) == 2
    assert [len(z) for z in seen] == ([100] * 20 + [1200]) * 2
    assert 0 < (seen[0] - seen[1]).abs().max() < 1


def test_the_same_rng_repeats_dropout_and_leaves_torchs_generator_alone():
    state = torch.get_rng_state()
    a, b, other = (train(new_game(), X, C, budget=1, recipe=Recipe(rounds=5), rng=s).loss for s in (1, 1, 2))
    assert np.array_equal(a, b)
    assert not np.array_equal(a, other)
    assert torch.equal(state, torch.get_rng_state())


def test_threads_do_not_disturb_each_others_dropout():
    def losses(rng):
        return train(new_game(), X, C, budget=1, recipe=Recipe(rounds=20), rng=rng).loss

    with ThreadPoolExecutor(3) as threads:
        assert np.array_equal(list(threads.map(losses, range(3))), list(map(losses, range(3))))


def test_the_papers_penalty_rises_from_1_to_11_and_only_above_the_budget():
    price = _Price(PAPER, torch.tensor([1.0, 3.0]), torch.tensor(1.0))
    assert [price(torch.tensor([2.0, 2.0]), done).tolist() for done in (0, 1)] == [[1, 0], [11, 0]]


def test_divergence_is_an_error():
    game = new_game(distortion=lambda z, x, y: (z - x).sum(1).log())
    with pytest.raises(RuntimeError, match="training diverged by round 1"):
        train(game, X, C, budget=1, rng=0)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        (new_game(distortion=lambda z, x, y: z.mean()), {}, "one cost a row"),
        (replace(new_game(), adversary=nn.Linear(1, 3)), {}, "adversary must give 2 logits a row"),
        (new_game(), {"metric": "sibson"}, "metric must be one of"),
        (new_game(), {"device": "cuda:99"}, "device must be one of 'cpu'"),
    ],
)
def test_bad_games_are_refused(game, options, message):
    with pytest.raises(ValueError, match=message):
        train(game, X, C, budget=1, **options)


@pytest.mark.parametrize(
    "change", [{"loss": "hinge"}, {"rounds": 0}, {"epochs": 1.5}, {"rate": np.nan}, {"alpha": np.inf}]
)
def test_bad_recipes_are_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(DEFAULT, **change)


def test_draws_and_samples_follow_the_same_law():
    x = torch.zeros(100_000, 1)
    law = Law(x + 2, torch.tensor(1.0), torch.full((len(x),), 0.6))
    for part in (law, Law(law.mean, law.scale)):
        z, weight = part.restrained(x, 0.5).draw(x, 2, torch.Generator().manual_seed(0))
        sampled = part.restrained(x, 0.5).sample(x, np.random.default_rng(0))
        expected = 0.5 * 5 * (1 if part.gate is None else 0.6)
        assert (z[..., 0].square() * weight).sum(1).mean().item() == pytest.approx(expected, rel=0.02)
        assert sampled.square().mean().item() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("name", PRIVATIZERS)
def test_a_run_of_a_stack_acts_alone_as_it_does_in_the_stack(name, paper):
    generator = torch.Generator().manual_seed(0)
    stack, _ = build(name, NetworkLayout(3, 1, 2, paper), generator)
    for weights in stack.parameters():
        nn.init.normal_(weights, std=0.3, generator=generator)
    together = stack(X.repeat(3, 1), C.repeat(3)).mean.view(3, -1, 1)
    assert torch.allclose(unstacked(stack, 1)(X, C).mean, together[1], atol=1e-5)
    assert not torch.allclose(together[0], together[1])


@pytest.mark.parametrize("name", PRIVATIZERS)
def test_every_tensor_follows_the_device(name):
    """The meta device refuses tensors left on the CPU, as CUDA does."""
    layout, generator = NetworkLayout(2, 1, 2, paper=False), torch.Generator()
    privatizer, decoder = build(name, layout, generator)
    adversary = DenseAdversary(layout, X, generator) if decoder else PiecewiseLinear(layout, X)
    game = Game(privatizer, adversary, decoder or nn.Identity())
    players(game).to("meta")
    rows = Rows(X, C, C).take(torch.arange(10), "meta")
    z, weight = game.privatizer(rows.x, rows.c).draw(rows.x, 2, None)
    posterior = game.adversary(z.flatten(0, 1)).T.log_softmax(0)
    labels, log_prior = rows.c.repeat_interleave(z.shape[1]), torch.zeros(2, 1, device="meta")
    guesses = losses.Guesses(posterior, labels, weight.flatten(), log_prior)
    every_loss = sum(loss(guesses, 20) for loss in (losses.BOUNDS | losses.ESTIMATES).values())
    (every_loss + expected_costs(game, z, weight, rows).mean()).backward()
    assert all(weights.grad.is_meta for weights in players(game).parameters())
