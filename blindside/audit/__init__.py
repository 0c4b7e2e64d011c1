"""Auditing a user's own classifiers: a fixed set of transfer attacks, and a verdict."""

from blindside.audit.findings import Findings
from blindside.audit.procedure import audit
from blindside.audit.surrogates import Surrogates

__all__ = ["Findings", "Surrogates", "audit"]
