"""Lays a plan out for a page, in the words of `helmspoke plan`, and cuts it to a bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.plan.room import (
    clipped,
    first_that_fit,
    html_bytes,
    in_equal_shares,
)
from helmspoke_cli.output import Span
from helmspoke_cli.plan.result import Members, Plan
from helmspoke_cli.plan.views import diff, phrases
from helmspoke_cli.plan.views.diff import Row
from helmspoke_cli.plan.views.phrases import ACTIONS, DANGERS, Label, Naming
from helmspoke_core.api.plan import PlanGroup

MOST_GROUPS = 30
# Bytes of HTML. The first five add up to the size of the largest plan.
_DANGERS, _NOTES, _GROUPS, _OBJECTS, _LINES = 35_000, 15_000, 60_000, 45_000, 100_000
_NAMES_OF_A_GROUP, _NOTES_OF_A_GROUP = 3_000, 8_000
_OPEN_LINES = 100
"""Objects start closed once this many lines are on show."""

_NAMING = Naming()


@dataclass(frozen=True, slots=True)
class Hazard:
    """A danger, and the releases that it applies to."""

    tone: Tone
    word: str
    message: str
    where: str


@dataclass(frozen=True, slots=True)
class Block:
    """The diff of one object."""

    title: Row
    rows: Sequence[Row]
    rows_cut: int
    is_open: bool


@dataclass(frozen=True, slots=True)
class Group:
    """Releases to which the same would happen."""

    label: Label
    heading: str
    facts: Sequence[tuple[str, str]]
    clusters: str
    """Many more names than `facts` has. It is empty if that names them all."""
    message: str
    notes: Sequence[str]
    notes_cut: int
    object_counts: str
    blocks: Sequence[Block] = ()
    blocks_cut: int = 0


@dataclass(frozen=True, slots=True)
class Layout:
    """All that a page shows of a plan. Each `_cut` counts what it has no room for."""

    summary: Sequence[Span]
    dangers: Sequence[tuple[str, Sequence[Hazard]]]
    """Those that follow each other and apply to the same releases name these only once."""
    dangers_cut: int
    groups: Sequence[Group]
    groups_cut: int
    unchanged: str
    notes: Sequence[str]
    notes_cut: int

    @property
    def is_grave(self) -> bool:
        """Whether it has a danger that is worse than a restart or a hook, such as a deletion."""
        return any(each.tone == Tone.FAILED for _, some in self.dangers for each in some)

    @property
    def is_cut(self) -> bool:
        in_groups = (
            group.notes_cut or group.blocks_cut or any(block.rows_cut for block in group.blocks)
            for group in self.groups
        )
        return any((self.dangers_cut, self.groups_cut, self.notes_cut, *in_groups))


def lay_out(plan: Plan) -> Layout:
    unchanged = list(filter(phrases.is_only_unchanged, plan.groups))
    changing = [group for group in plan.groups if not phrases.is_only_unchanged(group)]
    groups = first_that_fit(map(_group, changing[:MOST_GROUPS]), _GROUPS, _group_size)
    all_hazards = list(_hazards(plan))
    hazards = first_that_fit(all_hazards, _DANGERS, lambda e: html_bytes((e.message, e.where), 110))
    all_notes = [*plan.notes, *_notes_on(unchanged)]
    notes = _notes(all_notes, _NOTES)
    return Layout(
        summary=phrases.summary(plan),
        dangers=[(where, list(some)) for where, some in groupby(hazards, lambda e: e.where)],
        dangers_cut=len(all_hazards) - len(hazards),
        groups=list(_with_diffs(groups, changing[: len(groups)])),
        groups_cut=len(changing) - len(groups),
        unchanged=clipped(_NAMING.where(Members.of(*unchanged))) if unchanged else "",
        notes=notes,
        notes_cut=len(all_notes) - len(notes),
    )


def _hazards(plan: Plan) -> Iterator[Hazard]:
    for danger, members in plan.dangers():
        _, word, style = DANGERS[danger.kind]
        tone = Tone.FAILED if style == "red" else Tone.DEGRADED
        yield Hazard(tone, word, clipped(danger.message), clipped(_NAMING.where(members)))


def _notes_on(unchanged: Sequence[PlanGroup]) -> Iterator[str]:
    for note, members in phrases.notes_by_release(unchanged):
        yield f"{note} ({_NAMING.where(members)})"


def _notes(notes: Sequence[str], room: int) -> list[str]:
    return first_that_fit(map(clipped, notes), room, lambda note: html_bytes([note], 50))


def _group(group: PlanGroup) -> Group:
    all_notes = [*phrases.remarks(group), *group.notes]
    notes = _notes(all_notes, _NOTES_OF_A_GROUP)
    return Group(
        label=ACTIONS[group.action],
        heading=clipped(_NAMING.heading(group)),
        facts=[(label, clipped(text)) for label, text in _NAMING.facts(group)],
        clusters=_more_clusters(group),
        message=clipped(group.message.strip("\n")),
        notes=notes,
        notes_cut=len(all_notes) - len(notes),
        object_counts=phrases.object_counts(group),
    )


def _more_clusters(group: PlanGroup) -> str:
    members, in_full = Members.of(group), Naming(in_full=True)
    if _NAMING.clusters(members) == in_full.clusters(members):
        return ""
    names = map(clipped, group.clusters)
    fitting = first_that_fit(names, _NAMES_OF_A_GROUP, lambda name: html_bytes([name], 2))
    listed = in_full.listed(fitting, len(group.clusters))
    return listed if members.all_named else f"{listed}, and maybe others"


def _group_size(group: Group) -> int:
    facts = (text for _, text in group.facts)
    texts = (group.heading, group.clusters, group.message, *facts, *group.notes)
    return 600 + html_bytes(texts, 50)


def _with_diffs(groups: Sequence[Group], planned: Sequence[PlanGroup]) -> Iterator[Group]:
    """Objects are named before any gets its lines, so that a large one hides no other."""
    whole = [diff.blocks(group) for group in planned]
    named = in_equal_shares(whole, _OBJECTS, lambda block: 120 + _row_size(block[0]))
    bodies = [block[1:] for blocks in named for block in blocks]
    laid_out = _blocks(list(chain(*named)), in_equal_shares(bodies, _LINES, _row_size))
    for group, blocks, all_blocks in zip(groups, named, whole, strict=True):
        own = list(islice(laid_out, len(blocks)))
        yield replace(group, blocks=own, blocks_cut=len(all_blocks) - len(blocks))


def _blocks(whole: Sequence[Sequence[Row]], shown: Sequence[Sequence[Row]]) -> Iterator[Block]:
    on_show = 0
    for (title, *rows), kept in zip(whole, shown, strict=True):
        is_open = not on_show or on_show + len(kept) <= _OPEN_LINES
        on_show += len(kept) if is_open else 0
        yield Block(_clipped(title), list(map(_clipped, kept)), len(rows) - len(kept), is_open)


def _clipped(row: Row) -> Row:
    return row._replace(spans=[span._replace(text=clipped(span.text)) for span in row.spans])


def _row_size(row: Row) -> int:
    return 70 + html_bytes((clipped(span.text) for span in row.spans), 30)
