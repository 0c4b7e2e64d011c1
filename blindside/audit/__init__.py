"""Auditing a user's own classifier: every stage of an attacker's work, within a time budget."""

from blindside.audit.findings import Findings
from blindside.audit.procedure import audit
from blindside.audit.surrogates import Surrogates

__all__ = ["Findings", "Surrogates", "audit"]
