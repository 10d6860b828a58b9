"""optimal_channel against the whole linear programme, cvxpy and brute force."""

import math
import re

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

import gaussleak as gl
from gaussleak.mechanisms.finite import highs, interior, scaling

METRICS = [
    {"metric": "map"},
    {"metric": "maximal_leakage"},
    {"metric": "mutual_information"},
    {"metric": "sibson", "alpha": 0.5},
    {"metric": "sibson", "alpha": 4},
    {"metric": "pointwise_maximal_leakage"},
]
each_metric = pytest.mark.parametrize("options", METRICS, ids=lambda o: "-".join(map(str, o.values())))
each_view = pytest.mark.parametrize("sees_label", [True, False])


@pytest.fixture
def _always_scaling(monkeypatch):
    """Small problems take the route of large ones."""
    monkeypatch.setattr(scaling, "FEWEST_MOVES", 0)


def problem(classes, symbols, outputs, seed=0):
    """A random law, random costs with no zeros, and a budget that binds."""
    rng = np.random.default_rng(seed)
    joint = rng.dirichlet(np.full(classes * symbols, 0.5)).reshape(classes, symbols)
    cost = rng.random((symbols, outputs))
    least = joint.sum(axis=0) @ cost.min(axis=1)
    return joint, cost, least + 0.005 * ((joint.sum(axis=0) @ cost).min() - least)


def two_gaussians(symbols):
    x = np.linspace(-6, 6, symbols)
    joint = np.exp(-0.5 * (x - np.array([[-3], [3]])) ** 2)
    return joint / joint.sum(), (x[:, None] - x) ** 2


def measure(joint, matrix, metric, alpha=None):
    """The metric from its definition, for a channel or a stack of them."""
    present = joint.sum(axis=1) > 0
    released = np.einsum("cx,...cxz->...cz", joint, matrix)[..., present, :]
    prior = joint.sum(axis=1)[present, None]
    rows = released / prior
    if metric == "map":
        return released.max(axis=-2).sum(axis=-1)
    if metric == "maximal_leakage":
        return np.log(rows.max(axis=-2).sum(axis=-1))
    if metric == "sibson":
        return alpha / (alpha - 1) * np.log(((prior * rows**alpha).sum(axis=-2) ** (1 / alpha)).sum(axis=-1))
    ratio = np.divide(rows, released.sum(axis=-2, keepdims=True), out=np.ones_like(rows), where=rows > 0)
    if metric == "pointwise_maximal_leakage":
        return np.log(ratio.max(axis=(-2, -1)))
    return (released * np.log(ratio)).sum(axis=(-2, -1))


def whole_programme(joint, cost, metric, sees_label, D=None, target=None):
    """The optimum with a variable for every move and one for each output's peak."""
    (classes, symbols), outputs = joint.shape, cost.shape[1]
    masses = sparse.block_diag(joint[:, None]).toarray() if sees_label else joint
    costs = np.tile(cost, (masses.shape[1] // symbols, 1))
    spend = (masses.sum(axis=0)[:, None] * np.nan_to_num(costs, posinf=0)).ravel()
    spend, peaks = np.append(spend, np.zeros(outputs)), np.append(0 * spend, np.ones(outputs))
    loads = masses if metric == "map" else masses / joint.sum(axis=1, keepdims=True)
    eye = sparse.eye(outputs)
    below_peak = sparse.hstack([sparse.kron(loads, eye), -sparse.vstack([eye] * classes)])
    rows = sparse.kron(sparse.eye(len(costs), len(costs) + 1), np.ones((1, outputs)))
    objective, limited = (peaks, spend) if target is None else (spend, peaks)
    limit = D if target is None else target if metric == "map" else math.exp(target)
    upper = np.append(np.isfinite(costs), np.ones(outputs))
    inequalities = sparse.vstack([below_peak, limited[None]]), np.append(np.zeros(classes * outputs), limit)
    bounds = np.column_stack([0 * upper, upper])
    value = linprog(objective, *inequalities, rows, np.ones(len(costs)), bounds).fun
    return math.log(value) if target is None and metric != "map" else value


def by_cvxpy(joint, cost, D, alpha, sees_label):
    prior, allowed = joint.sum(axis=1), np.isfinite(cost)
    plans = [cp.Variable(cost.shape, nonneg=True) for _ in joint]
    plans = plans if sees_label else plans[:1] * len(joint)
    released = cp.vstack([row @ plan for row, plan in zip(joint, plans, strict=True)])
    costs = [cp.sum(cp.multiply(np.where(allowed, cost, 0), plan), axis=1) for plan in plans]
    rules = [sum(row @ spent for row, spent in zip(joint, costs, strict=True)) <= D]
    rules += [rule for plan in plans for rule in (cp.sum(plan, axis=1) == 1, plan <= allowed)]
    if alpha == 1:
        independent = cp.outer(prior, cp.sum(released, axis=0))
        return cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(released, independent))), rules).solve(cp.CLARABEL)
    total = sum(cp.pnorm(cp.multiply(prior ** (1 / alpha - 1), column), alpha) for column in released.T)
    goal = cp.Minimize(total) if alpha > 1 else cp.Maximize(total)
    return alpha / (alpha - 1) * math.log(cp.Problem(goal, rules).solve(cp.CLARABEL))


@each_view
@pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
@pytest.mark.parametrize("shape", [(2, 30, 25), (2, 110, 12), (5, 12, 20)])
@pytest.mark.parametrize("forbidden", [0, 0.3])
def test_linear_metrics_match_the_whole_programme(shape, metric, sees_label, forbidden):
    joint, cost, D = problem(*shape)
    cost[(np.random.default_rng(1).random(cost.shape) < forbidden) & (cost > cost.min(1)[:, None])] = np.inf
    best = gl.optimal_channel(joint, cost, D, metric=metric, sees_label=sees_label)
    reference = whole_programme(joint, cost, metric, sees_label, D)
    assert measure(joint, best.matrix, metric) == pytest.approx(reference, abs=1e-7)
    assert 0 <= best.gap <= 1e-7
    assert not best.matrix[:, np.isinf(cost)].any()

    target = reference + 0.01
    cheapest = gl.optimal_channel(joint, cost, target=target, metric=metric, sees_label=sees_label)
    assert cheapest.distortion == pytest.approx(
        whole_programme(joint, cost, metric, sees_label, None, target)
    )
    assert measure(joint, cheapest.matrix, metric) <= target


@each_view
@pytest.mark.parametrize("alpha", [0.25, 0.5, 1, 2, 16])
@pytest.mark.parametrize("forbidden", [False, True])
def test_smooth_metrics_match_cvxpy(alpha, sees_label, forbidden):
    joint, cost, D = problem(3, 7, 6)
    if forbidden:
        cost[cost == cost.max(axis=1, keepdims=True)] = np.inf
    best = gl.optimal_channel(joint, cost, D, metric="sibson", alpha=alpha, sees_label=sees_label)
    assert best.sibson(alpha) == pytest.approx(by_cvxpy(joint, cost, D, alpha, sees_label), abs=2e-6)
    assert best.gap <= 1e-7
    assert not best.matrix[:, np.isinf(cost)].any()


@each_metric
def test_no_channel_on_a_fine_grid_does_better(options):
    joint, D = np.array([[0.5, 0.1], [0.05, 0.35]]), 0.2
    up, down = (flips.ravel() for flips in np.meshgrid(*[np.linspace(0, 1, 401)] * 2))
    channels = np.stack([1 - up, up, down, 1 - down], axis=1).reshape(-1, 1, 2, 2).repeat(2, axis=1)
    grid_best = measure(joint, channels[0.55 * up + 0.45 * 2 * down <= D], **options).min()
    best = gl.optimal_channel(joint, [[0, 1], [2, 0]], D, sees_label=False, **options)
    assert grid_best - 2e-3 < measure(joint, best.matrix, **options) <= grid_best + 1e-7


def test_hiding_a_fair_bit_gives_the_rate_distortion_function():
    best = gl.optimal_channel(np.eye(2) / 2, 1 - np.eye(2), 0.11, metric="mutual_information")
    assert best.mutual_information(base=2) == pytest.approx(1 + 0.11 * np.log2(0.11) + 0.89 * np.log2(0.89))


def test_two_gaussians_on_a_grid():
    best = gl.optimal_channel(*two_gaussians(200), 4, sees_label=False)
    assert best.map_accuracy() == pytest.approx(0.668939, abs=1e-6)  # as libqif finds


@each_view
def test_orders_rise_to_maximal_leakage_and_pass_through_shannon(sees_label):
    setting = (*two_gaussians(60), 2)
    orders = [0.02, 0.5, 1 - 1e-9, 1, 1 + 1e-9, 30, 1e4, 1e10, math.inf]
    best = [gl.optimal_channel(*setting, metric="sibson", alpha=a, sees_label=sees_label) for a in orders]
    leaks = [mechanism.sibson(alpha) for mechanism, alpha in zip(best, orders, strict=True)]
    assert max(mechanism.gap for mechanism in best) <= 1e-7
    assert np.diff(leaks).min() > -1e-7
    assert leaks[2] == pytest.approx(leaks[4], abs=2e-7)
    assert leaks[-2] == pytest.approx(leaks[-1], abs=2e-7)


@each_metric
@pytest.mark.parametrize("tolerance", [0.1, 0.01])
def test_the_gap_covers_an_early_stop(options, tolerance):
    joint, cost = two_gaussians(40)
    best = gl.optimal_channel(joint, cost, 2, **options)
    rough = gl.optimal_channel(joint, cost, 2, tolerance=tolerance, **options)
    loss = measure(joint, rough.matrix, **options) - measure(joint, best.matrix, **options)
    assert loss - 1e-12 <= rough.gap <= tolerance
    assert rough.distortion <= 2


@pytest.mark.parametrize(
    ("metric", "target"), [("maximal_leakage", 0), ("maximal_leakage", 0.05), ("map", 0.45)]
)
@pytest.mark.usefixtures("_always_scaling")
def test_large_problems_are_bounded_at_any_tolerance(metric, target):
    joint, cost, _ = problem(3, 34, 25)
    least = whole_programme(joint, cost, metric, True, None, target)
    for tolerance in (1e-2, 1e-3, 1e-7):
        cheap = gl.optimal_channel(joint, cost, target=target, metric=metric, tolerance=tolerance)
        assert measure(joint, cheap.matrix, metric) <= (target or 1e-9)
        assert cheap.distortion - least - 1e-9 <= cheap.gap <= tolerance * cheap.distortion
        private = gl.optimal_channel(joint, cost, least, metric=metric, tolerance=tolerance)
        assert measure(joint, private.matrix, metric) - target - 1e-7 <= private.gap <= tolerance
        assert private.distortion <= least


@pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
@pytest.mark.usefixtures("_always_scaling")
def test_a_problem_too_large_for_the_simplex_method_gets_a_true_gap(metric, monkeypatch):
    joint, cost, D = problem(4, 40, 40)
    least = whole_programme(joint, cost, metric, True, D)
    monkeypatch.setattr(scaling, "must_do", lambda problem: True)
    best = gl.optimal_channel(joint, cost, D, metric=metric)
    gain = measure(joint, gl.optimal_channel(joint, cost, target=1).matrix, metric) - least
    assert measure(joint, best.matrix, metric) - least - 1e-9 <= best.gap <= 0.01 * gain
    assert best.distortion <= D


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.usefixtures("_always_scaling")
def test_the_default_keeps_a_small_gain(large, monkeypatch):
    joint, cost, _ = problem(3, 40, 40)
    D = joint.sum(axis=0) @ cost.min(axis=1) + 2e-7
    raw, least = (
        gl.optimal_channel(joint, cost, target=1).map_accuracy(),
        whole_programme(joint, cost, "map", True, D),
    )
    monkeypatch.setattr(scaling, "must_do", lambda problem: large)
    assert 0 < raw - least < 0.002
    assert gl.optimal_channel(joint, cost, D).map_accuracy() - least <= (0.01 if large else 1e-3) * (
        raw - least
    )


@pytest.mark.parametrize(
    ("classes", "sees_label", "reach"), [(2, True, np.inf), (3, False, np.inf), (3, True, 16)]
)
def test_a_start_from_a_coarser_alphabet_ends_at_the_optimum(classes, sees_label, reach):
    x = np.random.default_rng(0).uniform(-4, 4, 60)
    joint, cost = np.exp(-0.5 * (x - np.linspace(-2, 2, classes)[:, None]) ** 2), (x[:, None] - x) ** 2
    joint, cost = joint / joint.sum(), np.where(cost > reach, np.inf, cost)
    least = whole_programme(joint, cost, "map", sees_label, 0.5)
    assert gl.optimal_channel(joint, cost, 0.5, sees_label=sees_label).map_accuracy() == pytest.approx(
        least, abs=2e-7
    )
    assert gl.optimal_channel(joint, cost, target=least, sees_label=sees_label).distortion == pytest.approx(
        0.5, 1e-5
    )


@each_view
@pytest.mark.parametrize("target", [0, 1e-6, 0.3])
def test_a_pointwise_limit_holds_for_the_rarest_output(target, sees_label):
    x = np.linspace(-14, 14, 41)
    joint, cost = np.exp(-0.5 * (x - np.array([[-2], [2]])) ** 2), (x[:, None] - x) ** 2
    joint, options = joint / joint.sum(), {"target": target, "sees_label": sees_label}
    best = gl.optimal_channel(joint, cost, metric="pointwise_maximal_leakage", **options)
    average = gl.optimal_channel(joint, cost, metric="maximal_leakage", **options)
    assert measure(joint, best.matrix, "pointwise_maximal_leakage") <= (target or 1e-9)
    assert best.gap <= 1e-6 * best.distortion
    if target:
        assert measure(joint, average.matrix, "pointwise_maximal_leakage") > 0.69
        assert best.distortion > average.distortion


def test_an_option_that_highs_rejects_is_an_error(monkeypatch):
    monkeypatch.setitem(highs.PRIMAL, "solver", "unheard of")
    with pytest.raises(RuntimeError, match="HiGHS rejected solver"):
        gl.optimal_channel(*two_gaussians(20), 1)


@pytest.mark.parametrize("alpha", [0.05, 0.5])
def test_a_low_order_gains_from_the_tiniest_budget(alpha):
    # A fair bit flipped with probability D; at order 0.05 even D = 1e-15 hides a good part of it.
    best = gl.optimal_channel(np.eye(2) / 2, 1 - np.eye(2), 1e-15, metric="sibson", alpha=alpha)
    flipped = np.array([[1 - 1e-15, 1e-15], [1e-15, 1 - 1e-15]])
    reference = measure(np.eye(2) / 2, np.array([flipped] * 2), "sibson", alpha)
    assert best.sibson(alpha) == pytest.approx(reference, abs=1e-6)


@each_metric
@pytest.mark.parametrize("scale", [1e-6, 1e-200, 1e12])
def test_the_unit_of_cost_does_not_matter(options, scale):
    joint, cost, D = problem(3, 10, 10)
    plain, scaled = (gl.optimal_channel(joint, cost * s, D * s, **options) for s in (1, scale))
    assert measure(joint, scaled.matrix, **options) == pytest.approx(measure(joint, plain.matrix, **options))
    assert 0.9999 * D * scale < scaled.distortion <= D * scale


@each_metric
def test_a_huge_cost_acts_as_a_ban(options):
    joint, cost = two_gaussians(20)
    banned, dear = (
        gl.optimal_channel(joint, np.where(cost > 9, m, cost), 1, **options) for m in (np.inf, 1e30)
    )
    leaks = [measure(joint, mechanism.matrix, **options) for mechanism in (banned, dear)]
    assert leaks[0] == pytest.approx(leaks[1], abs=2e-7)
    assert dear.distortion <= 1


@each_metric
@each_view
def test_a_target_inverts_a_budget(options, sees_label):
    joint, cost, D = *two_gaussians(12), 2
    level = measure(
        joint, gl.optimal_channel(joint, cost, D, sees_label=sees_label, **options).matrix, **options
    )
    cheapest = gl.optimal_channel(joint, cost, target=level, sees_label=sees_label, **options)
    assert measure(joint, cheapest.matrix, **options) <= level
    assert cheapest.distortion == pytest.approx(D, rel=1e-5)
    assert cheapest.distortion - cheapest.gap <= D


@each_metric
def test_a_large_budget_is_spent_only_up_to_perfect_privacy(options):
    joint, cost = two_gaussians(21)
    needed = whole_programme(joint, cost, "maximal_leakage", True, None, 0)
    perfect = 0.5 if options["metric"] == "map" else 0
    for question in ({"D": 1000}, {"target": perfect}):
        best = gl.optimal_channel(joint, cost, **question, **options)
        assert best.maximal_leakage() <= 1e-9
        assert best.distortion == pytest.approx(needed, rel=1e-5)


@each_metric
def test_no_budget_or_an_easy_target_changes_nothing(options):
    joint, cost = two_gaussians(9)
    for question in ({"D": 0}, {"target": 1}):
        best = gl.optimal_channel(joint, cost, **question, **options)
        assert (best.matrix == np.eye(9)).all()
        assert best.distortion == best.gap == 0


@each_metric
def test_free_moves_are_used_with_no_budget(options):
    best = gl.optimal_channel(np.eye(2) / 2, [[0, 1, 0], [1, 0, 0]], 0, **options)
    assert best.maximal_leakage() <= 1e-9
    assert best.distortion == 0


@each_metric
def test_an_infeasible_budget_is_told_the_least_feasible_one(options):
    joint, cost, _ = problem(2, 6, 4)
    with pytest.raises(ValueError, match="least feasible budget") as error:
        gl.optimal_channel(joint, cost, 0.01, **options)
    least = float(str(error.value).split()[-1])
    assert least == pytest.approx(joint.sum(axis=0) @ cost.min(axis=1))
    assert gl.optimal_channel(joint, cost, least, **options).distortion <= least


@each_metric
def test_an_infeasible_target_is_told_the_least_feasible_one(options):
    # The last symbol must go to an output of its own, so half of class 1 is exposed.
    joint = np.array([[0.5, 0, 0], [0, 0.25, 0.25]])
    cost = np.array([[0, 1, np.inf], [1, 0, np.inf], [np.inf, np.inf, 0]])
    with pytest.raises(ValueError, match="least feasible target") as error:
        gl.optimal_channel(joint, cost, target=0.01, **options)
    least = float(str(error.value).split()[-1])
    merged = np.array([[[1, 0, 0], [1, 0, 0], [0, 0, 1]]] * 2)
    assert least == pytest.approx(measure(joint, merged, **options), abs=1e-8)
    reached = gl.optimal_channel(joint, cost, target=least, **options)
    assert measure(joint, reached.matrix, **options) <= least + 1e-9


@each_metric
@each_view
def test_absent_classes_and_symbols_change_nothing(options, sees_label):
    joint, cost, D = problem(2, 6, 5)
    padded = np.insert(np.insert(joint, 1, 0, axis=0), 0, 0, axis=1), np.insert(cost, 0, 7, axis=0)
    plain, best = (
        gl.optimal_channel(*p, D, sees_label=sees_label, **options) for p in ((joint, cost), padded)
    )
    assert measure(padded[0], best.matrix, **options) == pytest.approx(
        measure(joint, plain.matrix, **options)
    )
    assert best.maximal_leakage() == pytest.approx(measure(padded[0], best.matrix, "maximal_leakage"))


def test_a_symbol_never_seen_hides_among_the_outputs_in_use():
    best = gl.optimal_channel([[0.5, 0, 0], [0, 0.5, 0]], [[0, 1, 9], [2, 0, 9], [3, 1, 0]], target=0.5)
    assert (best.matrix[:, 2] == [0, 1, 0]).all()


def test_a_very_rare_class_counts_in_full_for_maximal_leakage():
    best = gl.optimal_channel([[1, 0], [0, 1e-30]], 1 - np.eye(2), 0.25e-30, metric="maximal_leakage")
    assert best.maximal_leakage() == pytest.approx(math.log(1.75))


def test_a_low_order_is_bounded_when_masses_span_thirty_decades():
    joint = np.array([[0.127, 5e-16, 0, 0, 0.494], [2.5e-30, 0, 0, 0, 0.366], [0, 0.0123, 3e-9, 3e-7, 1e-20]])
    cost = np.array(
        [
            [9, 0.16, 9, 9, 0, 0.74, 9, 9, 0.36, 9],
            [0.4, 9, 0, 9, 9, 0.6, 0.59, 9, 0.19, 9],
            [0, 9, 0.19, 9, 0.46, 9, 9, 9, 9, 0.59],
            [9, 9, 0, 9, 9, 0.33, 9, 0.7, 0.84, 9],
            [9, 0, 0.74, 0.09, 9, 9, 0.88, 0.66, 9, 9],
        ]
    )
    options = {"metric": "sibson", "alpha": 0.01, "sees_label": False}
    assert (
        gl.optimal_channel(joint / joint.sum(), np.where(cost < 9, cost, np.inf), 0.511, **options).gap
        <= 1e-7
    )


def test_a_target_that_costs_next_to_nothing_is_found():
    best = gl.optimal_channel([[1, 0], [0, 1e-35]], 1 - np.eye(2), target=0.3, metric="sibson", alpha=1e4)
    assert best.sibson(1e4) <= 0.3
    assert best.distortion <= 1e-18


@pytest.mark.parametrize("spare", [1e-9, 1e-10, 1e-11])
def test_a_budget_too_small_for_any_move_is_bounded(spare):
    for seed in range(25):
        joint, cost, _ = problem(4, 8, 12, seed)
        cost -= cost.min(axis=1, keepdims=True)
        assert gl.optimal_channel(joint, cost, spare, sees_label=False).gap <= 1e-6


def test_a_solver_that_stalls_raises(monkeypatch):
    monkeypatch.setattr(interior, "MOST_STEPS", 2)
    with pytest.raises(RuntimeError, match="could be bounded only to"):
        gl.optimal_channel(*two_gaussians(20), 1, metric="mutual_information")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 4), st.integers(1, 7), st.integers(1, 7)),
    spare=st.sampled_from([1e-9, 0.01, 0.2, 5]),
    options=st.sampled_from(METRICS),
)
def test_the_budget_holds_and_nothing_at_hand_beats_the_bound(seed, shape, spare, options):
    joint, cost, _ = problem(*shape, seed)
    cost = np.round(3 * cost)  # ties
    D = joint.sum(axis=0) @ cost.min(axis=1) + spare
    best, blind = (gl.optimal_channel(joint, cost, D, sees_label=s, **options) for s in (True, False))
    for mechanism in (best, blind):
        assert mechanism.distortion <= D
        assert mechanism.distortion == pytest.approx(np.einsum("cx,cxz,xz", joint, mechanism.matrix, cost))
    assert (blind.matrix == blind.matrix[0]).all()
    assert (
        measure(joint, best.matrix, **options) - best.gap <= measure(joint, blind.matrix, **options) + 1e-12
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joint": [[0.5, 0.2], [0.1, 0.1]]}, "joint must sum to 1"),
        ({"joint": [0.5, 0.5]}, "joint must be a non-empty 2-dimensional"),
        ({"joint": [[1.5, -0.5], [0, 0]]}, "joint must be finite and at least 0"),
        ({"cost": [[0, np.nan], [1, 0]]}, "cost must be at least 0"),
        ({"cost": [[0, 1]]}, "a row for each column of joint"),
        ({"cost": [[0, 1], [np.inf, np.inf]]}, "row 1 is all inf"),
        ({"D": [0.1, 0.2]}, "D must be a single number"),
        ({"D": None}, "exactly one of D"),
        ({"metric": "sibson"}, "alpha goes with"),
        ({"sees_label": "no"}, "sees_label must be True or False"),
        ({"tolerance": 0}, "tolerance must be from 1e-9 to 1"),
        ({"joint": np.full((1001, 2), 1 / 2002), "cost": np.ones((2, 10**5))}, "classes × symbols × outputs"),
        ({"cost": np.ones((2, 20_000)), "D": 2, "metric": "mutual_information"}, "too many for this metric"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        gl.optimal_channel(**{"joint": np.eye(2) / 2, "cost": 1 - np.eye(2), "D": 0.1} | change)
