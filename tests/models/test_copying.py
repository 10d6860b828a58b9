"""A model that goes to another process is the same model, or says that it is not."""

import copy

import pytest
from scipy import stats

import gaussleak as gl


def test_a_copy_keeps_the_parameters_of_new_style_normals():
    model = gl.Mixture([0.5, 0.5], [stats.Normal(mu=-1, sigma=2), stats.Normal(mu=1, sigma=2)])
    assert copy.deepcopy(model).map_accuracy() == pytest.approx(stats.norm.cdf(0.5))


def test_a_law_that_scipy_cannot_copy_never_gives_a_wrong_figure():
    modes = stats.Mixture([stats.Normal(mu=-5, sigma=1), stats.Normal(mu=5, sigma=1)])
    model = gl.Mixture([0.5, 0.5], [modes, stats.norm()])
    if copy.deepcopy(modes).variance() == modes.variance():
        assert copy.deepcopy(model).map_accuracy() == model.map_accuracy()
    else:
        with pytest.raises(ValueError, match="lost the parameters"):
            copy.deepcopy(model)
