from .estimators import default_attackers as default_attackers
from .report import AuditReport as AuditReport
from .report import ColumnLeak as ColumnLeak
from .run import audit as audit
