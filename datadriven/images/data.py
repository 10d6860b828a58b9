"""Reading the image sets, and splitting their rows."""

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pooch
import scipy.io
import torch
from PIL import Image
from tqdm.auto import tqdm

from datadriven.games import Rows
from gaussleak.inputs import checks
from gaussleak.inputs.labels import encode_labels
from gaussleak.numerics.splitting import stratified_folds

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_SHA256 = {
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
FERG_SIZE = (50, 50)
SMALLEST_CLASS = 20
FOLDS = 5


class ImageSplit(NamedTuple):
    """A privatizer learns from `training` and is calibrated on `validation`. Only scores come from `test`.

    Each holds grey images of shape (rows, height, width) in 0..1, with both labels coded from 0.
    """

    training: Rows
    validation: Rows
    test: Rows


class ImageSet(NamedTuple):
    """Images, and either the sizes of a standard training and validation set, or None to split by folds."""

    rows: Rows
    sizes: tuple[int, int] | None = None

    def split(self, seed: int) -> ImageSplit:
        """The standard split, or three folds, one and one. Five seeds in a row test each image once."""
        if self.sizes:
            parts = np.split(np.arange(len(self.rows.c)), np.cumsum(self.sizes))
        else:
            folds = stratified_folds(self.rows.c.numpy(), FOLDS, np.random.default_rng(0))
            test, validation, *training = (folds[(seed + step) % FOLDS] for step in range(FOLDS))
            parts = [np.concatenate(training), validation, test]
        split = ImageSplit(*(self.rows.take(torch.from_numpy(part)) for part in parts))
        if any(len(part.c.unique()) <= self.rows.c.max() for part in split):
            raise ValueError("the images must be shuffled, so that every part of the split holds every label")
        if len(split.training.y.unique()) <= self.rows.y.max():
            raise ValueError("the public label has a value that is too rare to learn")
        return split


def download_mnist() -> Path:
    """The cache folder that holds MNIST, after fetching whatever is missing or fails its checksum."""
    folder = pooch.os_cache("gaussleak") / "mnist"
    for name, digest in MNIST_SHA256.items():
        pooch.retrieve(MNIST_URL + name, digest, name, folder)
    return folder


def read_mnist(folder: Path) -> ImageSet:
    """The four IDX files, gzipped or not. As in the paper, a sixth of the training set validates."""
    x, c, x_test, c_test = (_read_idx(folder / name) for name in MNIST_SHA256)
    if x.shape[1:] != x_test.shape[1:] or (len(x), len(x_test)) != (len(c), len(c_test)):
        raise ValueError(f"the files in {folder} disagree on the number or the size of the images")
    digits = np.concatenate([c, c_test])
    cut = len(x) * 5 // 6
    return ImageSet(_checked(folder, np.concatenate([x, x_test]), digits), (cut, len(x) - cut))


def _read_idx(packed: Path) -> np.ndarray:
    path = packed if packed.exists() else packed.with_suffix("")
    if not path.is_file():
        raise FileNotFoundError(f"{packed.parent} holds neither {packed.name} nor {path.name}")
    axes = 3 if "images" in path.name else 1
    try:
        content = gzip.decompress(path.read_bytes()) if path == packed else path.read_bytes()
        magic, *shape = struct.unpack_from(f">{1 + axes}I", content)
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    values = np.frombuffer(content, np.uint8, offset=4 + 4 * axes)
    if magic != 0x800 + axes or len(values) != math.prod(shape):
        raise ValueError(f"{path} is damaged, or is not an IDX file of bytes with {axes} axes")
    return values.reshape(shape)


def read_genki(path: Path) -> ImageSet:
    """J. Hamm's genki.mat, with gender private and smile public. Its 200 test faces join the rest."""
    names = ("Xtrain", "Xtest", "y2_train", "y2_test", "y1_train", "y1_test")
    with path.open("rb") as file:
        try:
            content = scipy.io.loadmat(file)
            pixels, gender, smile = (
                np.hstack([content[a], content[b]]) for a, b in np.reshape(names, (3, 2))
            )
            faces = pixels.reshape(16, 16, pixels.shape[1], order="F").transpose(2, 0, 1)
        except Exception as error:  # SciPy's reader fails in many ways on a foreign file.
            raise ValueError(
                f"{path} must be a MATLAB file of 16x16 faces with {', '.join(names)}: {error!r}"
            ) from None
    return ImageSet(_checked(path, faces, gender.ravel(), smile.ravel()))


def read_faces(path: Path, public: str) -> ImageSet:
    """FERG's folder, or an .npz file with the arrays `images`, `identity` and the one named `public`."""
    if path.is_dir():
        return ImageSet(_read_ferg(path))
    with path.open("rb") as file:
        try:
            content = np.load(file)
            arrays = [content[name] for name in ("images", "identity", public)]
        except Exception as error:  # So does NumPy's.
            raise ValueError(
                f"{path} must be FERG's folder, or an .npz file with images, identity and {public}: {error!r}"
            ) from None
    return ImageSet(_checked(path, *arrays))


def _read_ferg(folder: Path) -> Rows:
    paths = sorted(folder.glob("*/*_*/[!.]*.png"))
    if not paths:
        raise ValueError(f"{folder} holds no faces: FERG_DB_256 has them at NAME/NAME_EXPRESSION/*.png")
    readers = joblib.Parallel(-1, prefer="threads", return_as="generator")
    faces = tqdm(readers(map(joblib.delayed(_read_face), paths)), "Reading", len(paths), disable=None)
    names = [path.parent.parent.name for path in paths]
    expressions = [path.parent.name.rpartition("_")[2] for path in paths]
    return _checked(folder, np.stack(list(faces)), np.array(names), np.array(expressions))


def _read_face(path: Path) -> np.ndarray:
    """Grey, 50 by 50, and black where the file is transparent."""
    try:
        with Image.open(path) as image:
            grey, opacity = image.convert("RGBA").convert("LA").split()
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as an image: {error}") from None
    return np.asarray(Image.composite(grey, Image.new("L", grey.size), opacity).resize(FERG_SIZE))


def _checked(source: Path, x: np.ndarray, c: np.ndarray, y: np.ndarray | None = None) -> Rows:
    """Images from bytes or from numbers of about 0 to 1, with labels of any type."""
    labels = [c] if y is None else [c, y]
    if x.ndim != 3 or min(x.shape[1:]) < 4 or any(part.shape != (len(x),) for part in labels):
        raise ValueError(
            f"{source} must hold grey images of at least 4x4 pixels, with one label of each kind for each, "
            f"got shapes {[part.shape for part in (x, *labels)]}"
        )
    if x.dtype == np.uint8:
        x = x / np.float32(255)
    else:
        check_pixels(f"the pixels in {source}, unless they are uint8,", x)
    private, *public = (encode_labels(part, f"each label in {source}") for part in labels)
    if any(part.unlabelled for part in (private, *public)):
        raise ValueError(f"{source} must label every image")
    if private.counts.min() < SMALLEST_CLASS or not np.ptp(x, axis=0).any():
        raise ValueError(
            f"{source} must hold different images in private classes of at least {SMALLEST_CLASS}, got "
            f"class sizes {private.counts}"
        )
    codes = private.codes, public[0].codes if public else np.zeros_like(private.codes)
    return Rows(torch.from_numpy(np.ascontiguousarray(x, np.float32)), *map(torch.from_numpy, codes))


def check_pixels(name: str, x: object) -> None:
    checks.numbers(name, x, "about 0 to 1", lambda values: abs(values - 0.5) < 1)
