"""Arrays and labels as people hold them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl
from gaussleak.inputs import checks
from gaussleak.inputs.labels import class_codes, encode_labels

VALUES = [0.5, 1.0, -2.0]
MODELS = [gl.BinaryGaussian, gl.GaussianMixture, gl.MultivariateGaussian]


@pytest.mark.parametrize(
    "given",
    [
        torch.tensor(VALUES, requires_grad=True),
        torch.tensor(VALUES, dtype=torch.bfloat16),
        list(torch.tensor(VALUES, requires_grad=True)),
        pl.Series(VALUES),
        pl.DataFrame({"a": VALUES}),
        pd.Series(VALUES, dtype="Float64"),
        np.ma.array(VALUES, mask=False),
    ],
    ids=lambda given: type(given).__name__,
)
def test_numbers_and_labels_in_any_container(given):
    assert checks.finite("x", given).ravel().tolist() == VALUES
    assert encode_labels(given).codes.tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "given",
    [
        np.ma.array([1, 123, 3], mask=[0, 1, 0]),
        [np.ma.array([1.0]), np.ma.array([123.0], mask=True), np.ma.array([3.0])],
        [1.0, np.ma.masked, 3.0],
        pl.Series([1, None, 3]),
    ],
)
def test_what_is_masked_is_missing(given):
    with pytest.raises(ValueError, match="x must be finite, got nan"):
        checks.finite("x", given)
    assert encode_labels(given).codes.tolist() == [0, -1, 1]


def test_masked_text_is_no_label():
    assert encode_labels(np.ma.array(["a", "secret", "b"], mask=[0, 1, 0])).classes == ("a", "b")


@given(st.lists(st.integers(-3, 70_000) | st.integers(0, 3)) | st.lists(st.sampled_from("abcd")))
def test_arrays_are_coded_as_series_are(labels):
    found, expected = encode_labels(np.array(labels), least=0), pd.Categorical(labels)
    assert (found.codes.tolist(), found.classes) == (expected.codes.tolist(), tuple(expected.categories))


def test_known_classes():
    assert class_codes([" b", "b", "c"], ("a", "b", "c")).tolist() == [1, 1, 2]
    assert class_codes([True, 0.0], range(2)).tolist() == [1, 0]
    with pytest.raises(
        ValueError, match=r"^c must be one of the 2 known classes, but the label at index 1 is not$"
    ):
        class_codes(["a", "secret"], ("a", "b"))


def test_a_series_in_another_order_is_aligned_or_refused():
    x, c = pd.Series(VALUES, index=list("pqr")), pd.Series([0, 1, 2], index=list("pqr"))
    assert encode_labels(c[::-1], rows=x).codes.tolist() == [0, 1, 2]
    assert encode_labels(c[::-1], rows=x.reset_index(drop=True)).codes.tolist() == [2, 1, 0]
    for labels, rows in [
        (c.reset_index(drop=True)[::-1], x.reset_index(drop=True)),
        (c.set_axis(list("pqs")), x),
    ]:
        with pytest.raises(ValueError, match="c has an index in another order"):
            encode_labels(labels, rows=rows)


def test_plain_labels_load_no_other_library():
    script = (
        "import sys, gaussleak as gl; x, c = gl.BinaryGaussian(0.5, 0, 1, 1).sample(300, rng=0);"
        "c = [['no', 'yes'][i] for i in c];"
        "gl.optimal_affine(gl.BinaryGaussian.fit(x, c), 1).privatize(x, c); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"pandas", "polars", "torch", "scipy.stats"}.isdisjoint(loaded)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("classes", [(1, 2), (False, True), ("f", "m"), ((0, "a"), (0, "b"))], ids=repr)
def test_a_fitted_model_keeps_its_labels(kind, classes):
    x, codes = gl.BinaryGaussian(0.3, 0, 3, 1).sample(400, rng=0)
    model = kind.fit(x[:, None], [classes[code] for code in codes])
    assert model.classes == classes
    assert model.map_accuracy() == kind.fit(x[:, None], codes).map_accuracy()
    drawn, labels = model.sample(400, rng=1)
    assert drawn[[label == classes[1] for label in labels]].mean() == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize(
    ("kind", "optimiser"),
    [(gl.BinaryGaussian, gl.optimal_affine), (gl.MultivariateGaussian, gl.optimal_multivariate)],
)
def test_a_mechanism_takes_and_gives_the_labels_of_its_fit(kind, optimiser):
    x, codes = gl.BinaryGaussian(0.3, 0, 3, 1).sample(400, rng=0)
    x, c = x[:, None], np.array(["f", "m"])[codes]
    mechanism = optimiser(*kind.fit(x, c), 1)
    expected = optimiser(*kind.fit(x, codes), 1).privatize(x, codes, rng=1)
    np.testing.assert_array_equal(mechanism.privatize(x, pl.Series(c), rng=1), expected)
    assert set(mechanism.released.sample(100, rng=0)[1]) == {"f", "m"}
    with pytest.raises(ValueError, match="c must be one of the 2 known classes"):
        mechanism.privatize(x, codes)


def test_a_stated_model_takes_any_labels_in_sorted_order():
    shift = gl.optimal_affine(0.5, 0, 4, 1, 1)
    assert shift.privatize([0.5, 0.5], ["m", "f"], guard=False).tolist() == [-0.5, 1.5]
