"""Writes values as a file that Helm reads back with exactly the same content.

The format is JSON, which quotes every string, so no string can turn into a number or a boolean. But
Helm reads the file with a YAML parser, so the output also follows YAML's stricter rules.
"""

import json
from typing import Any

from helmspoke_core.json_in_yaml import escape_for_yaml
from helmspoke_helm.values.scalars import without_surrogates

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode

# In YAML, a key of over 1024 characters must have a question mark before it.
_LONG_KEY = 1000


def write_values(values: Any) -> bytes:
    """The values as one line, with sorted keys. Raises ValueError for infinity or NaN."""
    # Without the line feed, Helm drops a last line whose length is a multiple of 4096.
    return f"{_flow(values)}\n".encode()


def _flow(value: Any) -> str:
    match value:
        case dict():
            entries = (f"{_key(key)}: {_flow(value[key])}" for key in sorted(value))
            return "{" + ", ".join(entries) + "}"
        case list():
            return "[" + ", ".join(map(_flow, value)) + "]"
        case str():
            return escape_for_yaml(_encode(without_surrogates(value)))
    return _encode(value)


def _key(key: str) -> str:
    text = _flow(key)
    return f"? {text}" if len(text) > _LONG_KEY else text
