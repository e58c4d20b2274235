"""A set on all of its clusters: the versions that run, and the releases that are skewed."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from pydantic import ValidationError

from helmspoke_cli.console.fleet.glance import Glance, glance_at, tally
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.web.sorting import by_number
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Ref
from helmspoke_core.api.release_set import ClusterSelector
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason


@dataclass(frozen=True, slots=True)
class Column:
    """One set. Its maps and sets are all by the names of clusters."""

    item: HubObject
    """A placeholder, if the set is gone or the user may read only its children."""
    children: Mapping[str, HubObject]
    missing: Set[str]
    """The members that have no child yet."""
    refused: Mapping[str, str]
    """Those of them for which the set can't write one, with the reason."""
    tones: Mapping[str, Tone]
    counts: Mapping[Tone, int]
    versions: Sequence[tuple[str, int]]
    """Each version that runs, with its number of clusters. The first is the usual one."""
    differing: Set[str]
    behind: Set[str]
    orphans: Set[str]
    skewed: Set[str]
    """All that differ, are behind, or are orphans."""


@dataclass(frozen=True, slots=True)
class Fleet:
    """All that one user's grid can show of a namespace, before any other filter."""

    columns: Sequence[Column]
    loose: Mapping[str, Sequence[Tone]]
    """For each cluster: its releases that are in no set."""


def fleet_of(view: View, namespace: str) -> Fleet:
    sets = view.objects(HELM_RELEASE_SET, namespace)
    children: dict[Ref, dict[str, HubObject]] = defaultdict(dict, {each.ref: {} for each in sets})
    loose: dict[str, list[Tone]] = defaultdict(list)
    for release in view.objects(HELM_RELEASE, namespace):
        glance = glance_at(release)
        if release.parent:
            children[release.parent][glance.cluster] = release
        else:
            loose[glance.cluster].append(glance.tone)
    members = _Members(view)
    columns = [_column(view.get(ref), children[ref], members) for ref in sorted(children)]
    return Fleet(columns, dict(loose))


class _Members:
    """Finds the clusters that a set selects. Its status has only their number."""

    def __init__(self, view: View) -> None:
        self._readable = view.may_read(TARGET_CLUSTER)
        self._labels = {
            cluster.meta.key.name: cluster.meta.labels
            for cluster in view.objects(TARGET_CLUSTER)
            if not (cluster.meta.deleting or cluster.spec.get("cordoned"))
        }
        self._known: dict[str, Set[str]] = {}

    def of(self, release_set: HubObject) -> Set[str] | None:
        """None: the user may not read clusters, or the selector is of a newer version."""
        written = release_set.spec.get("clusterSelector")
        if not self._readable or written is None:
            return None
        if (key := repr(written)) not in self._known:
            try:
                matches = ClusterSelector.model_validate(written).matches
            except ValidationError:
                return None
            self._known[key] = {name for name, labels in self._labels.items() if matches(labels)}
        return self._known[key]


def _column(item: HubObject, children: Mapping[str, HubObject], members: _Members) -> Column:
    glances = {cluster: glance_at(child) for cluster, child in children.items()}
    orphans = _orphans(item, children.keys(), members)
    failures = item.status.get("failures", ())
    refused = {f["cluster"]: f["reason"] for f in failures if f["cluster"] not in children}
    missing = set(refused)
    if item.status.get("clusters", 0) > len(children) - len(orphans) + len(refused):
        missing |= (members.of(item) or set()) - children.keys()
    tones = {cluster: glance.tone for cluster, glance in glances.items()}
    tones |= dict.fromkeys(refused, Tone.FAILED)
    behind = _behind(item, glances) - orphans
    versions = _versions(glances, behind, orphans)
    differing: set[str] = set()
    if len(versions) > 1:
        calm = ("", versions[0][0])
        differing = {cluster for cluster, glance in glances.items() if glance.version not in calm}
    counts, skewed = tally(tones.values()), differing | behind | orphans
    return Column(
        item,
        children,
        missing,
        refused,
        tones,
        counts,
        versions,
        differing,
        behind,
        orphans,
        skewed,
    )


def _orphans(item: HubObject, clusters: Set[str], members: _Members) -> Set[str]:
    if item.ready.reason == ClientReason.NOT_FOUND:
        return set(clusters)
    named = item.status.get("orphans", ())
    is_cut = item.status.get("orphaned", 0) > len(named)
    if is_cut and (selected := members.of(item)) is not None:
        return clusters - selected
    return clusters & set(named)


def _behind(item: HubObject, glances: Mapping[str, Glance]) -> set[str]:
    """The clusters whose child is on another set revision than the newest, by any of its IDs."""
    if not (newest := item.status.get("revision")):
        return set()
    current = {None, newest}
    for entry in item.status.get("history", ()):
        current.update(entry.get("formerIds", ()) if entry["revision"] == newest else ())
    return {cluster for cluster, glance in glances.items() if glance.set_revision not in current}


def _versions(
    glances: Mapping[str, Glance], behind: Set[str], orphans: Set[str]
) -> list[tuple[str, int]]:
    """The usual version is that of most members. In a tie, it is the one that the set rolls out."""
    counts = Counter(glance.version for glance in glances.values())
    del counts[""]
    of_orphans = Counter(glances[cluster].version for cluster in orphans)
    of_behind = Counter(glances[cluster].version for cluster in behind)

    def usualness(version: str) -> tuple[int, int, str]:
        return counts[version] - of_orphans[version], -of_behind[version], by_number(version)

    return [(each, counts[each]) for each in sorted(counts, key=usualness, reverse=True)]
