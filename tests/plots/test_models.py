import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import gaussleak as gl

MODEL = gl.BinaryGaussian(0.5, -3, 3, 1)
HEAVY = gl.Mixture([0.5, 0.5], [stats.t(3, loc=-1), stats.t(3, loc=1)])
PLANE = gl.MultivariateGaussian(0.5, [0, 0], [2, 0], [[1, 0.9], [0.9, 1]])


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
    with pytest.raises(ValueError, match="single number"):
        gl.plots.densities(gl.optimal_affine(MODEL, [1, 2]))
    with pytest.raises(ValueError, match="metric must be 'map' or"):
        gl.plots.tradeoff(HEAVY, metric="mutual_information")


@pytest.mark.parametrize("model", [HEAVY, PLANE, gl.Channel([0.5, 0.5], [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]])])
def test_every_model_is_drawn(model, monkeypatch):
    monkeypatch.setattr("gaussleak.plots.laws.MOST_ROWS", 20_000)
    best = gl.optimal_mechanism(model, 0.2, metric="maximal_leakage")
    options = {"metric": "maximal_leakage", "base": 2, "mechanisms": {"$best": best}}
    *_, limit, point = gl.plots.tradeoff(model, [0.2], ax=Figure().subplots(), **options).lines
    assert [*limit.get_ydata(), *point.get_ydata()] == pytest.approx(
        [best.maximal_leakage(base=2)] * 2, abs=0.01
    )
    for drawn, count in ((best, 4), (model, 2)):
        lines = gl.plots.densities(drawn, rng=0, ax=Figure().subplots()).lines
        assert [np.trapezoid(*line.get_data()[::-1]) for line in lines] == pytest.approx(
            [1] * count, abs=0.03
        )


def shaded(ax, budgets, values):
    return ax.collections[0].get_paths()[0].contains_points(np.c_[budgets, values])


@pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
@pytest.mark.parametrize("budgets", [None, range(10), [0, 9], [0, 1, 1, 1 + 1e-13, 8], [3]])
@pytest.mark.parametrize("model", [MODEL, gl.BinaryGaussian(0.2, 0, 7, 2)])
def test_no_reachable_point_is_shaded(model, budgets, metric):
    ax = gl.plots.tradeoff(model, budgets, metric=metric, ax=Figure().subplots())
    between = np.geomspace(1e-7, 9, 400)
    best = gl.optimal_mechanism(model, between, metric=metric)
    values = best.map_accuracy() if metric == "map" else best.maximal_leakage()
    assert not shaded(ax, between, values + 1e-9).any()


@pytest.mark.parametrize("order", [0.3, 1, 5])
def test_no_reachable_point_of_a_channel_is_shaded(order):
    model, cost = gl.Channel([0.3, 0.7], [[0.9, 0.1], [0.05, 0.95]]), 1 - np.eye(2)
    options = {"metric": "sibson", "alpha": order}
    ax = gl.plots.tradeoff(model, [0, 0.05, 0.1, 0.2], cost=cost, ax=Figure().subplots(), **options)
    between = [0.01, 0.04, 0.06, 0.09, 0.15]
    values = np.array([gl.optimal_channel(model, cost, D, **options).sibson(order) for D in between])
    assert not shaded(ax, between, values).any()
    assert shaded(ax, between, values / 2).all()


def test_the_default_shading_reaches_the_limit():
    between = np.linspace(0.01, 8, 50)
    limit = gl.optimal_mechanism(MODEL, between).map_accuracy()
    assert shaded(gl.plots.tradeoff(MODEL, ax=Figure().subplots()), between, limit - 0.002).all()


BIT = gl.Channel([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]])


def evaluation_drawn(evaluated_on, model, cost="squared"):
    found = gl.evaluate(lambda x, c: 1 - x, evaluated_on, n=200, rng=0)
    ax = gl.plots.tradeoff(model, [0], cost=cost, mechanisms={"Mine": [found]}, ax=Figure().subplots())
    return ax.lines[-1].get_xydata().tolist() == [[found.distortion, found.map_accuracy]]


@pytest.mark.parametrize(
    ("evaluated_on", "model", "cost", "message"),
    [
        (MODEL, MODEL, "absolute", "under another cost"),
        (BIT, BIT, [[0, 2], [1, 0]], "under another cost"),
        (gl.BinaryGaussian(0.5, -1, 1, 1), MODEL, "squared", "of another model"),
        (gl.BinaryGaussian(0.4, -3, 3, 1), MODEL, "squared", "of another model"),
        (HEAVY, MODEL, "squared", "of another model"),
        (BIT, MODEL, "squared", "of another model"),
    ],
)
def test_an_evaluation_of_something_else_is_refused(evaluated_on, model, cost, message):
    with pytest.raises(ValueError, match=f"'Mine'. is an Evaluation {message}"):
        evaluation_drawn(evaluated_on, model, cost)


def test_an_evaluation_of_an_equal_model_and_cost_is_drawn():
    assert evaluation_drawn(gl.BinaryGaussian(*MODEL), MODEL)
    assert evaluation_drawn(MODEL.mixture, MODEL)
    assert evaluation_drawn(gl.Channel(BIT.prior, BIT.matrix), BIT, cost=1 - np.eye(2))


def test_arrows_show_the_shifts():
    ax = gl.plots.densities(gl.AffineMechanism(MODEL, 1, 2), ax=Figure().subplots())
    assert [(arrow.xyann[0], arrow.xy[0]) for arrow in ax.texts if arrow.arrow_patch] == [(-3, -2), (3, 1)]


@pytest.mark.parametrize(
    "plot", [gl.plots.tradeoff, lambda model: gl.plots.densities(gl.optimal_affine(model, 4))]
)
def test_a_new_figure_fits_a_column_and_embeds_its_fonts(plot, tmp_path):
    ax = plot(MODEL)
    ax.figure.canvas.draw()
    legend, figure = ax.get_legend().get_window_extent(), ax.figure.bbox
    assert ax.figure.get_figwidth() <= 3.5
    assert legend.y0 >= ax.get_window_extent().y1
    assert all(figure.contains(*corner) for corner in (legend.min, legend.max))
    gl.plots.save(ax, tmp_path / "figure.pdf")
    written = (tmp_path / "figure.pdf").read_bytes()
    assert b"/FontFile2" in written
    assert b"/Type3" not in written
