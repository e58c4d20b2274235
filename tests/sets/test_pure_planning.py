"""Planning a set changes nothing: it returns what to remember, request and write."""

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, SECRET, Key
from helmspoke_core.api.status import READY, Condition, SourceStatus
from helmspoke_core.faults import Reason
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.sets.deletion import plan_set_deletion
from helmspoke_hub.sets.memory import Rejection, failure
from helmspoke_hub.sets.plan import plan_set
from helmspoke_hub.state.data_cache import DataRef, NotLoaded
from tests.harness.hub_state import CHART, NOW, FilledHub, snapshot

KEY = Key("apps", "web")
FAILED = Condition.of(READY, False, Reason.UPGRADE_FAILED, "no")
RETRYING = Condition.progressing("trying again")
CANARY = {"name": "canary", "clusterSelector": {"matchLabels": {"name": "east"}}}


class Rollout:
    """A set on two clusters. The test applies its decisions, and each is checked for purity."""

    def __init__(self, hub=None):
        self.hub, self.memory = hub or FilledHub("east", "west"), {}
        self.db = self.hub.put(HELM_RELEASE, "db", {"cluster": "east", "chart": CHART})
        self.hub.report(self.db)
        template = {"spec": {"chart": CHART, "dependsOn": [{"name": "db"}]}}
        self.spec = {"clusterSelector": {}, "template": template, "rollout": {"waves": [CANARY]}}
        self.parent = self.hub.put(HELM_RELEASE_SET, "web", self.spec)

    def plan(self, now=NOW):
        before = snapshot(self.hub.state)
        try:
            return self.hub.plan_purely(plan_set, self.parent, self.memory, now)
        except NotLoaded as missing:  # The Secret of a new set revision, which doesn't exist yet.
            assert snapshot(self.hub.state) == before
            self.hub.state.data.store(missing.ref, None)
            return self.plan(now)

    def apply(self):
        decision, state = self.plan(), self.hub.state
        self.memory = decision.memory
        state.polls.request(decision.polls)
        state.sets.publish(KEY, decision.facts)
        if decision.unsaved:
            ref = DataRef(SECRET, secret.secret_key("apps", decision.unsaved.id))
            state.data.store(ref, secret.body_for(KEY, decision.unsaved))
            return self.apply()
        self.parent = self.hub.put(HELM_RELEASE_SET, "web", self.spec, decision.status)
        for write in (update.write for update in decision.updates):
            metadata = {"labels": write.labels, "annotations": write.annotations}
            self.hub.put(HELM_RELEASE, write.key.name, write.spec, **metadata)
        return decision

    def child(self, cluster):
        return self.hub.view.release(Key("apps", f"web-{cluster}"))

    def report(self, cluster, *conditions, newest=None, **findings):
        """The agent runs commit 1 of the chart's source."""
        revision = secret.load(self.hub.view, "apps", self.child(cluster).spec.set_revision)
        (pin,) = revision.contents.pins.values()
        names = {"kind": "GitRepository", "name": "charts", "namespace": "apps"}
        source = SourceStatus(
            **names, selector=pin.selector, revision="1", newest=newest, pinned=True
        )
        self.hub.report(self.child(cluster), *conditions, sources=(source,), **findings)

    def finish(self):
        for _ in range(6):
            decision = self.apply()
            for cluster in filter(self.child, ("east", "west")):
                self.report(cluster)
        assert decision.facts.ready and not decision.updates
        return decision


@pytest.fixture
def rollout():
    return Rollout()


def test_every_step_of_a_rollout_is_planned_purely(rollout):
    assert rollout.plan().unsaved
    assert [update.cluster for update in rollout.apply().updates] == ["east"]

    done = rollout.finish()

    assert (done.status["ready"], done.status["lastGoodRevision"]) == (2, done.status["revision"])
    assert len(rollout.hub.plan_purely(plan_set_deletion, rollout.parent).children) == 2


def test_a_failure_is_remembered_only_if_the_caller_keeps_the_memory(rollout):
    rollout.apply()
    rollout.hub.report(rollout.child("east"), ready=FAILED)
    failed = rollout.plan()
    rollout.hub.report(rollout.child("east"), ready=RETRYING)

    assert failed.memory["east"].failure.reason == "UpgradeFailed"
    assert rollout.plan().status["failed"] == 0
    rollout.memory = failed.memory
    assert rollout.plan().status["failed"] == 1


def test_a_refused_write_is_planned_again_when_its_time_comes(rollout):
    rollout.apply()
    rollout.hub.state.objects.update(rollout.child("east"), None)
    (update,) = rollout.plan().updates
    refusal = Rejection(
        update.write, failure("east", "AccessDenied", ""), update.retry_key, NOW + 60
    )
    rollout.memory |= {"east": rollout.memory["east"]._replace(rejection=refusal)}

    early, late = rollout.plan(NOW + 59), rollout.plan(NOW + 60)

    assert (early.updates, early.memory["east"].rejection) == ([], refusal)
    assert (late.updates, late.memory["east"].rejection) == ([update], None)


def test_a_newer_commit_returns_poll_requests_and_makes_none(rollout):
    old = rollout.finish().status["revision"]
    rollout.report("east", newest="2")

    waiting = rollout.plan()

    assert waiting.polls.releases == (rollout.db.key,)
    assert (waiting.status["revision"], waiting.status["waitingFor"]) == (
        old,
        "HelmRelease apps/db",
    )
    assert rollout.hub.view.polls.last_request(rollout.db.key) == 0
    rollout.apply()
    rollout.hub.report(rollout.db, polled=rollout.hub.view.polls.last_request(rollout.db.key))
    assert rollout.apply().status["sources"][0]["revision"] == "2"


def test_an_unsaved_edit_is_planned_without_disturbing_the_saved_set(rollout):
    hub, done = rollout.hub, rollout.finish()
    hub.subscribe("set", lambda: plan_set(hub.view, rollout.parent, rollout.memory, NOW))
    only_east = rollout.spec | {"clusterSelector": CANARY["clusterSelector"]}
    edited = hub.unsaved(HELM_RELEASE_SET, "web", only_east, done.status)
    before = snapshot(hub.state)

    preview = plan_set(hub.view, edited, rollout.memory, NOW)

    assert preview.status["orphans"] == ["west"]
    assert snapshot(hub.state) == before and "set" not in hub.woken


def test_a_release_that_was_refused_by_outdated_facts_is_woken_when_they_are_confirmed(rollout):
    hub, facts = rollout.hub, rollout.finish().facts
    needs_set = {"dependsOn": [{"kind": "HelmReleaseSet", "name": "web"}]}
    smoke = hub.put(HELM_RELEASE, "smoke", {"cluster": "east", "chart": CHART} | needs_set)
    hub.state.sets.mark_outdated(KEY)

    assert hub.plan_purely(plan_release, smoke, NOW).order is None
    hub.subscribe("smoke", lambda: plan_release(hub.view, smoke, NOW))
    hub.state.sets.publish(KEY, facts)

    assert "smoke" in hub.woken
    assert hub.plan_purely(plan_release, smoke, NOW).order.desired
