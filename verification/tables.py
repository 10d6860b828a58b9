"""The verdicts as Markdown: in brief for docs/papers.md, or in full."""

from itertools import groupby

from verification.claims import HOLDS, HOLDS_IF, MISPRINT, SECTIONS, WRONG, all_claims
from verification.errors import ERRORS, count

PAPERS = ("Xiao and Khisti", "Generative Adversarial Privacy")


def title(claim):
    return list(SECTIONS.values())[claim.section]


def _table(heading, header, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([f"## {heading}", "", lines[0], "|---" * len(header) + "|", *lines[1:]])


def _holding(claims):
    holding = groupby((claim for claim in claims if claim.verdict == HOLDS), title)
    return [(section, "; ".join(claim.where for claim in group)) for section, group in holding]


def brief():
    claims = all_claims()
    published = [claim for claim in claims if title(claim).startswith(PAPERS)]
    added = [claim for claim in claims if claim not in published]
    counts = count(published)
    errors = [(", ".join(error.claims), error.verdict, error.repair) for error in ERRORS]
    conditions = [(claim.where, claim.finding) for claim in published if claim.verdict == HOLDS_IF]
    sections = [(section, "; ".join(c.where for c in group)) for section, group in groupby(added, title)]
    parts = [
        f"Of the papers' {len(published)} claims, {counts[HOLDS]} hold as printed and {counts[HOLDS_IF]} "
        f"hold under a condition. The others come down to {len(ERRORS)} distinct errors:\n{counts[WRONG]} "
        f"wrong results and {counts[MISPRINT]} misprints.",
        _table("Errors", ("Where", "Verdict", "Repair"), errors),
        _table("Claims that need a condition", ("Claim", "Condition"), conditions),
        _table("Claims that hold as printed", ("Section", "Claims"), _holding(published)),
        _table("Results that gaussleak adds", ("Topic", "Claims checked"), sections),
    ]
    return "\n\n".join(parts)


def full():
    def cells(claim):
        functions = ", ".join(f"`{name}`" for name in claim.functions)
        return claim.where, claim.verdict, claim.finding, functions, f"`{claim.test}`"

    header = "Claim", "Verdict", "Finding", "Function", "Test"
    return "\n\n".join(
        _table(name, header, map(cells, group)) for name, group in groupby(all_claims(), title)
    )
