"""One public bit, and a private label that is a noisy copy of it."""

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import freeze, show
from gaussleak.models.channel import Channel


class BinaryModel(Channel):
    """X is 1 with probability `p`, and the label C differs from X with probability `q`.

    This is the binary data model for generative adversarial privacy, as a `Channel` from C to X.

    Parameters
    ----------
    p : float
        P(X = 1). Unlike the `p` of the Gaussian models, it is not a prior of the label.
    q : float
        P(C ≠ X), whatever X is.

    Examples
    --------
    >>> import gaussleak as gl
    >>> gl.BinaryModel(p=0.5, q=0.25).map_accuracy()
    0.75
    """

    p: float
    q: float

    def __init__(self, p: float, q: float) -> None:
        p, q = (checks.scalar(name, checks.probability(name, v)) for name, v in (("p", p), ("q", q)))
        joint = np.array([[1 - q, q], [q, 1 - q]]) * [1 - p, p]
        prior = joint.sum(axis=1)
        rows = np.where(prior[:, None] > 0, joint, 1)
        super().__init__(prior, rows / rows.sum(axis=1, keepdims=True))
        freeze(self, p=p, q=q)

    def __repr__(self) -> str:
        return f"BinaryModel(p={show(self.p)}, q={show(self.q)})"
