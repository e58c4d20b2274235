"""Writes a value of an object, or the difference between two texts, without its hidden parts."""

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import yaml

from helmspoke_agent.plans.hiding import Hidden, revealed, shown

MOST_LINES = 200
"""The limit on the lines of one field."""
LONGEST_LINE = 1000
_CONTEXT_LINES = 3
_CONTEXT_CHARACTERS = 100
_MOST_PAIRS = 4_000_000
"""Comparing two sequences can take time in proportion to the product of their lengths."""
_WORD_AT_START, _WORD_AT_END = re.compile(r"^[\w+/=-]+"), re.compile(r"(?<![\w+/=-])[\w+/=-]++$")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


def as_yaml(value: Any) -> str:
    """A value as YAML. One that is too long ends in a line that says so."""
    budget = iter(range(2 * MOST_LINES))
    text = yaml.dump(
        _printable(value, budget), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30
    )
    lines = text.removesuffix("\n...\n").removesuffix("\n").split("\n")
    if len(lines) > MOST_LINES or next(budget, None) is None:
        lines = [*lines[:MOST_LINES], "# [...] the rest is cut for its size"]
    return "\n".join(map(_shortened, lines))


def changed_scalar(before: Any, after: Any) -> tuple[str, str]:
    """Both values as YAML. Of two long texts, the part in which they begin to differ is kept."""
    if isinstance(before, str) and isinstance(after, str):
        same = _same_at_start(before, after)
        if same > LONGEST_LINE - _CONTEXT_CHARACTERS:
            # Never cut inside a word: the redactor would not know the rest of a secret.
            start = same - _CONTEXT_CHARACTERS
            word = _WORD_AT_START.match(before[start:same])
            start += word.end() if word else 0
            before, after = f"[...] {before[start:]}", f"[...] {after[start:]}"
    return as_yaml(before), as_yaml(after)


def changed_lines(before: Any, after: Any) -> tuple[str, ...]:
    """The lines in which two texts differ, with a few around them: see `FieldChange.lines`."""
    lines = list(islice(_diff_lines(before, after), MOST_LINES + 1))
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = ["@", " [...] the rest is cut for its size"]
    return tuple(map(_shortened, lines))


def edits(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Each run of `before` that is replaced, with the run of `after` that replaces it."""
    start = _same_at_start(before, after)
    end = _same_at_start(before[start:][::-1], after[start:][::-1])
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    if len(old) * len(new) > _MOST_PAIRS:
        yield range(start, start + len(old)), range(start, start + len(new))
        return
    for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield range(start + i, start + j), range(start + k, start + m)


def _same_at_start(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _diff_lines(before: Any, after: Any) -> Iterator[str]:
    old, new = revealed(before).split("\n"), revealed(after).split("\n")
    old_shown, new_shown = _shown_lines(before), _shown_lines(after)
    done, end = 0, len(new) - (new[-1] == old[-1] == "")
    for number, (removed, added) in enumerate(edits(old, new)):
        yield from _context(new_shown[done : added.start], after_edit=number > 0, before_edit=True)
        yield from (f"-{old_shown[index]}" for index in removed)
        yield from (f"+{new_shown[index]}" for index in added)
        done = added.stop
    yield from _context(new_shown[done:end], after_edit=True, before_edit=False)


def _context(same: list[str], *, after_edit: bool, before_edit: bool) -> list[str]:
    head, tail = _CONTEXT_LINES * after_edit, _CONTEXT_LINES * before_edit
    lines = [f" {line}" for line in same]
    if len(lines) <= head + tail + 1:
        return lines
    return [*lines[:head], "@", *lines[len(lines) - tail :]]


def _shown_lines(text: Any) -> list[str]:
    lines: list[str] = revealed(text).split("\n")
    if not isinstance(text, Hidden):
        return lines
    return [line if line in text.public_lines else text.why.value for line in lines]


def _printable(value: Any, budget: Iterator[int]) -> Any:
    """Plain data for PyYAML, which is slow. Each node spends an item of `budget`."""
    if isinstance(value, dict):
        return {
            _cut(shown(key)): _printable(item, budget)
            for (key, item), _ in zip(value.items(), budget, strict=False)
        }
    if isinstance(value, list):
        return [_printable(item, budget) for item, _ in zip(value, budget, strict=False)]
    if isinstance(value, Hidden) and not (value.public_lines and "\n" in str(value.value)):
        return value.why.value
    if isinstance(revealed(value), str):
        return "\n".join(map(_cut, _shown_lines(value)[: MOST_LINES + 1]))
    return value


def _cut(text: str) -> str:
    return text[: 2 * LONGEST_LINE]


def _shortened(line: str) -> str:
    if len(line) <= LONGEST_LINE:
        return line
    start = line[:LONGEST_LINE]
    return f"{_WORD_AT_END.sub('', start) or start[0]} [...]"
