"""optimal_channel against libqif for MAP accuracy, and against cvxpy for mutual information."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import qif

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration

Setting = tuple[np.ndarray, np.ndarray, float]


def gaussians(symbols: int, classes: int = 2, budget: float = 4) -> Setting:
    """Unit Gaussians with means from -3 to 3, on an even grid of [-6, 6], with squared cost."""
    x = np.linspace(-6, 6, symbols)
    joint = np.exp(-0.5 * (x - np.linspace(-3, 3, classes)[:, None]) ** 2)
    return joint / joint.sum(axis=1, keepdims=True) / classes, (x[:, None] - x) ** 2, budget


def unstructured(symbols: int, classes: int = 2) -> Setting:
    """A random law and uniform random costs, with a budget that stops short of perfect privacy."""
    rng = np.random.default_rng(0)
    joint = rng.dirichlet(np.ones(classes * symbols)).reshape(classes, symbols)
    return joint, rng.random((symbols, symbols)) * (1 - np.eye(symbols)), 0.1 * classes / symbols


def by_qif(joint: np.ndarray, cost: np.ndarray, budget: float) -> np.ndarray:
    marginal = joint.sum(axis=0)
    gains, costs = (joint / marginal).tolist(), cost.tolist()  # lists make the quickest callbacks
    return qif.mechanism.g_vuln.min_vuln_given_max_loss(
        marginal, cost.shape[1], len(joint), budget, lambda c, x: gains[c][x], lambda x, z: costs[x][z]
    )


def by_cvxpy(joint: np.ndarray, cost: np.ndarray, budget: float) -> float:
    plan = cp.Variable(cost.shape, nonneg=True)
    released = cp.Variable((len(joint), cost.shape[1]))
    spend = cp.sum(cp.multiply(joint.sum(axis=0)[:, None] * cost, plan))
    information = cp.sum(cp.rel_entr(released, cp.outer(joint.sum(axis=1), cp.sum(released, axis=0))))
    rules = [released == joint @ plan, cp.sum(plan, axis=1) == 1, spend <= budget]
    return cp.Problem(cp.Minimize(information), rules).solve(cp.CLARABEL)


def race_qif(job: str, setting: Setting, goal: float) -> Race:
    ours, answers = partial(gl.optimal_channel, *setting, sees_label=False), []
    theirs = best_time(lambda: answers.append(by_qif(*setting)))
    accuracy = ours().map_accuracy()
    # libqif's own answers are good to about 1e-5.
    assert abs(accuracy - (setting[0] @ answers[0]).max(axis=0).sum()) < 1e-4
    return Race(job, best_time(ours), "libqif", theirs, goal, f"accuracy {accuracy:.5f}")


def race_cvxpy(job: str, setting: Setting) -> Race:
    ours = partial(gl.optimal_channel, *setting, sees_label=False, metric="mutual_information")
    answers = []
    theirs = best_time(lambda: answers.append(by_cvxpy(*setting)))
    assert abs(ours().mutual_information() - answers[0]) < 1e-5
    return Race(job, best_time(ours), "cvxpy", theirs, 2, f"{answers[0]:.5f} nats")


def run(data: Path | None) -> Iterator[Race | Reading]:
    yield race_qif("Two Gaussians, 20 symbols", gaussians(20), 2)
    yield race_qif("Two Gaussians, 200 symbols", gaussians(200), 5)
    yield race_qif("Two Gaussians, 400 symbols", gaussians(400), 10)
    yield race_qif("Ten Gaussians, 200 symbols", gaussians(200, 10, 1.5), 2)
    yield race_qif("Unstructured, 2 classes, 400 symbols", unstructured(400), 2)
    yield race_qif("Unstructured, 10 classes, 200 symbols", unstructured(200, 10), 2)
    yield race_cvxpy("Mutual information, two Gaussians, 200 symbols", gaussians(200))
    yield race_cvxpy("Mutual information, unstructured, 10 classes, 100 symbols", unstructured(100, 10))

    perfect = {"target": 0, "metric": "maximal_leakage", "tolerance": 1e-2}
    for job, setting, options, goal in [
        ("two Gaussians, 1,000 symbols", gaussians(1000), {}, "a few seconds"),
        ("unstructured, 2 classes, 1,000 symbols", unstructured(1000), {}, "a few seconds"),
        ("unstructured, 10 classes, 200 symbols", unstructured(200, 10), {}, ""),
        (
            "two Gaussians, 300 symbols, Sibson of order 20",
            gaussians(300),
            {"metric": "sibson", "alpha": 20},
            "",
        ),
        ("unstructured, 10 classes, 1,000 symbols, perfect privacy", unstructured(1000, 10)[:2], perfect, ""),
    ]:
        answers = []
        seconds = best_time(lambda: answers.append(gl.optimal_channel(*setting, **options)))  # noqa: B023
        yield Reading(f"With the label: {job}", f"{duration(seconds)}, gap {answers[0].gap:.0e}", goal)
