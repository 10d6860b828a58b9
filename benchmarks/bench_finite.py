"""optimal_channel against libqif for MAP accuracy, and against cvxpy for the other metrics."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import qif
from scipy.linalg import block_diag

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration

Setting = tuple[np.ndarray, np.ndarray, float]
POINTWISE = "pointwise_maximal_leakage"


def gaussians(symbols: int, classes: int = 2, budget: float = 4) -> Setting:
    """Unit Gaussians with means from -3 to 3, on an even grid of [-6, 6], with squared cost."""
    x = np.linspace(-6, 6, symbols)
    joint = np.exp(-0.5 * (x - np.linspace(-3, 3, classes)[:, None]) ** 2)
    return joint / joint.sum(axis=1, keepdims=True) / classes, (x[:, None] - x) ** 2, budget


def unstructured(symbols: int, classes: int = 2) -> Setting:
    """A random law and uniform random costs, with a budget that stops short of perfect privacy."""
    rng = np.random.default_rng(0)
    joint = rng.dirichlet(np.ones(classes * symbols)).reshape(classes, symbols)
    return joint, rng.random((symbols, symbols)) * (1 - np.eye(symbols)), min(0.1 * classes, 0.4) / symbols


def by_qif(joint: np.ndarray, cost: np.ndarray, budget: float) -> np.ndarray:
    marginal = joint.sum(axis=0)
    gains, costs = (joint / marginal).tolist(), cost.tolist()  # lists make the quickest callbacks
    return qif.mechanism.g_vuln.min_vuln_given_max_loss(
        marginal, cost.shape[1], len(joint), budget, lambda c, x: gains[c][x], lambda x, z: costs[x][z]
    )


def by_cvxpy(joint: np.ndarray, cost: np.ndarray, D: float | None = None, target: float = 0) -> float:
    """The least mutual information within a budget, or else the least distortion for a pointwise target."""
    plan = cp.Variable(cost.shape, nonneg=True)
    released = cp.Variable((len(joint), cost.shape[1]))
    spent = cp.sum(cp.multiply(joint.sum(axis=0)[:, None] * cost, plan))
    independent = cp.outer(joint.sum(axis=1), cp.sum(released, axis=0))
    rules = [released == joint @ plan, cp.sum(plan, axis=1) == 1]
    if D is None:
        goal, limit = spent, released <= math.exp(target) * independent
    else:
        goal, limit = cp.sum(cp.rel_entr(released, independent)), spent <= D
    return cp.Problem(cp.Minimize(goal), [*rules, limit]).solve(cp.CLARABEL)


def race_qif(job: str, setting: Setting, sees_label: bool) -> Race:
    ours, answers = partial(gl.optimal_channel, *setting, sees_label=sees_label), []
    joint, cost, budget = setting
    if sees_label:
        # For libqif, each pair of a class and a symbol is a secret of its own.
        joint, cost = block_diag(*joint), np.tile(cost, (len(joint), 1))
    theirs = best_time(lambda: answers.append(by_qif(joint, cost, budget)))
    accuracy = ours().map_accuracy()
    # libqif's own answers are good to about 1e-5.
    assert abs(accuracy - (joint @ answers[0]).max(axis=0).sum()) < 1e-4
    job += ", with the label" if sees_label else ", without the label"
    return Race(job, best_time(ours), "libqif", theirs, 2, f"accuracy {accuracy:.5f}")


def race_cvxpy(job: str, setting: Setting, target: float | None = None) -> Race:
    goal = {"D": setting[2]} if target is None else {"target": target}
    metric, answers = "mutual_information" if target is None else POINTWISE, []
    ours = partial(gl.optimal_channel, *setting[:2], **goal, metric=metric, sees_label=False)
    theirs = best_time(lambda: answers.append(by_cvxpy(*setting[:2], **goal)))
    assert abs((ours().mutual_information() if target is None else ours().distortion) - answers[0]) < 1e-5
    return Race(f"{job}, without the label", best_time(ours), "cvxpy", theirs, 2, f"optimum {answers[0]:.5f}")


def races() -> Iterator[Race]:
    for job, setting in [
        ("Two Gaussians, 20 symbols", gaussians(20)),
        ("Three Gaussians, 20 symbols", gaussians(20, 3, 1.5)),
        ("Two Gaussians, 200 symbols", gaussians(200)),
        ("Unstructured, 2 classes, 200 symbols", unstructured(200)),
        ("Five Gaussians, 100 symbols", gaussians(100, 5, 1.5)),
        ("Unstructured, 5 classes, 100 symbols", unstructured(100, 5)),
    ]:
        yield from (race_qif(job, setting, sees_label) for sees_label in (False, True))
    yield race_cvxpy("Mutual information, two Gaussians, 200 symbols", gaussians(200))
    yield race_cvxpy("Pointwise target, two Gaussians, 200 symbols", gaussians(200), target=0.3)


def large_problems() -> Iterator[Reading]:
    for job, setting, options in [
        ("Two Gaussians, 4,000 symbols, without the label", gaussians(4000), {"sees_label": False}),
        ("Two Gaussians, 4,000 symbols", gaussians(4000), {}),
        ("Unstructured, 3 classes, 600 symbols", unstructured(600, 3), {}),
        ("Unstructured, 10 classes, 1,000 symbols", unstructured(1000, 10), {}),
        ("Sibson of order 20, two Gaussians, 300 symbols", gaussians(300), {"metric": "sibson", "alpha": 20}),
        ("Pointwise budget, two Gaussians, 300 symbols", gaussians(300), {"metric": POINTWISE}),
    ]:
        answers = []
        seconds = best_time(lambda: answers.append(gl.optimal_channel(*setting, **options)))  # noqa: B023
        yield Reading(job, f"{duration(seconds)}, gap {answers[0].gap:.0e}")


def run(data: Path | None) -> Iterator[Race | Reading]:
    yield from races()
    yield from large_problems()
