"""Decodes the escapes of Go, JSON, JSON pointers, YAML, URLs and HTML, and tracks positions.

A text may have escaped and unescaped parts side by side, and nothing says which is which. So each
encoding is decoded separately, in every order, and every result is returned.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

Span = tuple[int, int]


@dataclass(frozen=True)
class DecodedView:
    """A text after some decodings, which can map each byte back to the original text."""

    data: bytes
    source: "tuple[DecodedView, re.Pattern[bytes], Callable[[bytes], bytes]] | None" = None

    def decoded(self, escape: re.Pattern[bytes], decode: Callable[[bytes], bytes]) -> "DecodedView":
        return DecodedView(escape.sub(lambda m: decode(m[0]), self.data), (self, escape, decode))

    def trace(self, span: Span) -> Span:
        """The span of the original text that `span` was decoded from."""
        if self.source is None:
            return span
        return self.source[0].trace((self._origin(span[0])[0], self._origin(span[1] - 1)[1]))

    def _origin(self, position: int) -> Span:
        index = bisect_right(self._escapes, position, key=lambda escape: escape[0][0]) - 1
        (_, end), origin = self._escapes[index]
        if position < end:
            return origin
        return origin[1] + position - end, origin[1] + position - end + 1

    @cached_property
    def _escapes(self) -> list[tuple[Span, Span]]:
        """For each escape, its span in this view and its span in the source view."""
        assert self.source
        source, escape, decode = self.source
        escapes, shift = [((0, 0), (0, 0))], 0
        for match in escape.finditer(source.data):
            start, length = match.start() + shift, len(decode(match[0]))
            escapes.append(((start, start + length), match.span()))
            shift += length - len(match[0])
        return escapes


def decoded_views(data: bytes, layers: int) -> Iterator[tuple[DecodedView, int]]:
    """Each distinct view of `data` after up to `layers` decodings, with the number applied."""
    queue, seen = [(DecodedView(data), 0)], {data}
    for view, depth in queue:
        yield view, depth
        for encoding in _ENCODINGS if depth < layers else ():
            decoded = view.decoded(*encoding)
            if decoded.data not in seen:
                seen.add(decoded.data)
                queue.append((decoded, depth + 1))


_NAMED_ESCAPES = dict(zip("0abtnvfreN_LP", "\0\a\b\t\n\v\f\r\x1b\x85\xa0\u2028\u2029", strict=True))


def _unescape(escape: bytes) -> bytes:
    """Decode a backslash escape of Go, JSON or YAML."""
    text = escape.decode()
    if len(text) == 2:
        return _NAMED_ESCAPES.get(text[1], text[1]).encode()
    if text[1] == "x":
        return bytes.fromhex(text[2:])
    if text[1] == "U":
        return chr(int(text[2:], 16)).encode(errors="replace")
    return bytes.fromhex(text.replace("\\u", "")).decode("utf-16-be", "replace").encode()


def _unescape_latin(escape: bytes) -> bytes:
    """Decode an escape such as `\\x85` as a character, as YAML does. Go reads it as a byte."""
    return chr(int(escape[2:], 16)).encode()


def _unpercent(escape: bytes) -> bytes:
    return b" " if escape == b"+" else bytes.fromhex(escape[1:].decode())


_ENCODINGS: list[tuple[re.Pattern[bytes], Callable[[bytes], bytes]]] = [
    (
        re.compile(
            rb"\\(?:x%(h)s{2}|u[dD][89abAB]%(h)s{2}\\u%(h)s{4}|u%(h)s{4}|U00(?:0%(h)s|10)%(h)s{4}"
            rb"|[ -~])" % {b"h": rb"[0-9a-fA-F]"}
        ),
        _unescape,
    ),
    (re.compile(rb"\\x[89][0-9A-F]"), _unescape_latin),
    (re.compile(rb"%[0-9a-fA-F]{2}"), _unpercent),
    (re.compile(rb"%[0-9a-fA-F]{2}|\+"), _unpercent),
    (re.compile(rb"&#?\w{1,8};"), lambda entity: html.unescape(entity.decode()).encode()),
    (re.compile(rb"''"), lambda _: b"'"),
    (re.compile(rb"~[01]"), lambda escape: b"~" if escape == b"~0" else b"/"),
]
