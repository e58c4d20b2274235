"""Planning a release changes nothing: it returns what to send, request and write."""

import asyncio

import pytest

from helmspoke_core.api.kinds import CONFIG_MAP, HELM_RELEASE, Key, Ref
from helmspoke_core.api.status import SourceStatus, stored_condition
from helmspoke_core.assignment import Uninstall
from helmspoke_core.service import background
from helmspoke_hub.clusters.status import status_of
from helmspoke_hub.releases.deletion import LiveRead, plan_deletion
from helmspoke_hub.releases.plan import plan_handover, plan_release
from helmspoke_hub.state.data_cache import DataRef, NotLoaded
from tests.harness.hub_state import CHART, NOW, FilledHub, snapshot

NEWER = (SourceStatus(kind="", name="", namespace="", revision="1", newest="2", selector="s"),)
ON_EAST = {"cluster": "east", "chart": CHART}
NEEDS_DB = ON_EAST | {"dependsOn": [{"name": "db"}]}


@pytest.fixture
def hub():
    return FilledHub("east")


def reason(decision):
    return stored_condition(decision.status, "Ready").reason


def test_poll_requests_are_returned_and_made_only_by_the_caller(hub):
    db, web = hub.put(HELM_RELEASE, "db", ON_EAST), hub.put(HELM_RELEASE, "web", NEEDS_DB)
    hub.report(db)
    hub.report(web, sources=NEWER)

    waiting = hub.plan_purely(plan_release, web, NOW)

    assert waiting.polls.releases == (db.key,)
    assert (reason(waiting), waiting.order.admitted) == ("DependencyNotReady", {})
    assert hub.subscribe("db", lambda: plan_release(hub.view, db, NOW)).order.look == 0

    hub.state.polls.request(waiting.polls)

    assert hub.woken == {"db"}
    assert hub.plan_purely(plan_release, db, NOW).order.look == waiting.polls.number
    assert hub.plan_purely(plan_release, web, NOW) == waiting

    hub.report(db, polled=waiting.polls.number)

    assert hub.plan_purely(plan_release, web, NOW).order.admitted == {"s": "2"}


def test_a_round_of_polls_wakes_no_other_dependent_and_its_answer_serves_both(hub):
    hub.report(db := hub.put(HELM_RELEASE, "db", ON_EAST))
    web, api = hub.put(HELM_RELEASE, "web", NEEDS_DB), hub.put(HELM_RELEASE, "api", NEEDS_DB)
    hub.report(web, sources=NEWER)
    hub.report(api, sources=NEWER)

    first = hub.subscribe("web", lambda: plan_release(hub.view, web, NOW)).polls
    hub.state.polls.request(first)
    second = hub.subscribe("api", lambda: plan_release(hub.view, api, NOW)).polls
    hub.state.polls.request(second)

    assert second.number > first.number and not hub.woken
    hub.report(db, polled=second.number + 1)  # This hub never made that request.
    assert not any(plan_release(hub.view, each, NOW).order.admitted for each in (web, api))
    hub.report(db, polled=second.number)
    assert hub.woken == {"web", "api"}
    assert all(plan_release(hub.view, each, NOW).order.admitted for each in (web, api))


def test_an_input_that_is_not_cached_is_named_and_not_fetched(hub):
    values_from = [{"kind": "ConfigMap", "name": "values", "location": "Hub"}]
    web = hub.put(HELM_RELEASE, "web", ON_EAST | {"valuesFrom": values_from})
    before = snapshot(hub.state)

    with pytest.raises(NotLoaded) as missing:
        plan_release(hub.view, web, NOW)

    assert missing.value.ref == DataRef(CONFIG_MAP, Key("apps", "values"))
    assert snapshot(hub.state) == before
    body = CONFIG_MAP.body(missing.value.ref.key, data={"values.yaml": "a: 1"})
    hub.state.data.store(missing.value.ref, body)
    assert b"YTogMQ==" in hub.plan_purely(plan_release, web, NOW).order.desired


def test_an_unsaved_edit_is_planned_without_disturbing_the_saved_release(hub):
    hub.put(HELM_RELEASE, "db", ON_EAST)
    hub.report(saved := hub.put(HELM_RELEASE, "web", ON_EAST))
    running = hub.subscribe("web", lambda: plan_release(hub.view, saved, NOW))
    before = snapshot(hub.state)

    edited = hub.unsaved(HELM_RELEASE, "web", ON_EAST | {"values": {"replicas": 3}})
    gated = hub.unsaved(HELM_RELEASE, "web", NEEDS_DB)

    assert b'"replicas":3' in plan_release(hub.view, edited, NOW).order.desired
    assert plan_release(hub.view, gated, NOW).status["waitingFor"] == "HelmRelease apps/db"
    assert snapshot(hub.state) == before and not hub.woken
    assert hub.subscribe("web", lambda: plan_release(hub.view, saved, NOW)) == running


def test_deletion_handover_and_cluster_status_are_pure_too(hub):
    db, web = hub.put(HELM_RELEASE, "db", ON_EAST), hub.put(HELM_RELEASE, "web", NEEDS_DB)
    hub.report(web)

    blocked = hub.plan_purely(plan_deletion, LiveRead(db, True, False), NOW)
    free = hub.plan_purely(plan_deletion, LiveRead(web, True, False), NOW)

    assert (blocked.order, blocked.status["waitingFor"]) == (None, str(Ref("HelmRelease", web.key)))
    assert isinstance(free.order, Uninstall)
    assert hub.plan_purely(plan_handover, web).order.handover
    cluster_status = hub.plan_purely(status_of, hub.view.cluster("east"), NOW, 0)
    assert stored_condition(cluster_status, "Connected").reason == "NotEnrolled"


async def test_reading_an_unknown_agent_stores_nothing_but_still_learns_that_it_is_offline(
    hub, clock
):
    lost = hub.put(HELM_RELEASE, "web", ON_EAST | {"cluster": "nowhere"})
    assert reason(hub.plan_purely(plan_release, lost, NOW)) == "ClusterNotFound"
    assert not hub.subscribe("web", lambda: plan_handover(hub.view, lost)).remove_finalizer

    async with background() as start:
        start(hub.state.agents.watch_silence())
        await asyncio.sleep(hub.state.agents.silence_seconds + 2)

    assert "web" in hub.woken
    assert plan_handover(hub.view, lost).remove_finalizer
