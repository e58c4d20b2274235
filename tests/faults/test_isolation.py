"""An agent that sends wrong messages harms only its own releases."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc
import pytest

from helmspoke_core import pki
from helmspoke_hub.server.validation import MAX_RELEASES
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import HubServiceServicer, add_HubServiceServicer_to_server
from tests.faults.lab import footprint
from tests.faults.scripted_agent import READY
from tests.harness import eventually

CONN = [{"kind": "ConfigMap", "name": "conn", "keys": ["host"]}]


def encoded(**data):
    return {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}


@pytest.fixture(autouse=True)
def no_crash(lab, fleet):
    yield
    assert "Traceback" not in fleet.logs("hub")


def test_an_agent_reads_and_writes_only_its_own_releases_and_declared_outputs(lab, fleet, scripted):
    fleet.east.config_map("conn", {"host": "true"})
    theirs = fleet.release("theirs", produces=CONN).ready()
    own = fleet.release("own", scripted.cluster, produces=[CONN[0] | {"as": "own-conn"}])
    key, status = pb.Key(namespace=fleet.namespace, name="theirs"), theirs.status
    uid = theirs.get()["metadata"]["uid"]
    stamp = pb.Stamp(desired=status["readyDigest"], uid=uid, generation=1)

    with scripted.session(held=[pb.Held(key=key, stamp=stamp)]) as session:
        assign = session.assignment("own")
        failed = READY | {"status": "False", "reason": "InstallFailed"}
        session.report(key, stamp, {"conditions": [failed]})
        outputs = {"conn": encoded(host="forged", extra="x"), "undeclared": encoded(a="b")}
        session.report(key, stamp, {"conditions": [READY], "outputs": outputs})
        session.send(pb.SessionRequest(removed=pb.Removed(key=key, uid=uid)))
        session.report(assign.key, assign.stamp, {"conditions": [READY], "outputs": outputs})
        own.ready()

        assert {m.assign.key.name for m in session.heard if m.HasField("assign")} == {"own"}
    assert theirs.status == status
    copies = {each["metadata"]["name"]: each["data"] for each in fleet.hub.list("ConfigMap")}
    assert copies == {"conn": {"host": "true"}, "own-conn": {"host": "forged"}}


def test_an_unfit_report_fails_its_own_release_and_the_next_one_fixes_it(fleet, scripted):
    own = fleet.release("own", scripted.cluster, produces=CONN)
    good = {"conditions": [READY], "outputs": {"conn": encoded(host="h")}}
    unfit = {
        "Invalid JSON": b"\xff{",
        "not base64": good | {"outputs": {"conn": {"host": "*"}}},
        "nextRetry": good | {"observed": {"nextRetry": "2030-13-01T00:00:00Z"}},
        "out of range": good | {"observed": {"failures": 10**30}},
        "exceeds 2 MiB": good | {"more": "x" * 3 * 2**20},
    }
    with scripted.session() as session:
        assign = session.assignment("own")
        for words, document in unfit.items():
            session.report(assign.key, assign.stamp, document)
            own.wait("ReconcileError", "refused the agent's report", words)

        newer = [
            {"type": "Ready", "status": "False", "reason": "OfANewerAgent"},
            {"type": "Stalled", "status": "True", "reason": "OfANewerAgent"},
        ]
        session.send(b"\xfa\x07\x00")  # A kind of message that this hub doesn't know.
        session.report(assign.key, assign.stamp, {"conditions": newer, "newField": 1})
        own.wait_condition("Stalled", reason="OfANewerAgent")
        session.report(assign.key, assign.stamp, good)
        own.ready()


def test_a_malformed_or_oversized_message_ends_that_session_alone(lab, fleet, scripted):
    bad_key = pb.Removed(key=pb.Key(namespace="a/b", name="c"))
    for message in (b"\xff" * 9, b"\0" * 5 * 2**20, pb.SessionRequest(removed=bad_key)):
        with scripted.session() as session:
            session.welcomed().send(message)
            session.ended()
    too_many = [pb.Held(key=pb.Key(namespace="a", name=f"r{n}")) for n in range(MAX_RELEASES + 1)]
    with scripted.session(held=too_many) as session:
        assert f"at most {MAX_RELEASES} releases" in session.ended()

    fleet.release("web").ready()


def test_a_flood_is_read_slowly_and_not_kept_and_delays_nobody(lab, fleet, scripted):
    own = fleet.release("own", scripted.cluster)
    invented = [pb.Held(key=pb.Key(namespace="a", name=f"r{n}")) for n in range(150)]
    large = json.dumps({"outputs": {"o": encoded(k="x" * 600_000)}}).encode()
    memory = lab.metric("hub", "process_resident_memory_bytes")

    with scripted.session(held=invented) as session:
        assign = session.assignment("own")
        for held in invented:  # 120 MB, which spends the allowance.
            session.report(held.key, held.stamp, large)
        for n in range(20_000):
            session.report(assign.key, assign.stamp, {"conditions": [READY | {"message": str(n)}]})
        own.ready()
        fleet.release("web").ready()

        assert int(own.condition()["message"]) < 19_999
        assert lab.metric("hub", "process_resident_memory_bytes") < memory + 80e6
        status = lab.agent_status(scripted.cluster)
        assert (len(status["orphaned"]), status["orphanedCount"]) == (50, 150)

    def is_turned_away():
        with scripted.session(protocol=0) as session:
            return "too often" in session.ended()

    assert any(is_turned_away() for _ in range(200))


def test_a_release_that_is_too_large_either_way_does_not_cost_its_cluster_the_session(fleet):
    fleet.hub.secret("large", {"username": "u", "password": "p", "padding": "x" * 10**6})
    heavy = [f"git-{n}" for n in range(7)]
    for name in heavy:
        fleet.source("GitRepository", name, url=fleet.echo.source.url, secretRef={"name": "large"})
    wordy = [f"keys-{n}" for n in range(9)]
    for name in wordy:
        fleet.east.config_map(name, {f"{n:0250}": "v" for n in range(2000)})

    down = fleet.release("down", valuesRef=[{"kind": "GitRepository", "name": n} for n in heavy])
    up = fleet.release("up", produces=[{"kind": "ConfigMap", "name": name} for name in wordy])

    down.wait("SourceNotReady", "exceed 2 MiB")
    up.wait("ReconcileError", "outputs exceed 2 MiB")


class NewerHub(HubServiceServicer):
    def __init__(self, bundle):
        self.orders, self.reports, self._bundle = [], [], bundle

    def Session(self, requests, context):
        next(requests)
        yield pb.SessionResponse(welcome=pb.Welcome(protocol=2, ca_bundle=self._bundle))
        yield pb.SessionResponse.FromString(b"\xfa\x07\x00")
        for order in self.orders:
            yield pb.SessionResponse(assign=order)
        for message in requests:
            self.reports.append(message.report)


def test_a_field_from_a_newer_hub_fails_only_the_release_that_has_it(lab, fleet):
    releases = [fleet.release(name) for name in ("newer", "plain")]
    before = [footprint(release.ready()) for release in releases]
    ca = lab.home.data("Secret", "helmspoke-ca")
    bundle = lab.identity("east")["caBundle"].encode()
    signer = pki.Authority.load(ca["tls.crt"].encode(), ca["tls.key"].encode())
    hub, server = NewerHub(bundle), grpc.server(ThreadPoolExecutor(4))
    add_HubServiceServicer_to_server(hub, server)
    pair = signer.sign_server(["127.0.0.1"], timedelta(hours=1))
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair], bundle, True))
    source = fleet.hub.get("HelmRepository", "echo")
    described = {"kind": "HelmRepository", "namespace": fleet.namespace, "name": "echo"}
    for release, more in zip(releases, ({"fromTheFuture": True}, {}), strict=True):
        body = release.get()
        desired = {
            "spec": body["spec"] | {"values": {"a": 1}} | more,
            "sources": [described | {"spec": source["spec"]}],
            "inputs": {},
        }
        key = pb.Key(namespace=fleet.namespace, name=release.name)
        stamp = pb.Stamp(desired="next", uid=body["metadata"]["uid"], generation=1)
        order = pb.Assign(
            key=key, stamp=stamp, desired=json.dumps(desired).encode(), controls=b"{}"
        )
        hub.orders.append(order)

    link = lab.links["east"]
    server.start()
    real, link.upstream = link.upstream, f"127.0.0.1:{port}"
    try:
        link.sever()
        releases[1].echoes({"a": 1})
        refused = eventually(lambda: [r for r in hub.reports if b"UnsupportedField" in r.document])
        assert {report.key.name for report in refused} == {"newer"}
        assert b"fromTheFuture" in refused[0].document
        assert footprint(releases[0]) == before[0]
    finally:
        link.upstream = real
        server.stop(None).wait()
    lab.wait_connected()
