"""What each test finds about a claim."""

import importlib
import inspect
import re
from typing import NamedTuple

HOLDS = "holds"
HOLDS_IF = "holds if"  # true under a condition that the paper does not state
MISPRINT = "misprint"  # a slip in a step; no stated result depends on it
WRONG = "wrong"  # a stated result that gives a different answer when used as printed
VERDICTS = (HOLDS, HOLDS_IF, MISPRINT, WRONG)

# The test files in reading order.
SECTIONS = {
    "test_definitions": "Xiao and Khisti II: the measures",
    "test_affine": "Xiao and Khisti IV-A to IV-E: shifts",
    "test_sibson": "Xiao and Khisti IV-F: Sibson information",
    "test_noisy": "Xiao and Khisti IV-G: shifts with noise",
    "test_estimators": "Xiao and Khisti V: estimators and training",
    "test_table": "Xiao and Khisti VI: Table I",
    "test_appendix_a": "Xiao and Khisti, appendix A",
    "test_appendix_b": "Xiao and Khisti, appendix B",
    "test_appendix_c": "Xiao and Khisti, appendix C",
    "test_gap": "Generative Adversarial Privacy",
    "test_noise": "The GAP authors' models: bits, and Gaussian noise",
    "test_extensions": "Beyond the papers: the affine family",
    "test_limit": "Beyond the papers: the limit over all mechanisms",
    "test_any_model": "Beyond the papers: the limit for any model",
    "test_multivariate": "Beyond the papers: many dimensions",
    "test_transformer": "Beyond the papers: the certificate for new people",
    "test_balanced_groups": "Beyond the papers: balanced groups",
    "test_channels": "Beyond the papers: finite channels",
}


class Claim(NamedTuple):
    """One row of the tables. Rows sort in reading order."""

    section: int
    line: int
    test: str
    where: str
    verdict: str
    route: str
    functions: tuple
    finding: str

    @property
    def equations(self):
        """The equation numbers in `where`: "(3), (6)-(8)" gives 3, 6, 7 and 8."""
        spans = re.findall(r"\((\d+)\)(?:-\((\d+)\))?", self.where)
        return [n for first, last in spans for n in range(int(first), int(last or first) + 1)]


def claim(where, verdict, route, *functions):
    """Record the verdict that a test establishes. The first paragraph of its docstring is the finding.

    `functions` are the names in gaussleak that carry the claim.
    """

    def record(test):
        module = test.__module__.rpartition(".")[2]
        if verdict not in VERDICTS or module not in SECTIONS or not test.__doc__:
            raise ValueError(f"{test.__name__} needs a docstring, one of {VERDICTS} and a file in SECTIONS")
        finding = " ".join(inspect.getdoc(test).split("\n\n")[0].split())
        place = list(SECTIONS).index(module), test.__code__.co_firstlineno
        test.claim = Claim(*place, test.__name__, where, verdict, route, functions, finding)
        return test

    return record


def all_claims():
    modules = [importlib.import_module(f"verification.{name}") for name in SECTIONS]
    return sorted(
        test.claim for module in modules for name, test in vars(module).items() if name.startswith("test_")
    )
