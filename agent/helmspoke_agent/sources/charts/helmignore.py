"""Implements `.helmignore`. Its rules look like those of `.gitignore`, but work differently."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from helmspoke_agent.sources.errors import invalid, printable
from helmspoke_agent.sources.threads import raise_if_cancelled

_BUILT_IN_RULE = "templates/.?*"
_MAX_RULES = 1000
_CLASS_MEMBER = r"(?:\\.|[^\\\]-])"
_TERM = re.compile(
    rf"(?P<wild>[*?])|\[(?P<negated>\^?)(?P<members>(?:{_CLASS_MEMBER}(?:-{_CLASS_MEMBER})?)++)\]"
    r"|\\(?P<escaped>.)|(?P<plain>[^\[\\])"
)


@dataclass(frozen=True, slots=True)
class _Rule:
    matches: Callable[[str], object]
    whole_path: bool
    only_folders: bool
    negated: bool


class HelmIgnore:
    """The rules of one `.helmignore` file, and Helm's one built-in rule."""

    def __init__(self, content: bytes) -> None:
        lines = [line.strip() for line in content.decode("utf-8-sig", "replace").split("\n")]
        lines = [line for line in lines if line and not line.startswith("#")]
        if len(lines) > _MAX_RULES:
            raise invalid(f".helmignore has more than {_MAX_RULES} rules: use wildcards")
        self._rules = [_rule(line) for line in [*lines, _BUILT_IN_RULE]]

    def ignores(self, path: str, is_folder: bool) -> bool:
        """Whether Helm leaves out `path`.

        Unlike in Git, a rule that starts with `!` does not include a file again. It leaves out
        everything that it doesn't match.
        """
        raise_if_cancelled()
        path = path.encode(errors="replace").decode()
        name = path.rpartition("/")[2]
        return any(
            rule.negated
            != bool(
                (is_folder or not rule.only_folders)
                and rule.matches(path if rule.whole_path else name)
            )
            for rule in self._rules
        )


def _rule(line: str) -> _Rule:
    import re2  # RE2 matches in linear time, whatever the pattern.

    pattern = line.removeprefix("!").removesuffix("/")
    options = re2.Options()
    options.log_errors = False
    try:
        expression = re2.compile(_translate(pattern.removeprefix("/")), options)
    except (ValueError, re2.error):
        raise invalid(
            f".helmignore has a pattern that Helm refuses: {printable(line)} (it knows no **)"
        ) from None
    return _Rule(expression.fullmatch, "/" in pattern, line.endswith("/"), line.startswith("!"))


def _translate(pattern: str) -> str:
    """Translate a pattern of Go's `filepath.Match` into a regular expression."""
    parts, position = [], 0
    while position < len(pattern):
        term = _TERM.match(pattern, position)
        if not term or pattern.startswith("**", position):
            raise ValueError(pattern)
        position = term.end()
        if term["wild"]:
            parts.append("[^/]*" if term["wild"] == "*" else "[^/]")
        elif term["members"]:
            members = re.findall(r"\\.|.", term["members"])
            inside = "".join(
                member if member == "-" else _escaped(member[-1]) for member in members
            )
            parts.append(f"[{term['negated']}{inside}]")
        else:
            parts.append(_escaped(term["escaped"] or term["plain"]))
    return "".join(parts)


def _escaped(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"
