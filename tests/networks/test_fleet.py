"""A real hub and agent, with a load balancer, a proxy, a slow link or IPv6 between them."""

import asyncio
import contextlib
import json
from dataclasses import replace
from types import SimpleNamespace

import grpc
import pytest

from helmspoke_core.api.kinds import CONFIG_MAP, Key
from helmspoke_core.kube.client import connect
from helmspoke_sandbox import services
from tests.faults.proxy import Proxy
from tests.harness import chart_files, eventually
from tests.harness.installations import BLUE, LABEL, second_installation
from tests.harness.tenancy import grant
from tests.networks.nginx import PROXY_LOGIN, accepts, free_ipv6_address, port_of
from tests.networks.support import is_serving, kubeconfig, plugin

OF_BLUE = {"labels": {LABEL: "a"}}
STANDBY = "blue-standby"


def listening_on(sessions, enrolment):
    return [f"--listen={sessions}", f"--enroll-listen={enrolment}"]


def serves(fleet, endpoints):
    """Whether a replica's two ports answer the gRPC health check, with the agent's identity."""
    stored = fleet.east.within(BLUE.agent_namespace).data("Secret", "helmspoke-identity")
    enrolled = json.loads(stored["identity"])["enrolled"]
    identity = [enrolled[field].encode() for field in ("caBundle", "key", "certificate")]
    with contextlib.suppress(grpc.RpcError):
        return all(asyncio.run(is_serving(endpoint, *identity)) for endpoint in endpoints)


def test_behind_a_load_balancer_every_replica_serves_and_a_failover_changes_nothing(fleet, nginx):
    """Everything is on IPv6. Every second connection goes to each replica."""
    front, first, second = ([free_ipv6_address(), free_ipv6_address()] for _ in range(3))
    nginx.balancer({front[n]: [first[n], second[n]] for n in range(2)})
    hub_args = [*listening_on(*first), f"--address={front[0]}", f"--enroll-address={front[1]}"]
    sandbox = fleet.sandbox

    with second_installation(fleet, hub_args), contextlib.ExitStack() as stack:
        web = fleet.release("web", metadata=OF_BLUE).ready()
        stack.callback(sandbox.remove, STANDBY)
        sandbox.add_replica(BLUE.hub, STANDBY, listening_on(*second))
        eventually(lambda: all(map(accepts, second)))
        assert all(serves(fleet, endpoints) for endpoints in (first, second, front, front))

        sandbox.stop(BLUE.hub)
        web.patch(values={"leader": "second"}).echoes({"leader": "second"}).ready()

        sandbox.start(BLUE.hub)
        eventually(lambda: serves(fleet, first))
        lease = fleet.hub.within(BLUE.hub_namespace).get("Lease", "helmspoke-hub")
        assert lease["spec"]["holderIdentity"] == STANDBY
        assert web.statuses() == ["superseded", "deployed"]


class SlowLink(Proxy):
    """Carries 1 Mbit/s each way. nginx's limit would let an idle connection save up for a burst."""

    async def _pump(self, connection, reader, source, sink):
        async def read(_):
            data = await reader.read(2**13)
            await asyncio.sleep(len(data) / 125_000)
            return data

        await super()._pump(connection, SimpleNamespace(read=read), source, sink)


def test_an_assignment_and_a_report_may_take_longer_than_the_allowed_silence(
    fleet, nginx, monkeypatch
):
    """The agent also enrols and connects through a forward proxy, which alone knows the name."""
    sessions, enrolment, proxy = (services.free_address() for _ in range(3))
    nginx.forward_proxy(proxy)
    monkeypatch.setenv("HTTPS_PROXY", f"{PROXY_LOGIN}@{proxy}")
    values = {"text": "x" * 400_000}  # Over 3 s each way.
    chart = fleet.chart(chart_files({"out.yaml": OUTPUT}), via="http")
    produces = [{"kind": "ConfigMap", "name": "out"}]

    with contextlib.closing(SlowLink(sessions)) as link:
        hub_args = [
            *listening_on(sessions, enrolment),
            f"--address=hub.example.test:{port_of(link.address)}",
            f"--enroll-address=hub.example.test:{port_of(enrolment)}",
            "--offline-after=2s",
        ]
        with second_installation(fleet, hub_args):
            fleet.release("web", chart=chart, metadata=OF_BLUE, values=values, produces=produces)
            assert eventually(lambda: fleet.hub.data("ConfigMap", "out")) == values


OUTPUT = """
apiVersion: v1
kind: ConfigMap
metadata: {name: out}
data: {text: {{ .Values.text }} }
"""


@pytest.fixture
def ipv6_server(fleet, ca):
    """The cluster of a kubeconfig for a second API server of east.

    It is on IPv6, and has an intermediate CA, whose client certificates it accepts.
    """
    first, address = fleet.sandbox.processes.get("apiserver-east"), free_ipv6_address()
    flags = {
        "bind-address": "::1",
        "secure-port": port_of(address),
        "tls-cert-file": ca.server_file,
        "tls-private-key-file": ca.server_file,
        "client-ca-file": ca.file,
    }
    argv = [*first.argv, *(f"--{flag}={value}" for flag, value in flags.items())]
    second = replace(first, name="ipv6-api", argv=argv, url=f"https://{address}", pids=())
    try:
        fleet.sandbox.supervisor.add(second)
        yield {"server": second.url, **ca.trust}
    finally:
        fleet.sandbox.remove(second.name)


async def test_an_api_server_on_ipv6_with_an_intermediate_ca_and_an_exec_plugin(
    fleet, ipv6_server, ca, tmp_path
):
    async def user_of(kube):
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        return (await kube.request("POST", path, {}))["status"]["userInfo"]["username"]

    pairs = [ca.client(name) for name in ("unused", "first", "second")]
    status = (
        f"dict(zip(['clientCertificateData', 'clientKeyData'], {pairs}[runs - 1]), "
        "expirationTimestamp='2001-01-01T00:00:00Z')"
    )
    rotating = kubeconfig(tmp_path / "rotating", ipv6_server, plugin(tmp_path / "rotate", status))
    async with connect(rotating) as kube:
        assert [await user_of(kube), await user_of(kube)] == ["first", "second"]

    token = json.loads(fleet.east.kubeconfig.read_text())["users"][0]["user"]["token"]
    user = plugin(tmp_path / "login", {"token": token}) | {
        "as": "a",
        "as-groups": ["system:masters"],
    }
    admin = kubeconfig(tmp_path / "admin", ipv6_server, user)
    data = {"text": "\N{ROCKET} \x85 \u2028 \ufeff"}
    async with connect(admin) as kube:
        assert await user_of(kube) == "a"
        body = CONFIG_MAP.body(Key(fleet.namespace, "emoji"), data=data)
        assert (await kube.apply(CONFIG_MAP, body, manager="test"))["data"] == data
    assert "not a hub" in fleet.helmspoke("get", f"--kubeconfig={admin}", check=False).stderr

    with second_installation(fleet, agent_args=[f"--kubeconfig={admin}"]):
        grant(fleet, "tenant")
        outside = fleet.chart(chart_files({"role.yaml": CLUSTER_ROLE}), via="http")
        as_tenant = {"metadata": OF_BLUE, "serviceAccountName": "tenant"}
        refused = fleet.release("outside", chart=outside, **as_tenant)
        fleet.release("web", **as_tenant).ready()
        refused.until(lambda: "forbidden" in refused.condition("Ready")["message"])


CLUSTER_ROLE = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Namespace }}"}
"""
