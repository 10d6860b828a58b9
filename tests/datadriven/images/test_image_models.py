import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import gaussleak as gl
from datadriven.games import Rows
from datadriven.images import load
from datadriven.images.attackers import attack
from datadriven.images.baselines import BASELINES, balanced_groups
from datadriven.images.cells import BalancedCells
from datadriven.images.data import ImageSet, read_faces, read_genki, read_mnist
from datadriven.images.experiment import as_privatizer, released
from datadriven.images.linear import barycentre_maps
from datadriven.images.problem import Problem, categorical
from datadriven.images.saved import build
from datadriven.images.statistics import differences, summary
from datadriven.training import seeded

STORED = json.loads(Path(__file__).with_name("stored.json").read_text())


def learn(name, data, budget, seed, variant="reconstruction", **changes):
    with seeded(seed):
        model = build(name, Problem.of(data.training, variant, narrower=2))
        if changes:
            model.recipe = replace(model.recipe, epochs=None, batch=16, adversary_steps=1, **changes)
        model.learn(data, budget, "cpu", np.random.default_rng(seed))
    return model.eval()


def spent(model, data, variant="reconstruction"):
    """The distortion of the validation rows, over 100 draws."""
    rows = Rows(*(part.repeat_interleave(100, 0) for part in data.validation))
    return float(
        Problem.of(data.training, variant).distortion(released(model, rows, 0)[1], rows.x, rows.y).mean()
    )


@given(st.integers(0, 2**32), st.integers(2, 5), st.integers(1, 6))
def test_barycentre_maps_are_optimal_transports_onto_one_covariance(seed, classes, size):
    factors = np.random.default_rng(seed).normal(size=(classes, size, 4 * size))
    covariances = factors @ factors.mT / size + 0.1 * np.eye(size)
    maps = barycentre_maps(torch.tensor(covariances)).numpy()
    moved = maps.mT @ covariances @ maps
    np.testing.assert_allclose(moved - moved[0], 0, atol=1e-9)
    # Brenier: symmetric positive maps are optimal. Agueh and Carlier: the maps back average to the identity.
    np.testing.assert_allclose(maps, maps.mT, atol=1e-9)
    assert (np.linalg.eigvalsh(maps) > 0).all()
    np.testing.assert_allclose(np.linalg.inv(maps).mean(0), np.eye(size), atol=1e-3)


def test_the_barycentre_spends_its_budget(genki_file, seed):
    data = read_genki(genki_file).split(seed)
    assert spent(learn("barycentre", data, 1.2, seed), data) == pytest.approx(1.2, rel=0.03)


@pytest.mark.parametrize(("variant", "budget"), [("task", 0.4), ("both", 1.3)])
def test_the_task_code_spends_its_budget_on_one_symbol(faces_file, variant, budget, seed):
    data = read_faces(faces_file, "pose").split(seed)
    model = learn("task-code", data, budget, seed, variant)
    assert spent(model, data, variant) == pytest.approx(budget, rel=0.15)
    z = as_privatizer("task-code", model).privatize(data.test.x, rng=0)
    assert np.unique(z, axis=0).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("name", ["bottleneck", "local-barycentre"])
def test_a_tight_budget_is_met_by_leaving_images_untouched(mnist_folder, name, seed, monkeypatch):
    monkeypatch.setattr("datadriven.images.bottleneck.FEWEST_ROUNDS", 60)
    data = read_mnist(mnist_folder).split(seed)
    model, (x, c, _) = learn(name, data, 0.5, seed), data.test
    assert spent(model, data) == pytest.approx(0.5, rel=0.15)
    code, (image, _) = released(model, data.test, seed)
    untouched = (image == x).flatten(1).all(1)
    assert 0.2 < untouched.float().mean() < 0.95
    assert torch.equal(code[:, -3:], torch.eye(3)[c] * untouched[:, None])


def test_cells_are_nearly_the_best_assignment_to_their_centres(seed, monkeypatch):
    monkeypatch.setattr("datadriven.images.cells.SURCHARGE", 1)
    rng, rows, count = np.random.default_rng(seed), 240, 12
    c = np.arange(rows) % 3
    u = torch.tensor(8 * np.eye(3)[c] + 2 * rng.normal(size=(rows, 3)), dtype=torch.float32)
    u -= u.mean(0)
    cells, arguments = BalancedCells(count, 3, 3), (u, u.square().sum(1), torch.tensor(c))
    with seeded(seed):
        cells.learn(*arguments, budget=25)
    chances, costs = cells.chances(*arguments).numpy(), torch.cdist(u, cells.centres).square().numpy()
    distortion = (chances * costs).sum() / rows
    accuracy = 1 + ((np.eye(3)[c].T @ chances).max(0).sum() - chances.sum()) / rows
    # The linear programme has each row's chance of each cell, then each cell's largest class.
    of_rows = np.kron(np.eye(rows), np.ones(count))
    limits = np.block([
        [np.kron(np.eye(3)[c].T, np.eye(count)), -np.tile(np.eye(count), (3, 1))],
        [of_rows, np.zeros((rows, count))],
        [costs.reshape(1, -1), np.zeros((1, count))],
    ])  # fmt: skip
    bounds = np.r_[np.zeros(3 * count), np.ones(rows), rows * distortion]
    best = 1 + linprog(np.r_[-np.ones(rows * count), np.ones(count)], limits, bounds).fun / rows
    assert distortion == pytest.approx(25, rel=0.1)
    assert best - 1e-4 <= accuracy < best + 0.06


def test_categorical_draws_follow_their_logits():
    chances = np.array([0.2, 0, 0.7, 0.1])
    draws = categorical(np.random.default_rng(0), torch.tensor(chances).log().expand(40_000, -1))
    np.testing.assert_allclose(np.bincount(draws) / len(draws), chances, atol=0.012)


@pytest.mark.parametrize("name", ["noise", "mean image"])
def test_each_baseline_spends_its_budget(genki_file, name):
    data = read_genki(genki_file).split(0)
    assert spent(BASELINES[name](data.training.x, 0.3), data) == pytest.approx(0.3, rel=0.15)


def test_balanced_groups_of_shifted_copies_cost_what_the_shifts_do(seed):
    # Two classes hold the same 30 images, but for one pixel. Each image's best partner is its copy.
    x, c = (
        torch.rand(30, 4, 4, generator=torch.Generator().manual_seed(0)).repeat(2, 1, 1),
        torch.arange(60) // 30,
    )
    x[:, 0, 0] = 0.2 * c
    (pairs,) = balanced_groups(Rows(x, c, 0 * c), seed)
    assert pairs["accuracy"] == 0.5
    assert pairs["distortion"] == pytest.approx(0.1**2, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "variant", "shape"),
    [
        ("paper-mnist", "reconstruction", (16, 16)),
        ("tuned-mnist", "reconstruction", (16, 16)),
        ("paper-ferg", "both", (512,)),
        ("fnnp", "reconstruction", (16, 16)),
        ("tcnnp", "reconstruction", (16, 16)),
    ],
)
def test_presets_train_every_weight_and_survive_saving(genki_file, tmp_path, name, variant, shape, seed):
    data = read_genki(genki_file).split(seed)
    model, (x, c, _) = learn(name, data, 1e-3, seed, variant, rounds=2), data.test
    with seeded(seed):
        start = build(name, model.problem)
    assert not any(map(torch.equal, start.parameters(), model.parameters()))
    privatizer = as_privatizer(name, model)
    privatizer.save(tmp_path / "saved")
    z = privatizer.privatize(x, c, rng=1)
    assert z.shape == (len(x), *shape)
    np.testing.assert_array_equal(load(tmp_path / "saved").privatize(x, c, rng=1), z)
    assert not np.array_equal(privatizer.privatize(x, c), privatizer.privatize(x, c))


@pytest.mark.parametrize("name", STORED)
def test_stored_files_give_the_releases_that_they_gave(name, tmp_path):
    # Earlier releases saved these weights, in formats 1 and 2, and released these images. The checksum shows
    # that the file is the same.
    stored, rng, weights = STORED[name], np.random.default_rng(0), {}
    for key, shape in stored["shapes"].items():
        draws = np.asarray(rng.random(shape, np.float32))
        values = (2 * draws - 1) * 2 / np.sqrt(draws.size / len(draws)) if len(shape) > 1 else draws / 4
        weights[key] = torch.tensor(values).to(torch.long if "num_batches" in key else torch.float32)
    if "share" in weights:
        weights["share"] = torch.ones(())
    safetensors.torch.save_file(weights, tmp_path / "old", stored["metadata"])
    load(tmp_path / "old").save(tmp_path / "new")
    for privatizer in map(load, (tmp_path / "old", tmp_path / "new")):
        assert isinstance(privatizer, gl.Mechanism)
        z = privatizer.privatize(np.random.default_rng(1).random((12, 16, 16)), np.arange(12) % 3, rng=2)
        assert list(z.shape) == stored["release_shape"]
        np.testing.assert_allclose(
            z.reshape(12, -1) @ np.linspace(0, 1, z[0].size), stored["sums"], atol=2e-3
        )


def test_bad_input_to_a_privatizer(genki_file):
    data = read_genki(genki_file).split(0)
    privatizer, (x, c, _) = as_privatizer("barycentre", learn("barycentre", data, 1.0, 0)), data.test
    for images, labels, message in [
        (x * 255, c, "about 0 to 1"),
        (x[0], c, "must have shape"),
        (x, c + 1, "0 or 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            privatizer.privatize(images, labels)


def network_scores(x, c, encode, seed):
    data, rng = ImageSet(Rows(x, c, 0 * c)).split(seed), np.random.default_rng(seed)
    return attack(encode, data, encode(*data.test[:2])(rng), "cpu", rng, audit=False)[0]


def test_the_network_finds_a_faint_pattern_in_fresh_releases_and_leaves_torch_s_generator_alone(seed):
    c, state, draws = torch.arange(600) % 2, torch.get_rng_state(), []

    def encode(x, c):
        def draw(rng):
            draws.append(len(x))
            pattern = np.multiply.outer(c.numpy() * rng.choice([-3, 3], len(c)), np.eye(8))
            return torch.tensor(100 + 0.01 * (rng.normal(size=pattern.shape) + pattern)).float()

        return draw

    assert network_scores(c, c, encode, seed)["convolutional"] > 0.9
    assert sum(draws) > 10 * len(c)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_privatizer_that_overfits_does_not_fool_the_attackers(seed):
    rows, c = torch.arange(200), torch.arange(200) % 4
    learned = ImageSet(Rows(rows, c, 0 * c)).split(seed).training.x
    # The rows that it learned from point to a wrong label, and new rows to the right one.
    scores = network_scores(
        rows, c, lambda x, c: lambda rng: torch.eye(4)[(c + torch.isin(x, learned).long()) % 4], seed
    )
    assert scores["dense"] < scores["dense, new rows"] == 1


def test_the_summary_takes_the_wider_of_the_seeds_spread_and_the_sampling_error():
    accuracy = np.array([0.4, 0.5, 0.6, 0.5, 0.5, 0.5])
    runs = pd.DataFrame({"model": [*"aaabbb"], "budget": 1, "seed": [0, 1, 2] * 2, "accuracy": accuracy})
    runs = runs.assign(
        low=accuracy - 0.03,
        high=accuracy + 0.03,
        public_accuracy=np.nan,
        public_low=np.nan,
        public_high=np.nan,
    )
    # Student's t with two degrees of freedom has its 97.5% point at 4.3027.
    np.testing.assert_allclose(summary(runs, 1).high, [0.5 + 0.43027 / 3**0.5, 0.53], atol=1e-4)
    assert summary(runs, 5).high[1] == pytest.approx(0.5 + 0.03 / 3**0.5)


def test_differences_compare_curves_at_equal_distortion():
    # Both models lie on one falling line, but for a height that varies by seed. The second spends more.
    heights = [0.01, 0.02, 0.03]
    runs = pd.DataFrame(
        [
            (model, seed, spent, 1 - spent / 10 + height * (model == "b"), np.nan)
            for seed, height in enumerate(heights)
            for model, distortions in {"a": (1, 3, 5), "b": (6, 2), "apart": (8, 9)}.items()
            for spent in distortions
        ],
        columns=["model", "seed", "distortion", "accuracy", "public_accuracy"],
    )
    ((model, less, at_equal, seeds, difference, margin),) = differences(runs).to_numpy()
    assert (model, less, at_equal, seeds) == ("b", "a", "distortion", 3)
    assert (difference, margin) == pytest.approx((0.02, 0.043027 / 3**0.5), abs=1e-5)
