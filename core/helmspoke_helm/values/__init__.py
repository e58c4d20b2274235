"""A release's values: parsed as Helm parses them, composed in order, and written for Helm.

Nothing here does I/O. Every error is a `Fault` with the reason `ValuesError`.
"""

from helmspoke_helm.values.composition import ComposedValues, compose
from helmspoke_helm.values.parsing import ValuesBudget, ValuesLimits, parse_values
from helmspoke_helm.values.provenance import origins
from helmspoke_helm.values.target_path import TargetPathValue
from helmspoke_helm.values.trees import merge, nest_under

__all__ = [
    "ComposedValues",
    "TargetPathValue",
    "ValuesBudget",
    "ValuesLimits",
    "compose",
    "merge",
    "nest_under",
    "origins",
    "parse_values",
]
