"""A release's values: parsed as Helm parses them, composed in order, and written for Helm.

Nothing here does I/O. Every error is a `Fault` with the reason `ValuesError`.
"""

from helmspoke_helm.values.assignment import Assignment
from helmspoke_helm.values.composition import Composed, compose
from helmspoke_helm.values.parsing import Budget, ValuesLimits, parse_values
from helmspoke_helm.values.provenance import origins
from helmspoke_helm.values.trees import confine, merge

__all__ = [
    "Assignment",
    "Budget",
    "Composed",
    "ValuesLimits",
    "compose",
    "confine",
    "merge",
    "origins",
    "parse_values",
]
