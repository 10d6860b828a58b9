"""The audit: fresh attackers try to read the label, and held-out rows score them."""

from gaussleak.auditing.attackers import default_attackers
from gaussleak.auditing.report import AuditReport, ColumnLeak
from gaussleak.auditing.run import audit

__all__ = ["AuditReport", "ColumnLeak", "audit", "default_attackers"]
