"""The papers' distinct errors. One slip can spoil several claims, and is counted once."""

from collections import Counter
from typing import NamedTuple

from verification.claims import MISPRINT, WRONG


class Error(NamedTuple):
    """`claims` are the names under which the tests record the claims that the error spoils."""

    verdict: str
    claims: tuple
    repair: str


ERRORS = (
    Error(
        WRONG,
        ("(15)", "(17)", "(52), (55), (58)", "(71)-(72), (74), (76), (94)-(95)", "(108)-(109)"),
        "The distortion's two weights are swapped: it is pβ0² + (1-p)β1². Unless p = ½, the shifts (17) "
        "overspend by the factor 1/q - 3. Swapping β0 and β1 repairs them, and changes no privacy value.",
    ),
    Error(WRONG, ("(22)-(23)",), "This is the probability of error. The accuracy is (119)."),
    Error(
        WRONG,
        ("Table I, networks",),
        "The Sibson entries at distortions 2.24, 3.05 and 4.43 are 0.11 to 0.16 below the MAP accuracy that "
        "any mechanism allows. A weak adversary, or another measure of distortion, would explain them.",
    ),
    Error(
        WRONG, ("(110)",), "The root is √(D - qΔ²). As printed, the shifts cost 28 where the budget is 10."
    ),
    Error(
        WRONG,
        ("GAP (3)",),
        "The objective in Theorem 1 needs a sum over the outputs x̂. Without it, another mechanism is best.",
    ),
    Error(MISPRINT, ("(34)",), "The power 1/α goes outside the sum, as in (35)."),
    Error(MISPRINT, ("(42)", "(129)-(131)"), "The second weight is (1-p)^(1/α), as in (41)."),
    Error(
        MISPRINT, ("(81)-(82)",), "Inside the sum over c, here and through (93), the index is c and not c_n."
    ),
    Error(MISPRINT, ("Algorithm 1",), "It keeps the adversary's last iterate but one, and so wastes a step."),
    Error(MISPRINT, ("(123)-(124)",), "The second exponent needs a minus sign."),
    Error(
        MISPRINT,
        ("(125)", "(126)", "(127)", "(128)", "(135)-(136)", "(137)", "(138)"),
        "log(2(1-p)/p) should be L². The sign of the derivative, which is all that the proofs use, is right.",
    ),
    Error(MISPRINT, ("(126)",), "The second term needs exp(-L/2) and -½ + L/d²."),
    Error(MISPRINT, ("(128)",), "The bracket has -1 for -½."),
    Error(MISPRINT, ("GAP (5)-(6)",), "The minus sign in (5) should go, to match (1)."),
)


def count(claims):
    """How many claims hold, with or without a condition, and how many distinct errors spoil the others."""
    findings = set()
    for claim in claims:
        errors = [error for error in ERRORS if claim.where in error.claims]
        findings.update(errors if errors and claim.verdict in (MISPRINT, WRONG) else [claim])
    return Counter(finding.verdict for finding in findings)
