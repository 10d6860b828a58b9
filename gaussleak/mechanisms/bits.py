"""The best way to flip one bit, in closed form. The proof is in docs/mathematics/noise.md."""

import numpy as np

from gaussleak.inputs import checks
from gaussleak.mechanisms.finite import ChannelMechanism
from gaussleak.mechanisms.goals import check_goal, takes_model
from gaussleak.models.bits import BinaryModel
from gaussleak.models.channel import Channel

ROUNDING = 1e-14


@takes_model(BinaryModel, Channel, tighten=False)
def optimal_binary(
    model: Channel, D: float | None = None, *, target: float | None = None, sees_label: bool = True
) -> ChannelMechanism:
    """The random flips of one bit that leave the least MAP accuracy, with P(Z ≠ X) at most D.

    With the label, accuracy falls by D. Without it, in a `BinaryModel`, it falls by `|1 - 2q|·D`. Both stop
    at the accuracy of a blind guess, and then spend no more. For other metrics, use `optimal_channel`.

    Parameters
    ----------
    model : BinaryModel or Channel
        Any law of two classes and two symbols. `p, q` may stand in place of a `BinaryModel`.
    D : float, optional
        The budget for the share of bits that are flipped.
    target : float, optional
        In place of `D`: the result is then the cheapest mechanism whose accuracy is at most this.
    sees_label : bool, default True
        Whether the flips may depend on the label.

    Returns
    -------
    ChannelMechanism
        The best of all mechanisms, so its `gap` is 0.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.BinaryModel(p=0.5, q=0.25)
    >>> round(gl.optimal_binary(model, D=0.1).map_accuracy(), 6)
    0.65
    >>> round(gl.optimal_binary(model, D=0.1, sees_label=False).map_accuracy(), 6)
    0.7
    """
    goal, sees_label = check_goal(D, target, "map"), checks.flag("sees_label", sees_label)
    if model.matrix.shape != (2, 2):
        raise ValueError(
            f"model must have 2 classes and 2 symbols, got {model.matrix.shape}; use optimal_channel"
        )
    joint = model.prior[:, None] * model.matrix
    leads, masses = abs(joint[1] - joint[0]), joint.sum(axis=0)
    accuracy, blind = joint.max(axis=0).sum(), model.prior.max()
    # Flip the symbol that says most, and with the label only the rows on which the best guess is right.
    rates = np.divide(leads, masses, out=np.zeros(2), where=masses > 0)
    symbol = int(rates.argmax())
    guess = int(joint[:, symbol].argmax())
    rate, mass = (1.0, joint[guess, symbol]) if sees_label else (rates[symbol], masses[symbol])
    if goal.budget is not None:
        fall = rate * goal.single() * (1 - ROUNDING)
    elif (wanted := goal.single()) < blind - ROUNDING:
        raise ValueError(f"target must be at least {blind:.6g}, the accuracy of a blind guess, got {wanted}")
    else:
        fall = accuracy - wanted * (1 - ROUNDING) if wanted < accuracy else 0.0
    fall = min(fall, accuracy - blind)
    chance = min(fall / (rate * mass), 1.0) if fall > 0 and rate > 0 else 0.0
    matrix = np.array([np.eye(2)] * 2)
    matrix[guess, symbol, [symbol, 1 - symbol]] = 1 - chance, chance
    return ChannelMechanism(model, 1 - np.eye(2), matrix if sees_label else matrix[guess], 0.0)
