"""A three-way merge, which carries a patch's changes over to the chart's own object."""

import json
from typing import Any

_ABSENT = object()


def same(one: Any, other: Any) -> bool:
    """Equality in which `true` is not 1."""
    if one != other:
        return False
    return one is other or json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def carry_over(original: Any, before: Any, after: Any) -> Any:
    """`original` with the changes that lead from `before` to `after`.

    `before` is kustomize's rendition of `original`. Where they have different shapes and `after`
    has a change, `after` is taken whole.
    """
    if same(before, after):
        return original
    match original, before, after:
        case _, dict(), dict():
            own = original if isinstance(original, dict) else {}
            merged = {
                key: carry_over(*(tree.get(key, _ABSENT) for tree in (own, before, after)))
                for key in own | after
            }
            return {key: value for key, value in merged.items() if value is not _ABSENT}
        case list(), list(), list() if len(original) == len(before) == len(after):
            return list(map(carry_over, original, before, after))
    return after
