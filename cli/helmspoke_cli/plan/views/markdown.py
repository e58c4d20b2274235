"""A plan as a pull-request comment: the summary and the dangers, with the diffs folded away.

Text from a chart appears only in code spans and fenced blocks. There it can't be markup, a link or
a mention. There is no table, because a table splits even a code span at a `|`.
"""

import re
from collections.abc import Sequence

from helmspoke_cli.output import printable, render, without_ci_commands
from helmspoke_cli.plan.result import Members, Plan
from helmspoke_cli.plan.views import diff, phrases
from helmspoke_cli.plan.views.comment import (
    Parts,
    Section,
    cut,
    listing,
    longest_backticks,
    omission,
    size,
)
from helmspoke_cli.plan.views.phrases import ACTIONS, DANGERS, Naming
from helmspoke_core.api.plan import CLUSTER_NAME, Danger, PlanGroup
from helmspoke_core.planning import shortened

MAX_BYTES = 64_000
"""GitHub takes 65,536 characters. The rest is room for what a CI job adds to the comment."""

_LONGEST_TEXT = 500
"""The limit on one name, message or line, in a plan that is too large."""
_MOST_NOTES = 10
"""The limit on one group's notes, in a plan that is too large."""
_TOO_MANY_BACKTICKS = re.compile("`{16,}")
"""Parsers limit the length of the delimiter that would have to enclose such a run."""
_CUT = (
    "> **This plan is too large for a comment, so parts of it are cut.** "
    "`helmspoke plan -o text` shows them.\n\n"
)


def markdown(plan: Plan, *, in_full: bool = False) -> str:
    """The comment, which has at most `MAX_BYTES` whatever the plan."""
    title = f"### Plan: {', '.join(part.text for part in phrases.summary(plan))}\n\n"
    text = title + _Writer(in_full=in_full).parts(plan).text()
    if size(text) > MAX_BYTES:
        room = MAX_BYTES - size(title, _CUT)
        text = title + _CUT + cut(_Writer(brief=True).parts(plan), room).text()
    return text.rstrip("\n") + "\n"


class _Writer:
    """Writes the parts of a comment. With `brief`, the size of each part is limited."""

    def __init__(self, *, in_full: bool = False, brief: bool = False) -> None:
        self._brief = brief
        self._naming = Naming(in_full, self._code)

    def parts(self, plan: Plan) -> Parts:
        return Parts(
            [self._danger(*each) for each in plan.dangers()],
            [self._section(g) for g in plan.groups if not phrases.is_only_unchanged(g)],
            self._unchanged(list(filter(phrases.is_only_unchanged, plan.groups))),
            [f"- {self._code(note)}\n" for note in plan.notes],
        )

    def _danger(self, danger: Danger, members: Members) -> str:
        word, where = DANGERS[danger.kind].word, self._naming.where(members)
        return f"- **{word}:** {self._code(danger.message)}\\\n  in {where}\n"

    def _section(self, group: PlanGroup) -> Section:
        notes = group.notes[:_MOST_NOTES] if self._brief else group.notes
        items = [
            *(f"{label}: {text}" for label, text in self._naming.facts(group)),
            *(each.replace(CLUSTER_NAME, f"`{CLUSTER_NAME}`") for each in phrases.remarks(group)),
            *(f"Note: {self._code(note)}" for note in notes),
        ]
        if left_out := len(group.notes) - len(notes):
            items.append(omission(left_out, "note"))
        heading = f"#### {ACTIONS[group.action].word}: {self._naming.heading(group)}\n\n"
        message = group.message.strip("\n").split("\n") if group.message else []
        blocks = diff.blocks(group, in_full=self._naming.in_full)
        return Section(
            heading + listing("", [f"- {item}\n" for item in items]),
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
        ticks = "`" * (longest_backticks(text) + 1)
        return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"

    def _safe(self, text: str) -> str:
        line = _TOO_MANY_BACKTICKS.sub(lambda run: r"\x60" * len(run[0]), printable(text))
        return without_ci_commands(shortened(line, _LONGEST_TEXT) if self._brief else line)
