"""Flux's `${VARIABLE}` syntax. It resembles Bash's, and the differences are kept.

`${A:+b}` and `${A:?b}` both mean `${A:-b}`, `${A/x/y}` takes no wildcards, lengths and offsets
count bytes, and `$A` is plain text.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn

import re2

_MAX_DEPTH = 50
_DEFAULTS = ("=", ":=", ":-", ":?", ":+")
_START = re.compile(r"\$[${]")
_HEAD = re.compile(r"#(\w+)|(\w+)(:[-=?+]?|=|[,^]{1,2}|/[/#%]?|##?|%%?)?")
_WORD = re.compile(r"(?:(?!\$\{)[^}])+")
_OFFSET = re.compile(r"(?:(?!\$\{)[^}:])+")
_PATTERN = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^/])+")
_REPLACEMENT = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^}])+")
_ESCAPE = re.compile(r"\$(\$)|\\([/\\])")
_WILDCARD = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])+\]|.", re.DOTALL)


class BadSubstitution(ValueError):
    """Text on which Flux's substitution fails."""


@dataclass(frozen=True, slots=True)
class Reference:
    """One `${...}`."""

    text: str
    name: str
    operator: str
    arguments: tuple["str | Reference", ...]

    @property
    def has_default(self) -> bool:
        return self.operator in _DEFAULTS

    def apply(self, value: str, resolve: "Resolver") -> str:
        """The result if the variable has this value. `resolve` gives that of a nested reference."""
        if self.has_default and value:
            return value
        words = [each if isinstance(each, str) else resolve(each) for each in self.arguments]
        if self.has_default:
            return "".join(words)
        if self.operator == ":":
            return self._slice(value, words)
        if self.operator.startswith("/"):
            return _replace(value, self.operator, words)
        if self.operator == "#" and not words:
            return str(len(value.encode()))
        if self.operator.startswith("#"):
            return _trim(value, words[0], longest=self.operator == "##")
        if self.operator.startswith("%"):
            return _trim(value[::-1], words[0][::-1], longest=self.operator == "%%")[::-1]
        return {
            ",": value[:1].lower() + value[1:],
            "^": value[:1].upper() + value[1:],
            ",,": value.lower(),
            "^^": value.upper(),
        }.get(self.operator, value)

    def _slice(self, value: str, words: list[str]) -> str:
        if not all(re.fullmatch("[-+]?[0-9]{1,18}", word) for word in words):
            return value
        data, (start, *length) = value.encode(), map(int, words)
        start = max(0, len(data) + start) if start < 0 else start
        end = start + length[0] if length else len(data)
        if end < min(start, len(data)):
            raise BadSubstitution(f"{self.text} has a negative length")
        return data[start:end].decode(errors="replace")


Resolver = Callable[[Reference], str]


def expand(text: str, resolve: Resolver) -> str:
    """Replace `$$` by `$`, and each reference by what `resolve` gives. Raises `BadSubstitution`."""
    return "".join(each if isinstance(each, str) else resolve(each) for each in _Parser(text))


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0

    def __iter__(self) -> Iterator[str | Reference]:
        while found := _START.search(self._text, self._at):
            yield self._text[self._at : found.start()]
            self._at = found.end()
            yield "$" if found[0] == "$$" else self._reference(0)
        yield self._text[self._at :]

    def _reference(self, depth: int) -> Reference:
        """Read on from just after `${`."""
        start = self._at - 2
        head = _HEAD.match(self._text, self._at)
        if head is None or depth > _MAX_DEPTH:
            self._fail()
        self._at = head.end()
        operator = "#" if head[1] else head[3] or ""
        arguments = () if head[1] else tuple(self._arguments(operator, depth))
        if not self._take("}"):
            self._fail()
        return Reference(self._text[start : self._at], head[1] or head[2], operator, arguments)

    def _arguments(self, operator: str, depth: int) -> Iterator[str | Reference]:
        if operator in _DEFAULTS:
            while not self._text.startswith("}", self._at):
                yield self._argument(_WORD, depth)
        elif operator == ":":
            yield self._argument(_OFFSET, depth)
            if self._take(":+"):
                yield self._argument(_WORD, depth)
        elif operator.startswith("/"):
            yield self._argument(_PATTERN, depth)
            if not self._take("/+"):
                self._fail()
            if not self._text.startswith("}", self._at):
                yield self._argument(_REPLACEMENT, depth)
        elif operator.startswith(("#", "%")):
            yield self._argument(_WORD, depth)

    def _argument(self, form: re.Pattern[str], depth: int) -> str | Reference:
        if self._take(r"\$\{"):
            return self._reference(depth + 1)
        word = self._take(form) or self._fail()
        return _ESCAPE.sub(r"\1\2", word) if form in (_PATTERN, _REPLACEMENT) else word

    def _take(self, form: str | re.Pattern[str]) -> str:
        found = re.compile(form).match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""

    def _fail(self) -> NoReturn:
        start = self._text.rfind("${", 0, self._at)
        beginning = self._text[start : self._at + 1].splitlines()[0][:40]
        raise BadSubstitution(f"{beginning}... is not a valid reference to a variable")


def _replace(value: str, operator: str, words: list[str]) -> str:
    old, new = words[0], "".join(words[1:])
    if operator in ("/", "//"):
        return value.replace(old, new, 1 if operator == "/" else -1)
    if len(words) == 2 and operator == "/#" and value.startswith(old):
        return new + value.removeprefix(old)
    if len(words) == 2 and operator == "/%" and value.endswith(old):
        return value.removesuffix(old) + new
    return value


def _trim(value: str, pattern: str, *, longest: bool) -> str:
    """Remove a prefix that matches a wildcard pattern. An invalid pattern matches nothing."""
    parts = _WILDCARD.findall(pattern)
    if "[" in parts or "\\" in parts:
        return value
    options = re2.Options()
    options.log_errors, options.dot_nl = False, True
    try:
        matcher = re2.compile("".join(map(_as_regex, parts)), options)
    except re2.error:
        return value
    lengths = range(len(value), 0, -1) if longest else range(1, len(value) + 1)
    return next((value[n:] for n in lengths if matcher.fullmatch(value[:n])), value)


def _as_regex(part: str) -> str:
    if part.startswith("["):
        return part
    return {"*": ".*", "?": "."}.get(part) or str(re2.escape(part[-1]))
