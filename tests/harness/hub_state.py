"""A hub's in-memory state that a test fills by hand, to call the hub's decisions with no cluster.

It has no client for the API server, so a decision that tried any I/O would fail.
"""

import dataclasses
import itertools
from collections import deque

from helmspoke_core.api.kinds import (
    GIT_REPOSITORY,
    HELM_RELEASE,
    TARGET_CLUSTER,
    Key,
)
from helmspoke_core.api.status import HEALTHY, READY, Condition, Observed
from helmspoke_core.assignment import Assign
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_core.pki import Identity
from helmspoke_core.report import Findings, Report
from helmspoke_core.wire import SILENCE_SECONDS
from helmspoke_hub.assignment.build import assignment_of
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.agents import AgentInfo, AgentSession
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.objects import SPEC_MODELS
from helmspoke_hub.state.packed import pack_release
from helmspoke_hub.state.tracker import Subscriber, Topic

NOW = 1_900_000_000.0
CHART = {"spec": {"chart": "./web", "sourceRef": {"kind": "GitRepository", "name": "charts"}}}
INSTALLED = Condition.of(READY, True, Reason.INSTALL_SUCCEEDED, "")
WELL = Condition.of(HEALTHY, True, Reason.WORKLOADS_READY, "Every object is current")
CRASHING = Condition.of(HEALTHY, False, Reason.DEGRADED, "Pod web-1: CrashLoopBackOff")

_TEST = Subscriber[str]("test")


class FilledHub:
    """A `HubState` with the source of `CHART`, and a connected agent for each named cluster."""

    def __init__(self, *clusters):
        self.state = HubState(None, HubSettings(address="hub:1", enroll_address="hub:2"), b"key")
        self.view = self.state.view
        self.woken = set()
        self._versions = itertools.count(1)
        self.put(GIT_REPOSITORY, "charts", {"url": "https://git.example.com/charts"})
        for name in clusters:
            self.put(TARGET_CLUSTER, name, {"access": [{"namespace": "*"}]}, labels={"name": name})
            self.connect(name)

    def connect(self, cluster, capabilities=frozenset(Capability), stamps=()):
        """Record the handshake of a cluster's agent."""
        session = AgentSession(Identity(cluster, "uid", "enrolment"), "instance", SILENCE_SECONDS)
        info = AgentInfo("1", "", "", "", frozenset(capabilities))
        self.state.agents[cluster].open(session, info, dict(stamps))

    def unsaved(self, kind, name, spec, status=None, **metadata):
        """A new object of the namespace `apps`, or its next version. It is not stored."""
        version = str(next(self._versions))
        old = self.view.get(kind.name, Key("" if kind == TARGET_CLUSTER else "apps", name))
        generation = old.meta.generation + (old.spec.as_set() != spec) if old else 1
        metadata = {"uid": name, "generation": generation, "resourceVersion": version, **metadata}
        body = kind.body(Key("apps", name), metadata, spec=spec, status=status)
        resource = parse_resource(kind, SPEC_MODELS[kind], body)
        assert not isinstance(resource.parsed, str), resource.parsed
        return resource

    def put(self, kind, name, spec, status=None, **metadata):
        """Store an object, as a watch does."""
        resource = self.unsaved(kind, name, spec, status, **metadata)
        if kind == HELM_RELEASE:
            resource = pack_release(kind, resource.meta, resource.parsed, resource.status)
        self.state.objects.update(self.view.get(kind.name, resource.key), resource)
        return resource

    def report(
        self, release, *others, ready=INSTALLED, workloads=None, polled=0, outputs=(), **observed
    ):
        """Record that the release's agent was sent its assignment, and has reported on it.

        `others` are conditions, and `observed` are fields of `Observed`.
        """
        agent, stamp = (
            self.state.agents[release.spec.cluster],
            assignment_of(self.view, release).stamp,
        )
        agent.sending(agent.session, Assign(release.key, stamp, b"", b""))
        findings = Findings(
            conditions=(ready, *others),
            observed=Observed(**observed),
            workloads=workloads,
            looked=polled,
            outputs=dict(outputs),
        )
        agent.received(Report(release.key, stamp, findings))

    def subscribe(self, name, decision):
        """Run a decision as a controller does. A change to what it read adds `name` to `woken`."""
        self.woken.discard(name)
        return self.state.tracker.subscribe(_TEST, name, decision, lambda: self.woken.add(name))

    def plan_purely(self, decision, *arguments):
        """Return `decision(view, *arguments)`, having checked that it is a pure function."""
        before = snapshot([self.state, arguments])
        result = decision(self.view, *arguments)
        assert decision(self.view, *arguments) == result
        assert snapshot([self.state, arguments]) == before, "it stored, requested or subscribed"

        # As a subscriber it decides the same, cached or not. Only the tracker changes, which may
        # drop the ConfigMaps and Secrets that nothing reads any more.
        tracked = (self.state.tracker, self.state.data)
        before = snapshot([self.state, arguments], *tracked)
        for _ in range(2):
            assert self.subscribe("purity", lambda: decision(self.view, *arguments)) == result
        assert snapshot([self.state, arguments], *tracked) == before
        return result


def snapshot(root, *skipped):
    """A deep copy of all the data that `root` reaches, in a form that `==` can compare."""
    seen = {id(each) for each in skipped}

    def copy(value):
        if value is None or isinstance(value, str | bytes | int | float | Topic) or callable(value):
            return value
        if isinstance(value, dict):
            return {key: copy(item) for key, item in value.items()}
        if isinstance(value, set | frozenset):
            return frozenset(value)
        if isinstance(value, list | tuple | deque):
            return [copy(item) for item in value]
        if id(value) in seen:
            return id(value)
        seen.add(id(value))
        if dataclasses.is_dataclass(value):
            return {f.name: copy(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return copy(vars(value)) if hasattr(value, "__dict__") else value

    return copy(root)
