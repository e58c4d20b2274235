"""Drift: compares live objects with the deployed manifest, and repairs them with no new revision.

`check` covers a release, and `compare` one object. `leeway` says what is not drift, and `repairs`
notices a field that keeps coming back. `pointers` and `merging` are pure helpers.
"""

from helmspoke_agent.lifecycle.drift.check import check_and_record_drift, check_drift
from helmspoke_agent.lifecycle.drift.compare import is_as_applied
from helmspoke_agent.lifecycle.drift.leeway import ignored_paths
from helmspoke_agent.lifecycle.drift.merging import as_helm_applies, with_ownership
from helmspoke_agent.lifecycle.drift.pointers import (
    differences,
    is_within,
    keep_live_value,
)

__all__ = [
    "as_helm_applies",
    "check_and_record_drift",
    "check_drift",
    "differences",
    "ignored_paths",
    "is_as_applied",
    "is_within",
    "keep_live_value",
    "with_ownership",
]
