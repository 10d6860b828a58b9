"""Releasing a table through a shared codebook, with a certificate against every attacker."""

from gaussleak.releasing.mechanism import TableMechanism
from gaussleak.releasing.result import ReleaseResult
from gaussleak.releasing.run import release, tradeoff

__all__ = ["ReleaseResult", "TableMechanism", "release", "tradeoff"]
