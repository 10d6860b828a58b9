import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import gaussleak as gl

CLOSE = gl.BinaryGaussian(0.5, 0, 0.5, 1)
N = 100_000


def untouched(x, c):
    return x


@pytest.mark.parametrize(("p", "gap", "D"), [(0.5, 6, 4), (0.2, 2, 0.1)])
def test_smooth_mechanism_is_measured_closely(p, gap, D):
    mechanism = gl.optimal_noisy_affine(p, 0, gap, 1, D)
    found = gl.evaluate(lambda x, c: mechanism.privatize(x, c, rng=0), mechanism.model, rng=0)
    assert found.distortion == pytest.approx(D, rel=0.005)
    assert found.map_accuracy == pytest.approx(mechanism.map_accuracy(), abs=0.002)
    assert found.maximal_leakage == pytest.approx(mechanism.maximal_leakage(), abs=0.004)
    assert found.balanced_accuracy == pytest.approx(math.exp(found.maximal_leakage) / 2)
    gap_to_limit = mechanism.map_accuracy() - gl.optimal_mechanism(*mechanism.model, D).map_accuracy()
    assert found.map_gap == pytest.approx(gap_to_limit, abs=4 * found.map_gap_error)
    least = gl.optimal_mechanism(*mechanism.model, D, metric="maximal_leakage").maximal_leakage()
    assert found.leakage_gap == pytest.approx(mechanism.maximal_leakage() - least, abs=0.004)


def test_error_bars_match_the_scatter_between_runs():
    rng, model = np.random.default_rng(0), gl.BinaryGaussian(0.3, 0, 3, 1)
    runs = [gl.evaluate(lambda x, c: rng.normal(x), model, n=4000, rng=rng) for _ in range(40)]
    for name in ("distortion", "map_accuracy", "maximal_leakage"):
        scatter = np.std([getattr(run, name) for run in runs])
        assert 0.65 < scatter / getattr(runs[0], f"{name}_error") < 1.6


def stripes(width):
    return lambda x, c: (np.floor(x / width) + (c + np.random.default_rng(1).random(len(x))) / 2) * width


@pytest.mark.parametrize(
    "privatize",
    [
        lambda x, c: x.round(2) + c / 1000,
        lambda x, c: np.where(c, x.astype(np.float32), x),
        stripes(1 / 31),
        stripes(1e-8),
    ],
    ids=["atoms", "precision", "stripes", "late digits"],
)
def test_label_hidden_in_fine_structure_is_found(privatize):
    assert gl.evaluate(privatize, CLOSE, n=N, rng=0).map_accuracy > 0.98


def test_discrete_outputs_and_atoms():
    sign = gl.evaluate(lambda x, c: x > 0.25, CLOSE, n=N, rng=0)
    assert sign.map_accuracy == pytest.approx(ndtr(0.25), abs=0.008)
    # Class 1 is censored above its mean, so an atom holds half of it and all beyond belongs to class 0.
    censored = gl.evaluate(lambda x, c: np.where(c, np.minimum(x, 0.5), x), CLOSE, n=N, rng=0)
    error = (ndtr(-0.25) + ndtr(0.5) - ndtr(0.25)) / 2
    assert censored.map_accuracy == pytest.approx(1 - error, abs=0.008)
    constant = gl.evaluate(lambda x, c: 0 * x, gl.BinaryGaussian(0.2, 0, 1, 1), n=N, rng=0)
    assert (constant.map_accuracy, constant.maximal_leakage) == (0.8, 0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_traces_are_reported_apart(dtype):
    found = gl.evaluate(lambda x, c: x.astype(dtype) - (c / 2).astype(dtype), CLOSE, n=N, rng=0)
    assert found.map_accuracy < 0.51
    assert found.bitwise_accuracy > 0.6
    assert "last bits" in str(found)
    assert "last bits" not in str(gl.evaluate(untouched, CLOSE, n=N, rng=0))


def test_mixture_with_an_absent_class():
    model = gl.GaussianMixture([0.2, 0, 0.3, 0.5], [0, 9, 1, 2], [1, 1, 0.3, 2])
    raw = gl.evaluate(untouched, model, n=N, rng=0)
    assert raw.map_accuracy == pytest.approx(model.map_accuracy(), abs=0.008)
    assert raw.maximal_leakage == pytest.approx(model.maximal_leakage(), abs=0.015)
    assert raw.map_limit == pytest.approx(model.map_accuracy(), abs=1e-9)


def test_limit_of_a_general_mixture_agrees_with_the_closed_form_next_to_it():
    model = gl.GaussianMixture([0.4, 0.6], [0, 2], [1, 1.0001])
    found = gl.evaluate(lambda x, c: x + 0.4, model, n=1000, rng=0)
    assert found.map_limit == pytest.approx(gl.optimal_mechanism(0.4, 0, 2, 1, 0.16).map_accuracy(), abs=1e-3)


def test_one_class_leaks_nothing():
    found = gl.evaluate(lambda x, c: x + 1, gl.BinaryGaussian(0, 0, 1, 1), n=1000, rng=0)
    assert (found.map_accuracy, found.maximal_leakage, found.map_gap, found.leakage_gap) == (1, 0, 0, 0)


def test_mechanism_may_overwrite_its_arguments_and_return_a_column():
    def careless(x, c):
        x += 2
        c[:] = 0
        return x[:, None]

    found, again = (gl.evaluate(careless, CLOSE, n=20_000, rng=0) for _ in range(2))
    assert found.distortion == pytest.approx(4)
    assert found.map_accuracy == again.map_accuracy > 0.57


def test_information_is_bounded_from_below_at_every_order():
    mechanism, orders = gl.optimal_noisy_affine(0.3, 0, 3, 1, 0.5), [0.5, 1, 1 + 1e-12, 4, math.inf]
    found = gl.evaluate(mechanism, n=N, rng=0)
    excess = (found.sibson(orders) - mechanism.sibson(orders)) / found.sibson_error(orders)
    assert np.all((excess > -7) & (excess < 5))
    assert found.sibson(1, base=2) == pytest.approx(found.mutual_information / math.log(2))
    assert found.sibson(math.inf) == pytest.approx(found.maximal_leakage)


@pytest.mark.parametrize(
    "privatize",
    [
        lambda x, c: x * (1 + 9 * c[:, None]),
        lambda x, c: np.column_stack([x[:, 0], abs(x[:, 1]) * np.sign(x[:, 0]) * (2 * c - 1), x[:, 2]]),
        lambda x, c: np.column_stack([x[:, :2], x[:, 2].round(4) + c * 5e-5]),
    ],
    ids=["spread", "interaction", "late digits"],
)
def test_label_hidden_among_several_columns_is_found(privatize):
    model = gl.MultivariateGaussian(0.5, [0, 0, 0], [0.1, 0, 0], np.eye(3))
    assert gl.evaluate(privatize, model, n=20_000, rng=0).map_accuracy > 0.95


def test_a_mechanism_gets_rows_and_labels_in_its_own_form():
    class Images(gl.Mechanism):
        distortion, sees_label, shape, classes = 4.0, False, (2, 2), ("cat", "dog")

        def privatize(self, x, c=None, *, rng=None):
            assert (x.shape[1:], set(c)) == ((2, 2), {"cat", "dog"})
            return x + 1

    found = gl.evaluate(Images(), gl.MultivariateGaussian(0.5, np.zeros(4), np.ones(4), np.eye(4)), n=2000)
    assert (found.distortion, found.sees_label) == (pytest.approx(4), False)


def test_a_table_mechanism_and_a_mechanism_on_another_model():
    model = gl.BinaryGaussian(0.5, 0, 2, 1)
    x, c = model.sample(4000, rng=0)
    table = gl.TablePrivatizer(private="c", max_balanced_accuracy=0.75, random_state=0)
    mechanism = table.fit(pd.DataFrame({"x": x, "c": c})).mechanism_
    assert gl.evaluate(mechanism, model, n=20_000, rng=0).balanced_accuracy < 0.77
    wider = gl.evaluate(gl.optimal_affine(model, D=1), gl.BinaryGaussian(0.5, 0, 4, 1), n=20_000, rng=0)
    assert wider.map_accuracy == pytest.approx(ndtr(1), abs=0.02)


def test_channel_with_a_cost_matrix():
    model = gl.Channel([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]])
    found = gl.evaluate(gl.optimal_channel(model, [[1, 3], [3, 1]], D=1.2), n=N, rng=0)
    assert (found.distortion, found.map_accuracy, found.map_limit) == pytest.approx(
        (1.2, 0.7, 0.7), abs=0.015
    )


@pytest.mark.parametrize(
    ("privatize", "model", "n", "message"),
    [
        (3, CLOSE, 1000, "privatize must be a function"),
        (lambda x, c: None, CLOSE, 1000, "result of privatize"),
        (lambda x, c: x * np.nan, CLOSE, 1000, "result of privatize must be finite"),
        (lambda x, c: x[1:], CLOSE, 1000, "one number for each row"),
        (lambda x, c: x + 1e200, CLOSE, 1000, "largest cost of a change"),
        (untouched, "normal", 1000, "model must be"),
        (untouched, None, 1000, "model is needed"),
        (lambda x, c: x + 0.5, gl.Channel([1], [[0.5, 0.5]]), 1000, "result of privatize must be 0 or 1"),
        (untouched, gl.BinaryGaussian([0.1, 0.2], 0, 1, 1), 1000, "single value"),
        (untouched, gl.BinaryGaussian(1e-6, 0, 1, 1), 1000, "too few for a prior of 1e-06"),
        (untouched, CLOSE, 10**9, "n must be"),
    ],
)
def test_bad_input(privatize, model, n, message):
    with pytest.raises(ValueError, match=message):
        gl.evaluate(privatize, model, n=n, rng=0)


def test_a_function_of_x_alone_is_told_what_to_take():
    with pytest.raises(ValueError, match="lambda x, c"):
        gl.evaluate(lambda x: x, CLOSE)
