"""Opens gzipped JSON that a tenant may have written, at a bounded cost."""

import gzip
import io
import zlib

GZIP_MAGIC = b"\x1f\x8b"
_BYTES_PER_ITEM = 32
"""Parsed, even `[]` takes some 60 bytes. So the items are bounded too, and not only the text."""


class TooLarge(ValueError):
    """A document that is over its limit."""


def unpack_json(packed: bytes, limit: int) -> bytes:
    """The JSON text in gzipped data. Raises `TooLarge`, or `ValueError` if it is damaged."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as stream:
            document = stream.read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise ValueError("it is not gzipped data") from None
    check_size(document, limit)
    return document


def check_size(document: bytes, limit: int) -> None:
    """Raises `TooLarge` for JSON text of over `limit` bytes, or with too many items for that."""
    if len(document) > limit or sum(map(document.count, b"[{,")) > limit // _BYTES_PER_ITEM:
        raise TooLarge
