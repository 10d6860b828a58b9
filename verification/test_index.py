"""The suite covers every equation, and docs/papers.md says what the suite says."""

from operator import attrgetter
from pathlib import Path

import gaussleak as gl
from verification.claims import MISPRINT, SECTIONS, WRONG, all_claims
from verification.errors import ERRORS, count
from verification.tables import brief, full

FOLDER = Path(__file__).parent


def test_every_equation_has_exactly_one_verdict():
    numbers = {"Xiao and Khisti": [], "Generative Adversarial Privacy": []}
    for claim in all_claims():
        for paper, found in numbers.items():
            if list(SECTIONS.values())[claim.section].startswith(paper):
                found += claim.equations
    assert sorted(numbers["Xiao and Khisti"]) == [n for n in range(1, 139) if n != 132]  # it skips (132)
    assert sorted(numbers["Generative Adversarial Privacy"]) == [1, 2, 3, 4, 5, 6]


def test_every_faulty_claim_belongs_to_an_error_and_each_error_counts_once():
    faulty = [claim for claim in all_claims() if claim.verdict in (MISPRINT, WRONG)]
    assert {claim.where for claim in faulty} == {where for error in ERRORS for where in error.claims}
    verdicts = {claim.where: claim.verdict for claim in faulty}
    assert all(verdicts[error.claims[0]] == error.verdict for error in ERRORS)
    assert count(faulty).total() == len(ERRORS) < len(faulty)


def test_the_full_tables_name_every_test():
    tables = full()
    assert all(f"`{claim.test}`" in tables for claim in all_claims())


def test_every_file_of_claims_is_listed():
    assert {path.stem for path in FOLDER.glob("test_*.py")} == {*SECTIONS, Path(__file__).stem}


def test_every_function_that_a_claim_names_exists():
    assert all(attrgetter(name)(gl) for claim in all_claims() for name in claim.functions)


def test_the_docs_page_is_in_step():
    page = (FOLDER.parent / "docs" / "papers.md").read_text("utf-8")
    tables = brief().splitlines()
    assert page.splitlines()[-len(tables) :] == tables, "paste the output of `python -m verification`"
