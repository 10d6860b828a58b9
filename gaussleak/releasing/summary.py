"""A release in plain words."""

import textwrap
from collections.abc import Hashable, Iterable, Iterator

from gaussleak.auditing.report import printable
from gaussleak.inputs.arrays import rounded_up
from gaussleak.releasing.certificate import Certificate
from gaussleak.releasing.fidelity import ColumnFidelity
from gaussleak.releasing.findings import Findings

SHOWN_COLUMNS = 12
# From this balanced accuracy on its own, a column is as good as a copy of the label.
GIVEAWAY = 0.95
# Groups of this many times the least size are worth a remark.
LARGE_GROUPS = 3
LIMITS = (
    "The certificate is exact for these rows, as an average over people and over the random shuffle. It does "
    "not cover an attacker who already knows something of the individuals, or who joins these rows to other "
    "data on them or to a second release. It is not differential privacy."
)


def summarise(found: Findings) -> str:
    blocks = [_wrapped(opening(found))]
    for certificate in found.certificates.values():
        blocks.append(
            "\n".join([*_accuracies(found, certificate), _wrapped(*privacy_notes(found, certificate))])
        )
    blocks += [
        "\n".join(_fidelity(found)),
        "\n".join(_columns(found)),
        _wrapped(*losses(found)),
        _wrapped(LIMITS),
    ]
    return "\n\n".join(filter(None, blocks))


def opening(found: Findings) -> str:
    least, most = found.group_sizes
    sizes = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    groups = f"{found.groups:,} groups" if found.groups > 1 else "one group"
    text = f"Released {found.rows:,} rows, shuffled, at distortion {found.distortion:.3g}."
    text += f" They form {groups} of {sizes}."
    if found.unlabelled_rows:
        text += f" Left out {found.unlabelled_rows:,} with no label."
    if found.rare_kept_rows:
        text += (
            f" In {found.rare_kept_rows:,} rows the kept values are shared by under {found.group_size} rows. "
            "They are published as they are, and could point to their owners."
        )
    if found.people < found.rows:
        text += (
            f" Column {found.person!r} shows that the rows are those of {found.people:,} people. The "
            "certificate is for rows that cannot be linked to one another."
        )
    return text


def privacy_notes(found: Findings, certificate: Certificate) -> Iterator[str]:
    """Sentences on what is known of one private column, besides its figures."""
    name, raw = certificate.name, found.raw_audits[certificate.name]
    count = certificate.exposed_rows
    exposed = f"{count:,} rows all but name their class" if count else "No row all but names its class"
    yield (
        f"The row that gives most away raises the probability of a class from {certificate.prior:.3g} to "
        f"{certificate.posterior:.3g}. {exposed}."
    )
    if certificate.bands:
        yield (
            f"What is hidden is its band: {', '.join(certificate.bands)}. The place within a band is not, so "
            "read the column as text (--text) if it holds codes."
        )
    if (after := found.audits[name]) and after.balanced_accuracy > certificate.balanced_accuracy:
        yield "The certificate bounds an expected score, so an attacker can pass it by luck on one sample."
    if found.kept:
        leak = rounded_up(certificate.kept_balanced_accuracy)
        yield f"The kept columns, {_listed(found.kept)}, give {leak} alone, which the certificate includes."
    if found.id is not None:
        report = found.id_audits.get(name)
        result = (
            f"Attackers scored {report.balanced_accuracy:.3f} on it"
            if report
            else "It has too few rows to audit"
        )
        yield f"The certificate assumes that the id, {found.id!r}, says nothing. {result}."
    rarest = f"The rarest class has {certificate.smallest_class:,} of the rows"
    if certificate.smallest_class < min(found.groups, found.group_size):
        yield (
            f"{rarest}, too few to put one in every group, and that raises the certificate: each such class "
            f"can add up to {certificate.chance_balanced_accuracy:.3f}, however well the others are hidden. "
            f"Among the {certificate.common_classes} common classes the certificate is "
            f"{rounded_up(certificate.common_balanced_accuracy)}, where chance is "
            f"{1 / certificate.common_classes:.3f}. Merge rare labels, or give a lower limit."
        )
    elif (
        found.rows > LARGE_GROUPS * found.group_size * found.groups
        and certificate.smallest_class < 2 * found.groups
    ):
        yield f"{rarest}, which makes the groups large. Merge rare labels, or give a looser limit."
    if raw and raw.classes * certificate.chance_balanced_accuracy < 0.999:
        yield (
            f"The attackers were scored on the {raw.classes} classes with enough rows, where chance is "
            f"{raw.chance_balanced_accuracy:.3f}, so their figures do not compare with the certificate."
        )
    if raw and (copies := [column.name for column in raw.columns if column.balanced_accuracy >= GIVEAWAY]):
        yield f"These columns gave the label away on their own, so little is left of them: {_listed(copies)}."


def losses(found: Findings) -> Iterator[str]:
    """Sentences on what the release lacks."""
    columns = found.fidelity.columns.items()
    lost = [
        f"{c.lost_categories:,} of {name!r} ({c.lost_rows:,} of the rows)"
        for name, c in columns
        if c.lost_categories
    ]
    outliers = [f"{c.outliers:,} of {name!r}" for name, c in columns if c.outliers]
    yield f"Rare categories or codes vanished: {_some(lost)}." if lost else "No category vanished."
    if outliers:
        yield f"Extreme values vanished, which changes means and spreads: {_some(outliers)}."
    if broken := found.fidelity.rule_breaking_rows:
        yield f"A rule between columns that every real row obeys is broken in {broken:,} of the rows."
    yield "The private columns are not in the release, so no analysis can adjust for them."


def retained(column: ColumnFidelity) -> str:
    if column.categorical:
        return f"{column.retained:.0%} keep their category"
    return f"correlation {column.retained:.2f} with their own"


def _accuracies(found: Findings, certificate: Certificate) -> Iterator[str]:
    yield f"How well {certificate.name!r} can be guessed from a row (balanced accuracy):"
    for when, reports in (("before", found.raw_audits), ("after", found.audits)):
        if report := reports[certificate.name]:
            low, high = report.interval
            figure = f"{report.balanced_accuracy:.3f}  (95% interval {low:.3f} to {high:.3f})"
            yield f"  {when + ', best attacker tried':29}{figure}"
    bound, chance = rounded_up(certificate.balanced_accuracy), certificate.chance_balanced_accuracy
    yield f"  {'after, any attacker':29}{bound}  (at most; exact for these rows)"
    yield f"  {'by chance':29}{chance:.3f}  ({1 / chance:.0f} classes)"


def _fidelity(found: Findings) -> Iterator[str]:
    fidelity = found.fidelity
    furthest = max(fidelity.columns, key=lambda name: fidelity.columns[name].distance)
    yield "What an analyst would find changed:"
    yield f"  distributions  by at most {fidelity.largest_distance:.3f} ({printable(furthest)})"
    if pair := " and ".join(map(printable, fidelity.correlation_columns)):
        yield f"  correlations   by at most {fidelity.correlation_change:.3f} ({pair})"
    yield f"  realism        trees tell released from real rows at {fidelity.discriminator:.3f} (chance 0.5)"
    yield f"  distinct rows  {fidelity.distinct_after:,}, from {fidelity.distinct_before:,}"
    yield (
        f"  matches        {fidelity.matching_share:.1%} of released rows equal a real one, as "
        f"{fidelity.fresh_matching_share:.1%} of new people's would"
    )


def _columns(found: Findings) -> Iterator[str]:
    columns = found.fidelity.columns
    names = sorted(columns, key=lambda name: -columns[name].distortion)[:SHOWN_COLUMNS]
    title = "Columns that changed most"
    width = max(len(printable(name)) for name in [title, *names])
    yield f"{title:{width}}  distortion  what is kept of each person"
    for name in names:
        yield f"{printable(name):{width}}  {columns[name].distortion:10.3f}  {retained(columns[name])}"


def _listed(names: Iterable[Hashable]) -> str:
    return _some(list(map(repr, names)))


def _some(items: list[str]) -> str:
    more = f" and {len(items) - SHOWN_COLUMNS:,} more" if len(items) > SHOWN_COLUMNS else ""
    return ", ".join(items[:SHOWN_COLUMNS]) + more


def _wrapped(*sentences: str) -> str:
    return textwrap.fill(" ".join(sentences), 100, break_on_hyphens=False)
