"""The hub, the API server and sources are all reached through a real proxy, by the same rules.

The names end in .test, so only the proxy can reach them.
"""

import asyncio
import contextlib
from datetime import timedelta

import grpc
import pytest

from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.store import Sources
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import KubeError, connect
from helmspoke_sandbox.services import free_address
from tests.networks.nginx import PROXY_LOGIN, free_ipv6_address, port_of
from tests.networks.support import NAMES, health_port, is_serving, kubeconfig
from tests.sources.publishing import HelmRepo
from tests.sources.queries import query


@pytest.fixture
async def hub_port(ca):
    async with health_port(*ca.authority.sign_server(NAMES, timedelta(days=1))) as port:
        yield port


@pytest.fixture
def reach_all(nginx, ca, gateway, hub_port, tmp_path):
    """Reaches a hub, an API server and a Helm repository under their names."""
    HelmRepo(tmp_path / "charts").add()
    nginx.http(charts := free_address(), f"root {tmp_path / 'charts'};", tls=ca.server_file)
    cluster = {"server": f"https://api.example.test:{gateway.port}", **ca.trust}
    root = ca.authority.as_root().certificate_pem
    url = f"https://charts.example.test:{port_of(charts)}"
    source = query("HelmRepository", url=url, chart="app", cert={"ca.crt": ca.pem})

    async def reach():
        assert await is_serving(f"hub.example.test:{hub_port}", root)
        async with connect(kubeconfig(tmp_path / "config", cluster, {"token": "a"})) as kube:
            assert await kube.request("GET", "/version") == {}
        async with Sources(tmp_path / "cache", SourceLimits()) as sources:
            assert await sources.newest(source)

    return reach


@pytest.mark.parametrize(
    "variables",
    [
        {"HTTPS_PROXY": "http://PROXY"},
        {"https_proxy": "PROXY"},
        {"HTTPS_PROXY": "PROXY/", "https_proxy": "http://127.0.0.1:1", "grpc_proxy": "bad"},
        {"HTTPS_PROXY": "PROXY", "no_proxy": "ample.test,.hub.example.test,example.test:1"},
        {"HTTPS_PROXY": "PROXY", "NO_PROXY": "10.0.0.0/8", "no_proxy": "example.test"},
    ],
)
async def test_every_client_goes_through_the_proxy(nginx, reach_all, monkeypatch, variables):
    nginx.forward_proxy(proxy := free_address())
    for name, value in variables.items():
        monkeypatch.setenv(name, value.replace("PROXY", f"{PROXY_LOGIN}@{proxy}"))
    await reach_all()


async def test_a_proxy_may_have_tls_and_an_ipv6_address(nginx, reach_all, ca, monkeypatch):
    nginx.forward_proxy(proxy := free_ipv6_address(), tls=ca.server_file)
    monkeypatch.setenv("HTTPS_PROXY", f"https://{PROXY_LOGIN}@{proxy}")
    monkeypatch.setenv("SSL_CERT_FILE", str(ca.file))
    await reach_all()


async def test_the_hub_on_loopback_is_reached_directly(ca, hub_port, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    assert await is_serving(f"127.0.0.1:{hub_port}", ca.authority.as_root().certificate_pem)


async def test_a_refusal_by_the_proxy_is_named_without_its_password(
    nginx, ca, hub_port, tmp_path, monkeypatch
):
    nginx.forward_proxy(proxy := free_address())
    monkeypatch.setenv("HTTPS_PROXY", f"robot:hunter2@{proxy}")
    path = kubeconfig(tmp_path / "config", {"server": "https://api.example.test:1"}, {})

    with pytest.raises(grpc.RpcError, match="407") as hubs:
        await is_serving(f"hub.example.test:{hub_port}", ca.pem)
    async with connect(path) as kube:
        with pytest.raises(KubeError, match="the proxy answered HTTP 407") as servers:
            await kube.request("GET", "/version")
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://robot:hunter2@{proxy}")
    with pytest.raises(UserError, match="HTTPS_PROXY is not an http://") as schemes:
        await is_serving(f"hub.example.test:{hub_port}", ca.pem)

    assert "hunter2" not in f"{hubs.value}{servers.value}{schemes.value}"


async def test_a_kubeconfigs_proxy_url_wins_over_the_variables(
    nginx, gateway, ca, tmp_path, monkeypatch
):
    nginx.forward_proxy(proxy := free_address())
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "*")
    async with socks_proxy() as socks:
        for url in (f"http://{PROXY_LOGIN}@{proxy}", socks):
            server = f"https://inner.test:{gateway.port}"
            cluster = {"server": server, "proxy-url": url, "tls-server-name": "api.example.test"}
            async with connect(kubeconfig(tmp_path / "config", cluster | ca.trust, {})) as kube:
                assert await kube.request("GET", "/version") == {}

    async with connect(tmp_path / "config") as kube:
        with pytest.raises(KubeError, match="the SOCKS proxy failed"):
            await kube.request("GET", "/version")


@contextlib.asynccontextmanager
async def socks_proxy():
    """The URL of a SOCKS5 proxy with no login, for which every name is 127.0.0.1."""

    async def copy(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def serve(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        name_and_port = await reader.readexactly((await reader.readexactly(5))[4] + 2)
        port = int.from_bytes(name_and_port[-2:])
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"\5\0\0\1" + bytes(6))
        await asyncio.gather(copy(reader, to_server), copy(from_server, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}"
