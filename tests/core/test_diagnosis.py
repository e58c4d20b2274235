"""The read model's diagnosis: what blocks an object, and what to do about it."""

import pytest

from helmspoke_core.api.kinds import TARGET_CLUSTER
from helmspoke_core.faults import Reason
from helmspoke_core.fleet import diagnosis
from helmspoke_core.fleet.objects import HubObject
from tests.cli.hub_objects import item, member, release, release_set

DELETING = {"deletionTimestamp": "2030-01-01T00:00:00Z"}
NEW = {"generation": 2}
WAITS = release(reason="DependencyNotReady", needs=["a", "b"], waitingFor="HelmRelease apps/c")
OFFLINE = release(reason="ClusterOffline")
LEAVING = release(reason="DependentsRemain", meta=DELETING, waitingFor="HelmRelease apps/a")


@pytest.mark.parametrize(
    ("subject", "others", "blocker"),
    [
        (WAITS, [release("a", "ValuesError"), release("b"), release("c", "Progressing")], "c"),
        (WAITS, [release("a"), release("c")], "b"),
        (WAITS, [release("a"), release("b"), release("c")], None),
        (WAITS, [release("a", "ClusterOffline", readyDigest="d"), release("c")], "b"),
        (release(reason="ValuesError", needs=["a"]), [release("a", "Progressing")], None),
        (OFFLINE, [item(TARGET_CLUSTER, "east", "NotEnrolled")], "east"),
        (OFFLINE, [HubObject.forbidden(OFFLINE.cluster_ref)], None),
        (LEAVING, [release("a", "DependencyNotReady")], None),
        (LEAVING, [release("a", "UninstallFailed", meta=DELETING)], "a"),
    ],
)
def test_the_chain_goes_on_only_to_what_holds_it_up(subject, others, blocker):
    known = {other.ref: other for other in others}
    suspects = [known.get(ref) or HubObject.absent(ref) for ref in diagnosis.suspects(subject)]
    found = diagnosis.blocker(subject, suspects)
    assert (found and found.meta.key.name) == blocker


def test_a_set_is_held_up_by_its_worst_member_that_is_still_selected():
    subject = release_set(reason="RolloutFailed", orphans=["a"])
    reasons = {"a": "UpgradeFailed", "b": "ClusterOffline", "c": "Progressing", "d": "TestFailed"}
    members = [member("web", cluster, reason) for cluster, reason in reasons.items()]
    assert diagnosis.suspects_children(subject)
    assert diagnosis.blocker(subject, [], members).cluster == "d"
    assert diagnosis.blocker(subject, [], members[:3]).cluster == "c"
    assert not diagnosis.suspects_children(release_set(reason="Soaking"))


def blocked(in_wave, **status):
    """Of its two offline clusters, `in_wave` are in the wave that is blocked."""
    waves = [{"name": "canary", "clusters": in_wave, "offline": in_wave}]
    waves += [{"name": "rest", "clusters": 5 - in_wave, "offline": 2 - in_wave}]
    return release_set(reason="WaveBlocked", wave="canary", waves=waves, **status)


@pytest.mark.parametrize(
    ("subject", "cluster"),
    [
        (blocked(2), "a"),
        (blocked(0), None),
        (blocked(1), None),
        (blocked(1, silent=["b"]), "b"),
        (release_set(reason="RolloutFailed", revision="new"), "e"),
        (release_set(reason="Progressing", revision="new"), "d"),
        (release_set(reason="TestFailed", meta=DELETING), "c"),
        (release_set(revision="new"), "b"),
    ],
)
def test_a_set_is_not_blamed_on_a_member_that_it_does_not_wait_for(subject, cluster):
    new = {"setRevision": "new"}
    members = [
        member("web", "a", "ClusterOffline", spec=new, readyDigest="d"),
        member("web", "b", "ClusterOffline", spec=new),
        member("web", "c", "TestFailed", spec={"setRevision": "old"}),
    ]
    if not subject.ready.holds:
        members += [member("web", "d", "Progressing", spec=new)]
        members += [member("web", "e", "UpgradeFailed", spec=new)]
    assert diagnosis.suspects_children(subject)
    found = diagnosis.blocker(subject, [], members)
    assert (found and found.cluster) == cluster


@pytest.mark.parametrize(
    ("cause", "command"),
    [
        (release(reason="Suspended"), "helmspoke resume cluster/east"),
        (release(reason="Suspended", spec={"suspend": True}), "helmspoke resume -n apps web"),
        (release_set(reason="Paused"), "helmspoke resume -n apps set/web"),
        (release(reason="UpgradeFailed", stalled="RetriesExceeded"), "reconcile --reset -n apps"),
        (release(reason="AdoptionRequired"), """web --type=merge -p '{"spec":{"adopt":true}}'"""),
        (release_set(reason="Suspended"), "kubectl edit -n apps helmreleasesets.helmspoke.io web"),
        (
            member("web", "east", "AdoptionRequired"),
            """.io web --type=merge -p '{"spec":{"template":{"spec":{"adopt":true}}}}'""",
        ),
        (release(meta=NEW), "--watch-release-labels"),
    ],
)
def test_the_remedy_is_for_the_object_at_fault(cause, command):
    assert command in diagnosis.remedy(cause)


def test_every_reason_has_a_remedy():
    assert all(diagnosis.remedy(release(reason=reason.value)) for reason in Reason)
