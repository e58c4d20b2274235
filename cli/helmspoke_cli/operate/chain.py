"""Who holds a release up, and what to do about it."""

from collections.abc import Sequence

from helmspoke_cli.operate.items import FORBIDDEN, NOT_FOUND, NOT_OBSERVED, Item, Ref
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Key
from helmspoke_core.faults import Reason

_OF_MEMBERS = (Reason.PROGRESSING, Reason.ROLLOUT_FAILED, Reason.DEPENDENCY_NOT_READY)
_OF_ABSENTEES = (Reason.WAVE_BLOCKED, Reason.CLUSTER_OFFLINE)
"""Otherwise, a set doesn't wait for members that are offline or suspended."""
_INPUTS = "Mend what the message names. The change is noticed by itself"
_HELM = "Mend the chart, the values or the cluster. To retry at once: helmspoke reconcile {it}"
_SPEC = "Correct the spec: kubectl edit {resource}"
_REMEDIES: dict[str, str] = {
    NOT_OBSERVED: "If this lasts, see that the hub runs, and that its --watch-namespaces and "
    "--watch-release-labels take this object",
    NOT_FOUND: "Create it, or remove the dependency on it",
    FORBIDDEN: "Ask someone who may to run: helmspoke why {it}",
    Reason.ADOPTION_REQUIRED: "To take it over: kubectl patch {resource} --type=merge -p '{adopt}'",
    Reason.ARTIFACT_FAILED: "Mend the source. To retry at once: helmspoke reconcile {it}",
    Reason.CLUSTER_NOT_FOUND: "Add it: helmspoke cluster add {cluster}. If the name is wrong, "
    "delete this release and create it anew",
    Reason.CLUSTER_OFFLINE: "On that cluster: "
    "kubectl logs -n helmspoke-agent deploy/helmspoke-agent",
    Reason.DEPENDENCY_CYCLE: "See the cycle, and remove one dependency: helmspoke graph {it}",
    Reason.DEPENDENTS_REMAIN: "Delete what depends on it first: helmspoke graph {it}",
    Reason.HELD_AFTER_RESTORE: "If this spec is the one that you want: helmspoke reconcile {it}",
    Reason.INSTALL_FAILED: _HELM,
    Reason.INVALID_SPEC: _SPEC,
    Reason.MISSING_ROLLBACK_TARGET: "Mend the cause, then: helmspoke reconcile --reset {it}",
    Reason.NOT_ENROLLED: "Install its agent: helmspoke cluster token --command {name}",
    Reason.OUTPUTS_PENDING: "Have the chart, or what it runs, fill those keys in the target",
    Reason.PAUSED: "helmspoke resume {it}",
    Reason.PENDING_RELEASE: "If no one is running Helm on it: helmspoke reconcile --force {it}",
    Reason.PROGRESSING: "None needed. To wait for it: helmspoke wait {it}",
    Reason.RETRIES_EXCEEDED: "Mend the cause, then: helmspoke reconcile --reset {it}",
    Reason.ROLLBACK_SUCCEEDED: _HELM,
    Reason.SOAKING: "None needed. To wait for it: helmspoke wait {it}",
    Reason.SOURCE_NOT_READY: _INPUTS,
    Reason.SUSPENDED: "helmspoke resume {suspended}",
    Reason.TEMPLATE_ERROR: _SPEC,
    Reason.TEST_FAILED: _HELM,
    Reason.UNINSTALL_SUCCEEDED: _HELM,
    Reason.UPGRADE_FAILED: _HELM,
    Reason.VALUES_ERROR: _INPUTS,
}


def suspects(item: Item) -> list[Ref]:
    """What may be holding it up, likeliest first, apart from a set's members.

    A release that is Ready, and is waited for all the same, has a change coming from its set.
    """
    reason, waiting = item.ready.reason, [item.waiting_for] if item.waiting_for else []
    if item.ready.holds:
        return [item.parent] if item.parent else []
    if reason == Reason.DEPENDENTS_REMAIN:
        return waiting
    if reason == Reason.DEPENDENCY_NOT_READY:
        return list(dict.fromkeys([*waiting, *item.dependencies]))
    if reason == Reason.CLUSTER_OFFLINE and item.kind == HELM_RELEASE:
        return [cluster_of(item)]
    return []


def suspects_members(item: Item) -> bool:
    """Whether it is a set whose state may only sum up its members'."""
    if item.kind != HELM_RELEASE_SET or item.unread:
        return False
    if item.ready.holds or item.meta.deleting:
        return True
    borrowed = (f["reason"] for f in item.status.get("failures", ()) if f.get("revision"))
    return item.ready.reason in (*_OF_MEMBERS, *_OF_ABSENTEES, *borrowed)


def blocker(item: Item, named: Sequence[Item], members: Sequence[Item] = ()) -> Item | None:
    """Of its `suspects` and members, the one that holds it up. None: the cause is its own."""
    if item.ready.reason == Reason.DEPENDENTS_REMAIN:
        named = [dependent for dependent in named if dependent.meta.deleting]
    # The release's own message says enough to someone who can't see clusters.
    telling = [each for each in named if not (each.unread and each.kind == TARGET_CLUSTER)]
    blocking = [e for e in telling if e.ref == item.waiting_for or not _counts_as_ready(e)]
    worst_first = sorted(
        (member for member in members if _waits_for(item, member)),
        key=lambda m: (
            m.ready.reason != item.ready.reason,
            not _is_updated(item, m),
            not m.failing,
        ),
    )
    # A set can be Ready and still lack a cluster, and a member Ready on an earlier revision.
    in_sets = (e for e in named if e.ref == item.waiting_for and (e.parent or suspects_members(e)))
    unready = (each for each in (*blocking, *worst_first) if not each.ready.holds)
    return next(unready, None) or next(in_sets, None)


def _waits_for(release_set: Item, member: Item) -> bool:
    """Whether the set, or if that is Ready what depends on it, can't go on without a member."""
    reason, status = release_set.ready.reason, release_set.status
    if release_set.meta.deleting:
        return member.ready.reason == reason
    if member.cluster in status.get("orphans", ()):
        return False
    if release_set.ready.holds:
        return not (_counts_as_ready(member) and _is_updated(release_set, member))
    if reason != Reason.WAVE_BLOCKED:
        return _is_away(member) == (reason in _OF_ABSENTEES)
    if status.get("silent"):
        return member.cluster in status["silent"]
    # A member doesn't say which wave it is in: only the counts can show that.
    others = (wave for wave in status.get("waves", ()) if wave["name"] != status.get("wave"))
    return _is_away(member) and not any(w.get("offline") or w.get("suspended") for w in others)


def _counts_as_ready(item: Item) -> bool:
    """As the hub counts a dependency."""
    offline = item.ready.reason == Reason.CLUSTER_OFFLINE
    return item.ready.holds or (offline and "readyDigest" in item.status)


def _is_updated(release_set: Item, member: Item) -> bool:
    return member.spec.get("setRevision") == release_set.status.get("revision")


def _is_away(member: Item) -> bool:
    return member.ready.reason in (Reason.CLUSTER_OFFLINE, Reason.SUSPENDED)


def cluster_of(release: Item) -> Ref:
    return Ref(TARGET_CLUSTER, Key("", release.cluster))


def remedy(cause: Item) -> str | None:
    if cause.ready.holds:
        return None
    kind, key = cause.parent or cause.ref  # A set would undo an edit to its member.
    scope = f"-n {key.namespace} " if key.namespace else ""
    reason, adopt = (cause.stalled or cause.ready).reason, '{"spec":{"adopt":true}}'
    if cause.kind == HELM_RELEASE_SET and reason == Reason.SUSPENDED:
        reason = Reason.TEMPLATE_ERROR
    return _REMEDIES.get(reason, "Do as the message says").format(
        adopt=f'{{"spec":{{"template":{adopt}}}}}' if kind == HELM_RELEASE_SET else adopt,
        it=cause.ref.argument,
        name=key.name,
        cluster=cause.cluster,
        resource=f"{scope}{kind.plural}.{kind.group} {key.name}",
        suspended=(cause.ref if cause.suspended else cluster_of(cause)).argument,
    )
