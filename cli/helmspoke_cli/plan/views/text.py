"""A plan for a terminal or a log: the summary, the dangers, and then each group with its diff."""

from collections.abc import Iterator, Sequence

from helmspoke_cli.output import Cell, Line, Span
from helmspoke_cli.plan.result import Members, Plan
from helmspoke_cli.plan.views import diff, phrases
from helmspoke_cli.plan.views.phrases import ACTIONS, DANGERS, Naming
from helmspoke_core.api.plan import Danger, PlanGroup

_INDENT = "  "
_ONE_SCREEN = 40


def lines(plan: Plan, *, in_full: bool = False) -> list[Line]:
    """The whole plan. A long one ends with its summary again, which is what a terminal shows."""
    naming = Naming(in_full)
    unchanged = list(filter(phrases.is_only_unchanged, plan.groups))
    sections = [
        list(_dangers(plan.dangers(), naming)),
        *(list(_group(g, naming)) for g in plan.groups if not phrases.is_only_unchanged(g)),
        list(_unchanged(unchanged, naming)),
        [line for note in plan.notes for line in _note(note)],
    ]
    body = [line for section in sections if section for line in ("", *section)]
    return [_summary(plan), *body, *(["", _summary(plan)] if len(body) > _ONE_SCREEN else [])]


def _summary(plan: Plan) -> Line:
    parts: list[Cell] = [cell for part in phrases.summary(plan) for cell in (", ", part)]
    return [Span("Plan:", "bold"), " ", *parts[1:], "."]


def _dangers(dangers: Sequence[tuple[Danger, Members]], naming: Naming) -> Iterator[Line]:
    """Dangers that follow each other and apply to the same releases name those only once."""
    if not dangers:
        return
    yield [Span("Dangers", "bold")]
    width = max(len(DANGERS[danger.kind].word) for danger, _ in dangers)
    for index, (danger, members) in enumerate(dangers):
        if not index or members != dangers[index - 1][1]:
            yield [_INDENT, naming.where(members)]
        mark, word, style = DANGERS[danger.kind]
        label = Span(f"{mark} {word:{width}}  ", style)
        yield from _hanging(_INDENT * 2, label, danger.message)


def _group(group: PlanGroup, naming: Naming) -> Iterator[Line]:
    mark, word, style = ACTIONS[group.action]
    yield [Span(f"{mark} {word}:", style), " ", Span(naming.heading(group), "bold")]
    facts = naming.facts(group)
    width = max((len(label) for label, _ in facts), default=0)
    for label, text in facts:
        yield [_INDENT, Span(f"{label:{width}}  ", "dim"), text]
    if group.message:
        yield from _hanging(_INDENT, Span("│ ", style), group.message, repeat=True)
    yield from (_INDENT + remark for remark in phrases.remarks(group))
    for note in group.notes:
        yield from _note(note, _INDENT)
    if group.objects or group.cut:
        yield ""
        yield from diff.lines(group, _INDENT, in_full=naming.in_full)


def _unchanged(groups: Sequence[PlanGroup], naming: Naming) -> Iterator[Line]:
    if not groups:
        return
    mark, word, style = ACTIONS["none"]
    yield [Span(f"{mark} {word}: {naming.where(Members.of(*groups))}", style)]
    for note, members in phrases.notes_by_release(groups):
        some = members.total < Members.of(*groups).total
        yield from _note(f"{note} ({naming.where(members)})" if some else note, _INDENT)


def _note(note: str, indent: str = "") -> Iterator[Line]:
    return _hanging(indent, Span("Note: ", "cyan"), note)


def _hanging(indent: str, label: Span, text: str, *, repeat: bool = False) -> Iterator[Line]:
    """Text of several lines after a label. No line is so far left that it looks like a heading."""
    for index, line in enumerate(text.strip("\n").split("\n")):
        yield [indent, label if repeat or not index else " " * len(label.text), line]
