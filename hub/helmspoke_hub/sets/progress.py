"""Reads a rollout's progress back from a set's status, which is the only place that stores it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

from helmspoke_core.api.release_set import LAST_WAVE, SetSpec, SetStatus
from helmspoke_hub.set_revisions.model import SetRevision
from helmspoke_hub.sets.rollout.child_state import ChildState
from helmspoke_hub.sets.rollout.model import Health, RolloutProgress
from helmspoke_hub.sets.template.selection import Member


def wave_names(spec: SetSpec) -> list[str]:
    return [*(wave.name for wave in spec.rollout.waves), LAST_WAVE]


def stored_progress(
    spec: SetSpec,
    status: SetStatus,
    current: SetRevision | None,
    target: SetRevision | None,
    last_good: SetRevision | None,
) -> RolloutProgress:
    """The progress of `target`. `current` is the set revision that status names.

    If `target` changes what the clusters run, its rollout starts at the first wave.
    """
    fresh = RolloutProgress(
        target.id if target else None,
        last_good.id if last_good else None,
        degraded_before=frozenset(status.degraded_before or ()),
    )
    if target is None or not (
        target.id == status.revision or (current and target.contents.continues(current.contents))
    ):
        return fresh
    waves = wave_names(spec)
    done = {wave.name for wave in status.waves if wave.state == "Done"}
    waves_done = len(list(takewhile(done.__contains__, waves)))
    since = status.soaking_since if status.wave in waves[waves_done : waves_done + 1] else None
    return replace(
        fresh,
        waves_done=waves_done,
        soaking_since=datetime.fromisoformat(since).timestamp() if since else None,
        failed=frozenset(status.failed_on_revision or ()),
        failing_before=frozenset(status.failing_before or ()),
        relabelled=bool(status.relabelled),
    )


def proven_revision(members: Sequence[Member], children: Mapping[str, ChildState]) -> str | None:
    """Infer the last good set revision, for a set that has lost its status.

    It is the revision that at least half of the last wave runs, provided that it is Ready somewhere
    and has failed nowhere.
    """
    last = [children[each.name] for each in reversed(members) if each.wave == members[-1].wave]
    for revision, count in Counter(child.revision for child in last).most_common():
        healths = {child.health for child in children.values() if child.revision == revision}
        if 2 * count >= len(last) and Health.READY in healths and Health.FAILED not in healths:
            return revision
    return None
