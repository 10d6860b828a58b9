"""A pytest plugin that ends the run with a table of the claims that were tested.

Each claim travels in its test's report, so the table is also complete under pytest-xdist.
"""

import textwrap
from itertools import groupby

from verification.claims import SECTIONS, VERDICTS, Claim
from verification.errors import count

UNSETTLED = "NOT SHOWN"


def pytest_itemcollected(item):
    if claim := getattr(getattr(item, "function", None), "claim", None):
        item.user_properties.append(("claim", tuple(claim)))
        # `-k eq104_` then finds the test of (102)-(106).
        item.extra_keyword_matches.update(f"eq{number}_" for number in claim.equations)


def _verdicts(stats):
    """Each claim that ran, with its verdict if every case of its test passed."""
    verdicts = {}
    for outcome in ("passed", "skipped", "failed", "error"):
        for report in stats.get(outcome, []):
            if fields := dict(getattr(report, "user_properties", [])).get("claim"):
                claim = Claim(*fields)
                verdicts[claim] = claim.verdict if outcome == "passed" else UNSETTLED
    return verdicts


def pytest_terminal_summary(terminalreporter):
    verdicts = _verdicts(terminalreporter.stats)
    if not verdicts:
        return
    write = terminalreporter.write_line
    where = max(len(text) for text in ["claim", *(claim.where for claim in verdicts)])
    terminalreporter.section("verdicts")
    write(f"{'claim':<{where}}  {'verdict':<9}  route")
    for section, claims in groupby(sorted(verdicts), key=lambda claim: claim.section):
        write("")
        write(list(SECTIONS.values())[section], bold=True)
        for claim in claims:
            verdict = verdicts[claim]
            write(f"{claim.where:<{where}}  {verdict:<9}  {claim.route}", red=verdict == UNSETTLED)
            if verdict in VERDICTS[1:]:
                write(textwrap.fill(claim.finding, 100, initial_indent=" " * 4, subsequent_indent=" " * 4))
    counts = count(claim._replace(verdict=verdict) for claim, verdict in verdicts.items())
    write("")
    write("An error that spoils several claims is counted once.")
    write(", ".join(f"{name}: {counts[name]}" for name in (*VERDICTS, UNSETTLED) if counts[name]))
