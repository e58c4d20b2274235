"""The hub's decisions about a graph of releases, with the test in the part of the agents.

As in the hub, a release is planned again only if the tracker or its own timer has woken it.
"""

import base64
import json
from dataclasses import dataclass, field

from helmspoke_core.api.kinds import CONFIG_MAP, HELM_RELEASE, Key
from helmspoke_core.api.names import PRODUCER
from helmspoke_core.api.status import Condition, Observed, SourceStatus, current_condition
from helmspoke_core.assignment import Assign, Stamp
from helmspoke_core.kube.data import data_fields, encode
from helmspoke_core.report import Findings, Report
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.state.data_cache import DataRef, NotLoaded
from tests.harness.hub_state import CHART, INSTALLED, NOW, FilledHub

AT_WORK = Condition.progressing("Running Helm")


def reads(*producers):
    entries = ({"kind": "HelmRelease", "name": name, "output": name} for name in producers)
    return {"valuesFrom": [e | {"valuesKey": "value", "targetPath": e["name"]} for e in entries]}


def needs(*names):
    return {"dependsOn": [{"name": name} for name in names]}


def produces(name):
    return {"produces": [{"kind": "ConfigMap", "name": name}]}


@dataclass
class Played:
    """What an agent knows of one release. The revisions of its source are numbers."""

    stamp: Stamp = field(default_factory=Stamp)
    inputs: tuple[str, ...] = ()
    ready: Condition = AT_WORK
    output: str = "first"
    revision: int = 0
    newest: int = 0
    look: int = 0
    looked: int = 0


class PlayedFleet:
    """Releases by name. Each has the cluster `east`, unless its spec names `west`."""

    def __init__(self, specs):
        self.specs = {name: {"cluster": "east", "chart": CHART} | s for name, s in specs.items()}
        self.played = {name: Played() for name in specs}
        self.now, self._copies, self._generations = NOW, {}, dict.fromkeys(specs, 1)
        self._statuses = {}
        self.shown_ready = {}
        """The last generation of each release that status has shown as Ready."""
        self.restart_hub()

    def restart_hub(self):
        self.hub, self._timers = FilledHub("east", "west"), {}
        for ref, body in self._copies.items():
            self.hub.state.data.store(ref, body)
        for name in self.specs:
            self._put(name)
        for cluster in ("east", "west"):
            self.reconnect(cluster)

    def reconnect(self, cluster):
        names = [name for name in self.on(cluster) if self.played[name].stamp.desired]
        self.hub.connect(cluster, stamps={Key("apps", n): self.played[n].stamp for n in names})
        for name in names:
            self.report(name)

    def on(self, cluster):
        return [name for name, spec in self.specs.items() if spec["cluster"] == cluster]

    def edit(self, name, **fields):
        self.specs[name] |= fields
        self._generations[name] += 1
        self._put(name)

    def release(self, name):
        return self.hub.view.release(Key("apps", name))

    def copy_of(self, name):
        return self._copies[DataRef(CONFIG_MAP, Key("apps", name))]["data"]["value"]

    def due(self):
        timed = (name for name, at in self._timers.items() if at <= self.now)
        return sorted(self.hub.woken.union(timed) & self.specs.keys())

    def plan(self, name):
        """Reconcile a release as its controller does. Returns the order for its agent, if any."""
        state, release = self.hub.state, self.release(name)
        self._timers.pop(name, None)
        try:
            decision = self.hub.subscribe(
                name, lambda: plan_release(self.hub.view, release, self.now)
            )
        except NotLoaded as missing:
            state.data.store(missing.ref, self._copies.get(missing.ref))
            return None
        if decision.polls:
            state.polls.request(decision.polls)
        if state.output_paces.put(release.key, decision.output_pace):
            return None
        for copy in (to_write := [copy for copy in decision.copies if copy.needs_write]):
            self._write(copy)
        if decision.status not in (None, release.status) and not to_write:
            self._put(name, decision.status)
        if decision.wake_in is not None:
            self._timers[name] = self.now + decision.wake_in
        return decision.order

    def deliver(self, name, order: Assign):
        """Returns whether the order starts a deployment."""
        played, agent = self.played[name], self.hub.state.agents[self.specs[name]["cluster"]]
        revision = int(order.admitted.get("source", played.revision))
        played.look = order.look or played.look
        if (order.stamp, revision) == (played.stamp, played.revision):
            return False
        agent.sending(agent.session, order)
        played.stamp, played.revision, played.ready = order.stamp, revision, AT_WORK
        if order.desired:
            inputs = json.loads(order.desired)["inputs"].values()
            played.inputs = tuple(base64.b64decode(each["content"]).decode() for each in inputs)
        self.report(name)
        return True

    def report(self, name, **changes):
        played, key = self.played[name], Key("apps", name)
        vars(played).update(changes)
        newest = str(played.newest) if played.newest != played.revision else None
        names = {"kind": "GitRepository", "name": "charts", "namespace": "apps"}
        source = SourceStatus(
            **names, selector="source", revision=str(played.revision), newest=newest
        )
        findings = Findings(
            conditions=(played.ready,),
            observed=Observed(sources=(source,)),
            outputs={name: encode({"value": played.output.encode()})},
            looked=played.looked,
        )
        agent = self.hub.state.agents[self.specs[name]["cluster"]]
        agent.received(Report(key, played.stamp, findings))

    def run_hub(self):
        """Plan and deliver until nothing is due. Returns the releases that began to deploy."""
        began = []
        while due := self.due():
            began += [n for n in due if (order := self.plan(n)) and self.deliver(n, order)]
        return began

    def install(self):
        while began := self.run_hub():
            for name in began:
                self.report(name, ready=INSTALLED)
        return self

    def _put(self, name, status=None):
        status = self._statuses[name] = status or self._statuses.get(name)
        generation = self._generations[name]
        self.hub.put(HELM_RELEASE, name, self.specs[name], status, generation=generation)
        if ready := current_condition(status or {}, generation):
            self.shown_ready[name] = generation if ready.holds else self.shown_ready.get(name)
        self.hub.woken.add(name)

    def _write(self, copy):
        metadata = {"annotations": {PRODUCER: copy.producer.name}, "resourceVersion": "1"}
        body = CONFIG_MAP.body(copy.ref.key, metadata, **data_fields(CONFIG_MAP, copy.wanted))
        self._copies[copy.ref] = body
        self.hub.state.data.store(copy.ref, body)
