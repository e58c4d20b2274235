"""What words select, who holds a release up, and when a wait is over."""

import pytest

from helmspoke_cli.operate import chain
from helmspoke_cli.operate.items import Item
from helmspoke_cli.operate.naming import Selection
from helmspoke_cli.operate.progress import Goal, Outcome, Waiter, judge
from helmspoke_core.api.kinds import TARGET_CLUSTER
from helmspoke_core.faults import Reason
from tests.cli.hub_objects import item, member, release, release_set

EITHER = "HelmRelease HelmReleaseSet"
DELETING = {"deletionTimestamp": "2030-01-01T00:00:00Z"}
ASKED = {"annotations": {"helmspoke.io/requestedAt": "now"}}


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("web", [f"{EITHER} web"]),
        ("set web db web", ["HelmReleaseSet web", "HelmReleaseSet db"]),
        ("HelmRelease/web cluster/east", ["HelmRelease web", "TargetCluster east"]),
        ("helmreleases.helmspoke.io web", ["HelmRelease web"]),
        ("hsgit/platform", ["GitRepository platform"]),
        ("cluster", [f"{EITHER} cluster"]),
    ],
)
def test_objects_are_named_as_to_kubectl(words, meant):
    names = Selection.of(words.split(), everything=False).names
    assert [" ".join([*(kind.name for kind in n.kinds), n.name]) for n in names] == meant


NEW = {"generation": 2}


@pytest.mark.parametrize(
    ("goal", "now", "outcome"),
    [
        (Goal(), release(), Outcome.DONE),
        (Goal(), release(meta=NEW), None),
        (Goal(), release(meta=NEW, seen=2), Outcome.DONE),
        (Goal(), release(reason="UpgradeFailed", stalled="RetriesExceeded"), Outcome.FAILED),
        (Goal(), release(reason="UpgradeFailed", stalled="RetriesExceeded", meta=NEW), None),
        (Goal(), release(reason="UpgradeFailed"), None),
        (Goal(fail_fast=True), release(reason="UpgradeFailed"), Outcome.FAILED),
        (Goal(fail_fast=True), release(reason="DependencyNotReady"), None),
        (Goal(fail_fast=True), release(reason="ClusterOffline"), None),
        (Goal(), release(meta=ASKED, lastHandledReconcileAt="before"), None),
        (Goal(), release(meta=ASKED, lastHandledReconcileAt="now"), Outcome.DONE),
        (Goal(), release(reason="UpgradeFailed", stalled="RetriesExceeded", meta=ASKED), None),
        (Goal(), release(reason="DependencyCycle", stalled="DependencyCycle", meta=ASKED), 3),
        (Goal(generation=2), release(), None),
        (Goal(generation=1), release(meta=NEW, seen=2), Outcome.SUPERSEDED),
        (Goal(), release(meta=DELETING), Outcome.FAILED),
        (Goal(), Item.absent(release().ref), Outcome.FAILED),
        (Goal(deleted=True), release(meta=DELETING), None),
        (Goal(deleted=True), Item.absent(release().ref), Outcome.DONE),
        (Goal(deleted=True), release(meta={"uid": "recreated"}), Outcome.DONE),
    ],
)
def test_a_wait_ends_only_on_news_of_the_current_spec_and_request(goal, now, outcome):
    assert judge(goal, release(), now) == outcome


def test_a_wait_for_several_takes_back_one_that_is_no_longer_ready():
    waiter = Waiter([release("db"), release("web", "Progressing")], Goal())
    for news in (release("db", "Progressing"), release("web"), release("other", "UpgradeFailed")):
        waiter.take(news)
        assert waiter.outcome() is None
    assert [each.meta.key.name for each in waiter.at_fault(Outcome.TIMED_OUT)] == ["db"]
    waiter.take(release("db"))
    assert waiter.outcome() is Outcome.DONE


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
        (OFFLINE, [Item.forbidden(chain.cluster_of(OFFLINE))], None),
        (LEAVING, [release("a", "DependencyNotReady")], None),
        (LEAVING, [release("a", "UninstallFailed", meta=DELETING)], "a"),
    ],
)
def test_the_chain_goes_on_only_to_what_holds_it_up(subject, others, blocker):
    known = {other.ref: other for other in others}
    suspects = [known.get(ref) or Item.absent(ref) for ref in chain.suspects(subject)]
    found = chain.blocker(subject, suspects)
    assert (found and found.meta.key.name) == blocker


def test_a_set_is_held_up_by_its_worst_member_that_is_still_selected():
    subject = release_set(reason="RolloutFailed", orphans=["a"])
    reasons = {"a": "UpgradeFailed", "b": "ClusterOffline", "c": "Progressing", "d": "TestFailed"}
    members = [member("web", cluster, reason) for cluster, reason in reasons.items()]
    assert chain.suspects_members(subject)
    assert chain.blocker(subject, [], members).cluster == "d"
    assert chain.blocker(subject, [], members[:3]).cluster == "c"
    assert not chain.suspects_members(release_set(reason="Soaking"))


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
    assert chain.suspects_members(subject)
    found = chain.blocker(subject, [], members)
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
    assert command in chain.remedy(cause)


def test_every_reason_has_a_remedy():
    assert all(chain.remedy(release(reason=reason.value)) for reason in Reason)
