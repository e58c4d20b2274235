"""Summarises which input set each key of the values, so that it fits into a status."""

import re
from collections.abc import Mapping

from helmspoke_core.api.status import MOST_ORIGIN_KEYS, ValuesOrigin

_SEGMENT = re.compile(r"(?:\\.|[^.\\])+")


def summarise_origins(origins: Mapping[str, str]) -> tuple[ValuesOrigin, ...]:
    """Group the paths of the keys by the input that set them.

    If there are too many paths, all are shortened to the greatest depth at which they fit.
    """
    paths = [(_SEGMENT.findall(dotted), where) for dotted, where in origins.items()]
    shown: dict[tuple[str, str], None] = {}
    deepest = max((len(path) for path, _ in paths), default=0)
    for depth in range(min(deepest, 8), 0, -1):
        shown = dict.fromkeys((where, ".".join(path[:depth])[:200]) for path, where in paths)
        if len(shown) <= MOST_ORIGIN_KEYS:
            break
    by_input: dict[str, list[str]] = {}
    for where, dotted in list(shown)[:MOST_ORIGIN_KEYS]:
        by_input.setdefault(where, []).append(dotted)
    return tuple(ValuesOrigin(input=where, keys=tuple(keys)) for where, keys in by_input.items())
