"""Laws that every model and every optimiser must obey."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import gaussleak as gl

ORDERS = np.array([0.05, 0.5, 1 - 1e-9, 1, 2, 20, 1e6, math.inf])
# The finite optimisers stop at a gap of 1e-7.
SLACK = 3e-7


@dataclass(frozen=True)
class Setting:
    """Three classes, which each kind of model reads in its own way. Two-class models take the first two."""

    weights: np.ndarray
    means: np.ndarray
    sigmas: np.ndarray
    unit: float = 1.0
    renamed: bool = False

    def classes(self, count):
        order = np.arange(count)[:: -1 if self.renamed else 1]
        weights = self.weights[order]
        return weights / weights.sum(), self.unit * self.means[order], self.unit * self.sigmas[order]

    def binary(self):
        priors, means, _ = self.classes(2)
        return gl.BinaryGaussian(priors[0], *means, self.unit * self.sigmas[0])

    def mixture(self):
        return gl.GaussianMixture(*self.classes(3))

    def multivariate(self):
        priors, means, _ = self.classes(2)
        cov = self.unit**2 * (np.diag(self.sigmas) + 0.5)
        return gl.MultivariateGaussian(priors[0], *np.outer(means, [1, 0, -0.5]), cov)

    def channel(self):
        priors, means, sigmas = self.classes(3)
        rows = np.exp(-abs(self.unit * np.arange(-3, 4) - means[:, None]) / sigmas[:, None])
        return gl.Channel(priors, rows / rows.sum(axis=1, keepdims=True))

    def alphabets(self):
        channel, points = self.channel(), self.unit * np.arange(7)
        return channel.prior[:, None] * channel.matrix, np.subtract.outer(points, points) ** 2


def triples(low, high):
    return st.tuples(*[st.floats(low, high).map(lambda value: round(value, 3))] * 3).map(np.array)


SETTINGS = st.builds(Setting, triples(0.02, 1), triples(-4, 4), triples(0.3, 3))
BUDGETS = st.sampled_from([0, 1e-9, 1e-3, 0.05, 0.4, 2, 100])
UNITS = st.sampled_from([1e-6, 0.3, 1e6])
METRICS = [
    {"metric": "map"},
    {"metric": "maximal_leakage"},
    {"metric": "mutual_information"},
    {"metric": "sibson", "alpha": 0.5},
    {"metric": "sibson", "alpha": 20},
]
MODELS = [Setting.binary, Setting.mixture, Setting.multivariate, Setting.channel]


@dataclass(frozen=True)
class Optimiser:
    name: str
    function: object
    model: object
    metrics: int = len(METRICS)

    def arguments(self, setting):
        return setting.alphabets() if self.model is Setting.channel else tuple(self.model(setting))

    def __call__(self, setting, D=None, **options):
        return self.function(*self.arguments(setting), D, **options)

    def draw_metric(self, data):
        return data.draw(st.sampled_from(METRICS[: self.metrics]))


OPTIMISERS = [
    Optimiser("affine", gl.optimal_affine, Setting.binary),
    Optimiser("noisy", gl.optimal_noisy_affine, Setting.binary),
    Optimiser("limit", gl.optimal_mechanism, Setting.binary, metrics=2),
    Optimiser("multivariate", gl.optimal_multivariate, Setting.multivariate),
    Optimiser("channel", gl.optimal_channel, Setting.channel),
    Optimiser("blind", partial(gl.optimal_channel, sees_label=False), Setting.channel),
    Optimiser("mixture", partial(gl.optimal_mixture, points=12), Setting.mixture),
]
each_model = pytest.mark.parametrize("build", MODELS)
each_optimiser = pytest.mark.parametrize("optimiser", OPTIMISERS, ids=lambda optimiser: optimiser.name)
# Shrinking a failure would call a solver thousands of times.
few = settings(max_examples=12, phases=[Phase.generate])


def measure(law, metric, alpha=None):
    if metric == "sibson":
        return law.sibson(alpha)
    return getattr(law, "map_accuracy" if metric == "map" else metric)()


def measures(law):
    return np.append(law.sibson(ORDERS), law.map_accuracy())


def priors_of(build, setting):
    return setting.classes(2 if build in (Setting.binary, Setting.multivariate) else 3)[0]


def assert_ordered_and_bounded(law, priors):
    nats, accuracy = law.sibson(ORDERS), law.map_accuracy()
    assert np.diff(nats, prepend=0, append=math.log(len(priors))).min() >= -1e-9
    assert law.mutual_information(base=2) <= -priors @ np.log2(priors) + 1e-9
    # Maximal leakage bounds the factor by which any guess improves.
    assert priors.max() - 1e-12 <= accuracy <= min(1, priors.max() * math.exp(nats[-1])) + 1e-12


@each_model
@given(SETTINGS)
def test_a_models_measures_are_ordered_and_bounded(build, setting):
    assert_ordered_and_bounded(build(setting), priors_of(build, setting))


@each_model
@few
@given(SETTINGS, UNITS)
def test_a_model_ignores_units_and_the_names_of_classes(build, setting, unit):
    other = replace(setting, unit=unit, renamed=True)
    assert measures(build(other)) == pytest.approx(measures(build(setting)), rel=1e-8, abs=1e-13)


@few
@given(SETTINGS, st.integers(0, 10**6))
def test_further_processing_never_leaks_more(setting, seed):
    channel, mixture = setting.channel(), setting.mixture()
    garbled = gl.Channel(channel.prior, channel.matrix @ np.random.default_rng(seed).dirichlet([0.2] * 4, 7))
    noisier = gl.GaussianMixture(mixture.priors, mixture.means, np.hypot(mixture.sigmas, 0.5))
    assert (measures(garbled) <= measures(channel) + 1e-12).all()
    assert (measures(noisier) <= measures(mixture) + 1e-12).all()


@each_optimiser
@few
@given(SETTINGS, BUDGETS, BUDGETS, st.data())
def test_budgets_hold_and_more_budget_never_leaks_more(optimiser, setting, D, more, data):
    goal = optimiser.draw_metric(data)
    smaller, larger = optimiser(setting, D, **goal), optimiser(setting, D + more, **goal)
    assert 0 <= smaller.distortion <= D
    assert larger.distortion <= D + more
    leaks = [measure(law, **goal) for law in (optimiser.model(setting), smaller, larger)]
    assert np.diff(leaks).max() <= SLACK
    assert_ordered_and_bounded(larger, priors_of(optimiser.model, setting))


@each_optimiser
@few
@given(SETTINGS, BUDGETS, UNITS, st.data())
def test_an_optimum_ignores_units_and_the_names_of_classes(optimiser, setting, D, unit, data):
    goal = optimiser.draw_metric(data)
    plain = optimiser(setting, D, **goal)
    other = optimiser(replace(setting, unit=unit, renamed=True), D * unit**2, **goal)
    assert measure(other, **goal) == pytest.approx(measure(plain, **goal), abs=SLACK)
    assert other.distortion <= D * unit**2


@each_optimiser
@few
@given(SETTINGS, st.sampled_from([0, 0.01, 0.5, 0.99, 1]), st.data())
def test_a_target_is_met_and_its_budget_buys_it_back(optimiser, setting, kept, data):
    goal = optimiser.draw_metric(data)
    floor = priors_of(optimiser.model, setting).max() if goal["metric"] == "map" else 0
    target = floor + kept * (measure(optimiser.model(setting), **goal) - floor)
    cheapest = optimiser(setting, target=target, **goal)
    # Data that are left as they are have the model's leakage, which another sum may round otherwise.
    rounding = 1e-14 if cheapest.distortion == 0 else 0
    assert measure(cheapest, **goal) <= target + (1e-9 if target < floor + 1e-9 else rounding)
    again = optimiser(setting, cheapest.distortion, **goal)
    assert measure(again, **goal) == pytest.approx(target, abs=10 * SLACK)


@few
@given(SETTINGS, BUDGETS, st.sampled_from(METRICS[:2]))
def test_each_wider_family_does_at_least_as_well(setting, D, goal):
    affine, noisy, limit, _, channel, blind, _ = (
        measure(optimiser(setting, D, **goal), **goal) for optimiser in OPTIMISERS
    )
    on_grid = gl.optimal_mixture(*setting.binary().mixture, D, points=20, **goal)
    assert limit - 1e-9 <= noisy <= affine + 1e-12
    assert limit <= measure(on_grid, **goal) + 1e-9
    assert channel <= blind + SLACK


EXAMPLE = Setting(np.array([0.3, 0.5, 0.2]), np.array([-1.0, 2, 0]), np.array([1.0, 2, 0.5]))
JUNK = [math.nan, "3", None, 1j, [[1, 2], [3]], {}, [math.nan], -math.inf]
NAMES = {
    Setting.binary: ("p", "mu0", "mu1", "sigma"),
    Setting.mixture: ("priors", "means", "sigmas"),
    Setting.multivariate: ("p", "mu0", "mu1", "cov"),
    Setting.channel: ("joint", "cost"),
}


@each_optimiser
@pytest.mark.parametrize("junk", JUNK, ids=repr)
def test_an_optimiser_names_a_bad_argument(optimiser, junk):
    good = dict(zip(NAMES[optimiser.model], optimiser.arguments(EXAMPLE), strict=True), D=0.5, metric="map")
    for name in good:
        with pytest.raises(ValueError, match=rf"\b{name}\b"):
            optimiser.function(**good | {name: junk})
    with pytest.raises(ValueError, match="target"):
        optimiser(EXAMPLE, target=junk)


@each_optimiser
def test_a_mechanism_and_its_model_name_a_bad_argument(optimiser):
    model, mechanism = optimiser.model(EXAMPLE), optimiser(EXAMPLE, 0.5)
    x, c = model.sample(20, rng=0)
    calls = [
        ("alpha", model.sibson),
        ("alpha", mechanism.sibson),
        ("base", lambda junk: mechanism.maximal_leakage(base=junk)),
        ("n", model.sample),
        ("x", lambda junk: mechanism.privatize(junk, c)),
        ("c", lambda junk: mechanism.privatize(x, [junk] * 20)),
        ("rng", lambda junk: mechanism.privatize(x, c, rng=[junk, -1])),
    ]
    for name, call in calls:
        for junk in JUNK:
            with pytest.raises(ValueError, match=f"^{name} "):
                call(junk)
