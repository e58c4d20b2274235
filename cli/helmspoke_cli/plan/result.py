"""The result of a plan: the answers of all its namespaces, merged into one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from helmspoke_cli.operate.views.formatting import brief
from helmspoke_core.api.plan import (
    Danger,
    PlanGroup,
    PlanStatus,
    PlanSummary,
)
from helmspoke_core.planning import ACTION_ORDER, gravest_first

WOULD_FAIL = 3
WOULD_CHANGE = 6

_MEMBER_FIELDS = {"count", "clusters", "releases"}


class Members(NamedTuple):
    """Some releases and their clusters. In a very large plan, not all of them are named."""

    total: int
    releases: tuple[str, ...]
    clusters: tuple[str, ...]

    @classmethod
    def of(cls, *groups: PlanGroup) -> "Members":
        return cls(
            sum(group.count for group in groups),
            tuple(sorted(name for group in groups for name in group.releases)),
            tuple(sorted({name for group in groups for name in group.clusters})),
        )

    @property
    def all_named(self) -> bool:
        return len(self.releases) >= self.total


@dataclass(frozen=True)
class Plan:
    """What would happen to each release. Its text comes from charts, and is not safe to print."""

    summary: PlanSummary
    groups: tuple[PlanGroup, ...]
    """Failures, then changes, then what is unknown or unchanged. Larger groups come first."""
    notes: tuple[str, ...]

    def exit_code(self, *, for_changes: bool) -> int:
        """With `for_changes`, an unknown release counts as a change, because it may be one."""
        if self.summary.failed:
            return WOULD_FAIL
        changes = self.summary.changed or self.summary.unknown or self.left_running
        return WOULD_CHANGE if for_changes and changes else 0

    @property
    def left_running(self) -> int:
        """How many of the unchanged releases would no longer be updated."""
        unchanged = (group for group in self.groups if group.action == "none")
        return sum(g.count for g in unchanged if any(d.kind == "Leaves" for d in g.dangers))

    def dangers(self) -> list[tuple[Danger, Members]]:
        """Each danger once, with the releases that it applies to. The gravest is first."""
        places: dict[Danger, list[PlanGroup]] = defaultdict(list)
        for group in self.groups:
            for danger in dict.fromkeys(_dangers_of(group)):
                places[danger].append(group)
        return [(danger, Members.of(*places[danger])) for danger in gravest_first(places)]


def merge(answers: Sequence[PlanStatus], notes: Iterable[str] = ()) -> Plan:
    """One plan from the status of each namespace's ReleasePlan. Equal groups become one."""
    equal: dict[str, list[PlanGroup]] = defaultdict(list)
    for answer in answers:
        for group in answer.groups:
            equal[group.model_dump_json(exclude=_MEMBER_FIELDS)].append(group)
    groups = sorted(map(_joined, equal.values()), key=lambda g: (ACTION_ORDER[g.action], -g.count))
    summaries = [answer.summary for answer in answers if answer.summary]
    summary = PlanSummary(
        changed=sum(each.changed for each in summaries),
        unchanged=sum(each.unchanged for each in summaries),
        failed=sum(each.failed for each in summaries),
        unknown=sum(each.unknown for each in summaries),
    )
    all_notes = [*(note for answer in answers for note in answer.notes), *notes]
    return Plan(summary, tuple(groups), tuple(dict.fromkeys(all_notes)))


def _joined(groups: list[PlanGroup]) -> PlanGroup:
    total, releases, clusters = Members.of(*groups)
    return groups[0].copy_with(count=total, releases=releases, clusters=clusters)


def _dangers_of(group: PlanGroup) -> tuple[Danger, ...]:
    """A group's dangers. A failure is one of them, even if the group has only its message."""
    if group.action != "fail" or any(d.kind in ("Fails", "Immutable") for d in group.dangers):
        return group.dangers
    return (Danger(kind="Fails", message=brief(group.message, 200) or group.reason), *group.dangers)
