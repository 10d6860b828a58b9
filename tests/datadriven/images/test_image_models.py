from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from datadriven.images import load
from datadriven.images.attackers import Network
from datadriven.images.base import Output, Problem, apply
from datadriven.images.baselines import BASELINES
from datadriven.images.data import read_faces, read_genki, read_mnist
from datadriven.images.experiment import measure
from datadriven.images.linear import barycentre_maps
from datadriven.images.saved import MODELS, save
from datadriven.storage import save_weights
from datadriven.training import seeded


def learn(model, data, budget, variant="reconstruction", **changes):
    with seeded(0):
        privatizer = MODELS[model](Problem.of(data, variant))
        if changes:
            privatizer.preset = replace(
                privatizer.preset, epochs=None, batch=16, adversary_steps=1, **changes
            )
        privatizer.learn(data, budget, "cpu", np.random.default_rng(0))
    return privatizer.eval()


def spent(privatizer, data, variant="reconstruction"):
    """The distortion of the spare rows, over 100 draws."""
    x, c, y = (part.repeat_interleave(100, 0) for part in data.spare)
    return float(Problem.of(data, variant).distortion(apply(privatizer, x, c, 0), x, y).mean())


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


def test_the_barycentre_spends_its_budget(genki_file):
    data = read_genki(genki_file)
    assert spent(learn("barycentre", data, 1.2), data) == pytest.approx(1.2, rel=0.03)


@pytest.mark.parametrize(("variant", "budget"), [("task", 0.4), ("both", 1.3)])
def test_the_task_code_spends_its_budget_on_one_symbol(faces_file, variant, budget):
    data = read_faces(faces_file, "pose")
    privatizer = learn("task-code", data, budget, variant)
    assert spent(privatizer, data, variant) == pytest.approx(budget, rel=0.15)
    assert np.unique(privatizer.privatize(*data.test[:2], rng=0), axis=0).tolist() == [[0, 1], [1, 0]]


def test_the_bottleneck_meets_a_tight_budget_by_leaving_images_untouched(mnist_folder):
    data = read_mnist(mnist_folder)
    privatizer, (x, c, _) = learn("bottleneck", data, 0.5), data.test
    assert spent(privatizer, data) == pytest.approx(0.5, rel=0.1)
    code, image, _ = apply(privatizer, x, c, 0)
    untouched = (image == x).flatten(1).all(1)
    assert 0.2 < untouched.float().mean() < 0.9
    assert torch.equal(code[:, -3:], torch.eye(3)[c] * untouched[:, None])


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_spends_its_budget(genki_file, name):
    data = read_genki(genki_file)
    budget = 1.1 if name == "optimal_channel" else 0.3
    assert spent(BASELINES[name](data, budget, np.random.default_rng(0)), data) == pytest.approx(
        budget, rel=0.15
    )


@pytest.mark.parametrize(
    ("model", "variant", "shape"),
    [
        ("paper-mnist", "reconstruction", (16, 16)),
        ("paper-ferg", "both", (512,)),
        ("fnnp", "reconstruction", (16, 16)),
        ("tcnnp", "reconstruction", (16, 16)),
    ],
)
def test_presets_train_every_weight_and_survive_saving(genki_file, tmp_path, model, variant, shape):
    data = read_genki(genki_file)
    privatizer, (x, c, _) = learn(model, data, 1e-3, variant, rounds=2), data.test
    with seeded(0):
        start = MODELS[model](privatizer.problem)
    assert not any(map(torch.equal, start.parameters(), privatizer.parameters()))
    save(privatizer, model, tmp_path / "saved")
    z = privatizer.privatize(x, c, rng=1)
    assert z.shape == (len(x), *shape)
    np.testing.assert_array_equal(load(tmp_path / "saved").privatize(x, c, rng=1), z)
    assert not np.array_equal(privatizer.privatize(x, c), privatizer.privatize(x, c))


def test_bad_input_to_a_saved_privatizer(genki_file, tmp_path):
    data = read_genki(genki_file)
    privatizer, (x, c, _) = learn("barycentre", data, 1.0), data.test
    for images, labels, message in [
        (x * 255, c, "about 0 to 1"),
        (x[0], c, "of shape"),
        (x, c + 1, "0 or 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            privatizer.privatize(images, labels)
    save_weights(tmp_path / "other", {"weight": x}, {})
    with pytest.raises(ValueError, match="not an image privatizer"):
        load(tmp_path / "other")


def test_the_network_finds_a_faint_pattern_and_leaves_torch_s_generator_alone():
    rng, state = np.random.default_rng(0), torch.get_rng_state()
    c = rng.integers(2, size=600)
    z = 100 + 0.01 * (
        rng.normal(size=(600, 8, 8)) + np.multiply.outer(c * rng.choice([-3, 3], 600), np.eye(8))
    )
    assert Network(random_state=0).fit(z[:400], c[:400]).score(z[400:], c[400:]) > 0.9
    assert torch.equal(torch.get_rng_state(), state)


def test_a_privatizer_that_overfits_does_not_fool_the_audit(faces_file):
    data = read_faces(faces_file, "pose")
    c, rng = data.joined().c, np.random.default_rng(0)
    # The rows that it learned from point to a wrong label, and new rows to the right one.
    shown = (c + (torch.arange(len(c)) < len(data.fit.c))) % 4
    output = Output(torch.eye(4)[shown], logits=torch.zeros(len(c), 2))
    assert measure(output, data, "cpu", rng, learned=False)["accuracy"] < 0.5
    assert measure(output, data, "cpu", rng, learned=True)["accuracy"] == 1
