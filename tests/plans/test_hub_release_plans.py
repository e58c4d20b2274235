"""The hub's answer to ReleasePlans that a test creates itself, on real clusters."""

import asyncio
import json

import pytest

from helmspoke_core.api.kinds import RELEASE_PLAN
from helmspoke_core.kube.client import connect
from helmspoke_core.service import background
from helmspoke_hub.plans.controller import QUEUED
from helmspoke_hub.reconcile.questions import QuestionController, Turns
from helmspoke_proto.v1 import hub_pb2 as pb
from tests.faults.scripted_agent import ScriptedAgent, invite
from tests.harness import eventually
from tests.harness.tenancy import set_access

OTHER_INSTALLATION = {"helmspoke.io/release-label": "nobody"}


def create(fleet, name, *objects, labels=None, **spec):
    body = {"apiVersion": "helmspoke.io/v1", "kind": "ReleasePlan"}
    proposals = [
        {"kind": each["kind"], "name": each["metadata"]["name"], "spec": each["spec"]}
        if "metadata" in each
        else each
        for each in objects
    ]
    metadata = {"name": name, "labels": labels or {}}
    fleet.hub.create(body | {"metadata": metadata, "spec": {"objects": proposals, **spec}})


def status(fleet, name):
    return fleet.hub.get("ReleasePlan", name)["status"]


def result(fleet, name):
    eventually(lambda: status(fleet, name).get("conditions"))
    return status(fleet, name)


def plan(fleet, name, *objects, **spec):
    create(fleet, name, *objects, **spec)
    return result(fleet, name)


def outcomes(found):
    """Each release's action, or its reason if it has one, by the release's name."""
    return {
        release.partition("/")[2]: group.get("reason", group["action"])
        for group in found.get("groups", ())
        for release in group["releases"]
    }


def verdict(found):
    [ready] = found["conditions"]
    return f"{ready['status']} {ready['reason']}: {ready['message']}"


class Puppet:
    """The test's end of a session in which it answers the hub's requests."""

    def __init__(self, session):
        self.session = session
        self._acknowledged = 0

    def _heard(self, field):
        heard = list(self.session.heard)
        count = sum(m.WhichOneof("body") in ("request", "cancel") for m in heard)
        if count > self._acknowledged:
            self._acknowledged = count
            self.session.send(pb.SessionRequest(acknowledge=pb.Acknowledge(received=count)))
        return [getattr(m, field) for m in heard if m.HasField(field)]

    def requests(self, count):
        """The ID of each request by its release's name, once there have been `count`."""
        eventually(lambda: len(self._heard("request")) >= count)
        return {json.loads(each.body)["key"][1]: each.id for each in self._heard("request")}

    def cancelled(self):
        return {each.id for each in self._heard("cancel")}

    def respond(self, request_id, body):
        text = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.session.send(pb.SessionRequest(response=pb.Response(id=request_id, body=text)))


@pytest.fixture
def scripted(fleet):
    agent = ScriptedAgent(invite(fleet))
    yield agent
    fleet.hub.delete("TargetCluster", agent.cluster)


def test_linked_plans_cover_both_namespaces_and_each_gets_its_own_results(fleet):
    other = fleet.new_namespace()
    both = [fleet.namespace, other.namespace]
    shared = {"helmspoke.io/share-with": other.namespace}
    fleet.hub.config_map("colours", {"values.yaml": "colour: red"}, annotations=shared)
    read = {"kind": "ConfigMap", "name": "colours", "location": "Hub"}
    own = fleet.release("own", valuesFrom=[read])
    other.release("guest", valuesFrom=[read | {"namespace": fleet.namespace}]).ready()
    own.ready()
    blue = {"kind": "ConfigMap", "name": "colours", "data": {"values.yaml": "colour: blue"}}
    blue["annotations"] = shared

    alone = plan(fleet, "alone", blue)
    assert verdict(alone).startswith("True PlanSucceeded")
    assert outcomes(alone) == {"own": "upgrade", "guest": "NotPlanned"}
    assert alone["otherNamespaces"] == [other.namespace]
    assert alone["progress"] == {"done": 2, "total": 2}

    create(other, "linked", namespaces=both)
    assert outcomes(plan(fleet, "linked", blue, namespaces=both)) == {"own": "upgrade"}
    assert outcomes(status(other, "linked")) == {"guest": "upgrade"}

    # A plan that is missing, lists other namespaces or was answered before gives no right.
    create(other, "differs", namespaces=[*both, "third"])
    fleet.hub.delete("ReleasePlan", "linked")
    refusals = {
        verdict(plan(fleet, name, blue, namespaces=both)).replace(f"Plan {name} ", "Plan ")
        for name in ("missing", "differs", "linked")
    }
    assert [refusal.partition(":")[0] for refusal in refusals] == ["False PlanRefused"]
    assert "conditions" not in status(other, "differs")

    assert "is in the plan twice" in verdict(plan(fleet, "twice", blue, blue))
    large = blue | {"data": {"values.yaml": "x" * 700_000}}
    assert verdict(plan(fleet, "large", large)).startswith("False PlanRefused: The spec")


def test_a_proposed_cluster_gives_a_tenant_no_access(fleet):
    wider = {"kind": "TargetCluster", "name": "east", "spec": {"access": [{"namespace": "*"}]}}
    web = fleet.manifest("web")
    set_access(fleet, [{"namespace": "others"}])
    try:
        eventually(lambda: outcomes(plan_once(fleet, web)) == {"web": "AccessDenied"})
        found = plan(fleet, "wider", wider, web)
    finally:
        set_access(fleet, [{"namespace": "*"}])

    assert outcomes(found) == {"web": "AccessDenied"}
    assert "keeps the stored spec.access" in found["notes"][0]


def plan_once(fleet, *objects):
    found = plan(fleet, "once", *objects)
    fleet.hub.delete("ReleasePlan", "once")
    return found


def test_an_agent_that_is_absent_old_or_wrong_makes_its_releases_unknown(fleet, sets, scripted):
    far = fleet.manifest("far", sets.without_agent("far"))
    web, db, api = (fleet.manifest(name, scripted.cluster) for name in ("web", "db", "api"))
    with scripted.session() as session:
        session.welcomed()
        assert outcomes(plan(fleet, "old", web, far)) == {
            "web": "AgentTooOld",
            "far": "NotEnrolled",
        }

    with scripted.session(capabilities=["plan"]) as session:
        puppet = Puppet(session.welcomed())
        create(fleet, "wrong", web, db, api)
        asked = puppet.requests(3)
        puppet.respond(asked["web"], b"\xff not JSON")
        puppet.respond(asked["db"], {"change": {"action": "none"}, "outputs": {"a": {"b": "!"}}})
        eventually(lambda: status(fleet, "wrong")["progress"] == {"done": 2, "total": 3})

    found = outcomes(result(fleet, "wrong"))
    assert found == {"web": "ReconcileError", "db": "ReconcileError", "api": "ClusterOffline"}


def test_plans_take_turns_and_deleting_one_cancels_its_requests(fleet, scripted):
    with scripted.session(capabilities=["plan"]) as session:
        puppet = Puppet(session.welcomed())
        for name in "abcd":
            create(fleet, name, fleet.manifest(name, scripted.cluster))
        asked = puppet.requests(3)
        eventually(lambda: status(fleet, "d").get("notes") == [QUEUED])
        assert status(fleet, "a") == {"observedGeneration": -1, "progress": {"total": 1}}

        fleet.hub.delete("ReleasePlan", "a")

        eventually(lambda: puppet.cancelled() == {asked["a"]})
        puppet.respond(puppet.requests(4)["d"], {"change": {"action": "install"}})
        assert outcomes(result(fleet, "d")) == {"d": "install"}
        assert "notes" not in status(fleet, "d")


def test_a_restarted_hub_begins_an_open_plan_again(fleet, scripted):
    with scripted.session(capabilities=["plan"]) as session:
        puppet = Puppet(session.welcomed())
        create(fleet, "open", fleet.manifest("web", scripted.cluster))
        create(fleet, "foreign", fleet.manifest("web"), labels=OTHER_INSTALLATION)
        puppet.requests(1)
        with fleet.stopped("hub"):
            assert "conditions" not in status(fleet, "open")

    def answer():
        with scripted.session(capabilities=["plan"]) as session:
            puppet = Puppet(session.welcomed())
            puppet.respond(puppet.requests(1)["web"], {"change": {"action": "install"}})
            return result(fleet, "open")

    assert outcomes(eventually(answer)) == {"web": "install"}
    assert "progress" not in status(fleet, "foreign")
    eventually(lambda: fleet.sandbox.connected("east"))


async def test_a_flood_leaves_a_turn_for_another_namespace_and_ends_with_its_lifetime(fleet):
    """The sandbox's hub leaves these plans alone, because they are another installation's."""
    other, begun, cancelled = fleet.new_namespace(), [], []
    kubeconfig = fleet.sandbox.account_kubeconfig("hub", "helmspoke-system", "helmspoke-hub")
    for number in range(5):
        create(fleet, f"flood-{number}", labels=OTHER_INSTALLATION)

    async def never(body):
        begun.append(name := body["metadata"]["name"])
        try:
            await asyncio.Future()
        finally:
            cancelled.append(name)

    async with connect(kubeconfig) as kube, background() as start:
        watched, turns = (fleet.namespace, other.namespace), Turns(per_namespace=3, overall=4)
        controller = QuestionController(
            kube, RELEASE_PLAN, never, lifetime_seconds=2, namespaces=watched, turns=turns
        )
        start(controller.run())
        await asyncio.to_thread(eventually, lambda: len(begun) >= 2)
        create(other, "one", labels=OTHER_INSTALLATION)
        left = lambda: fleet.hub.list("ReleasePlan") + other.hub.list("ReleasePlan")  # noqa: E731
        await asyncio.to_thread(eventually, lambda: not left() and {*cancelled} == {*begun})

    assert sorted(begun[:3]) == ["flood-0", "flood-1", "one"]
