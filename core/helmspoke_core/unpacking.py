"""Gzipped JSON, the form in which records are stored in Secrets: packing and unpacking.

A tenant may have written such a record, so unpacking has a limit on its cost.
"""

import gzip
import io
import zlib

GZIP_MAGIC = b"\x1f\x8b"
_BYTES_PER_ITEM = 32
"""Even `[]` takes about 60 bytes once it is parsed. So the number of items has a limit too."""


class TooLarge(ValueError):
    """The error for a document that is over its size limit."""


def pack_json(document: bytes, *, level: int = 9) -> bytes:
    """JSON text, gzipped. The result holds no timestamp, so equal text gives equal bytes."""
    return gzip.compress(document, compresslevel=level, mtime=0)


def unpack_json(packed: bytes, limit: int | None) -> bytes:
    """The JSON text in gzipped data. Raises `TooLarge`, or `ValueError` if it is damaged.

    Pass None as `limit` only for data that no tenant can write.
    """
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as stream:
            document = stream.read(-1 if limit is None else limit + 1)
    except (OSError, EOFError, zlib.error):
        raise ValueError("it is not gzipped data") from None
    if limit is not None:
        check_size(document, limit)
    return document


def check_size(document: bytes, limit: int) -> None:
    """Raises `TooLarge` for JSON text of over `limit` bytes, or with too many items for that."""
    if len(document) > limit or sum(map(document.count, b"[{,")) > limit // _BYTES_PER_ITEM:
        raise TooLarge
