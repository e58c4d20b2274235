"""Writes values so that Helm reads back exactly the same.

JSON quotes every string, so none can turn into a number or a boolean. But Helm reads it with a
YAML parser, which has rules of its own: those are met here.
"""

import json
import re
from typing import Any

from helmspoke_helm.values.scalars import without_surrogates

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode

# YAML forbids these characters, or takes them for line breaks. Others must not be escaped:
# it doesn't know surrogate pairs.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# A key of over 1024 characters has to be announced with a question mark.
_LONG_KEY = 1000


def write_values(values: Any) -> bytes:
    """One line, with keys sorted. Raises ValueError for a number that isn't finite."""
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
            return _UNSAFE.sub(lambda m: f"\\u{ord(m[0]):04x}", _encode(without_surrogates(value)))
    return _encode(value)


def _key(key: str) -> str:
    text = _flow(key)
    return f"? {text}" if len(text) > _LONG_KEY else text
