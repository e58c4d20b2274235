"""Works out what a cluster has, who needs it, and in which order it can be deleted."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import ValidationError

from helmspoke_core.api.cluster import ClusterSpec
from helmspoke_core.api.kinds import DATA_KINDS, Key, Ref
from helmspoke_core.api.references import fan_ins_in
from helmspoke_core.api.release import Produced, ValuesFrom
from helmspoke_core.api.release_set import ClusterSelector, Rollout
from helmspoke_core.fleet.objects import HubObject
from helmspoke_helm.manifests import helm_owner

_OWN_CHARTS = ("helmspoke-agent", "helmspoke-hub")


class Use(NamedTuple):
    """One object's need of a release on the cluster. Helmspoke's own releases need themselves."""

    user: HubObject
    used: Ref
    outputs: tuple[str, ...]
    through: Ref | None
    """The set or the output copy that the user names. None: it names the release itself."""
    is_deployed: bool = False
    """The release deploys the user to the hub, so an uninstall would delete that too."""

    def __str__(self) -> str:
        place = f" on {self.user.cluster}" if self.user.cluster else ""
        if self.user.ref == self.used:
            return "it is Helmspoke itself, and needs other releases"
        if self.is_deployed:
            return f"it deploys {self.user.ref}{place} to the hub"
        return f"{self.user.ref}{place} needs it"

    @property
    def blocks_deletion(self) -> bool:
        """The hub uninstalls no release while another one names it."""
        return self.through is None


@dataclass(frozen=True, slots=True)
class Survey:
    """One cluster's releases, and what their deletion would affect."""

    cluster: HubObject
    steps: Sequence[Sequence[HubObject]]
    """What a drain deletes. The releases of one step are needed only by those of earlier steps."""
    needed: Mapping[Ref, Use]
    """What a drain leaves, each with an object that stays and needs it."""
    releases: Sequence[HubObject]
    consumers: Sequence[Use]
    """The uses by releases on other clusters."""
    emptied_waves: Sequence[tuple[Ref, str]]
    """The waves in which this is the only cluster, each after its set."""

    @property
    def name(self) -> str:
        return self.cluster.meta.key.name

    def why_kept_running(self, release: HubObject) -> str | None:
        """Why the hub would uninstall nothing when this release is deleted."""
        if release.spec.get("deletionPolicy") == "Orphan":
            return "its deletionPolicy is Orphan"
        if is_helmspoke(release):
            return "it is Helmspoke itself"
        if release.suspended:
            return "it is suspended"
        spec = ClusterSpec.model_validate({"access": self.cluster.spec.get("access", ())})
        if (access := spec.access_for(release.meta.key.namespace)) is None:
            return "its namespace may not deploy to the cluster"
        if not access.allows_account(release.spec.get("serviceAccountName")):
            return "the cluster doesn't allow its serviceAccountName"
        return None


def is_helmspoke(release: HubObject) -> bool:
    """Whether it deploys the agent or the hub, which must outlast a drain."""
    return any(each["chartName"] in _OWN_CHARTS for each in release.status.get("history", ())[:1])


def survey(
    cluster: HubObject,
    releases: Sequence[HubObject],
    sets: Sequence[HubObject] = (),
    clusters: Sequence[HubObject] = (),
) -> Survey:
    """`releases`, `sets` and `clusters` are all that the hub has."""
    name = cluster.meta.key.name
    own = {r.ref: r for r in sorted(releases, key=lambda r: r.meta.key) if r.cluster == name}
    uses = list(_uses(own, releases))
    inside = [use for use in uses if use.user.cluster == name]
    consumers = [use for use in uses if use.user.cluster != name]
    draft = Survey(cluster, (), {}, list(own.values()), consumers, ())
    uninstalled = {ref for ref, release in own.items() if not draft.why_kept_running(release)}
    others = [each for each in (*releases, *sets, *clusters) if each.ref not in own]
    helmspoke = [Use(each, ref, (), None) for ref, each in own.items() if is_helmspoke(each)]
    inside += _deployed(own, list(own.values()))
    needed = _needed([*consumers, *_deployed(own, others), *helmspoke], inside, uninstalled)
    steps = [[own[ref] for ref in step] for step in _steps(own.keys() - needed.keys(), inside)]
    waves = [(each.ref, wave) for each in sets for wave in _emptied(each, cluster, clusters)]
    return Survey(cluster, steps, needed, draft.releases, consumers, waves)


def _uses(own: Mapping[Ref, HubObject], releases: Sequence[HubObject]) -> Iterator[Use]:
    children = {release.parent: ref for ref, release in own.items() if release.parent}
    copies = {
        Ref(each.copy_kind, Key(ref.key.namespace, each.copy_name)): (ref, each.name)
        for ref, release in own.items()
        for each in _produced(release)
    }
    for user in sorted(releases, key=lambda release: release.meta.key):
        namespace = user.meta.key.namespace
        entries = [ValuesFrom.model_construct(**each) for each in user.spec.get("valuesFrom", ())]
        found = []
        for ref, outputs in (user.dependencies | fan_ins_in(entries, namespace)).items():
            if ref in own:
                found.append(Use(user, ref, tuple(outputs), None))
            elif ref in children:
                found.append(Use(user, children[ref], tuple(outputs), ref))
        for entry in entries:
            copy = Ref(entry.kind, entry.key(namespace))
            if entry.kind in DATA_KINDS and entry.on_hub and copy in copies:
                found.append(Use(user, copies[copy][0], (copies[copy][1],), copy))
        yield from (use for use in found if use.used != user.ref)


def _deployed(own: Mapping[Ref, HubObject], objects: Sequence[HubObject]) -> Iterator[Use]:
    """Uninstalling a release that deploys the hub's objects could uninstall a whole fleet."""
    by_helm_key = {
        Key(newest["namespace"], newest["name"]): ref
        for ref, release in own.items()
        for newest in release.status.get("history", ())[:1]
    }
    for each in objects:
        if (owner := helm_owner(each.body)) and by_helm_key.get(owner) not in (None, each.ref):
            yield Use(each, by_helm_key[owner], (), None, is_deployed=True)


def _produced(release: HubObject) -> Iterator[Produced]:
    for entry in release.spec.get("produces", ()):
        with contextlib.suppress(ValidationError):  # A newer hub may know more fields.
            yield Produced.model_validate(entry)


def _needed(
    outside: Sequence[Use], inside: Sequence[Use], uninstalled: Collection[Ref]
) -> dict[Ref, Use]:
    """The releases that `outside` needs, and all that those use or are deployed by, in turn.

    A release that would keep running anyway stays only if something that it uses would not. If it
    were deleted, the next drain could not know of that use.
    """
    needs, needs_to_run = defaultdict(list), defaultdict(list)
    for use in inside:
        needs[use.user.ref].append(use)
        if not use.is_deployed:
            needs_to_run[use.user.ref].append(use)
    roots = [
        use
        for use in outside
        if use.blocks_deletion and not use.user.meta.deleting
        if any(ref in uninstalled for ref in _reached([use], needs_to_run))
    ]
    return _reached(roots, needs)


def _reached(roots: Sequence[Use], uses_of: Mapping[Ref, Sequence[Use]]) -> dict[Ref, Use]:
    """Every release that `roots` lead to, with the first use that does."""
    reached: dict[Ref, Use] = {}
    pending = list(reversed(roots))
    while pending:
        if (use := pending.pop()).used not in reached:
            reached[use.used] = use
            pending += uses_of.get(use.used, ())
    return reached


def _steps(refs: Collection[Ref], uses: Sequence[Use]) -> Iterator[list[Ref]]:
    """A loop is broken at the outputs that are only read. What is still a loop is one step."""
    left = set(refs)
    while left:
        open_uses = [use for use in uses if use.user.ref in left]
        waits = {use.used for use in open_uses if use.blocks_deletion or not use.outputs}
        step = left - {use.used for use in open_uses} or left - waits or set(left)
        yield sorted(step)
        left -= step


def _emptied(parent: HubObject, cluster: HubObject, clusters: Sequence[HubObject]) -> list[str]:
    """The name of the set's wave that would have no cluster left, if there is one."""
    try:
        selector = ClusterSelector.model_validate(parent.spec.get("clusterSelector", {}))
        rollout = Rollout.model_validate(parent.spec.get("rollout", {}))
    except ValidationError:
        return []
    index = rollout.wave_of(cluster.meta.labels)
    if not selector.matches(cluster.meta.labels) or index == len(rollout.waves):
        return []
    others = (c for c in clusters if c.ref != cluster.ref and not c.spec.get("cordoned"))
    labels = (c.meta.labels for c in others if selector.matches(c.meta.labels))
    return [] if index in map(rollout.wave_of, labels) else [rollout.waves[index].name]
