"""A set whose hub is the real planners, and whose agents and clock the test plays."""

import math
from datetime import UTC, datetime
from functools import partial

from helmspoke_core.api.kinds import (
    APPROVAL,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SECRET,
    TARGET_CLUSTER,
    Key,
)
from helmspoke_core.api.names import LAPSED, REQUESTED_AT
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.api.status import READY, Condition, Observed, SourceStatus, find
from helmspoke_core.faults import Reason
from helmspoke_core.report import Findings, Report, Workloads
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.sets.history import ledger
from helmspoke_hub.sets.history.steps import steps_between
from helmspoke_hub.sets.memory import memory_from
from helmspoke_hub.sets.plan import plan_set
from helmspoke_hub.state.data_cache import DataRef, NotLoaded
from tests.harness.hub_state import CHART, INSTALLED, WELL, FilledHub

KEY = Key("apps", "web")
MIDNIGHT = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
FAILED = Condition.of(READY, False, Reason.UPGRADE_FAILED, "it crashed")
AT_WORK = Condition.progressing("upgrading")
HELD = Condition.of(READY, False, Reason.HELD_AFTER_RESTORE, "it runs something else")


def wave(name, *clusters, **fields):
    selector = {"matchExpressions": [{"key": "name", "operator": "In", "values": [*clusters]}]}
    return {"name": name, "clusterSelector": selector, **fields}


class PlayedAgent:
    """It runs a version, which is the template's `tag` and a commit. "bad" in either fails."""

    def __init__(self):
        self.online, self.busy, self.held = True, False, False
        self.stamp = self.version = self.selector = self.revision = self.pinned = None


class PlayedFleet:
    """`on_change` is called with a cluster and its new version, when an agent begins that."""

    def __init__(self, clusters, rollout, **spec):
        self.agents = {name: PlayedAgent() for name in clusters}
        self.hub, self.memory, self.now = FilledHub(*clusters), {}, MIDNIGHT
        self.secrets, self.events, self.annotations = {}, [], {}
        self.wake_at = 0
        self.broken = set()  # Versions that used to work.
        self.commit, self.serial, self.uid = "c1", 0, "first"
        self.on_change = lambda cluster, version: None
        self.spec = {"clusterSelector": {}, "rollout": rollout, **spec}
        self.edit("v1")

    # What can be seen

    @property
    def parent(self):
        return self.hub.view.release_set(KEY)

    @property
    def status(self):
        return SetStatus.model_validate(self.parent.status)

    @property
    def ready(self):
        return find(self.status.conditions, READY)

    @property
    def versions(self):
        return {name: agent.version for name, agent in self.agents.items()}

    @property
    def tags(self):
        return [agent.version and agent.version[0] for agent in self.agents.values()]

    @property
    def story(self):
        return [(entry.action, entry.result) for entry in reversed(self.status.history)]

    def child(self, cluster):
        return self.hub.view.release(Key("apps", f"web-{cluster}"))

    # What people do

    def edit(self, tag, **template):
        self.spec["template"] = {"spec": {"chart": CHART, "values": {"tag": tag}, **template}}
        return self.save()

    def save(self, status=None):
        status = status or (self.parent.status if self.parent else None)
        metadata = {"uid": self.uid, "annotations": dict(self.annotations)}
        self.hub.put(HELM_RELEASE_SET, "web", dict(self.spec), status, **metadata)
        return self

    def token(self):
        self.serial += 1
        return f"t{self.serial}"

    def approve(self, wave, revision=None, by="approver"):
        spec = {"set": "web", "wave": wave, "revision": revision or self.status.revision, "by": by}
        self.hub.put(APPROVAL, self.token(), spec)
        return self

    def roll_back(self, to, *, now=False):
        asked = RollbackRequest(self.token(), to, now, "operator").as_annotations()
        self.annotations = {k: v for k, v in (self.annotations | asked).items() if v is not None}
        return self.save()

    def resume(self):
        return self.roll_back(None)

    def reconcile(self):
        self.annotations[REQUESTED_AT] = self.token()
        return self.save()

    # What happens

    def needs_db(self, tag, *, down=()):
        """Edit the set so that each child depends on a release of its cluster."""
        for name in self.agents:
            self.report_db(name, ready=name not in down)
        return self.edit(tag, dependsOn=[{"name": "db-${cluster.name}"}])

    def report_db(self, cluster, *, ready):
        db = self.hub.put(HELM_RELEASE, f"db-{cluster}", {"cluster": cluster, "chart": CHART})
        self.hub.report(db, ready=INSTALLED if ready else FAILED)
        return self

    def join(self, cluster):
        self.agents.setdefault(cluster, PlayedAgent())
        spec = {"access": [{"namespace": "*"}]}
        self.hub.put(TARGET_CLUSTER, cluster, spec, labels={"name": cluster})
        return self.connect(cluster)

    def disconnect(self, cluster):
        self.agents[cluster].online = False
        self.hub.state.agents[cluster].go_offline()
        return self

    def connect(self, cluster):
        agent, key = self.agents[cluster], Key("apps", f"web-{cluster}")
        agent.online = True
        self.hub.connect(cluster, stamps={key: agent.stamp} if agent.stamp else {})
        return self

    def restart(self, *, restored=False):
        """A restore makes new objects, with no status. It brings no approvals back."""
        old, self.hub = self.hub, FilledHub(*self.agents)
        self.uid = self.token() if restored else self.uid
        for kind in (HELM_RELEASE_SET, HELM_RELEASE, *(() if restored else [APPROVAL])):
            for each in old.view.all(kind):
                if restored:
                    meta = {"labels": each.meta.labels, "annotations": each.meta.annotations}
                    self.hub.put(kind, each.key.name, each.spec.as_set(), uid=self.uid, **meta)
                else:
                    self.hub.state.objects.update(None, each)
        self.memory, self.wake_at = memory_from(self.status), 0
        for name, agent in self.agents.items():
            self.connect(name) if agent.online else self.disconnect(name)
        return self

    def run(self, rounds=12):
        """The set is planned only when its controller would be woken."""
        for _ in range(rounds):
            if (plan_set, KEY) in self.hub.woken or self.now >= self.wake_at:
                self.reconcile_set()
            for name in self.agents:
                self.work(name)
        return self

    def wait(self, seconds):
        self.now += seconds
        return self.run()

    def decide(self, plan, subject, *arguments):
        decision = partial(plan, self.hub.view, subject, *arguments, self.now)
        while True:
            try:
                return self.hub.subscribe((plan, subject.key), decision)
            except NotLoaded as missing:
                self.hub.state.data.store(missing.ref, self.secrets.get(missing.ref))

    def reconcile_set(self):
        """Does what the controller does with a decision."""
        decision = self.decide(plan_set, self.parent, self.memory)
        self.memory, self.wake_at = decision.memory, decision.wake_at or math.inf
        self.hub.state.sets.publish(KEY, decision.facts)
        if decision.unsaved:
            self.store(secret.body_for(KEY, decision.unsaved))
            return self.reconcile_set()
        for each in decision.spent.to_label:
            self.hub.put(APPROVAL, each.key.name, each.spec.as_set(), labels={LAPSED: "true"})
        for each in decision.spent.to_delete:
            self.hub.state.objects.update(each, None)
        if decision.status != self.parent.status:
            self.events += steps_between(self.parent.status, decision.status)
            self.save(decision.status)
            self.store(ledger.body_for(KEY, decision.ledger))
        for update in decision.updates:
            write, status = update.write, update.child and update.child.status
            metadata = {"labels": write.labels, "annotations": write.annotations, "uid": self.uid}
            self.hub.put(HELM_RELEASE, write.key.name, write.spec, status, **metadata)
        kept = {secret.secret_key("apps", name) for name in decision.revisions_in_use}
        for ref, body in list(self.secrets.items()):
            if body["type"] == secret.TYPE and ref.key not in kept and not decision.updates:
                self.lose(ref)
        return decision

    def store(self, body):
        ref = DataRef(SECRET, Key.of(body))
        self.secrets[ref] = body
        self.hub.state.data.store(ref, body)

    def lose(self, ref):
        del self.secrets[ref]
        self.hub.state.data.store(ref, None)

    def work(self, cluster):
        """The agent finishes what it was doing, or takes its order. Then it reports."""
        agent, child = self.agents[cluster], self.child(cluster)
        if child is None:
            return
        if agent.online:
            agent.busy = False
            if order := self.decide(plan_release, child).order:
                self.take(cluster, order)
            self.report(cluster)
        status = self.decide(plan_release, child).status
        if status not in (None, child.status):
            meta = {"labels": child.meta.labels, "annotations": child.meta.annotations}
            self.hub.put(
                HELM_RELEASE, child.key.name, child.spec.as_set(), status, uid=self.uid, **meta
            )

    def take(self, cluster, order):
        agent, spec, known = self.agents[cluster], self.child(cluster).spec, self.hub.state.agents
        known[cluster].sending(known[cluster].session, order)
        old, new = agent.stamp, order.stamp
        agent.stamp = new
        if not order.desired:
            return
        version = (spec.values["tag"], spec.pins[0].revision if spec.pins else self.commit)
        if old and (old.uid != new.uid or (agent.held and old[:2] == new[:2])):
            agent.held = version != agent.version
            return
        agent.held, agent.revision = False, spec.set_revision
        revision = secret.load(self.hub.view, "apps", spec.set_revision)
        (pin,) = revision.contents.pins.values()
        agent.selector, agent.pinned = pin.selector, bool(spec.pins)
        if version != agent.version:
            agent.version, agent.busy = version, True
            self.on_change(cluster, version)

    def report(self, cluster):
        agent, child = self.agents[cluster], self.child(cluster)
        if agent.stamp is None:
            return
        source = SourceStatus(
            kind="GitRepository",
            name="charts",
            namespace="apps",
            selector=agent.selector,
            revision=agent.version[1],
            newest=self.commit if self.commit != agent.version[1] else None,
            pinned=agent.pinned or None,
        )
        is_bad = agent.version in self.broken or any("bad" in part for part in agent.version)
        ready = HELD if agent.held else AT_WORK if agent.busy else FAILED if is_bad else INSTALLED
        observed = Observed(
            sources=(source,), last_handled_reconcile_at=child.meta.annotations.get(REQUESTED_AT)
        )
        findings = Findings(
            conditions=(ready, WELL), observed=observed, workloads=Workloads(current=True)
        )
        self.hub.state.agents[cluster].received(Report(child.key, agent.stamp, findings))
