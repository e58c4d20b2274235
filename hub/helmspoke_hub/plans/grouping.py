"""Joins outcomes into groups: those that are equal, or that differ only in the cluster's own name.

Every member's change is exactly the group's, with the member's cluster for `${cluster.name}`.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from helmspoke_core.api.plan import CLUSTER_NAME, ReleaseChange
from helmspoke_hub.plans.outcomes import Outcome
from helmspoke_hub.plans.pacing import Pacer
from helmspoke_hub.plans.patterns import Pattern, common_pattern

LITERAL_PLACEHOLDER = f"Here {CLUSTER_NAME} is that very text, and not the cluster's name"

_PATTERNS_COMPARED = 16
"""With how many recent groups, and as many single changes, a change is compared in full."""


@dataclass(slots=True, eq=False)
class Group:
    """Outcomes that the plan shows as one."""

    members: list[Outcome]
    second: Outcome | None = field(default=None, repr=False)
    """A member whose change differs from the first member's, in its cluster's name."""

    def change(self) -> ReleaseChange:
        """It is made anew on each call, so that only one group's diff is in memory at a time."""
        change = self.members[0].change()
        if self.second:
            return self.pattern().change()
        if any(CLUSTER_NAME in each.model_dump_json() for each in change.objects):
            return change.copy_with(notes=(*change.notes, LITERAL_PLACEHOLDER))
        return change

    def pattern(self) -> Pattern:
        first, second = self.members[0], self.second
        own = Pattern.of(first.change())
        if second is None:
            return own
        other = Pattern.of(second.change())
        if (common := own.without_name(first.cluster)) == other.without_name(second.cluster):
            return common
        aligned = common_pattern(own, first.cluster, other, second.cluster)
        assert aligned, "they were joined by it"
        return aligned


async def groups_of(outcomes: Iterable[Outcome], pace: Pacer) -> list[Group]:
    equal: dict[bytes, list[Outcome]] = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda each: (each.cluster, each.release)):
        equal[outcome.packed].append(outcome)
    groups, by_name = [], _ByName()
    for members in equal.values():
        await pace()
        # A change that two clusters get holds neither's own name.
        if members[0].cluster and members[0].cluster == members[-1].cluster:
            by_name.add(members)
        else:
            groups.append(Group(members))
    return groups + by_name.groups


class _ByName:
    """Joins changes that only one cluster gets each."""

    def __init__(self) -> None:
        self.groups: list[Group] = []
        self._by_pattern: dict[bytes, Group] = {}
        """By a digest of the group's pattern, or of the likeliest one if it has no pattern yet."""
        self._joined: deque[tuple[Group, Pattern]] = deque(maxlen=_PATTERNS_COMPARED)
        self._single: deque[tuple[Group, Pattern]] = deque(maxlen=_PATTERNS_COMPARED)

    def add(self, members: list[Outcome]) -> None:
        outcome, own = members[0], Pattern.of(members[0].change())
        if CLUSTER_NAME in own.text:  # A placeholder could not be told from it.
            self.groups.append(Group(members))
            return
        likeliest = own.without_name(outcome.cluster)
        if group := self._group_for(outcome, own, likeliest):
            group.members += members
            return
        self.groups.append(group := Group(members))
        self._by_pattern[_digest(likeliest)] = group
        self._single.appendleft((group, own))

    def _group_for(self, outcome: Outcome, own: Pattern, likeliest: Pattern) -> Group | None:
        for group, pattern in self._joined:
            if pattern.shape == own.shape and pattern.for_cluster(outcome.cluster) == own:
                self._joined.remove((group, pattern))
                self._joined.appendleft((group, pattern))
                return group
        if found := self._by_pattern.get(_digest(likeliest)):
            return found if found.second else self._join(found, outcome, likeliest)
        for group, other in self._single:
            cluster = group.members[0].cluster
            if not group.second and (
                common := common_pattern(other, cluster, own, outcome.cluster)
            ):
                self._by_pattern.pop(_digest(other.without_name(cluster)), None)
                return self._join(group, outcome, common)
        return None

    def _join(self, group: Group, second: Outcome, pattern: Pattern) -> Group:
        group.second = second
        self._by_pattern[_digest(pattern)] = group
        self._joined.appendleft((group, pattern))
        return group


def _digest(pattern: Pattern) -> bytes:
    return hashlib.sha256("".join(pattern).encode(errors="surrogatepass")).digest()
