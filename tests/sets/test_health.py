"""Rollouts that obey the health of real workloads."""

import pytest

HEALTHY = {"values": {"workload": "ready", "v": 1}}


@pytest.mark.concurrent
def test_a_canary_that_crashes_during_its_soak_stops_the_rollout(fleet, sets):
    sets.join("east", ring="canary")
    sets.join("west")
    web, api = (sets.create(name, HEALTHY, rollout=sets.canary()) for name in ("web", "api"))
    for each in (web, api):
        each.ready(ready=2, healthy=2).patch(rollout=sets.canary(soak="1h")).ready()
    east, west, good = web.child("east"), web.child("west"), web.status["revision"]
    for each in (web, api):
        each.edit(values={"v": 2})
    for each in (web, api):
        each.wait("Soaking", updated=1, healthy=2)

    # One canary goes into a crash loop. The other is ready again after each crash.
    fleet.east.set_outcome("web", "fail")
    fleet.east.restart_containers("api")
    fleet.east.restart_containers("api")

    api.wait("RolloutFailed", "east: Degraded", "pod api-", "keeps restarting", updated=1)
    (pod,) = (each["metadata"]["name"] for each in fleet.east.list("Pod", "release=web"))
    stopped = {"wave": "canary", "updated": 1, "degraded": 1, "lastGoodRevision": good}
    web.wait("RolloutFailed", "east: Degraded", pod, **stopped)
    east.ready().wait_condition("Healthy", "False", "Degraded", [pod])
    east.until(lambda: any(event["reason"] == "Degraded" for event in east.events()))

    # With the soak's time up, only the crash keeps the revision from west.
    web.patch(rollout=sets.canary(soak="1ms")).wait("RolloutFailed", pod, **stopped)
    assert west.reconcile().ready().statuses() == ["deployed"]

    fleet.east.set_outcome("web", "ready")
    web.ready(updated=2, healthy=2, degraded=0)
    assert west.echoed()["v"] == 2


@pytest.mark.concurrent
def test_a_canary_that_crashes_during_the_wait_has_its_pod_named(fleet, sets):
    sets.join("east", ring="canary")
    web = sets.create("web", {"values": {"workload": "fail"}}, rollout=sets.canary())
    web.until(lambda: web.children() and web.child("east").get()["spec"].get("pins"))
    web.until(lambda: fleet.east.list("Pod", "release=web"))

    (pod,) = fleet.east.list("Pod", "release=web")
    web.child("east").wait("Progressing", pod["metadata"]["name"], "CrashLoopBackOff")
    why = fleet.helmspoke("why", "set/web", "-n", fleet.namespace, check=False)
    assert pod["metadata"]["name"] in why.stdout, why.stdout
