"""IPv6: listening, the names in the hub's certificate, and sources."""

import sys
from datetime import timedelta
from pathlib import Path

import pytest

from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.store import Sources
from helmspoke_core import pki
from tests.harness import run
from tests.networks.nginx import free_ipv6_address
from tests.networks.support import health_port, is_serving
from tests.sources import servers
from tests.sources.publishing import GitRepo, HelmRepo, OCIRepo
from tests.sources.queries import query, read

OWN_NETWORK = ("unshare", "--map-root-user", "--net")


def test_a_wildcard_serves_both_families():
    if (tried := run(*OWN_NETWORK, "true", check=False)).returncode:
        pytest.skip(f"NOT TESTED: this user can't make a network namespace: {tried.stderr}")
    in_root = ("env", f"--chdir={Path(__file__).parents[2]}")
    run(*OWN_NETWORK, *in_root, sys.executable, "-m", "tests.networks.wildcards")


@pytest.mark.parametrize(
    ("certified", "dialled"),
    [("::1", "[::1]"), ("[::1]", "dns:///[::1]"), ("0:0:0:0:0:0:0:1", "[0:0:0:0:0:0:0:0001]")],
)
async def test_the_hubs_address_may_be_spelt_in_any_way(certified, dialled):
    authority = pki.Authority.create("test")
    async with health_port(*authority.sign_server([certified], timedelta(1)), "[::1]") as port:
        assert await is_serving(f"{dialled}:{port}", authority.certificate_pem)


async def test_sources_are_read_from_an_ipv6_address(nginx, ca, tools, tmp_path):
    files = {"app/values.yaml": "a: 1\n"}
    GitRepo(tmp_path / "git").commit(files)
    HelmRepo(tmp_path / "charts").add()
    with (
        servers.folder_server("Git", tmp_path) as git,
        servers.registry(tools, tmp_path) as registry,
    ):
        OCIRepo(registry, "app").push(files)
        routes = (
            f"location /git {{ proxy_pass http://127.0.0.1:{git}; }}"
            f"location /v2 {{ proxy_pass http://127.0.0.1:{registry}; }}"
            f"location /charts {{ root {tmp_path}; }}"
        )
        nginx.http(address := free_ipv6_address(), routes, tls=ca.server_file)
        urls = {
            "GitRepository": f"https://{address}/git",
            "OCIRepository": f"oci://{address}/app",
            "HelmRepository": f"https://{address}/charts",
        }
        async with Sources(tmp_path / "cache", SourceLimits()) as sources:
            for kind, url in urls.items():
                asked = query(kind, url=url, chart="app", cert={"ca.crt": ca.pem})
                assert await read(sources, asked, "app/values.yaml") == "a: 1\n"
