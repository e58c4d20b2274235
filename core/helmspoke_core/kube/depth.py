"""Protection against JSON that is nested too deeply for Python's parser.

The API server stores up to 10,000 levels, and Python's parser fails before 1,000. One such object
must not break the list or the watch that delivers all the others.
"""

import json
import re
from typing import Any

MAX_DEPTH = 200
"""How deeply the maps and lists in a spec may be nested."""

_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def parse_shallow(text: bytes) -> Any:
    """Parse JSON. If it is too deep to parse, the levels far beyond `MAX_DEPTH` become null."""
    try:
        return json.loads(text)
    except RecursionError:
        return json.loads(_cut(text, 2 * MAX_DEPTH))


def is_too_deep(tree: dict[str, Any]) -> bool:
    level: list[Any] = [tree]
    for _ in range(MAX_DEPTH):
        inside = (node.values() if isinstance(node, dict) else node for node in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if not level:
            return False
    return True


def _cut(text: bytes, most: int) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in b"[{":
            depth += 1
            if depth == most + 1:
                kept.append(text[start : token.start()])
        elif token[0] in b"]}":
            depth -= 1
            if depth == most:
                start = token.end()
    return b"null".join([*kept, text[start:]])
