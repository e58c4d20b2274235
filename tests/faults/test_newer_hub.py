"""A real agent, connected to a newer hub that sends controls which the agent does not know."""

import contextlib
import json
import queue
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc

from helmspoke_core.installation.keyring import open_keyring
from helmspoke_core.version import PROTOCOL
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1 import hub_pb2_grpc as services
from helmspoke_sandbox.services import free_address
from tests.harness import eventually


class NewerHub(services.HubServiceServicer):
    """Sends one release other controls, and keeps what the agent says of it."""

    def __init__(self, key, controls, bundle):
        self.key, self.controls, self.bundle = key, controls, bundle
        self.reasons = queue.Queue()

    def Session(self, requests, context):
        stamp = next(held.stamp for held in next(requests).hello.held if held.key == self.key)
        stamp.controls = "newer"
        yield pb.SessionResponse(welcome=pb.Welcome(protocol=PROTOCOL, ca_bundle=self.bundle))
        yield pb.SessionResponse(
            assign=pb.Assign(key=self.key, stamp=stamp, controls=self.controls)
        )
        for request in requests:
            if request.report.key == self.key:
                self.reasons.put(json.loads(request.report.document)["conditions"][0]["reason"])


@contextlib.contextmanager
def in_place_of_the_hub(lab, key, controls):
    ring, link, address = (
        open_keyring(lab.home.get("Secret", "helmspoke-ca")),
        lab.links["east"],
        free_address(),
    )
    pair = ring.authorities[-1].sign_server(["127.0.0.1"], timedelta(hours=1))
    hub, server, real = (
        NewerHub(key, controls, ring.bundle),
        grpc.server(ThreadPoolExecutor(2)),
        link.upstream,
    )
    services.add_HubServiceServicer_to_server(hub, server)
    server.add_secure_port(address, grpc.ssl_server_credentials([pair], ring.bundle, True))
    server.start()
    try:
        link.upstream = address
        link.sever()
        yield hub
    finally:
        link.upstream = real
        server.stop(None).wait()
    lab.wait_connected()


def test_an_unknown_control_does_not_cost_a_suspend(lab, fleet):
    fleet.east.config_map("site", {"values.yaml": "v: 1"})
    reads = {"valuesFrom": [{"kind": "ConfigMap", "name": "site"}]}
    web, witness = (fleet.release(name, **reads).ready() for name in ("web", "witness"))
    key = pb.Key(namespace=fleet.namespace, name="web")

    with in_place_of_the_hub(lab, key, b'{"suspend": true, "x": 1}') as hub:
        eventually(lambda: "UnsupportedField" in hub.reasons.queue)
        for version in (2, 3):
            fleet.east.config_map("site", {"values.yaml": f"v: {version}"})
            witness.echoes({"v": version})
        assert web.statuses() == ["deployed"]

    web.echoes({"v": 3})
