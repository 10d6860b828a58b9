"""Means and paired differences over seeds, with their 95% intervals."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

# Two curves are compared at this many even steps across the range that they share.
STEPS = 101


def summary(runs: pd.DataFrame, test_sets: int) -> pd.DataFrame:
    """The means over seeds, which take turns among `test_sets` sets of test rows.

    An interval is Student's over the seeds, or that of the test rows' sampling error if this is wider.
    """
    groups = runs.groupby(["model", "budget"], sort=False)
    means, seeds = groups.mean(numeric_only=True).drop(columns="seed"), groups.size()
    for prefix in ("", "public_"):
        middle, low, high = (means[prefix + name].astype(float) for name in ("accuracy", "low", "high"))
        student = stats.t.ppf(0.975, seeds - 1) * groups[prefix + "accuracy"].sem()
        root = np.sqrt(seeds.clip(upper=test_sets))
        means[prefix + "low"] = (middle - np.fmax(student, (middle - low) / root)).clip(lower=0)
        means[prefix + "high"] = (middle + np.fmax(student, (high - middle) / root)).clip(upper=1)
    return means.assign(seeds=seeds).reset_index()


def differences(runs: pd.DataFrame) -> pd.DataFrame:
    """How much more each model leaks than each earlier one, at equal distortion and at equal public accuracy.

    Runs with one budget spend different amounts, so each seed's two curves are compared, and not its points.
    The interval is Student's over the seeds whose curves overlap, of which there must be two.
    """
    records = []
    for other, model in combinations(runs.model.unique(), 2):
        for axis in ("distortion", "public_accuracy"):
            seeds = (own for _, own in runs.dropna(subset=axis).groupby("seed"))
            gaps = pd.Series([_gap(own[own.model == model], own[own.model == other], axis) for own in seeds])
            if gaps.count() > 1:
                margin = stats.t.ppf(0.975, gaps.count() - 1) * gaps.sem()
                records.append((model, other, axis, gaps.count(), gaps.mean(), margin))
    return pd.DataFrame(records, columns=["model", "less", "at_equal", "seeds", "difference", "margin"])


def _gap(first: pd.DataFrame, second: pd.DataFrame, axis: str) -> float:
    """The mean height of one curve above the other, or NaN if they do not overlap."""
    curves = [runs.groupby(axis).accuracy.mean() for runs in (first, second)]
    if any(curve.empty for curve in curves):
        return np.nan
    low, high = max(curve.index[0] for curve in curves), min(curve.index[-1] for curve in curves)
    upper, lower = (np.interp(np.linspace(low, high, STEPS), curve.index, curve) for curve in curves)
    return float(np.mean(upper - lower)) if low < high else np.nan
