"""A plan as a pull-request comment: the summary and the dangers, with the diffs folded away.

Text from a chart appears only in code spans and fenced blocks. There it can't be markup, a link or
a mention. There is no table, because a table splits even a code span at a `|`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from helmspoke_cli.operate.views.formatting import count
from helmspoke_cli.output import printable, render, without_ci_commands
from helmspoke_cli.plan.result import Members, Plan
from helmspoke_cli.plan.views import diff, phrases
from helmspoke_cli.plan.views.phrases import ACTIONS, DANGERS, Naming
from helmspoke_core.api.plan import CLUSTER_NAME, Danger, PlanGroup
from helmspoke_core.planning import shortened

MAX_BYTES = 64_000
"""GitHub takes 65,536 characters. The rest is room for what a CI job adds to the comment."""

_LONGEST_TEXT = 500
"""The limit on one name, message or line, in a plan that is too large."""
_ROOM_FOR_OMISSIONS = 500
_ROOM_FOR_A_FENCE = 300
_TOO_MANY_BACKTICKS = re.compile("`{16,}")
"""Parsers limit the length of the delimiter that would have to enclose such a run."""
_CUT = (
    "> **This plan is too large for a comment, so parts of it are cut.** "
    "`helmspoke plan -o text` shows them.\n\n"
)


class _Section(NamedTuple):
    """One group. Its head is shown whole or not at all, and the lines below it can be cut."""

    head: str
    message: list[str]
    diff_title: str
    objects: list[list[str]]

    def body(self) -> str:
        text = _fenced("text", self.message) if self.message else ""
        if self.objects:
            rows = _fenced("diff", [row for rows in self.objects for row in rows])
            text += f"<details><summary>{self.diff_title}</summary>\n\n{rows}</details>\n\n"
        return text

    def within(self, room: int) -> "_Section":
        """This section with a body of at most `room` bytes, if that can say what was left out."""
        if _size(self.body()) <= room:
            return self
        rows = [row for rows in self.objects for row in rows]
        needs = [_size(*self.message), _size(*rows)]
        for_message, for_diff = _shares(needs, room - _ROOM_FOR_A_FENCE * sum(map(bool, needs)))
        return self._replace(
            message=_first_lines(self.message, for_message),
            objects=_objects_within(self.objects, for_diff),
        )


class _Parts(NamedTuple):
    """A comment's text, in the pieces that can be left out."""

    dangers: list[str]
    sections: list[_Section]
    unchanged: list[str]
    notes: list[str]

    def text(self) -> str:
        return "".join(
            [
                _listing("#### Dangers\n\n", self.dangers),
                *(section.head + section.body() for section in self.sections),
                _listing("", self.unchanged),
                _listing("#### Notes\n\n", self.notes),
            ]
        )


def markdown(plan: Plan, *, in_full: bool = False) -> str:
    """The comment, which has at most `MAX_BYTES` whatever the plan."""
    title = f"### Plan: {', '.join(part.text for part in phrases.summary(plan))}\n\n"
    text = title + _Writer(in_full, MAX_BYTES).parts(plan).text()
    if _size(text) > MAX_BYTES:
        room = MAX_BYTES - _size(title, _CUT) - _ROOM_FOR_OMISSIONS
        text = title + _CUT + _cut(_Writer(False, _LONGEST_TEXT).parts(plan), room).text()
    return text.rstrip("\n") + "\n"


class _Writer:
    """Writes the parts of a comment. No name, message or line in them is over `longest`."""

    def __init__(self, in_full: bool, longest: int) -> None:
        self._longest = longest
        self._naming = Naming(in_full, self._code)

    def parts(self, plan: Plan) -> _Parts:
        return _Parts(
            [self._danger(*each) for each in plan.dangers()],
            [self._section(g) for g in plan.groups if not phrases.is_only_unchanged(g)],
            self._unchanged(list(filter(phrases.is_only_unchanged, plan.groups))),
            [f"- {self._code(note)}\n" for note in plan.notes],
        )

    def _danger(self, danger: Danger, members: Members) -> str:
        word, where = DANGERS[danger.kind].word, self._naming.where(members)
        return f"- **{word}:** {self._code(danger.message)}\\\n  in {where}\n"

    def _section(self, group: PlanGroup) -> _Section:
        items = [
            *(f"{label}: {text}" for label, text in self._naming.facts(group)),
            *(each.replace(CLUSTER_NAME, f"`{CLUSTER_NAME}`") for each in phrases.remarks(group)),
            *(f"Note: {self._code(note)}" for note in group.notes),
        ]
        heading = f"#### {ACTIONS[group.action].word}: {self._naming.heading(group)}\n\n"
        message = group.message.strip("\n").split("\n") if group.message else []
        blocks = diff.blocks(group, in_full=self._naming.in_full)
        return _Section(
            heading + _listing("", [f"- {item}\n" for item in items]),
            [f"{self._safe(line)}\n" for line in message],
            phrases.object_counts(group),
            [list(map(self._row, block)) for block in blocks],
        )

    def _unchanged(self, groups: Sequence[PlanGroup]) -> list[str]:
        if not groups:
            return []
        where = self._naming.where
        notes = phrases.notes_by_release(groups)
        return [
            f"**Unchanged:** {where(Members.of(*groups))}\n",
            *(f"- Note: {self._code(note)}\\\n  in {where(members)}\n" for note, members in notes),
        ]

    def _row(self, row: diff.Row) -> str:
        """A line is coloured by its first character, and `!` is the one for a change."""
        mark = "!" if row.mark == "~" else row.mark
        return self._safe(render([f"{mark} {'  ' * row.depth}", *row.spans])) + "\n"

    def _code(self, text: str) -> str:
        text = self._safe(text).strip() or '""'
        ticks = "`" * (_longest_backticks(text) + 1)
        return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"

    def _safe(self, text: str) -> str:
        line = _TOO_MANY_BACKTICKS.sub(lambda run: r"\x60" * len(run[0]), printable(text))
        return without_ci_commands(shortened(line, self._longest))


def _cut(parts: _Parts, room: int) -> _Parts:
    """The parts within `room`. Dangers get room first, then notes and headings, and diffs last."""
    dangers = _first(parts.dangers, room)
    room -= _size(*dangers)
    smallest = [_size(each.head, each.within(0).body()) for each in parts.sections]
    needs = [_size(*parts.notes), _size(*parts.unchanged), sum(smallest)]
    for_notes, for_unchanged, _ = _shares(needs, room)
    notes, unchanged = _first(parts.notes, for_notes), _first(parts.unchanged, for_unchanged)
    room -= _size(*notes, *unchanged)
    sections: list[_Section] = []
    for section, size in zip(parts.sections, smallest, strict=True):
        if size > room:
            break
        sections.append(section)
        room -= size
    least = [_size(each.within(0).body()) for each in sections]
    wishes = [max(_size(s.body()) - size, 0) for s, size in zip(sections, least, strict=True)]
    rooms = map(sum, zip(least, _shares(wishes, room), strict=True))
    sections = list(map(_Section.within, sections, rooms))
    if left_out := len(parts.sections) - len(sections):
        sections.append(_Section(f"**{_omission(left_out, 'group')}**\n\n", [], "", []))
    if left_out := len(parts.dangers) - len(dangers):
        dangers.append(f"- **{_omission(left_out, 'danger')}**\n")
    if left_out := len(parts.notes) - len(notes):
        notes.append(f"- {_omission(left_out, 'note')}\n")
    return _Parts(dangers, sections, unchanged, notes)


def _objects_within(objects: list[list[str]], room: int) -> list[list[str]]:
    """Each object's first row, as far as those fit. The objects share the rest of the room."""
    marker = _size(_lines_left_out(10**9))
    least = [min(_size(*rows), _size(rows[0]) + marker) for rows in objects]
    kept = 0
    while kept < len(objects) and least[kept] <= room:
        room -= least[kept]
        kept += 1
    wishes = [_size(*rows) - size for rows, size in zip(objects[:kept], least, strict=False)]
    shown = [
        rows if share == wish else _first_lines(rows, size + share - marker)
        for rows, size, wish, share in zip(
            objects, least, wishes, _shares(wishes, room), strict=False
        )
    ]
    rest = sum(map(len, objects[kept:]))
    return [*shown, [_lines_left_out(rest)]] if rest else shown


def _first_lines(lines: list[str], room: int) -> list[str]:
    kept = _first(lines, room)
    return [*kept, _lines_left_out(len(lines) - len(kept))] if len(kept) < len(lines) else kept


def _lines_left_out(number: int) -> str:
    return f"# {_omission(number, 'line')}\n"


def _omission(number: int, noun: str) -> str:
    return f"{count(number, f'more {noun}')} did not fit in this comment."


def _first(texts: list[str], room: int) -> list[str]:
    """The texts from the start that fit in `room` together."""
    for index, text in enumerate(texts):
        if (room := room - _size(text)) < 0:
            return texts[:index]
    return list(texts)


def _shares(needs: Sequence[int], room: int) -> list[int]:
    """Divide `room` equally. What a small need leaves over is divided among the larger ones."""
    shares, room = [0] * len(needs), max(room, 0)
    for done, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[index] = min(needs[index], room // (len(needs) - done))
        room -= shares[index]
    return shares


def _size(*texts: str) -> int:
    return sum(len(text.encode()) for text in texts)


def _listing(heading: str, items: Sequence[str]) -> str:
    return f"{heading}{''.join(items)}\n" if items else ""


def _fenced(language: str, lines: Sequence[str]) -> str:
    text = "".join(lines)
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text}{fence}\n\n"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
