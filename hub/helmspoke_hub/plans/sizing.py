"""Makes a plan's groups fit in its status. Diffs are cut first, and the summary stays exact."""

from collections import Counter
from collections.abc import Sequence

from helmspoke_core.api.plan import (
    CHANGING_ACTIONS,
    PlanGroup,
    PlanStatus,
    PlanSummary,
    ReleaseChange,
)
from helmspoke_core.planning import ACTION_ORDER, cut_to, fair_shares, stored_size
from helmspoke_hub.plans.grouping import Group
from helmspoke_hub.plans.pacing import Pacer

CUT_NOTE = "Some diffs were cut for their size: plan less at once to see them in full"
NAMES_NOTE = "Some lists of releases and clusters were cut for their size. The counts are exact"

_LEAST_DIFF_BYTES = 1000
_LEAST_NAME_BYTES = 300
_GROUP_BYTES = len(',"count":1000000,"clusters":[],"releases":[],')
_SUMMARY_AND_NOTES_BYTES = 600


async def result_within(groups: Sequence[Group], room: int, pace: Pacer) -> PlanStatus:
    """The summary, the groups and the notes about cuts, in at most `room` bytes."""
    room -= _SUMMARY_AND_NOTES_BYTES
    shown = _first(groups, room // (_LEAST_DIFF_BYTES + _LEAST_NAME_BYTES + _GROUP_BYTES))
    diff_sizes, name_sizes = [], []
    for group in shown:
        await pace()
        diff_sizes.append(stored_size(group.change()))
        name_sizes.append(sum(len(name) + 3 for names in _names(group) for name in names))
    left = room - _GROUP_BYTES * len(shown)
    for_names = min(sum(name_sizes), max(left - sum(diff_sizes), left // 4))
    diff_shares = fair_shares(diff_sizes, left - for_names)
    name_shares = fair_shares(name_sizes, for_names)
    fitted = []
    for group, diff_share, name_share in zip(shown, diff_shares, name_shares, strict=True):
        await pace()
        each = _plan_group(group, _cut(group.change(), diff_share), name_share)
        if (size := stored_size(each) + 1) <= room:
            fitted.append(each)
            room -= size
    is_cut = diff_shares != diff_sizes or any(each.cut for each in fitted)
    notes = [CUT_NOTE] * is_cut + [NAMES_NOTE] * (name_shares != name_sizes)
    if missing := len(groups) - len(fitted):
        releases = sum(len(each.members) for each in groups) - sum(each.count for each in fitted)
        notes.append(
            f"{missing} groups with {releases} releases were left out for their size. "
            "The summary counts them"
        )
    return PlanStatus(summary=_summary(groups), groups=tuple(fitted), notes=tuple(notes))


def _first(groups: Sequence[Group], most: int) -> list[Group]:
    """At most `most` groups, in the order of the status. Each action keeps its largest group."""

    def place(group: Group) -> tuple[int, int, object]:
        first = group.members[0]
        return ACTION_ORDER[first.action], -len(group.members), first.release

    ordered = sorted(groups, key=place)
    largest = set({group.members[0].action: group for group in reversed(ordered)}.values())
    return sorted(sorted(ordered, key=lambda group: group not in largest)[:most], key=place)


def _cut(change: ReleaseChange, limit: int) -> ReleaseChange:
    try:
        return cut_to(change, limit)
    except ValueError:  # An agent's count of what it left out is at the limit already.
        objects = tuple(each.copy_with(cut=min(each.cut, 2**30)) for each in change.objects)
        return cut_to(change.copy_with(objects=objects, cut=min(change.cut, 2**30)), limit)


def _names(group: Group) -> tuple[list[str], list[str]]:
    clusters = sorted({member.cluster for member in group.members} - {""})
    return clusters, sorted(str(member.release) for member in group.members)


def _plan_group(group: Group, change: ReleaseChange, for_names: int) -> PlanGroup:
    names = _names(group)
    shares = fair_shares([sum(len(name) + 3 for name in each) for each in names], for_names)
    clusters, releases = map(_first_names, names, shares)
    return PlanGroup(**dict(change), count=len(group.members), clusters=clusters, releases=releases)


def _first_names(names: list[str], room: int) -> tuple[str, ...]:
    for index, name in enumerate(names):
        if (room := room - len(name) - 3) < 0:
            return tuple(names[:index])
    return tuple(names)


def _summary(groups: Sequence[Group]) -> PlanSummary:
    counts = Counter(member.action for group in groups for member in group.members)
    return PlanSummary(
        changed=sum(count for action, count in counts.items() if action in CHANGING_ACTIONS),
        unchanged=counts["none"],
        failed=counts["fail"],
        unknown=counts["unknown"],
    )
