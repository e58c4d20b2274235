"""Makes plans on a hub whose state a test has filled by hand, with agents that the test scripts."""

import asyncio
import json
from base64 import b64decode

from helmspoke_core.api.kinds import (
    CUSTOM_KINDS,
    DATA_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    Key,
)
from helmspoke_core.api.names import PRODUCER, SET
from helmspoke_core.api.plan import MAX_PLAN_BYTES, Proposal
from helmspoke_core.kube.cache import parse_resource
from helmspoke_core.kube.data import data_fields, encode
from helmspoke_hub.plans.agents import AgentSlots, Asker
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.plans.planner import Planner
from helmspoke_hub.state.objects import SPEC_MODELS
from tests.harness.hub_state import CHART, FilledHub, snapshot

READY = {
    "observedGeneration": 1,
    "conditions": [{"type": "Ready", "status": "True", "reason": "Done", "observedGeneration": 1}],
}
PRODUCES = [{"kind": "ConfigMap", "name": "out"}]


def spec(cluster="east", **fields):
    return {"cluster": cluster, "chart": CHART, **fields}


def set_spec(selector=None, *, paused=False, **template):
    wanted = {"clusterSelector": {"matchLabels": selector or {}}, "paused": paused}
    return wanted | {"template": {"spec": {"chart": CHART, **template}}}


def proposal(kind, name, spec=None, **fields):
    return {"kind": kind, "name": name, **({"spec": spec} if spec else {}), **fields}


def release(name, cluster="east", **fields):
    return proposal("HelmRelease", name, spec(cluster, **fields))


def output_of(name, kind="HelmRelease", **fields):
    key = {"valuesKey": "value"} if kind == "HelmRelease" else {}
    return {"kind": kind, "name": name, "output": "out", "targetPath": "read", **key, **fields}


def on_hub(name, kind="ConfigMap", **fields):
    return {"kind": kind, "name": name, "location": "Hub", **fields}


def answer(action="upgrade", output=None, **fields):
    outputs = {} if output is None else {"out": encode({"value": output.encode()})}
    return {"change": {"action": action, **fields}, "outputs": outputs}


class Request:
    """A request that an agent was sent."""

    def __init__(self, cluster, body):
        self.cluster, self.fields = cluster, json.loads(body)
        self.name = self.fields["key"][1]
        self.desired = json.loads(self.fields.get("desired", "{}"))
        self.spec = self.desired.get("spec")
        self.controls = json.loads(self.fields.get("controls", "{}"))
        inputs = self.desired.get("inputs", {}).values()
        self.inputs = [b64decode(each.get("content", "")).decode() for each in inputs]


class PlanningHub(FilledHub):
    """Each agent answers with `answers[NAME]`, or what that returns for the request."""

    def __init__(self, *clusters):
        super().__init__(*clusters)
        self.answers = {}
        self.requests = []
        self.slots = AgentSlots()
        self._data = {}

    def store(self, kind, name, spec, namespace="apps", status=READY, **metadata):
        kind = CUSTOM_KINDS[kind]
        metadata = {"uid": f"uid-{name}", "generation": 1, **metadata}
        body = kind.body(Key(namespace, name), metadata, spec=spec, status=status)
        resource = parse_resource(kind, SPEC_MODELS[kind], body)
        assert not isinstance(resource.parsed, str), resource.parsed
        self.state.objects.update(self.view.get(kind.name, resource.key), resource)

    def release(self, name, cluster="east", namespace="apps", metadata=None, **fields):
        self.store(HELM_RELEASE.name, name, spec(cluster, **fields), namespace, **(metadata or {}))

    def producer(self, name, value, **fields):
        """A release whose output is on the hub."""
        self.release(name, produces=[PRODUCES[0] | {"as": f"{name}-out"}], **fields)
        namespace = fields.get("namespace", "apps")
        self.data(f"{name}-out", {"value": value}, namespace=namespace, **{PRODUCER: name})

    def release_set(self, name, wanted, children=(), status=READY):
        self.store(HELM_RELEASE_SET.name, name, wanted, status=status)
        for cluster in children:
            self.child(name, cluster)

    def child(self, set_name, cluster, **fields):
        metadata = {"labels": {SET: set_name}}
        fields = {"releaseName": set_name, "setRevision": "0" * 20, **fields}
        self.release(f"{set_name}-{cluster}", cluster, metadata=metadata, **fields)

    def data(self, name, data, kind="ConfigMap", namespace="apps", **annotations):
        """A ConfigMap or Secret that the API server has, and the hub has not cached."""
        kind, key = DATA_KINDS[kind], Key(namespace, name)
        fields = data_fields(kind, {k: v.encode() for k, v in data.items()})
        self._data[kind, key] = kind.body(key, {"annotations": annotations}, **fields)

    def asked(self, name):
        return [request for request in self.requests if request.name == name][-1]

    async def planner(self, proposals, send=None):
        """`proposals` are by namespace."""

        async def fetch(kind, key):
            return self._data.get((kind, key))

        overlay = Overlay(self.view, self.state.objects, fetch)
        parsed = {n: [Proposal.model_validate(p) for p in each] for n, each in proposals.items()}
        return await Planner.of(overlay, parsed, Asker(overlay, self.slots, send or self._send))

    def plan(self, *proposals, **others):
        """The status for the namespace `apps`. It checks that the hub's state is unchanged."""

        async def run():
            planner = await self.planner({"apps": proposals, **others})
            return await planner.run(dict.fromkeys(["apps", *others], MAX_PLAN_BYTES))

        before, self.requests = snapshot(self.state), []
        self.statuses = asyncio.run(run())
        assert snapshot(self.state) == before
        return self.statuses["apps"]

    def outcomes(self, *proposals, **others):
        """Each release's action, or its reason if it has one."""
        return {n: g.reason or g.action for n, g in self.groups(*proposals, **others).items()}

    def groups(self, *proposals, **others):
        """Each release's group. Those of `apps` are named without their namespace."""
        groups = self.plan(*proposals, **others).groups
        return {name.removeprefix("apps/"): each for each in groups for name in each.releases}

    async def _send(self, cluster, body, most):
        self.requests.append(request := Request(cluster, body))
        await asyncio.sleep(0)
        found = self.answers.get(request.name, answer())
        return json.dumps(found(request) if callable(found) else found).encode()
