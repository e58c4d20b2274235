"""The health of releases and sets: whether it is good, whether it is known, and who needs it."""

from collections.abc import Iterable, Iterator

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Ref
from helmspoke_core.api.status import HEALTHY
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject


def is_healthy(subject: HubObject, children: Iterable[HubObject] = ()) -> bool:
    """Whether a release or set is Ready for its current generation, and its workloads are healthy.

    A set's counts can't tell a suspended child from an active one, so its `children` are checked.
    """
    every = (subject, *_active(subject, children))
    return subject.ready.holds and all(map(_has_current_health, every))


def why_unreported(subject: HubObject, children: Iterable[HubObject] = ()) -> str | None:
    """Why `is_healthy` will never be true, with the remedy. None if it may become true."""
    if subject.health_disabled:
        return f"{subject.ref} has health.disabled: remove that field"
    if not subject.ready.holds:
        return None
    if subject.kind == HELM_RELEASE_SET and subject.health is None:
        return f"the hub reports no health for {subject.ref}: upgrade the hub and its CRDs"
    for release in (subject, *_active(subject, children)):
        if release.kind == HELM_RELEASE and release.ready.holds and release.health is None:
            if release.health_disabled:
                continue  # This child has yet to get the set's template, which enables health.
            return (
                f"the agent of {release.cluster} reports no health for {release.ref}: "
                "upgrade the hub and that agent"
            )
    return None


def degraded_children(release_set: HubObject, children: Iterable[HubObject]) -> list[HubObject]:
    """The children that `status.degraded` counts, in the order of their clusters' names."""
    degraded = (child for child in _selected(release_set, children) if child.degraded)
    return sorted(degraded, key=lambda child: child.cluster)


def needs_health_of(dependent: HubObject, dependency: Ref) -> bool:
    """Whether `dependent` may be waiting for the health of `dependency`.

    If it doesn't name that dependency itself, a release between the two may ask for its health.
    """
    entries = _entries_for(dependent, dependency)
    return not entries or any(entry.get("healthy") for entry in entries)


def asks_more_than_ready(dependent: HubObject, dependency: HubObject) -> bool:
    """Whether `dependent` may wait for a Ready dependency because of `healthy` or `readyExpr`."""
    return any(
        entry.get("readyExpr") or (entry.get("healthy") and not _has_current_health(dependency))
        for entry in _entries_for(dependent, dependency.ref)
    )


def _entries_for(dependent: HubObject, dependency: Ref) -> list[Json]:
    namespace = dependent.meta.key.namespace
    return [
        entry
        for entry in dependent.release_spec.get("dependsOn", ())
        if entry.get("kind", HELM_RELEASE.name) == dependency.kind
        and _may_mean(entry.get("namespace") or namespace, dependency.key.namespace)
        and _may_mean(entry["name"], dependency.key.name)
    ]


def _has_current_health(subject: HubObject) -> bool:
    health = subject.health if subject.kind == HELM_RELEASE_SET else subject.condition(HEALTHY)
    return health is not None and health.holds


def _may_mean(written: str, name: str) -> bool:
    """Whether a name in a spec can be `name`. In a set's template, it may have a variable."""
    start, variable, _ = written.partition("${")
    return name.startswith(start) if variable else name == written


def _selected(release_set: HubObject, children: Iterable[HubObject]) -> Iterator[HubObject]:
    orphans = release_set.status.get("orphans", ())
    return (child for child in children if child.cluster not in orphans)


def _active(release_set: HubObject, children: Iterable[HubObject]) -> Iterator[HubObject]:
    for child in _selected(release_set, children):
        inactive = child.ready.reason in (Reason.CLUSTER_OFFLINE, Reason.SUSPENDED)
        if not (inactive or child.suspended):
            yield child
