"""A release in plain words."""

import math
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gaussleak.auditing.report import printable
from gaussleak.inputs.arrays import IntArray
from gaussleak.releasing.certificate import RISK

if TYPE_CHECKING:
    from gaussleak.releasing.result import ReleaseResult

SHOWN_COLUMNS = 12
# A class with fewer rows than this, and than a tenth of the largest, rules the certificate's margin.
FEW_ROWS = 100
# From this balanced accuracy on its own, a column is as good as a copy of the label.
GIVEAWAY = 0.95


def summarise(result: "ReleaseResult", counts: IntArray, fitted_here: bool) -> str:
    """`counts` has the rows of each class, and `fitted_here` says whether the mechanism came from them."""
    opening = f"Released {result.rows:,} rows, shuffled, at distortion {result.distortion:.3g}."
    if result.unlabelled_rows:
        opening += f"\nLeft out {result.unlabelled_rows:,} with no label."
    tables = "\n".join(_accuracies(result)), "\n".join(_columns(result))
    notes = (textwrap.fill(note, 100) for note in (*_advice(result, counts), *_caveats(result, fitted_here)))
    return "\n\n".join([opening, *tables, *notes])


def _accuracies(result: "ReleaseResult") -> Iterator[str]:
    yield f"How well {result.mechanism.private!r} can be guessed from a row (balanced accuracy):"
    for when, report in (("before", result.raw_audit), ("after", result.audit)):
        if report:
            low, high = report.interval
            figure = f"{report.balanced_accuracy:.3f}  (95% interval {low:.3f} to {high:.3f})"
            yield f"  {when + ', best attacker tried':29}{figure}"
    bound = _round_up(result.certified_balanced_accuracy)
    yield f"  {'after, any attacker':29}{bound}  (at most, with {1 - RISK:.0%} confidence)"
    yield f"  {'by chance':29}{result.chance_balanced_accuracy:.3f}"


def _columns(result: "ReleaseResult") -> Iterator[str]:
    changes, categories = result.column_distortions, result.mechanism.categories
    names = sorted(filter(changes.get, changes), key=lambda name: -changes[name])[:SHOWN_COLUMNS]
    if not names:
        yield "No value was changed."
        return
    title = "Columns that changed most"
    width = max(len(printable(name)) for name in [title, *names])
    yield f"{title:{width}}  distortion  released as"
    for name in names:
        kind = f"category, one of {len(categories[name])}" if name in categories else "number or date"
        yield f"{printable(name):{width}}  {changes[name]:10.3f}  {kind}"


def _advice(result: "ReleaseResult", counts: IntArray) -> Iterator[str]:
    before, after = result.raw_audit, result.audit
    if before and after and after.leak_found:
        chance = after.chance_balanced_accuracy
        if after.balanced_accuracy - chance > (before.balanced_accuracy - chance) / 2:
            yield "Most of the leak remains. A larger budget, or a lower target, hides more."
    if before and (copies := [repr(c.name) for c in before.columns if c.balanced_accuracy >= GIVEAWAY]):
        yield f"Dropping columns that give the label away on their own saves budget: {', '.join(copies)}."
    if 0 < counts.min() < min(FEW_ROWS, counts.max() / 10):
        yield f"The bound is loose because one label has only {counts.min()} rows. Merge rare labels."
    if after and after.classes < len(result.mechanism.classes):
        yield (
            f"The attackers were scored on the {after.classes} labels with enough rows, where chance is "
            f"{after.chance_balanced_accuracy:.3f}, so their figures do not compare with the bound."
        )


def _caveats(result: "ReleaseResult", fitted_here: bool) -> Iterator[str]:
    if fitted_here and result.audit:
        yield (
            "Rely on the bound. The attack after release is flattered: the mechanism was fitted to balance "
            "half of these rows, so attackers score less on them than on new people, at times below chance."
        )
    if result.certified_balanced_accuracy > (fitted := result.mechanism.certified_balanced_accuracy):
        yield (
            "If these rows come from the population that the mechanism was fitted on, its own bound of "
            f"{_round_up(fitted)} applies too. New rows certify less when they are few or different."
        )
    yield (
        "The bound is an average over people, with one row for each. It does not hold if released rows are "
        "joined to other data on the same people, or to a second release. It is not differential privacy."
    )


def _round_up(bound: float) -> str:
    return f"{math.ceil(round(bound * 1000, 9)) / 1000:.3f}"
