"""Table I against the exact optima. Its model has p = ½, means ∓3 and σ = 1, and 5,000 validation points."""

import numpy as np
import pytest

import gaussleak as gl
from verification import reference
from verification.claims import HOLDS, HOLDS_IF, WRONG, claim
from verification.reference import TABLE_MODEL

# Distortions, then accuracies, as Xiao and Khisti report them.
AFFINE = [0.738, 1.340, 2.904, 3.174, 3.750, 4.570], [0.980, 0.965, 0.900, 0.882, 0.850, 0.800]
NOISY = [0.936, 1.56, 2.31, 3.08, 4.80, 5.38], [0.975, 0.951, 0.926, 0.885, 0.784, 0.741]
SIBSON_NETWORK = [0.867, 1.76, 2.19, 2.24, 3.05, 4.43], [0.9745, 0.9283, 0.8218, 0.6486, 0.5600, 0.5377]
MI_NETWORK = [1.67, 2.62, 3.64, 4.02, 4.60, 5.05, 5.31], [0.942, 0.921, 0.868, 0.778, 0.735, 0.724, 0.629]
# The budgets of this column are missing from our copy of the paper, and are inferred.
GAP = [1, 2, 3, 4, 5, 6], [0.9742, 0.9169, 0.8633, 0.8123, 0.7545, 0.7122]


def excess(column, optimiser):
    """Each reported accuracy less the optimum at its distortion: as it is, and in standard errors."""
    distortions, accuracies = column
    best = optimiser(*TABLE_MODEL, distortions).map_accuracy()
    return accuracies - best, (accuracies - best) / np.sqrt(best * (1 - best) / 5000)


@claim("Table I, affine", HOLDS, "closed form", "optimal_affine", "optimal_noisy_affine")
def test_table_i_affine_columns_follow_the_theory():
    """The affine entries are within 2.5 standard errors of the optimum. The noisy entries are at most 0.022
    above theirs."""
    assert np.abs(excess(AFFINE, gl.optimal_affine)[1]).max() < 2.5
    above = excess(NOISY, gl.optimal_noisy_affine)[0]
    assert 0 < above.min() < above.max() < 0.022


@claim("Table I, GAP", HOLDS_IF, "closed form", "optimal_noisy_affine")
def test_table_i_gap_column_fits_the_noisy_family():
    """If that mechanism adds noise. Taking its budgets as 1 to 6, it is up to 0.034 below the affine
    optimum but within 0.009 of the noisy one, so it needs no undertrained adversary to explain it."""
    assert excess(GAP, gl.optimal_affine)[0].min() == pytest.approx(-0.034, abs=1e-3)
    assert np.abs(excess(GAP, gl.optimal_noisy_affine)[0]).max() < 0.009


@claim("Table I, networks", WRONG, "quadrature, linear programme", "optimal_mechanism")
def test_table_i_three_entries_lie_below_the_limit():
    """As MAP accuracies. The Sibson entries at distortions 2.24, 3.05 and 4.43 are 0.11 to 0.16 below what
    any mechanism allows. A weak adversary, or another measure of distortion, would explain them."""
    below, errors = excess(SIBSON_NETWORK, gl.optimal_mechanism)
    assert below[3:] == pytest.approx([-0.113, -0.155, -0.111], abs=1e-3)
    assert errors[3:].max() < -15
    assert min(*below[:3], *excess(MI_NETWORK, gl.optimal_mechanism)[0]) > 0

    distortions, accuracies = np.array(SIBSON_NETWORK)[:, 3:]
    needed = [reference.least_distortion(0.5, 6, (0.5, 0.5), 1 - accuracy) for accuracy in accuracies]
    assert needed == pytest.approx([4.43, 6.78, 7.50], abs=0.01)
    assert gl.optimal_mechanism(*TABLE_MODEL, target=accuracies).distortion == pytest.approx(needed, rel=1e-6)
    assert 1 - reference.largest_overlap(0.5, 6, (0.5, 0.5), distortions[0]) > accuracies[0] + 0.11


@claim("VI-A, networks beat shifts", HOLDS_IF, "closed form", "optimal_affine")
def test_table_i_networks_beat_the_affine_mechanisms():
    """Except for two mutual-information entries, at 2.62 and 3.64, which are 0.005 above the affine
    optimum: about one standard error."""
    assert excess(SIBSON_NETWORK, gl.optimal_affine)[0].max() < 0
    above, errors = excess(MI_NETWORK, gl.optimal_affine)
    assert np.flatnonzero(above > 0).tolist() == [1, 2]
    assert above[1:3] == pytest.approx([0.005, 0.005], abs=1e-3)
    assert errors.max() < 1.5
