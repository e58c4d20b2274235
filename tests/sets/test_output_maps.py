"""What a set's output maps contain, when they are stored, and what their readers get."""

import asyncio
import json
from base64 import b64decode
from pathlib import Path

import pytest

from helmspoke_core.api.kinds import (
    CONFIG_MAP,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SECRET,
    Key,
    Ref,
)
from helmspoke_core.api.names import PRODUCER, SET, SHARE_WITH
from helmspoke_core.api.status import stored_condition
from helmspoke_core.fleet.diagnosis import suspects
from helmspoke_core.fleet.graph import Edge, build_graph
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.cache import parse_resource
from helmspoke_core.kube.data import data_fields, read_data
from helmspoke_core.service import background
from helmspoke_helm import values
from helmspoke_hub.assignment import output_maps
from helmspoke_hub.assignment.build import assignment_of
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.sets.deletion import plan_set_deletion
from helmspoke_hub.sets.fan_in import controller
from helmspoke_hub.sets.fan_in.collect import collect
from helmspoke_hub.sets.plan import plan_set
from helmspoke_hub.state.data_cache import DataRef, NotLoaded
from helmspoke_hub.state.objects import SPEC_MODELS
from helmspoke_hub.state.set_facts import SetFacts
from tests.harness.hub_state import CHART, NOW, FilledHub

MESH = Key("apps", "mesh")
PEER = {"kind": "ConfigMap", "name": "peer"}
PEERS = {"kind": "HelmReleaseSet", "name": "mesh", "output": "peer", "targetPath": "peers"}
WEB = {"cluster": "east", "chart": CHART, "valuesFrom": [PEERS]}
CLUSTERS = ("east", "eu.west")


def set_spec(**template):
    return {"clusterSelector": {}, "template": {"spec": {"chart": CHART, **template}}}


class Hub(FilledHub):
    """A hub with the set `mesh`. A ConfigMap or Secret that the test has not stored is absent."""

    def __init__(self, **template):
        super().__init__(*CLUSTERS)
        self.mesh = self.put(HELM_RELEASE_SET, "mesh", set_spec(produces=[PEER], **template))
        self.state.data.store(output_maps.secret_ref(MESH), None)

    def decide(self, decision, *arguments):
        while True:
            try:
                return decision(self.view, *arguments)
            except NotLoaded as missing:
                self.state.data.store(missing.ref, None)

    def produce(self, cluster, kind=CONFIG_MAP, producer=None, **data):
        """Give a cluster its child and that child's copy. With no data, the copy is lost."""
        name, key = f"mesh-{cluster}", Key("apps", f"peer-{cluster}")
        produces = [{"kind": kind.name, "name": "peer", "as": key.name}]
        spec = {"cluster": cluster, "chart": CHART, "produces": produces}
        self.put(HELM_RELEASE, name, spec, labels={SET: "mesh"})
        self.copy(cluster, kind, producer, **data)

    def copy(self, cluster, kind=CONFIG_MAP, producer=None, **data):
        key = Key("apps", f"peer-{cluster}")
        metadata = {"annotations": {PRODUCER: producer or f"mesh-{cluster}"}}
        body = kind.body(key, metadata, **data_fields(kind, data))
        self.state.data.store(DataRef(kind, key), body if data else None)

    def save(self, maps):
        self.state.data.store(output_maps.secret_ref(MESH), output_maps.body_for(MESH, maps))

    def collected(self):
        self.save(maps := self.decide(collect, self.mesh).wanted)
        return maps.get("peer")

    def sent(self, release):
        """The input that the release's agent gets, with its content parsed."""
        [found] = json.loads(self.decide(assignment_of, release).desired)["inputs"].values()
        return json.loads(b64decode(found["content"])) if "content" in found else None, found

    def ready(self, release):
        return stored_condition(self.decide(plan_release, release, NOW).status, "Ready")


@pytest.fixture
def hub():
    hub = Hub()
    hub.web = hub.put(HELM_RELEASE, "web", WEB)
    return hub


def test_a_member_joins_with_its_first_output_keeps_it_and_leaves_with_the_set(hub):
    hub.produce("east", ip=b"1")
    hub.produce("eu.west")
    assert hub.collected().clusters == {"east": {"ip": "1"}}

    hub.produce("eu.west", ip=b"2", port=b"80")
    hub.produce("east")
    both = {"east": {"ip": "1"}, "eu.west": {"ip": "2", "port": "80"}}
    assert hub.collected().clusters == hub.sent(hub.web)[0] == both
    hub.plan_purely(collect, hub.mesh)

    hub.state.objects.update(hub.view.cluster("eu.west"), None)
    assert hub.collected().clusters == {"east": {"ip": "1"}}


def test_an_object_that_is_not_the_childs_copy_is_not_collected(hub):
    hub.produce("east", producer="other", ip=b"1")

    assert hub.collected().clusters == {}


def test_a_copy_that_is_not_loaded_yet_stops_the_collection(hub):
    hub.produce("east", ip=b"1")
    spec = {"cluster": "eu.west", "chart": CHART, "produces": [PEER]}
    hub.put(HELM_RELEASE, "mesh-eu.west", spec, labels={SET: "mesh"})

    with pytest.raises(NotLoaded):
        collect(hub.view, hub.mesh)


def test_a_map_stays_secret_while_it_has_a_value_from_a_secret(hub):
    hub.produce("east", SECRET, key=b"hunter2")
    assert hub.collected().secret

    hub.produce("east")
    hub.produce("eu.west", ip=b"2")

    assert "hunter2" not in repr(hub.collected())
    assert hub.sent(hub.web)[1]["secret"]


@pytest.mark.parametrize(
    ("value", "words"), [(b"\xff", "cluster eu.west exports"), (b"a" * 2**20, "1000 KiB")], ids=len
)
def test_an_output_that_cannot_be_in_the_map_stops_its_readers_until_it_is_fixed(hub, value, words):
    hub.produce("east", ip=b"1")
    hub.collected()
    hub.produce("east")
    hub.produce("eu.west", ip=value)

    hub.collected()

    ready = hub.ready(hub.web)
    assert ready.reason == "ValuesError" and words in ready.message
    hub.produce("eu.west", ip=b"2")
    assert list(hub.collected().clusters) == list(CLUSTERS)


def test_an_empty_map_is_waited_for_unless_the_entry_is_optional(hub):
    optional = hub.put(HELM_RELEASE, "api", WEB | {"valuesFrom": [PEERS | {"optional": True}]})
    assert hub.ready(optional).reason == "DependencyNotReady"  # Nothing is known yet.

    hub.collected()

    assert hub.sent(optional)[0] == {}
    status = hub.decide(plan_release, hub.web, NOW).status
    assert status["waitingFor"] == "HelmReleaseSet apps/mesh"
    assert "on no cluster" in stored_condition(status, "Ready").message


def test_an_output_that_the_set_does_not_declare_is_an_error_unless_it_is_optional(hub):
    typo = PEERS | {"output": "pear"}
    required = hub.put(HELM_RELEASE, "a", WEB | {"valuesFrom": [typo]})
    optional = hub.put(HELM_RELEASE, "b", WEB | {"valuesFrom": [typo | {"optional": True}]})

    assert "has no output pear (it has: peer)" in hub.ready(required).message
    assert hub.sent(optional)[0] is None


def test_another_namespace_gets_a_map_only_from_a_set_that_is_shared_with_it():
    hub = Hub()
    hub.produce("east", ip=b"1")
    hub.state.objects.update(None, elsewhere(hub, "GitRepository", "charts", {"url": "https://a"}))

    def reader(name):
        entry = PEERS | {"name": name, "namespace": "apps", "optional": True}
        release = elsewhere(hub, "HelmRelease", name, WEB | {"valuesFrom": [entry]})
        hub.state.objects.update(None, release)
        return release

    theirs, of_nothing = reader("mesh"), reader("nothing")
    assert hub.collected() is None
    assert hub.ready(theirs).reason == "AccessDenied"
    assert hub.ready(of_nothing).message == hub.ready(theirs).message.replace("mesh", "nothing")

    shared = {SHARE_WITH: "other"}
    hub.mesh = hub.put(HELM_RELEASE_SET, "mesh", hub.mesh.spec.as_set(), annotations=shared)
    hub.collected()
    assert hub.sent(theirs)[0] == {"east": {"ip": "1"}}


def elsewhere(hub, kind_name, name, spec):
    [kind] = [kind for kind in SPEC_MODELS if kind.name == kind_name]
    body = kind.body(Key("other", name), {"uid": name, "generation": 1}, spec=spec)
    return parse_resource(kind, SPEC_MODELS[kind], body)


def test_an_old_agent_is_refused_a_fan_in(hub):
    hub.produce("east", ip=b"1")
    hub.collected()
    hub.connect("east", capabilities=())

    ready = hub.ready(hub.web)

    assert ready.reason == "AgentTooOld" and "HelmReleaseSet in spec.valuesFrom" in ready.message


def test_a_wait_for_a_set_that_depends_on_the_reader_is_a_cycle():
    hub = Hub(dependsOn=[{"name": "web"}])
    web = hub.put(HELM_RELEASE, "web", WEB)
    hub.collected()
    assert "apps/web -> HelmReleaseSet apps/mesh -> apps/web" in hub.ready(web).message

    web = hub.put(HELM_RELEASE, "web", WEB | {"valuesFrom": [PEERS | {"optional": True}]})
    assert hub.decide(plan_release, web, NOW).order.desired


def test_two_sets_that_read_each_other_show_the_cycle_and_can_be_deleted():
    hub = Hub(valuesFrom=[PEERS | {"name": "other"}])
    hub.put(HELM_RELEASE_SET, "other", set_spec(produces=[PEER], valuesFrom=[PEERS]))
    hub.put(HELM_RELEASE, "other-east", WEB, labels={SET: "other"})

    status = hub.decide(plan_set, hub.mesh, {}, NOW).status

    assert stored_condition(status, "Ready").reason == "DependencyCycle"
    assert hub.decide(plan_set_deletion, hub.mesh).dependent is None
    hub.put(HELM_RELEASE, "web", WEB)
    assert hub.decide(plan_set_deletion, hub.mesh).dependent.key.name == "web"


def test_a_set_that_reads_itself_starts_empty_and_finishes_a_rollout_before_the_next():
    pin = {"kind": "GitRepository", "name": "charts", "revision": "1"}
    hub = Hub(valuesFrom=[PEERS], pins=[pin])
    spec, memory = hub.mesh.spec.as_set() | {"rollout": {"maxUnavailable": 1}}, {}
    hub.mesh = hub.put(HELM_RELEASE_SET, "mesh", spec)
    hub.collected()

    def roll():
        """Apply the set's decisions until it has none. Returns the maps that clusters now get."""
        nonlocal memory
        moved = {}
        for _ in range(4):
            decision = hub.decide(plan_set, hub.mesh, memory, NOW)
            if decision.unsaved:
                ref = DataRef(SECRET, secret.secret_key("apps", decision.unsaved.id))
                hub.state.data.store(ref, secret.body_for(MESH, decision.unsaved))
                continue
            memory = decision.memory
            hub.mesh = hub.put(HELM_RELEASE_SET, "mesh", spec, decision.status)
            for update in decision.updates:
                metadata = {"labels": update.write.labels, "annotations": update.write.annotations}
                child = hub.put(HELM_RELEASE, update.write.key.name, update.write.spec, **metadata)
                moved[update.cluster] = list(hub.sent(child)[0])
        return moved

    def succeed(cluster):
        hub.copy(cluster, ip=b"1")
        hub.report(
            hub.view.release(Key("apps", f"mesh-{cluster}")), outputs={"peer": {"ip": "MQ=="}}
        )
        hub.collected()

    assert roll() == {"east": []}
    succeed("east")
    assert roll() == {"eu.west": []}
    succeed("eu.west")
    assert roll() == {"east": list(CLUSTERS)}
    succeed("east")
    assert roll() == {"eu.west": list(CLUSTERS)}
    succeed("eu.west")
    assert roll() == {}
    assert stored_condition(hub.mesh.status, "Ready").holds


async def test_changes_are_stored_when_they_pause_or_at_the_latest(hub, clock, monkeypatch):
    saved = []

    async def save(state, key, maps):
        saved.append((clock.elapsed, maps["peer"].clusters["east"]["n"]))
        hub.save(maps)

    async def change(times, every):
        for _ in range(times):
            hub.copy("east", n=b"%d" % clock.elapsed)
            await asyncio.sleep(every)

    monkeypatch.setattr(controller, "save_maps", save)
    hub.produce("east", n=b"first")
    collector = controller.FanInController(hub.state, None)
    hub.state.sets.publish(MESH, SetFacts(ready=True))
    async with background() as start:
        start(collector.queue.run())
        collector.queue.add(MESH)
        await asyncio.sleep(100)
        assert saved == [(0, "first")]

        await change(5, every=2)
        assert not hub.subscribe("dependent", lambda: hub.view.sets.is_ready(MESH))
        await asyncio.sleep(90)
        assert [(int(at), n) for at, n in saved[1:]] == [(111, "108")]
        assert "dependent" in hub.woken and hub.view.sets.is_ready(MESH)

        await change(50, every=1)
        assert [int(at) for at, _ in saved[2:]] == [230]
        await asyncio.sleep(100)
        assert [n for _, n in saved[3:]] == ["249"]


def test_the_map_is_set_whole_with_its_keys_and_values_as_strings():
    peers = {"eu.west": {"tls.crt": "a,b=c", "port": "80"}, "true": {"1": "null"}}
    entry = values.TargetPathValue("a.peers", json.dumps(peers).encode(), False, "", False, True)

    composed = values.compose([{"a": {"peers": {"gone": {}}, "b": "c"}}], [entry])

    assert values.parse_values(composed.file, "") == {"a": {"peers": peers, "b": "c"}}


def test_the_graph_and_why_lead_from_a_reader_to_the_set_but_not_from_the_set_to_itself():
    waiting = {"type": "Ready", "status": "False", "reason": "DependencyNotReady", "message": ""}
    status = {"observedGeneration": 1, "conditions": [waiting | {"observedGeneration": 1}]}

    def read(kind, name, spec, **metadata):
        metadata["generation"] = 1
        return HubObject(kind, kind.body(Key("apps", name), metadata, spec=spec, status=status))

    web, child = (
        read(HELM_RELEASE, "web", WEB),
        read(HELM_RELEASE, "mesh-east", WEB, labels={SET: "mesh"}),
    )
    mesh = read(HELM_RELEASE_SET, "mesh", set_spec(valuesFrom=[PEERS]))

    assert build_graph([web, mesh, child]).edges == [Edge(mesh.ref, web.ref, ("peer",))]
    assert (suspects(web), suspects(child)) == ([Ref("HelmReleaseSet", MESH)], [])


def test_the_stored_format_still_opens_and_a_damaged_one_counts_as_absent():
    sample = Path(__file__).parents[1] / "faults" / "formats" / "v1" / "set-outputs.json"
    body = json.loads(sample.read_text())

    maps = output_maps.parse(read_data(SECRET, body))

    assert (maps["peer"].clusters, maps["peer"].secret) == ({"east": {"ip": "10.0.0.1"}}, True)
    assert output_maps.secret_ref(MESH).key == Key.of(body)
    assert output_maps.parse({"outputs.json": b'{"version": 1, "outputs": []}'}) == {}
