"""The trade-off plot for a table."""

import numpy as np
import pandas as pd
import pytest

import gaussleak as gl

X, C = gl.BinaryGaussian(0.5, 0, 2, 1).sample(1000, rng=0)
TABLE = pd.DataFrame({"x": X, r"$\cost$": C})


def test_the_attack_lies_below_a_falling_certificate(tmp_path):
    ax = gl.plots.release_tradeoff(TABLE, private=r"$\cost$", budgets=[0.4, 0, 0.05, 0.2], rng=0)
    bound, attack, raw, chance = (line.get_xydata() for line in ax.lines)
    assert np.all(bound[:, 0] <= [0.05, 0.2, 0.4])
    assert np.all(np.diff(bound[:, 1]) < 0)
    assert np.all(attack[:, 1] < bound[:, 1] + 0.1)  # over four standard errors of 500 guesses
    assert raw[0, 1] == pytest.approx(0.84, abs=0.05)
    assert chance[0, 1] == 0.5
    gl.plots.save(ax, tmp_path / "plot.png")  # would fail if the column's name were read as mathematics


def test_budgets_all_out_of_reach_are_refused():
    with pytest.raises(ValueError, match="needs about"):
        gl.plots.release_tradeoff(TABLE, private=r"$\cost$", budgets=[0], rng=0)
