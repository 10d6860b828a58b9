import gzip
import os
import struct

import numpy as np
import pytest
import scipy.io
from PIL import Image
from sklearn.datasets import load_digits


@pytest.fixture(params=range(int(os.environ.get("SEEDS", "1"))))
def seed(request):
    """The seed of a test's data and training. `SEEDS=20 pytest ...` shows that no test needs a lucky one."""
    return request.param


def faces(rows, size, classes, tasks, seed):
    """Smooth random images. The private label brightens one of the top rows, the public one a bottom row."""
    rng = np.random.default_rng(seed)
    c, y = np.arange(rows) % classes, np.arange(rows) // classes % tasks
    x = 0.4 + 0.06 * rng.normal(size=(rows, 4, 4)).repeat(size // 4, 1).repeat(size // 4, 2)
    x += 0.01 * rng.normal(size=x.shape)
    x[np.arange(rows), c] += 0.25
    x[np.arange(rows), -1 - y] += 0.25
    return x.clip(0, 1), c, y


@pytest.fixture
def mnist_folder(tmp_path):
    """Three of scikit-learn's digits, in MNIST's four files."""
    digits, folder = load_digits(n_class=3), tmp_path / "mnist"
    folder.mkdir()
    for part, rows in (("train", slice(420)), ("t10k", slice(420, None))):
        for name, values in (("images-idx3", digits.images[rows] * 15), ("labels-idx1", digits.target[rows])):
            header = struct.pack(f">{1 + values.ndim}I", 0x800 + values.ndim, *values.shape)
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(
                gzip.compress(header + values.astype("u1").tobytes())
            )
    return folder


@pytest.fixture
def genki_file(tmp_path, seed):
    x, gender, smile = faces(400, 16, 2, 2, seed)
    arrays = {"X": np.array([face.ravel(order="F") for face in x]).T, "y2_": [gender + 1], "y1_": [smile + 1]}
    parts = {"train": slice(360), "test": slice(360, None)}
    content = {
        name + part: np.array(a)[:, rows] for name, a in arrays.items() for part, rows in parts.items()
    }
    scipy.io.savemat(tmp_path / "genki.mat", content)
    return tmp_path / "genki.mat"


@pytest.fixture
def faces_file(tmp_path, seed):
    x, c, y = faces(200, 8, 4, 2, seed)
    names = np.array(["a", "b", "c", "d"])
    np.savez(tmp_path / "faces.npz", images=(255 * x).astype("u1"), identity=names[c], pose=names[y])
    return tmp_path / "faces.npz"


@pytest.fixture
def ferg_folder(tmp_path, seed):
    """FERG's layout, with a white top row that is transparent."""
    for i, (face, c, y) in enumerate(zip(*faces(80, 8, 2, 2, seed), strict=True)):
        name = f"{'ab'[c]}_{('anger', 'joy')[y]}"
        folder = tmp_path / "FERG_DB_256" / "ab"[c] / name
        folder.mkdir(parents=True, exist_ok=True)
        pixels = np.dstack([255 * face] * 3 + [np.full_like(face, 255)])
        pixels = np.concatenate([np.tile([255, 255, 255, 0], (2, 8, 1)), pixels])
        Image.fromarray(pixels.astype("u1")).save(folder / f"{name}_{i}.png")
    return tmp_path / "FERG_DB_256"
