"""Semantic versions and version ranges, resolved as Helm resolves them.

Helm uses the Masterminds semver library, whose ranges differ from those of npm and of every Python
library. For example, a group of terms accepts prereleases if any of its terms names one, and
`<2.0.0` in that group then accepts `2.0.0-rc.1`. A range must select the same chart here as on a
user's command line, so the library's odd cases are reproduced too.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from helmspoke_core.faults import Fault, Reason

_MAX_NUMBER = 2**64 - 1
_MAX_VERSION_LENGTH = 256
_MAX_RANGE_LENGTH = 512
_MAX_GROUPS = 32

_LABELS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"v?([0-9]+(?:\.[0-9]+){{0,2}})(?:-({_LABELS}))?(?:\+{_LABELS})?")

_SPACE = r"[\t\n\f\r ]"
_BOUND = rf"v?[0-9xX*|]+(?:\.[0-9xX*|]+){{0,2}}(?:-{_LABELS})?(?:\+{_LABELS})?"
_TERM = re.compile(rf"(!=|>=|=>|<=|=<|~>|[=><~^]|){_SPACE}*+({_BOUND})")
_GROUP = re.compile(
    rf"{_SPACE}*+{_TERM.pattern}(?:(?:{_SPACE}*+,{_SPACE}*+|{_SPACE}++){_TERM.pattern})*{_SPACE}*"
)
_SPAN = re.compile(rf"{_SPACE}*+({_BOUND}){_SPACE}++-{_SPACE}++({_BOUND}){_SPACE}*")


@dataclass(frozen=True, order=True)
class Version:
    """A semantic version. Instances compare by precedence, which ignores build metadata."""

    numbers: tuple[int, ...]
    stable: bool
    prerelease: tuple[tuple[bool, int, str], ...]

    @classmethod
    def parse(cls, text: str, *, strict: bool = False) -> Self | None:
        """Parse a version, or return None if `text` is not one.

        `v1.2` means 1.2.0. With `strict`, all three numbers are required.
        """
        match = _VERSION.fullmatch(text) if len(text) <= _MAX_VERSION_LENGTH else None
        if not match:
            return None
        numbers = tuple(map(int, match[1].split(".")))
        labels = match[2].split(".") if match[2] else []
        if (
            (strict and len(numbers) < 3)
            or max(numbers) > _MAX_NUMBER
            or any(re.fullmatch("0[0-9]+", label) for label in labels)
        ):
            return None
        return cls((*numbers, 0, 0)[:3], not labels, tuple(map(_label_rank, labels)))


def _label_rank(label: str) -> tuple[bool, int, str]:
    """The sort key of a prerelease label. Numbers sort by size, and before all words."""
    if label.isdigit() and int(label) <= _MAX_NUMBER:
        return False, int(label), ""
    return True, 0, label


@dataclass(frozen=True)
class _Term:
    """One comparison in a range, such as `>=1.2`.

    `given` is how many numbers the bound has before its first wildcard or its end.
    """

    operator: str
    bound: Version
    given: int

    @classmethod
    def parse(cls, operator: str, text: str) -> Self:
        numbers, dash, prerelease = text.partition("+")[0].partition("-")
        parts = numbers.removeprefix("v").split(".")
        given = next((i for i, part in enumerate(parts) if part in ("x", "X", "*")), len(parts))
        bound = Version.parse(
            text if given == 3 else ".".join(parts[:given] or "0") + dash + prerelease
        )
        if bound is None:
            raise ValueError(text)
        return cls(operator, bound, given)

    def accepts(self, version: Version) -> bool:
        return _OPERATORS[self.operator](self, version)

    def equal(self, version: Version) -> bool:
        return version == self.bound if self.given == 3 else self.tilde(version)

    def unequal(self, version: Version) -> bool:
        if self.given == 1:
            return not self._shares(version, 1)
        if self.given == 2:
            return not self._shares(version, 2) or version.prerelease != self.bound.prerelease
        return version != self.bound

    def above(self, version: Version) -> bool:
        if self.given in (1, 2):
            return version.numbers[: self.given] > self.bound.numbers[: self.given]
        return version > self.bound

    def at_least(self, version: Version) -> bool:
        return version >= self.bound

    def below(self, version: Version) -> bool:
        return version < self.bound

    def at_most(self, version: Version) -> bool:
        if self.given == 3:
            return version <= self.bound
        width = 1 if self.given == 1 else 2
        return version.numbers[:width] <= self.bound.numbers[:width]

    def tilde(self, version: Version) -> bool:
        if self.given in (0, 3) and not any(self.bound.numbers):
            return version >= self.bound
        return version >= self.bound and self._shares(version, min(self.given, 2))

    def caret(self, version: Version) -> bool:
        """`^`: the numbers up to and including the first that is not zero must be equal."""
        width = next((i for i, n in enumerate(self.bound.numbers, 1) if n), self.given or 3)
        return version >= self.bound and self._shares(version, width)

    def _shares(self, version: Version, width: int) -> bool:
        return version.numbers[:width] == self.bound.numbers[:width]


_OPERATORS: dict[str, Callable[[_Term, Version], bool]] = {
    "": _Term.equal,
    "=": _Term.equal,
    "!=": _Term.unequal,
    ">": _Term.above,
    ">=": _Term.at_least,
    "=>": _Term.at_least,
    "<": _Term.below,
    "<=": _Term.at_most,
    "=<": _Term.at_most,
    "~": _Term.tilde,
    "~>": _Term.tilde,
    "^": _Term.caret,
}


@dataclass(frozen=True)
class Range:
    """A version range. A version is in it if it meets every term of at least one group."""

    groups: tuple[tuple[_Term, ...], ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """An empty text means any stable version, as it does for `helm --version`."""
        try:
            return cls(_groups(text or "*"))
        except ValueError:
            raise Fault(
                Reason.SOURCE_NOT_READY,
                f"{text[:_MAX_RANGE_LENGTH]!r} is not a version or a version range; "
                "write one such as '1.2.3', '1.x' or '>=1.2.0 <2.0.0'",
            ) from None

    def __contains__(self, version: Version) -> bool:
        return any(
            (version.stable or not all(term.bound.stable for term in group))
            and all(term.accepts(version) for term in group)
            for group in self.groups
        )


def _groups(text: str) -> tuple[tuple[_Term, ...], ...]:
    if len(text) > _MAX_RANGE_LENGTH:
        raise ValueError(text)
    groups = _SPAN.sub(r">= \1, <= \2 ", text).split("||")
    if len(groups) > _MAX_GROUPS or not all(map(_GROUP.fullmatch, groups)):
        raise ValueError(text)
    return tuple(tuple(_Term.parse(*term) for term in _TERM.findall(group)) for group in groups)


def highest(candidates: Iterable[str], constraint: str, *, strict: bool = False) -> str | None:
    """The highest candidate in the range, or None. Of equal versions, the first listed wins.

    As in Helm, a version that is written exactly like the constraint is preferred, so that a user
    can ask for `1.2.3+b`. Candidates that are not versions are skipped. With `strict`, which is for
    Git and OCI tags, versions with fewer than three numbers are skipped too.
    """
    wanted = Range.parse(constraint)
    versions = {
        text: version
        for text in candidates
        if (version := Version.parse(text, strict=strict)) and version in wanted
    }
    if constraint in versions:
        return constraint
    return max(versions, key=versions.__getitem__, default=None)
