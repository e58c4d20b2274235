"""A cluster's CA, kubeconfigs, exec plugins and a gRPC port, for the tests of this folder."""

import base64
import contextlib
import json
import ssl
import sys
from datetime import timedelta

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from grpc_health.v1 import health_pb2, health_pb2_grpc

from helmspoke_agent.connection.channel import open_channel
from helmspoke_core import pki
from helmspoke_hub.server.grpc_health import add_health
from tests.faults import authorities

EXEC_V1 = "client.authentication.k8s.io/v1"
NAMES = ("127.0.0.1", "::1", "api.example.test", "hub.example.test", "charts.example.test")


class ClusterCa:
    """An intermediate CA, as RKE2 has, whose root nobody is given. It has signed for `NAMES`."""

    def __init__(self, folder):
        self.authority = authorities.issue("Intermediate", authorities.issue("Root"))
        self.pem = self.authority.certificate_pem
        self.file, self.server_file = folder / "ca.crt", folder / "server.pem"
        self.file.write_bytes(self.pem)
        key, certificate = self.authority.sign_server(NAMES, timedelta(days=1))
        self.server_file.write_bytes(certificate + key)

    @property
    def trust(self):
        """The field of a kubeconfig's cluster."""
        return {"certificate-authority-data": encoded(self.pem)}

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.server_file)
        return context

    def client(self, name):
        """The certificate and the key of a Kubernetes user, as text."""
        key, issuer = pki.new_key(), self.authority.certificate
        certificate = x509.CertificateBuilder(
            issuer.subject,
            x509.Name.from_rfc4514_string(f"CN={name}"),
            pki.load_key(key).public_key(),
            x509.random_serial_number(),
            issuer.not_valid_before_utc,
            issuer.not_valid_after_utc,
        ).sign(self.authority.key, hashes.SHA256())
        pem = certificate.public_bytes(serialization.Encoding.PEM)
        return pem.decode(), key.decode()


def encoded(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def kubeconfig(path, cluster, user, name="c"):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config))
    return path


def plugin(path, status, before="", **fields):
    """Write an exec plugin, and return the `user` of a kubeconfig that runs it.

    `status` and `before` are Python, in which `runs` counts the runs and `info` is the input.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"#!{sys.executable} -IS\n"
        "import json, os, sys\n"
        "with open(__file__ + '.runs', 'a') as file: file.write('.'); runs = file.tell()\n"
        "info = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        f"{before}\n"
        "head = {'kind': 'ExecCredential', 'apiVersion': info['apiVersion']}\n"
        f"print(json.dumps(head | {{'status': {status}}}))\n"
    )
    path.chmod(0o755)
    usual = {"apiVersion": EXEC_V1, "command": str(path), "interactiveMode": "IfAvailable"}
    return {"exec": usual | fields}


@contextlib.asynccontextmanager
async def health_port(key, certificate, host="127.0.0.1"):
    """The port of a gRPC server that has the hub's health check."""
    server = grpc.aio.server()
    add_health(server, "EnrolmentService")
    port = server.add_secure_port(f"{host}:0", grpc.ssl_server_credentials([(key, certificate)]))
    await server.start()
    try:
        yield port
    finally:
        await server.stop(None)


async def is_serving(address, ca, key=None, certificate=None):
    """Dial as an agent does, and ask for the health. Raises `grpc.RpcError`."""
    async with open_channel(address, grpc.ssl_channel_credentials(ca, key, certificate)) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        reply = await check(health_pb2.HealthCheckRequest(), timeout=30)
    return reply.status == health_pb2.HealthCheckResponse.SERVING
