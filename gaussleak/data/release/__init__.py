"""Releasing a table through a shared codebook, with a certificate against every attacker."""

from gaussleak.data.release.mechanism import TableMechanism
from gaussleak.data.release.result import ReleaseResult
from gaussleak.data.release.run import release, tradeoff

__all__ = ["ReleaseResult", "TableMechanism", "release", "tradeoff"]
