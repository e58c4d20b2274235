"""The store and a user's view of it: order, summaries, and what counts as a change."""

import copy
import json

import pytest

from benchmarks.large_fleet import Weather, large_fleet
from helmspoke_cli.console.fleet.rights import EVERYTHING, Rights
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.fleet.tones import tone_of
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.revisions.rollback_choice import destination_of
from helmspoke_core.api.kinds import CUSTOM_KINDS, HELM_RELEASE, TARGET_CLUSTER, Key, Ref
from helmspoke_core.fleet.diagnosis import next_retry, remedy
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.sources import sources_used
from helmspoke_core.fleet.versions import chart_of
from tests.cli.hub_objects import member, release, release_set

EAST = Ref(TARGET_CLUSTER.name, Key("", "east"))
TENANT = Rights(frozenset({(HELM_RELEASE.name, "apps"), (TARGET_CLUSTER.name, "")}))


def put(store, *objects):
    for body in (getattr(each, "body", each) for each in objects):
        store.put(CUSTOM_KINDS[body["kind"]], body)
    return store


def elsewhere(item, namespace="other"):
    return item.body | {"metadata": item.body["metadata"] | {"namespace": namespace}}


def east(*orphans, connected=True, version="1"):
    agent = {"installation": "default", "connected": connected}
    return TARGET_CLUSTER.body(
        EAST.key,
        {"resourceVersion": version},
        spec={"access": [{"namespace": each} for each in ("apps", "other", "*")]},
        status={"agents": [agent | {"orphaned": list(orphans), "orphanedCount": 70}]},
    )


def keys(items):
    return [str(each.meta.key) for each in items]


def test_the_indexes_stay_in_order_as_objects_come_change_and_go():
    web = release_set("web")
    store = put(Store(), member("web", "west"), elsewhere(release("a")), member("web", "east"))
    put(store, release("b"), release("gone"), release("web-west", cluster="west"))
    store.remove(release("gone").ref)
    view = View(store, EVERYTHING)

    assert keys(view.objects(HELM_RELEASE)) == [
        "apps/b",
        "apps/web-east",
        "apps/web-west",
        "other/a",
    ]
    assert keys(view.objects(HELM_RELEASE, "other")) == ["other/a"]
    assert keys(view.children(web.ref)) == ["apps/web-east"]
    assert keys(view.on_cluster("east")) == ["apps/b", "apps/web-east", "other/a"]
    assert view.namespaces() == ["apps", "other"]

    store.remove(Ref(HELM_RELEASE.name, Key("other", "a")))
    assert view.namespaces() == ["apps"]


@pytest.mark.parametrize("weather", [Weather.TROUBLED, Weather.FAILING])
def test_a_summary_tells_the_same_as_the_whole_release(weather):
    def facts(item):
        asked = (tone_of, remedy, next_retry, chart_of, sources_used)
        return item.cause, item.dependencies, item.last_change, [each(item) for each in asked]

    bodies = list(large_fleet(weather, clusters=12, seed=44))
    untouched, view = copy.deepcopy(bodies), View(put(Store(), *bodies), EVERYTHING)

    assert bodies == untouched
    for original in (HubObject(HELM_RELEASE, b) for b in bodies if b["kind"] == HELM_RELEASE.name):
        summary, whole = view.get(original.ref), view.whole(original.ref)
        assert facts(summary) == facts(original)
        assert len(json.dumps(summary.body)) < len(json.dumps(original.body)) / 2
        assert whole.status == original.status
        assert destination_of(whole, None) == destination_of(original, None)


def test_the_children_of_a_set_share_what_is_equal():
    view = View(put(Store(), *large_fleet(clusters=2)), EVERYTHING)
    one, other = view.children(Ref("HelmReleaseSet", Key("platform", "ingress")))

    assert one.spec["chart"] is other.spec["chart"]
    assert one.status["sources"] is other.status["sources"]


def test_a_status_that_cant_be_read_affects_only_its_own_object():
    odd = copy.deepcopy(release("odd").body)
    odd["status"]["conditions"][0]["lastTransitionTime"] = "yesterday"

    view = View(put(Store(), odd, release("web")), EVERYTHING)

    assert [each.state for each in view.objects(HELM_RELEASE)] == ["NotObserved", "Ready"]


@pytest.mark.parametrize(
    ("change", "for_the_tenant", "for_everyone"),
    [
        (release("web"), False, False),
        (release("web", "UpgradeFailed"), True, True),
        (elsewhere(release("web")), False, True),
        (release_set("web"), False, True),
        (east(connected=False), True, True),
        (east("other/old", version="2"), False, True),
        (east("apps/old", version="2"), True, True),
    ],
)
async def test_only_what_a_user_can_see_changes_the_stamp_and_ends_what_is_remembered(
    change, for_the_tenant, for_everyone
):
    async def anything():
        return object()

    async def marks(rights):
        return (view := View(store, rights)).stamp, await view.remembered("key", anything)

    store = put(Store(), release("web"), east())
    before = {rights: await marks(rights) for rights in (TENANT, EVERYTHING)}
    put(store, change)

    assert before[TENANT][1] is not before[EVERYTHING][1]
    for rights, changes in ((TENANT, for_the_tenant), (EVERYTHING, for_everyone)):
        pairs = zip(before[rights], await marks(rights), strict=True)
        assert [old != new for old, new in pairs] == [changes, changes]


async def test_few_results_are_remembered_and_none_that_a_change_overtook():
    store, calls = Store(), []

    async def work_out():
        calls.append(None)

    async def overtaken():
        put(store, release("web"))
        return "old"

    view = View(store, EVERYTHING)
    await view.remembered("key", overtaken)
    assert await view.remembered("key", work_out) is None

    for key in (*range(100), 99, 0):
        await view.remembered(key, work_out)
    assert len(calls) == 1 + 100 + 1


def test_a_cluster_names_and_counts_only_the_namespaces_that_a_user_may_read():
    store = put(Store(), east("apps/old", "other/old"))
    tenant = View(store, TENANT)

    for cluster in (tenant.get(EAST), tenant.whole(EAST), *tenant.objects(TARGET_CLUSTER)):
        (agent,) = cluster.status["agents"]
        assert cluster.spec["access"] == [{"namespace": "apps"}, {"namespace": "*"}]
        assert (agent["orphaned"], agent["orphanedCount"]) == (["apps/old"], 1)
    assert View(store, EVERYTHING).get(EAST).status["agents"][0]["orphanedCount"] == 70
