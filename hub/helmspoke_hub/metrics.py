"""The metrics of the leading hub. They describe the whole fleet, and are read from its caches.

The number of series grows with clusters and reasons, and never with releases.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from prometheus_client import Metric

from helmspoke_core import pki
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Key, Ref
from helmspoke_core.api.status import DRIFTED, HEALTHY, INPUTS_STALE, STALLED, current_condition
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_GATE
from helmspoke_core.installation.enrolment import enrolment_of
from helmspoke_core.kube.cache import Resource
from helmspoke_core.metrics import gauge, gauges, of_queues, readiness
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.pki.authority import HubAuthority
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.objects import Cluster, Release, ReleaseSet, parent_of
from helmspoke_hub.state.packed import outline_of
from helmspoke_hub.state.view import HubView

MOST_NAMED = 200

_AT_A_GATE = (*OF_A_GATE, Reason.APPROVAL_REQUIRED)
_WARNINGS = (DRIFTED, INPUTS_STALE, STALLED)


class ReleaseSummary(NamedTuple):
    """What the metrics need to know about one release."""

    key: Key
    cluster: str
    """Empty unless that TargetCluster exists. Otherwise any spec could add a series."""
    ready: str
    reason: str
    suspended: bool = False
    warnings: tuple[str, ...] = ()
    healthy: str | None = None
    """The status of its `Healthy` condition, for whichever generation runs. None if it has none."""
    waiting_for: str | None = None
    """The dependency that keeps it from being Ready, as `status.waitingFor` names it."""
    parent: Key | None = None

    @property
    def ref(self) -> str:
        return str(Ref(HELM_RELEASE.name, self.key))


def read(
    view: HubView, authority: HubAuthority, queues: Sequence[WorkQueue[Any]]
) -> Iterator[Metric]:
    releases = [r for r in view.all(HELM_RELEASE) if view.is_ours(r.meta)]
    sets = [s for s in view.all(HELM_RELEASE_SET) if view.is_ours(s.meta)]
    enrolled = [c for c in view.all(TARGET_CLUSTER) if enrolment_of(c.meta, view.settings.name)]
    summaries = list(map(_Summariser(view).summary, releases))
    gated = waiting_at_gates(summaries, sets)
    yield from of_releases(summaries, gated)
    yield gauges(
        "helmspoke_release_sets",
        "HelmReleaseSets, by their Ready condition.",
        ("ready", "reason"),
        Counter(map(_readiness, sets)),
    )
    yield gauge(
        "helmspoke_release_sets_behind_gates",
        "HelmReleaseSets that are DependencyNotReady only until an approval or a window.",
        sum(_ref(s) in gated and _readiness(s)[1] not in _AT_A_GATE for s in sets),
    )
    yield from _of_clusters(view, enrolled)
    yield gauge(
        "helmspoke_ca_remaining_seconds",
        "The time until the hub's CA expires.",
        pki.seconds_to_expiry(authority.bundle),
    )
    yield from of_queues(*queues)


def waiting_at_gates(releases: Sequence[ReleaseSummary], sets: Sequence[ReleaseSet]) -> set[str]:
    """What waits for an approval or a window, itself or through its dependencies.

    Such a wait can take days, and is no fault. Objects are named as in `status.waitingFor`.
    """
    states = [(_ref(s), _readiness(s)[1], s.status.get("waitingFor")) for s in sets]
    states += [(r.ref, r.reason, r.waiting_for) for r in releases if r.ready != "True"]
    dependents = defaultdict(list)
    for ref, reason, awaited in states:
        if reason == Reason.DEPENDENCY_NOT_READY:
            dependents[awaited].append(ref)
    for child in releases:
        # A Ready child keeps its dependents waiting until its set's rollout has reached it.
        if dependents and child.parent and child.ready == "True" and child.ref in dependents:
            dependents[str(Ref(HELM_RELEASE_SET.name, child.parent))].append(child.ref)
    found = [ref for ref, reason, _ in states if reason in _AT_A_GATE]
    for ref in found:  # The list grows meanwhile.
        found += dependents.pop(ref, ())
    return set(found)


def of_releases(releases: Sequence[ReleaseSummary], gated: Container[str] = ()) -> Iterator[Metric]:
    yield gauges(
        "helmspoke_releases",
        "HelmReleases, by their Ready condition.",
        ("cluster", "ready", "reason"),
        Counter((r.cluster, r.ready, r.reason) for r in releases),
    )
    yield gauges(
        "helmspoke_releases_suspended",
        "HelmReleases that are suspended, or whose cluster is.",
        ("cluster",),
        Counter(r.cluster for r in releases if r.suspended),
    )
    yield gauges(
        "helmspoke_release_conditions",
        "HelmReleases that are Drifted, InputsStale or Stalled.",
        ("cluster", "condition"),
        Counter((r.cluster, warning) for r in releases for warning in r.warnings),
    )
    # There is no label for the reason. It changes with each retry, which would restart an alert.
    unready = sorted(
        (r for r in releases if r.ready != "True" and not r.suspended and r.ref not in gated),
        key=lambda r: (r.reason == Reason.DEPENDENCY_NOT_READY, r.key),
    )
    named = [r for r in unready if r.reason != Reason.CLUSTER_OFFLINE][:MOST_NAMED]
    yield gauges(
        "helmspoke_release_unready",
        f"1 for each of up to {MOST_NAMED} HelmReleases that are not Ready, "
        "unless they are suspended, are offline, or wait for an approval or a window.",
        ("release_namespace", "release", "cluster"),
        {(*r.key, r.cluster): 1 for r in named},
    )
    yield gauges(
        "helmspoke_releases_health",
        "HelmReleases that have a Healthy condition, by its status.",
        ("cluster", "healthy"),
        Counter((r.cluster, r.healthy) for r in releases if r.healthy),
    )
    degraded = sorted((r.key, r.cluster) for r in releases if r.healthy == "False")
    yield gauges(
        "helmspoke_release_degraded",
        f"1 for each of up to {MOST_NAMED} HelmReleases that have Healthy=False.",
        ("release_namespace", "release", "cluster"),
        {(*key, cluster): 1 for key, cluster in degraded[:MOST_NAMED]},
    )


def _of_clusters(view: HubView, clusters: Sequence[Cluster]) -> Iterator[Metric]:
    agents = [view.agent(cluster.key.name) for cluster in clusters]
    online = [agent for agent in agents if agent.presence is Presence.ONLINE]
    yield gauges(
        "helmspoke_cluster_connected",
        "For each cluster that has enrolled, whether its agent is heard.",
        ("cluster",),
        {agent.cluster: 0 for agent in agents} | {agent.cluster: 1 for agent in online},
    )
    yield gauges(
        "helmspoke_cluster_orphaned_releases",
        "Releases that a cluster's agent runs and that the hub doesn't have.",
        ("cluster",),
        {
            cluster.key.name: agent.get("orphanedCount", 0)
            for cluster in clusters
            for agent in cluster.status.get("agents", ())
            if agent["installation"] == view.settings.name
        },
    )
    yield gauges(
        "helmspoke_agents",
        "Connected agents, by version.",
        ("version",),
        Counter(agent.info.version for agent in online if agent.info),
    )


class _Summariser:
    """Summarises releases for one scrape. Most share an outline, which is then read only once."""

    def __init__(self, view: HubView) -> None:
        self._clusters = {cluster.key.name: cluster for cluster in view.all(TARGET_CLUSTER)}
        self._by_outline: dict[tuple[int, int], ReleaseSummary] = {}

    def summary(self, release: Release) -> ReleaseSummary:
        outline = (id(outline_of(release)), release.meta.generation)
        if (alike := self._by_outline.get(outline)) is None:
            alike = self._by_outline[outline] = _of_status(release)
        spec = None if isinstance(release.parsed, str) else release.parsed
        cluster = self._clusters.get(spec.cluster) if spec else None
        return alike._replace(
            key=release.key,
            cluster=cluster.key.name if cluster else "",
            suspended=bool(
                (spec and spec.suspend) or (cluster and getattr(cluster.parsed, "suspend", False))
            ),
            parent=parent_of(release),
        )


def _of_status(release: Release) -> ReleaseSummary:
    status = outline_of(release)
    statuses = {c["type"]: c["status"] for c in status.get("conditions", ())}
    return ReleaseSummary(
        release.key,
        "",
        *_readiness(release),
        warnings=tuple(warning for warning in _WARNINGS if statuses.get(warning) == "True"),
        healthy=statuses.get(HEALTHY),
        waiting_for=status.get("waitingFor"),
    )


def _ref(parent: ReleaseSet) -> str:
    return str(Ref(HELM_RELEASE_SET.name, parent.key))


def _readiness(resource: Resource[Any]) -> tuple[str, str]:
    return readiness(current_condition(outline_of(resource), resource.meta.generation))
