import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import scipy.io
import torch
from sklearn.datasets import load_digits

from datadriven.images import data

IMAGES = "train-images-idx3-ubyte.gz"


def test_mnist_keeps_its_order_and_reads_the_same_unpacked(mnist_folder):
    split, digits = data.read_mnist(mnist_folder).split(3), load_digits(n_class=3)
    assert [len(part.x) for part in split] == [350, 70, 117]
    np.testing.assert_allclose(torch.cat([part.x for part in split]), digits.images * 15 / 255, atol=1e-7)
    np.testing.assert_array_equal(torch.cat([part.c for part in split]), digits.target)
    for path in list(mnist_folder.iterdir()):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    assert torch.equal(data.read_mnist(mnist_folder).split(0).test.x, split.test.x)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-20], lambda b: b"<html>", lambda b: b"", lambda b: gzip.compress(gzip.decompress(b)[:-1])],
)
def test_a_damaged_idx_file_is_named(mnist_folder, damage):
    (mnist_folder / IMAGES).write_bytes(damage((mnist_folder / IMAGES).read_bytes()))
    with pytest.raises(ValueError, match=f"{IMAGES} is damaged"):
        data.read_mnist(mnist_folder)


def test_the_download_checks_what_it_fetches(mnist_folder, tmp_path, monkeypatch):
    digests = {
        name: hashlib.sha256((mnist_folder / name).read_bytes()).hexdigest() for name in data.MNIST_SHA256
    }
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=mnist_folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(data, "MNIST_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(data.pooch, "os_cache", lambda name: tmp_path / "cache")
        try:
            with pytest.raises(ValueError, match=r"SHA256 .* does not match"):
                data.download_mnist()
            assert not list(tmp_path.glob("cache/*/*"))
            monkeypatch.setattr(data, "MNIST_SHA256", digests)
            folder = data.download_mnist()
        finally:
            server.shutdown()
    assert torch.equal(data.read_mnist(folder).rows.x, data.read_mnist(mnist_folder).rows.x)


def test_genki_is_upright_with_gender_private(genki_file):
    x, gender, smile = data.read_genki(genki_file).rows
    assert torch.equal(x[:, :2].mean(2).argmax(1), gender)
    assert torch.equal(1 - x[:, -2:].mean(2).argmax(1), smile)


def test_five_seeds_test_each_face_once_and_no_face_is_in_two_parts(genki_file):
    splits = [data.read_genki(genki_file).split(seed) for seed in range(3, 8)]
    assert len(torch.cat([split.test.x for split in splits]).unique(dim=0)) == 400
    for split in splits:
        assert [part.c.bincount().tolist() for part in split] == [[120, 120], [40, 40], [40, 40]]
        assert len(torch.cat([part.x for part in split]).unique(dim=0)) == 400


@pytest.mark.parametrize(("scale", "message"), [(255, "about 0 to 1"), (np.nan, "got nan")])
def test_pixels_on_another_scale_are_refused(genki_file, scale, message):
    content = {name: value for name, value in scipy.io.loadmat(genki_file).items() if name[0] != "_"}
    scipy.io.savemat(genki_file, content | {"Xtest": content["Xtest"] * scale})
    with pytest.raises(ValueError, match=message):
        data.read_genki(genki_file)


def test_ferg_takes_labels_from_its_folders_and_blacks_out_the_background(ferg_folder):
    (ferg_folder / "a" / "a_joy" / "._a_joy_1.png").write_text("what macOS leaves in an archive")
    x, identity, expression = data.read_faces(ferg_folder, "expression").rows
    assert x.shape == (80, 50, 50)
    assert not x[:, 0].any()
    assert torch.equal(x[:, [12, 17]].mean(2).argmax(1), identity)
    assert torch.equal(x[:, [47, 42]].mean(2).argmax(1), expression)


def test_a_damaged_face_is_named(ferg_folder):
    (ferg_folder / "a" / "a_joy" / "cut.png").write_bytes(b"\x89PNG")
    with pytest.raises(ValueError, match=r"cut\.png cannot be read"):
        data.read_faces(ferg_folder, "expression")
