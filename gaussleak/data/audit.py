"""`gaussleak.default_attackers` under its longer name."""

from gaussleak.auditing import default_attackers

__all__ = ["default_attackers"]
