"""Merges trees of values, and places a tree under a path."""

from typing import Any

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.values.paths import parse_path

Json = dict[str, Any]
"""As in `api.base`, whose import would double the start-up time of the post-renderer."""


def merge(base: Json, over: Json) -> Json:
    """Merge as Helm merges `-f` files: maps are merged, and any other value in `over` wins.

    A null is kept like any other value. Helm later uses it to remove a chart's default.
    """
    merged: Json = {}
    merge_into(merged, base)
    merge_into(merged, over)
    return merged


def merge_into(target: Json, over: Json) -> None:
    """Like `merge`, but change `target`. Maps are copied, so a later call never changes `over`."""
    for key, value in over.items():
        if isinstance(value, dict):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            merge_into(target[key], value)
        else:
            target[key] = value


def nest_under(values: Json, under: str) -> Json:
    """Nest `values` under a dotted path. Empty values stay empty: the path is not created."""
    try:
        path = parse_path(under)
        if any(isinstance(step, int) for step in path):
            raise ValueError("it can name only keys, not an item of a list")
    except ValueError as error:
        raise Fault(Reason.VALUES_ERROR, f"under {under!r} is not a path: {error}") from None
    if values:
        for key in reversed(path):
            values = {str(key): values}
    return values
