"""Reads a rollout's progress back from a set's status, which is the only place that stores it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

from helmspoke_core.api.base import seconds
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
        relabelled=bool(status.relabelled),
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
    )


def soak_overdue(spec: SetSpec, status: SetStatus, now: float) -> float:
    """For how many seconds a soak whose time is up has waited for its wave to be current."""
    wave = next((wave for wave in spec.rollout.waves if wave.name == status.wave), None)
    if not (wave and status.soaking_since):
        return 0
    end = datetime.fromisoformat(status.soaking_since).timestamp() + seconds(wave.soak)
    return max(now - end, 0)


def proven_revision(members: Sequence[Member], children: Mapping[str, ChildState]) -> str | None:
    """Infer the last good set revision, for a set that has lost its status.

    It is the revision that at least half of the last wave runs, provided that it is Ready somewhere
    and is neither failed nor unwell anywhere.
    """
    last = [children[each.name] for each in reversed(members) if each.wave == members[-1].wave]
    for revision, count in Counter(child.revision for child in last).most_common():
        running = [child for child in children.values() if child.revision == revision]
        healths = {child.health for child in running}
        unwell = any(child.health_report.workloads.is_unwell for child in running)
        sound = Health.READY in healths and not (Health.FAILED in healths or unwell)
        if 2 * count >= len(last) and sound:
            return revision
    return None
