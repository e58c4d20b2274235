"""Fixtures for the network tests: nginx, a cluster's CA, and an environment with no proxy."""

import os

import pytest

from tests.networks.nginx import Nginx
from tests.networks.support import ClusterCa
from tests.sources import servers


@pytest.fixture(autouse=True)
def _no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def nginx(programs, tmp_path):
    with Nginx(programs("nginx"), tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    return ClusterCa(tmp_path_factory.mktemp("cluster-ca"))


@pytest.fixture
def gateway(ca):
    """A TLS server that records each request, and answers `{}` unless one of its rules answers."""
    with servers.Front(None, tls=ca.server_context()) as front:
        front.rules.append(lambda *_: servers.Reply(200, body=b"{}"))
        yield front
