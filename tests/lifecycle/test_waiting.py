"""Actions that wait: their status, their cancellation, and their limits."""

import os
import signal

import pytest
import urllib3

from tests.harness import eventually
from tests.lifecycle.support import (
    HELM_WAITS,
    REMEDIATE_AT_ONCE,
    is_stuck,
    let_pods_succeed,
    releases_with_helm,
    with_hooks,
)

HANG = {"workload": "hang"}


@pytest.mark.concurrent
def test_a_fix_cancels_the_wait_on_a_broken_spec_and_is_no_failure(fleet):
    spec = {"timeout": "30m", "install": REMEDIATE_AT_ONCE, "upgrade": REMEDIATE_AT_ONCE}
    new = fleet.release("new", values=HANG, **spec)
    old = fleet.release("old", waitStrategy={"name": "legacy"}, **spec).ready().patch(values=HANG)
    fleet.east.config_map("site", {"values.yaml": "workload: hang"})
    local = fleet.release("local", valuesFrom=[{"kind": "ConfigMap", "name": "site"}], **spec)
    tests = fleet.chart(with_hooks(check="test"))
    tested = fleet.release("tested", chart=tests, values={"check": "hang"}, test={"enable": True})
    is_stuck(tested, on="hook Pod").patch(values=None).ready()
    for release in (new, old, local):
        why = f"Deployment {release.name} (0 of 1 replicas are ready; pod {release.name}-"
        release.wait("Progressing", f"waiting for {why}")

    new.patch(values=None)
    old.patch(values=None)
    fleet.east.config_map("site", {"values.yaml": ""})

    assert new.ready().statuses() == local.ready().statuses() == ["failed", "deployed"]
    assert old.ready().statuses() == ["superseded", "failed", "deployed"]


@pytest.mark.concurrent
@pytest.mark.parametrize("strategy", ["poller", "legacy"])
def test_a_running_hook_is_cut_short_only_by_force(fleet, strategy):
    chart = fleet.chart(with_hooks(migrate="pre-install"))
    spec = {"chart": chart, "values": {"migrate": "hang"}, "waitStrategy": {"name": strategy}}
    patient, forced = fleet.release("patient", **spec), fleet.release("forced", **spec)
    for release in (patient, forced):
        is_stuck(release, on="hook Pod").patch(values=None)

    assert forced.annotate(forceAt="now").ready().statuses() == ["failed", "deployed"]

    first, *_ = let_pods_succeed(patient).ready().revisions()
    assert first["hooks"][0]["last_run"]["phase"] == "Succeeded"


@pytest.mark.concurrent
def test_a_suspension_lets_the_running_action_finish_and_blocks_the_next(fleet):
    web = is_stuck(fleet.release("web", values=HANG))

    web.patch(suspend=True, values={"v": 2})
    let_pods_succeed(web.wait("Progressing"))

    assert web.wait("Suspended").statuses() == ["deployed"]
    assert web.patch(suspend=False).ready().echoed() == HANG | {"v": 2}


def test_ten_stuck_releases_do_not_block_an_eleventh(fleet):
    stuck = [fleet.release(f"stuck-{number}", values=HANG) for number in range(10)]
    for release in stuck:
        is_stuck(release)

    fleet.release("eleventh").ready()

    assert all(release.statuses() == ["pending-install"] for release in stuck)
    assert not releases_with_helm(fleet)


def test_processes_are_bounded_and_get_a_grace_period_after_sigterm(fleet):
    processes, spec = fleet.sandbox.processes, {"values": HANG, **HELM_WAITS}
    with fleet.restarted("agent-east", "--concurrency=1", "--max-waiting=1", "--grace-period=10m"):
        waiting = is_stuck(fleet.release("waiting", **spec))
        busy = is_stuck(fleet.release("busy", **spec))
        queued = fleet.release("queued", **spec).wait("Progressing", "Running Helm install")

        os.kill(processes.pid("agent-east"), signal.SIGTERM)
        probe = f"{processes.get('agent-east').url}/readyz"
        eventually(lambda: urllib3.request("GET", probe, retries=False).status == 503)
        let_pods_succeed(waiting)
        let_pods_succeed(busy)
        eventually(lambda: processes.pid("agent-east") is None)

        assert waiting.statuses() == busy.statuses() == ["deployed"]
        assert queued.revisions() == []

        fleet.sandbox.start("agent-east", ["--grace-period=1ms"])
        is_stuck(queued)
        fleet.sandbox.stop("agent-east")
        assert queued.statuses() == ["failed"]
