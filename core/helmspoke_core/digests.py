"""Digests of JSON, which show whether something has changed."""

import hashlib
import hmac
import json


def canonical(value: object) -> bytes:
    """JSON text that is the same for equal values."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def digest(value: object) -> str:
    """A plain digest. Use `keyed_digest` for anything that may contain a Secret's data."""
    return hashlib.sha256(canonical(value)).hexdigest()[:32]


def keyed_digest(key: bytes, content: bytes) -> str:
    """An HMAC. Without the key, nobody can test guesses about a Secret's data against it."""
    return hmac.new(key, content, hashlib.sha256).hexdigest()[:32]
