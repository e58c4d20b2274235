"""Kubeconfigs that earlier versions accepted keep working, even those that kubectl refuses."""

import codecs
import json
import os
import ssl

import pytest
import yaml

from helmspoke_core.kube.client import connect
from tests.networks.support import EXEC_V1, kubeconfig, plugin
from tests.sources import servers


@pytest.fixture
def sent(gateway):
    """Sends a request with a kubeconfig. Returns its Authorization header."""

    async def send(path):
        async with connect(path) as kube:
            await kube.request("GET", "/version")
        return gateway.requests[-1].headers["Authorization"]

    return send


@pytest.fixture
def cluster(gateway, ca):
    return {"server": gateway.url, **ca.trust}


@pytest.mark.parametrize(
    ("kind", "entry"),
    [
        ("users", {"name": "c", "user": {"token": "second of this name"}}),
        ("users", {"name": "d", "user": {"exec": {"env": [{"name": "A", "value": True}]}}}),
        ("clusters", {"name": "d", "cluster": {"extensions": {"a": 1}}}),
        ("contexts", {"name": "d", "context": []}),
    ],
)
async def test_an_entry_that_is_not_used_may_be_wrong(sent, cluster, tmp_path, kind, entry):
    path = kubeconfig(tmp_path / "config", cluster, {"token": "a"})
    config = json.loads(path.read_text())
    config[kind].append(entry)
    path.write_text(json.dumps(config))

    assert await sent(path) == "Bearer a"


async def test_a_date_without_quotes_is_text(sent, cluster, tmp_path):
    user = plugin(tmp_path / "login", "{'token': sys.argv[1]}", args=["DATE"])
    path = kubeconfig(tmp_path / "config", cluster, user, name="DATE")
    path.write_text(yaml.dump(json.loads(path.read_text())).replace("DATE", "2024-01-01"))

    assert await sent(path) == "Bearer 2024-01-01"


async def test_a_folder_among_the_files_is_passed_over(sent, cluster, tmp_path):
    """Docker makes one when it mounts a file that doesn't exist."""
    path = kubeconfig(tmp_path / "config", cluster, {"token": "a"})
    assert await sent(f"{tmp_path}{os.pathsep}{path}") == "Bearer a"


@pytest.mark.parametrize(
    ("status", "fields"),
    [
        ({}, {"apiVersion": f"{EXEC_V1}alpha1"}),
        ({}, {"interactiveMode": "never"}),
        ({"expirationTimestamp": "2999-01-01T00:00:00"}, {}),
    ],
)
async def test_a_plugin_may_be_old_or_inexact(sent, cluster, tmp_path, status, fields):
    user = plugin(tmp_path / "login", {"token": "a"} | status, **fields)
    assert await sent(kubeconfig(tmp_path / "config", cluster, user)) == "Bearer a"


async def test_a_plain_http_server_needs_no_ca(tmp_path):
    cluster = {"server": "http://127.0.0.1:1", "certificate-authority": "gone"}
    async with connect(kubeconfig(tmp_path / "config", cluster, {})) as kube:
        assert kube.address == cluster["server"]


async def test_a_key_without_a_certificate_is_not_used(sent, cluster, ca, tmp_path):
    (tmp_path / "key").write_text(ca.client("a")[1])
    user = {"token": "a", "client-key": "key"}
    assert await sent(kubeconfig(tmp_path / "config", cluster, user)) == "Bearer a"


@pytest.mark.parametrize(
    "user",
    [
        {"client-certificate": "both"},
        {"client-certificate": "windows.crt", "client-key": "windows.key"},
        {"client-certificate": "both", "client-key": "both", "auth-provider": {"name": "azure"}},
    ],
)
async def test_a_client_certificate_is_sent(ca, tmp_path, user):
    pair = ca.client("a")
    (tmp_path / "both").write_text("".join(pair))
    for name, pem in zip(("windows.crt", "windows.key"), pair, strict=True):
        (tmp_path / name).write_bytes(codecs.BOM_UTF8 + pem.replace("\n", "\r\n").encode())
    tls = ca.server_context()
    tls.verify_mode, tls.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_X509_PARTIAL_CHAIN
    tls.load_verify_locations(ca.file)

    with servers.Front(None, tls=tls) as server:
        server.rules.append(lambda *_: servers.Reply(200, body=b"{}"))
        cluster = {"server": server.url, **ca.trust}
        async with connect(kubeconfig(tmp_path / "config", cluster, user)) as kube:
            assert await kube.request("GET", "/version") == {}
