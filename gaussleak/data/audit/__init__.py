"""The audit: fresh attackers try to read the label, and held-out rows score them."""

from gaussleak.data.audit.attackers import default_attackers
from gaussleak.data.audit.report import AuditReport, ColumnLeak
from gaussleak.data.audit.run import audit

__all__ = ["AuditReport", "ColumnLeak", "audit", "default_attackers"]
