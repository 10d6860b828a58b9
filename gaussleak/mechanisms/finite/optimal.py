"""The best channel for a budget or for a target."""

from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.mechanisms.finite import pointwise, scaling, search
from gaussleak.mechanisms.finite.channel import ChannelMechanism, check_alphabets
from gaussleak.mechanisms.finite.problem import ChannelProblem
from gaussleak.mechanisms.goals import METRICS, check_goal, wrong_model
from gaussleak.models.base import ContinuousModel
from gaussleak.models.channel import Channel

POINTWISE = "pointwise_maximal_leakage"
MOST_ENTRIES = 200_000_000
TOLERANCE = 1e-7


def optimal_channel(
    joint: Channel | ArrayLike,
    cost: ArrayLike,
    D: float | None = None,
    *,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
    sees_label: bool = True,
    tolerance: float | None = None,
) -> ChannelMechanism:
    """The mechanism on a finite alphabet that leaks least within a budget, or costs least for a target.

    Parameters
    ----------
    joint : Channel or array_like, shape (classes, symbols)
        The law of the label and the symbol: a model, or the table P(c, x). The index of a pandas table names
        its classes.
    cost : array_like, shape (symbols, outputs)
        The distortion of releasing output z for symbol x, in any unit; inf forbids the move.
    D : float, optional
        The budget. The result never exceeds it, and spends no more than perfect privacy needs.
    target : float, optional
        In place of `D`, the most that the metric may be: an accuracy for "map", and nats otherwise. A target
        within 1e-9 of the lowest possible value stands for that value, and is met to 1e-9.
    metric : {"map", "maximal_leakage", "mutual_information", "sibson", "pointwise_maximal_leakage"}
        The first four are averages over people. The last is the leakage of the worst output, so it protects
        everyone.
    alpha : float, optional
        The order, in (0, ∞], for "sibson".
    sees_label : bool, default True
        If False the mechanism is P(z | x), and can be applied where the label is unknown.
    tolerance : float, optional
        The `gap` to stop at: in accuracy or nats for a budget, and as a share of the distortion for a target.
        The default is 1e-7. For "map" and "maximal_leakage" with the label, three or more classes, over a
        million moves and classes × (symbols + outputs) above 8,000, it is 1% of the gain or the distortion.

    Returns
    -------
    ChannelMechanism
        Its `gap` is a proven upper bound on its distance from the optimum.

    Raises
    ------
    ValueError
        If no channel meets the budget or the target. The message gives the least feasible one.
    RuntimeError
        If rounding keeps the gap above both `tolerance` and 1e-4. A pointwise target only reports its gap.

    Examples
    --------
    >>> import gaussleak as gl
    >>> joint, cost = [[0.4, 0.1], [0.1, 0.4]], [[0, 1], [1, 0]]
    >>> round(gl.optimal_channel(joint, cost, D=0.1).map_accuracy(), 4)
    0.7
    >>> fair = gl.optimal_channel(joint, cost, target=0.2, metric="pointwise_maximal_leakage")
    >>> print(f"{fair.released.pointwise_maximal_leakage().max():.4f} {fair.distortion:.4f}")
    0.2000 0.1893
    """
    worst_case = checks.choice("metric", metric, (*METRICS, POINTWISE)) == POINTWISE
    if worst_case and alpha is not None:
        raise ValueError(f"alpha goes with metric='sibson' and no other, got {metric=} and {alpha=}")
    goal = check_goal(D, target, "maximal_leakage" if worst_case else metric, alpha)
    if isinstance(joint, ContinuousModel):
        raise wrong_model(joint, (Channel,))
    law, prices, classes = check_alphabets(joint, cost)
    if sees_label := checks.flag("sees_label", sees_label):
        checks.count("classes × symbols × outputs", len(law) * prices.size, most=MOST_ENTRIES)
    problem = ChannelProblem(law, prices, goal.alpha, sees_label)
    rough = tolerance is None and scaling.must_do(problem)
    tolerance = TOLERANCE if tolerance is None else tolerance
    tolerance = checks.numbers("tolerance", tolerance, "from 1e-9 to 1", lambda v: (v >= 1e-9) & (v <= 1))
    tolerance = checks.scalar("tolerance", tolerance)
    if target is None:
        limit = goal.single() - problem.least
        if limit < 0:
            raise ValueError(f"no channel meets D={D}: the least feasible budget is {problem.least!r}")
    else:
        limit = goal.single()
    if worst_case:
        plan, gap = (pointwise.for_budget if target is None else pointwise.for_target)(
            problem, limit, tolerance
        )
    else:
        plan, gap = (search.for_budget if target is None else search.for_target)(
            problem, limit, tolerance, rough
        )
    return ChannelMechanism._solved(law, prices, classes, problem.matrix(plan), float(max(gap, 0)))
