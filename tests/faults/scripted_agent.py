"""A gRPC client that a test controls, and that connects to the lab's hub as an agent."""

import contextlib
import json
import queue
import secrets
import threading

import grpc

from helmspoke_core import pki
from helmspoke_core.token import Token
from helmspoke_core.version import PROTOCOL
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import EnrolmentServiceStub
from tests.harness import eventually

CLUSTER_UID = "scripted"
READY = {"type": "Ready", "status": "True", "reason": "InstallSucceeded"}

_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


def invite(lab):
    """Create a TargetCluster and return its token, once the hub has seen both."""
    name, hub = f"scripted-{secrets.token_hex(3)}", lab.sandbox.cluster("hub")
    head = {"apiVersion": "helmspoke.io/v1", "kind": "TargetCluster", "metadata": {"name": name}}
    hub.create(head | {"spec": {"access": [{"namespace": "*"}]}})
    token = Token.decode(lab.sandbox.new_token(name))
    wait_until_seen(lab, name)
    return token


def wait_until_seen(lab, cluster):
    """Wait until the hub has seen the cluster's newest token.

    The token is in an annotation, which status does not reflect. So this edits the spec afterwards,
    and waits until status reflects that edit.
    """
    hub = lab.sandbox.cluster("hub")
    edited = hub.patch("TargetCluster", cluster, {"spec": {"vars": {"v": secrets.token_hex(3)}}})
    generation = edited["metadata"]["generation"]
    eventually(
        lambda: (
            hub.get("TargetCluster", cluster).get("status", {}).get("observedGeneration")
            == generation
        )
    )


@contextlib.contextmanager
def enrolment_port(token):
    """A function that enrols with a key. Its keyword arguments change the request's fields."""
    trust = grpc.ssl_channel_credentials(token.ca_bundle.encode())
    with grpc.secure_channel(token.enroll_address, trust, _OPTIONS) as channel:

        def enrol(key, **changes):
            fields = {
                "cluster": token.cluster,
                "secret": token.secret,
                "csr": pki.signing_request(key),
                "cluster_uid": CLUSTER_UID,
            }
            request = pb.EnrollRequest(**fields | changes)
            return EnrolmentServiceStub(channel).Enroll(request, timeout=30)

        yield enrol


class ScriptedAgent:
    """An enrolled identity, with which a test opens sessions over real mutual TLS."""

    def __init__(self, token):
        self.cluster, self.address, self.key = token.cluster, token.address, pki.new_key()
        with enrolment_port(token) as enrol:
            answer = enrol(self.key)
        self.certificate, self.bundle = answer.certificate, answer.ca_bundle

    @contextlib.contextmanager
    def session(self, **hello):
        credentials = grpc.ssl_channel_credentials(self.bundle, self.key, self.certificate)
        fields = {"protocol": PROTOCOL, "cluster_uid": CLUSTER_UID, "instance": "one"} | hello
        with grpc.secure_channel(self.address, credentials, _OPTIONS) as channel:
            yield Session(channel, pb.SessionRequest(hello=pb.Hello(**fields)))


class Session:
    """One session: a test sends its messages, and reads the hub's from `heard`."""

    def __init__(self, channel, hello):
        self.heard = []
        self._waiting = queue.Queue()
        self.send(hello)
        method = channel.stream_stream(
            "/helmspoke_proto.v1.HubService/Session", None, pb.SessionResponse.FromString
        )
        self._call = None
        self._call = method(self._requests())
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message):
        """A `SessionRequest`, or any bytes."""
        self._waiting.put(message if isinstance(message, bytes) else message.SerializeToString())

    def report(self, key, stamp, document):
        text = document if isinstance(document, bytes) else json.dumps(document).encode()
        self.send(pb.SessionRequest(report=pb.Report(key=key, stamp=stamp, document=text)))

    def welcomed(self):
        eventually(lambda: self.heard or self._call.done())
        assert self.heard, self.ended()
        return self

    def assignment(self, name):
        return eventually(lambda: [m.assign for m in self.heard if m.assign.key.name == name])[-1]

    def ended(self):
        """Wait for the end, and return the status's name and details."""
        eventually(self._call.done)
        return f"{self._call.code().name}: {self._call.details()}"

    def _requests(self):
        while not (self._call and self._call.done()):
            try:
                yield self._waiting.get(timeout=0.5)
            except queue.Empty:
                yield pb.SessionRequest(heartbeat=pb.Heartbeat()).SerializeToString()

    def _listen(self):
        with contextlib.suppress(grpc.RpcError):
            for message in self._call:
                self.heard.append(message)
