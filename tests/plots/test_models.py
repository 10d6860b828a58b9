import numpy as np
import pytest
from matplotlib.figure import Figure

import gaussleak as gl

MODEL = gl.BinaryGaussian(0.5, -3, 3, 1)


def test_tradeoff_draws_the_three_curves_on_the_given_axes():
    ax = Figure().subplots()
    assert gl.plots.tradeoff(MODEL, [1, 0], ax=ax) is ax
    assert [line.get_ydata()[1] for line in ax.lines] == pytest.approx([0.9772, 0.9693, 0.8521], abs=5e-5)


def test_tradeoff_in_sibson_information_has_the_two_known_curves():
    ax = gl.plots.tradeoff(MODEL, [2], metric="sibson", alpha=20, ax=Figure().subplots())
    expected = [best(*MODEL, 2).sibson(20) for best in (gl.optimal_affine, gl.optimal_noisy_affine)]
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx(expected)
    assert "order 20" in ax.get_ylabel()


def test_tradeoff_of_a_mixture_follows_the_limit():
    (line,) = gl.plots.tradeoff(MODEL.mixture, ax=Figure().subplots()).lines
    budgets, accuracies = line.get_data()
    assert accuracies == pytest.approx(gl.optimal_mechanism(*MODEL, budgets).map_accuracy(), abs=1e-3)
    assert accuracies[-1] == pytest.approx(0.5)


@pytest.mark.parametrize("optimiser", [gl.optimal_noisy_affine, gl.optimal_mechanism])
def test_each_drawn_density_has_mass_one(optimiser):
    ax = gl.plots.densities(optimiser(*MODEL, 2), ax=Figure().subplots())
    masses = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in ax.lines]
    assert masses == pytest.approx([1] * 4, abs=0.01)


def test_plots_take_a_single_model():
    with pytest.raises(ValueError, match="single value of each parameter"):
        gl.plots.tradeoff(gl.BinaryGaussian([0.2, 0.5], 0, 1, 1))
    with pytest.raises(ValueError, match="mechanism must be"):
        gl.plots.densities(MODEL)
