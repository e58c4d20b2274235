"""The hub's packed statuses and reports."""

import dataclasses
import gc
import tracemalloc
from functools import partial

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.api.status import Snapshot
from helmspoke_core.digests import digest
from helmspoke_hub import metrics
from helmspoke_hub.alerts.findings import is_quiet
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.state import packed, tracker
from helmspoke_hub.state.packed import outline_of
from tests.harness.hub_state import CHART, NOW, WELL, FilledHub

SPEC = {"cluster": "east", "chart": CHART}


def condition(type_, status, reason):
    return {"type": type_, "status": status, "reason": reason, "observedGeneration": 1}


READY = {"observedGeneration": 1, "conditions": [condition("Ready", "True", "InstallSucceeded")]}
STATUSES = [
    {},
    READY,
    READY | {"observedGeneration": 0},
    READY | {"rollback": {"at": "2030-01-01T00:00:00Z", "by": "zoë \U0001f680"}},
    READY | {"failing": {"attempt": 2}},
    READY | {"conditions": [*READY["conditions"], condition("Healthy", "False", "Degraded")]},
    {
        "observedGeneration": 1,
        "waitingFor": "HelmRelease apps/db",
        "conditions": [
            condition("Ready", "False", "DependencyNotReady") | {"message": "Waiting"},
            {"type": "Drifted", "status": "True", "reason": "DriftDetected"},
        ],
    },
]


@pytest.mark.parametrize("status", STATUSES)
def test_a_packed_release_tells_its_readers_what_a_plain_one_does(status):
    hub = FilledHub("east")
    plain = hub.unsaved(HELM_RELEASE, "web", SPEC, status)
    release = hub.put(HELM_RELEASE, "web", SPEC, status)

    assert release.status == status
    assert dataclasses.replace(release, parsed="bad").status == status
    assert is_quiet(outline_of(release)) == is_quiet(status)
    summary = metrics._Summariser(hub.view).summary
    summary(hub.put(HELM_RELEASE, "alike", SPEC | {"cluster": "west", "suspend": True}, status))
    assert summary(release) == summary(plain)


def test_releases_share_a_chart_only_if_its_author_wrote_it_alike():
    hub = FilledHub("east")
    with_default = {"spec": CHART["spec"] | {"version": "*"}}
    charts = {"one": CHART, "two": CHART, "three": with_default}

    specs = [hub.put(HELM_RELEASE, name, SPEC | {"chart": c}).spec for name, c in charts.items()]

    assert specs[0].chart is specs[1].chart
    assert [spec.as_set()["chart"] for spec in specs] == list(charts.values())


def test_a_finalizer_recomputes_no_assignment_but_an_annotation_does():
    hub = FilledHub("east")
    web = hub.put(HELM_RELEASE, "web", SPEC)
    hub.subscribe("reader", lambda: hub.view.release(web.key))

    hub.put(HELM_RELEASE, "web", SPEC, finalizers=["ours"])
    assert not hub.woken
    hub.put(HELM_RELEASE, "web", SPEC, finalizers=[], annotations={"a": "b"})
    assert hub.woken == {"reader"}


def history(name):
    same = {"namespace": "apps", "status": "deployed", "chart_name": "web", "chart_version": "1.0"}
    return tuple(
        Snapshot(name=name, version=n, config_digest=digest([name, n]), **same) for n in range(10)
    )


def test_a_release_at_rest_keeps_no_unpacked_status_or_report(monkeypatch):
    """With ten revisions, those two would take over 30 KB."""
    monkeypatch.setattr(tracker, "_TRANSIENT_VALUES", 1)
    hub = FilledHub("east")

    def settle(name):
        release = hub.put(HELM_RELEASE, name, SPEC)
        hub.report(release, WELL, history=history(name))
        release = hub.put(HELM_RELEASE, name, SPEC, plan_release(hub.view, release, NOW).status)
        decision = hub.subscribe(name, partial(plan_release, hub.view, release, NOW))
        assert decision.status == release.status
        assert len(release.status["history"]) == 10

    settle("first")
    tracemalloc.start()
    try:
        for number in range(100):
            settle(f"app-{number}")
        packed._status_in.cache_clear()
        packed._findings_in.cache_clear()
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert kept / 100 < 16_000
