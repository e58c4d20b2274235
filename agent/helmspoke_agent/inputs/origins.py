"""Summarises which input set each key of the values, so that it fits into a status."""

import re
from collections.abc import Mapping

from helmspoke_core.api.status import MOST_ORIGIN_KEYS, ValuesOrigin

_SEGMENT = re.compile(r"(?:\\.|[^.\\])+")


def summarise_origins(origins: Mapping[str, str]) -> tuple[ValuesOrigin, ...]:
    """Group the paths of the keys by the input that set them.

    If there are too many paths, all are shortened to the greatest depth at which they fit.
    """
    paths = [(_SEGMENT.findall(path), where) for path, where in origins.items()]
    shown: dict[tuple[str, str], None] = {}
    for depth in range(min(max((len(segments) for segments, _ in paths), default=0), 8), 0, -1):
        shown = dict.fromkeys(
            (where, ".".join(segments[:depth])[:200]) for segments, where in paths
        )
        if len(shown) <= MOST_ORIGIN_KEYS:
            break
    by_input: dict[str, list[str]] = {}
    for where, path in list(shown)[:MOST_ORIGIN_KEYS]:
        by_input.setdefault(where, []).append(path)
    return tuple(ValuesOrigin(input=where, keys=tuple(keys)) for where, keys in by_input.items())
