"""The parts of a Markdown comment, and how they are cut to fit its size."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from helmspoke_cli.operate.views.formatting import count
from helmspoke_core.planning import fair_shares

_ROOM_FOR_OMISSIONS = 500
"""For the headings of the lists, and the lines that say how many items they lack."""
_ROOM_FOR_A_FENCE = 300


class Section(NamedTuple):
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

    def within(self, room: int) -> "Section":
        """This section with a body of at most `room` bytes, if that can say what was left out."""
        if size(self.body()) <= room:
            return self
        rows = [row for rows in self.objects for row in rows]
        needs = [size(*self.message), size(*rows)]
        for_message, for_diff = fair_shares(needs, room - _ROOM_FOR_A_FENCE * sum(map(bool, needs)))
        return self._replace(
            message=_first_lines(self.message, for_message),
            objects=_objects_within(self.objects, for_diff),
        )


class Parts(NamedTuple):
    """A comment's text, in the pieces that can be left out."""

    dangers: list[str]
    sections: list[Section]
    unchanged: list[str]
    notes: list[str]

    def text(self) -> str:
        return "".join(
            [
                listing("#### Dangers\n\n", self.dangers),
                *(section.head + section.body() for section in self.sections),
                listing("", self.unchanged),
                listing("#### Notes\n\n", self.notes),
            ]
        )


def cut(parts: Parts, room: int) -> Parts:
    """The parts within `room`. Dangers get room first, then notes and headings, and diffs last."""
    room -= _ROOM_FOR_OMISSIONS
    dangers = _first(parts.dangers, room)
    room -= size(*dangers)
    smallest = [size(each.head, each.within(0).body()) for each in parts.sections]
    needs = [size(*parts.notes), size(*parts.unchanged), sum(smallest)]
    for_notes, for_unchanged, _ = fair_shares(needs, room)
    notes, unchanged = _first(parts.notes, for_notes), _first(parts.unchanged, for_unchanged)
    room -= size(*notes, *unchanged)
    sections: list[Section] = []
    for section, need in zip(parts.sections, smallest, strict=True):
        if need > room:
            break
        sections.append(section)
        room -= need
    least = [size(each.within(0).body()) for each in sections]
    wishes = [max(size(s.body()) - has, 0) for s, has in zip(sections, least, strict=True)]
    rooms = map(sum, zip(least, fair_shares(wishes, room), strict=True))
    sections = list(map(Section.within, sections, rooms))
    if left_out := len(parts.sections) - len(sections):
        sections.append(Section(f"**{omission(left_out, 'group')}**\n\n", [], "", []))
    if left_out := len(parts.dangers) - len(dangers):
        dangers.append(f"- **{omission(left_out, 'danger')}**\n")
    if left_out := len(parts.notes) - len(notes):
        notes.append(f"- {omission(left_out, 'note')}\n")
    if left_out := len(parts.unchanged) - len(unchanged):
        unchanged.append(f"- {omission(left_out, 'line')}\n")
    return Parts(dangers, sections, unchanged, notes)


def _objects_within(objects: list[list[str]], room: int) -> list[list[str]]:
    """Each object's first row, as far as those fit. The objects share the rest of the room."""
    marker = size(_lines_left_out(10**9))
    least = [min(size(*rows), size(rows[0]) + marker) for rows in objects]
    kept = 0
    while kept < len(objects) and least[kept] <= room:
        room -= least[kept]
        kept += 1
    wishes = [size(*rows) - has for rows, has in zip(objects[:kept], least, strict=False)]
    shown = [
        rows if share == wish else _first_lines(rows, has + share - marker)
        for rows, has, wish, share in zip(
            objects, least, wishes, fair_shares(wishes, room), strict=False
        )
    ]
    rest = sum(map(len, objects[kept:]))
    return [*shown, [_lines_left_out(rest)]] if rest else shown


def _first_lines(lines: list[str], room: int) -> list[str]:
    kept = _first(lines, room)
    return [*kept, _lines_left_out(len(lines) - len(kept))] if len(kept) < len(lines) else kept


def _lines_left_out(number: int) -> str:
    return f"# {omission(number, 'line')}\n"


def omission(number: int, noun: str) -> str:
    return f"{count(number, f'more {noun}')} did not fit in this comment."


def _first(texts: list[str], room: int) -> list[str]:
    """The texts from the start that fit in `room` together."""
    for index, text in enumerate(texts):
        if (room := room - size(text)) < 0:
            return texts[:index]
    return list(texts)


def size(*texts: str) -> int:
    """In bytes, which is never less than any count of characters."""
    return sum(len(text.encode()) for text in texts)


def listing(heading: str, items: Sequence[str]) -> str:
    return f"{heading}{''.join(items)}\n" if items else ""


def _fenced(language: str, lines: Sequence[str]) -> str:
    text = "".join(lines)
    fence = "`" * max(3, longest_backticks(text) + 1)
    return f"{fence}{language}\n{text}{fence}\n\n"


def longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
