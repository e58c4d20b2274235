"""Fits "which input set each key" into a status, however many keys there are."""

import re
from collections.abc import Mapping

from helmspoke_core.api.status import MOST_ORIGIN_KEYS, ValuesOrigin

_STEP = re.compile(r"(?:\\.|[^.\\])+")


def summarise_origins(origins: Mapping[str, str]) -> tuple[ValuesOrigin, ...]:
    """Paths are cut to the greatest depth at which they are few enough."""
    steps = [(_STEP.findall(path), where) for path, where in origins.items()]
    shown: dict[tuple[str, str], None] = {}
    for depth in range(min(max((len(s) for s, _ in steps), default=0), 8), 0, -1):
        shown = dict.fromkeys((where, ".".join(s[:depth])[:200]) for s, where in steps)
        if len(shown) <= MOST_ORIGIN_KEYS:
            break
    by_input: dict[str, list[str]] = {}
    for where, path in list(shown)[:MOST_ORIGIN_KEYS]:
        by_input.setdefault(where, []).append(path)
    return tuple(ValuesOrigin(input=where, keys=tuple(keys)) for where, keys in by_input.items())
