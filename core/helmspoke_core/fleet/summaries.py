"""Summaries of status: objects grouped by state, and the input that set each value."""

from collections import defaultdict
from collections.abc import Iterable

from helmspoke_core.api.status import MOST_ORIGIN_KEYS
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject


def group_by_state(
    objects: Iterable[HubObject], *, with_degraded: bool = False
) -> dict[str, list[HubObject]]:
    """The objects for each `state`: failures first, then those that wait, then the Ready ones.

    Within each of those three, the largest group comes first. With `with_degraded`, a degraded
    object is in the group `Degraded` as well as in that of its state.
    """
    groups: dict[str, list[HubObject]] = defaultdict(list)
    for each in objects:
        groups[each.state].append(each)
        if with_degraded and each.degraded and each.state != Reason.DEGRADED:
            groups[Reason.DEGRADED.value].append(each)

    def rank(state: str) -> tuple[bool, bool, int, str]:
        first = groups[state][0]
        if state == Reason.DEGRADED:
            return False, False, -len(groups[state]), state
        return (
            first.ready.holds,
            first.ready.holds or not first.troubled,
            -len(groups[state]),
            state,
        )

    return {state: groups[state] for state in sorted(groups, key=rank)}


def value_origins(release: HubObject) -> dict[str, list[str]]:
    """The inputs that set each key of a release's values. Status never has the values themselves.

    A key has several inputs if status shortened many keys to their common parent.
    """
    origins = release.status.get("valuesOrigins", ())
    inputs: dict[str, list[str]] = {}
    for key, name in sorted((key, each["input"]) for each in origins for key in each["keys"]):
        inputs.setdefault(key, []).append(name)
    return inputs


def has_all_origins(release: HubObject) -> bool:
    """Whether `value_origins` is complete. Status has room for only `MOST_ORIGIN_KEYS` keys."""
    origins = release.status.get("valuesOrigins", ())
    return sum(len(each["keys"]) for each in origins) < MOST_ORIGIN_KEYS
