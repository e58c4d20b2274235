"""Which objects the arguments select, and when a wait is over."""

import pytest

from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.wait_outcome import Goal, Outcome, Waiter, judge
from helmspoke_core.fleet.objects import HubObject
from tests.cli.hub_objects import release, release_set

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
        ("helmreleaseset.helmspoke.io/web", ["HelmReleaseSet web"]),
    ],
)
def test_objects_are_named_as_to_kubectl(words, meant):
    names = Selection.of(words.split(), everything=False).names
    assert [" ".join([*(kind.name for kind in n.kinds), n.name]) for n in names] == meant


@pytest.mark.parametrize(
    ("words", "each", "scope"),
    [
        ("shop/web", ["shop"], "shop"),
        ("set/shop/web", ["shop"], "shop"),
        ("set shop/web", ["shop"], "shop"),
        ("release/set/web", ["set"], "set"),
        ("set/web", [None], None),
        ("shop/web data/db api", ["shop", "data", None], None),
    ],
)
def test_a_name_can_have_its_namespace(words, each, scope):
    selection = Selection.of(words.split(), everything=False)
    assert ([n.namespace for n in selection.names], selection.namespace) == (each, scope)


@pytest.mark.parametrize(
    ("fields", "chosen"),
    [
        ("spec.cluster=east", ["a"]),
        ("spec.cluster!=east", ["b"]),
        ("metadata.namespace==apps,metadata.name!=a", ["b", "c"]),
    ],
)
def test_a_field_selector_chooses_among_the_kinds_that_have_the_field(fields, chosen):
    items = [release("a"), release("b", cluster="west"), release_set("c")]
    assert [
        i.meta.key.name for i in filter(Selection.of([], fields=fields).admits, items)
    ] == chosen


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
        (Goal(), HubObject.absent(release().ref), Outcome.FAILED),
        (Goal(deleted=True), release(meta=DELETING), None),
        (Goal(deleted=True), HubObject.absent(release().ref), Outcome.DONE),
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
