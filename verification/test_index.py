"""The suite covers every equation, and docs/papers.md says what the suite says."""

from operator import attrgetter
from pathlib import Path

import gaussleak as gl
from verification.claims import SECTIONS, all_claims, markdown

FOLDER = Path(__file__).parent


def test_every_equation_has_exactly_one_verdict():
    numbers = {"Xiao and Khisti": [], "Generative Adversarial Privacy": []}
    for claim in all_claims():
        for paper, found in numbers.items():
            if list(SECTIONS.values())[claim.section].startswith(paper):
                found += claim.equations
    assert sorted(numbers["Xiao and Khisti"]) == [n for n in range(1, 139) if n != 132]  # it skips (132)
    assert sorted(numbers["Generative Adversarial Privacy"]) == [1, 2, 3, 4, 5, 6]


def test_every_file_of_claims_is_listed():
    assert {path.stem for path in FOLDER.glob("test_*.py")} == {*SECTIONS, Path(__file__).stem}


def test_every_function_that_a_claim_names_exists():
    assert all(attrgetter(name)(gl) for claim in all_claims() for name in claim.functions)


def test_the_docs_page_is_in_step():
    page = (FOLDER.parent / "docs" / "papers.md").read_text("utf-8")
    tables = markdown().splitlines()
    assert page.splitlines()[-len(tables) :] == tables, "paste the output of `python -m verification`"
