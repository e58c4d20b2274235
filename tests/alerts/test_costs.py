"""What Alerts cost the hub: nothing without one, and no long pause in a large failure."""

import asyncio
from collections import Counter

import pytest

from helmspoke_core.api.kinds import ALERT, HELM_RELEASE_SET, Key
from helmspoke_hub.alerts import controller, endings, findings, objects
from tests.alerts.simulation import AT_WORK, HEALTHY, READY

TEAM = Key("apps", "team")
CLUSTERS = [f"edge{n}" for n in range(150)]


def calls_by_turn(monkeypatch, module, name):
    """Counts a function's calls, for each stretch in which the event loop runs nothing else."""
    turns, function, turn = Counter(), getattr(module, name), [0]

    def counted(*args):
        if not turns[turn[0]]:
            asyncio.get_running_loop().call_soon(lambda: turn.insert(0, len(turns)))
        turns[turn[0]] += 1
        return function(*args)

    monkeypatch.setattr(module, name, counted)
    return turns


@pytest.fixture
def children(hub):
    """The Ready children of the set `web`."""
    hub.release_set("web", AT_WORK)
    for cluster in CLUSTERS:
        hub.cluster(cluster)
    return [hub.child("web", cluster) for cluster in CLUSTERS]


async def test_a_large_recovery_is_judged_in_slices_and_once_for_all_alerts(
    hub, children, monkeypatch
):
    for name in ("team", "pager"):
        hub.alert(name)
    for child in children:
        hub.fail(child)
    await hub.after(60)
    judged = calls_by_turn(monkeypatch, endings, "_ending")

    for child in children:
        hub.release(child, READY)
    for ready in range(3):
        await hub.after(1, "nobody")
        hub.release_set("web", AT_WORK, ready=ready)

    assert await hub.titles(60) == [
        "Resolved: HelmReleaseSet apps/web has recovered on 150 clusters"
    ]
    assert (max(judged.values()), judged.total()) == (50, 150)


@pytest.mark.parametrize("reason", ["RolloutFailed", "DependencyNotReady"])
async def test_a_sets_blocker_is_found_without_parsing_all_its_children(
    hub, children, monkeypatch, reason
):
    parsed = calls_by_turn(monkeypatch, objects, "_hub_object")
    hub.alert()
    failure = {"cluster": CLUSTERS[-1], "reason": "UpgradeFailed", "revision": "a" * 20}
    failures = {"failures": [failure]} if reason == "RolloutFailed" else {}
    hub.release_set("web", ("Ready", "False", reason), **failures)
    hub.fail(children[-1])
    hub.wait_for("shop", "web", HELM_RELEASE_SET)

    [told] = await hub.after(60)

    assert told.holds_up == ("the rollout of HelmReleaseSet apps/web", "HelmRelease apps/shop")
    assert parsed.total() < 10


async def test_without_an_alert_nothing_is_computed_or_kept(hub, monkeypatch):
    hub.alert()
    hub.fail("web")
    await hub.after(60)
    hub.delete(ALERT, "team")
    await hub.after(1)
    monkeypatch.setattr(findings, "is_quiet", lambda _: pytest.fail("a status was looked at"))

    hub.fail("db")
    await hub.after(60)

    assert (hub.state.tracker.size, hub.journals.secrets) == (0, {})


async def test_only_the_alerts_of_a_troubled_namespace_decide_again(hub, monkeypatch):
    for name in ("team", "other/theirs"):
        hub.alert(name)
    await hub.after(60)
    decided, plan = [], controller.plan_alert
    monkeypatch.setattr(controller, "plan_alert", lambda *a: decided.append(a[2].key) or plan(*a))

    for conditions in ([AT_WORK], [READY, HEALTHY]):
        hub.release("web", *conditions)
        await hub.after(5)
    assert decided == []

    hub.fail("web")
    await hub.after(3600)
    assert set(decided) == {TEAM} and len(decided) <= 3
