"""Everything that is known about a release, as the summary and the report present it."""

from collections.abc import Hashable
from dataclasses import dataclass

from gaussleak.auditing import AuditReport
from gaussleak.releasing.certificate import Certificate
from gaussleak.releasing.fidelity import Fidelity


@dataclass(frozen=True, eq=False)
class Findings:
    """The certificates and the audits are by private column. `group_sizes` are the least and the most."""

    rows: int
    unlabelled_rows: int
    groups: int
    group_size: int
    group_sizes: tuple[int, int]
    distortion: float
    id: Hashable | None
    kept: list[Hashable]
    rare_kept_rows: int
    dropped: list[Hashable]
    person: Hashable | None
    people: int
    certificates: dict[Hashable, Certificate]
    raw_audits: dict[Hashable, AuditReport | None]
    audits: dict[Hashable, AuditReport | None]
    id_audits: dict[Hashable, AuditReport]
    fidelity: Fidelity
