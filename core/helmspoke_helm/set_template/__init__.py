"""A set's template: its variables, and the spec that it gives one cluster.

The hub and `helmspoke check` both render with this package, so that they cannot disagree.
"""
