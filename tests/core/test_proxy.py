"""The proxy variables are read by Go's rules, for the API server and for sources alike."""

import json
import os

import pytest
from yarl import URL

from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.kube.client import KubeError, connect
from helmspoke_core.proxy import proxy_from_environment
from tests.sources import servers

PROXY = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("", "example.test", False),
        (",, ,", "example.test", False),
        ("*", "example.test", True),
        ("other.test,*", "192.0.2.9", True),
        # Loopback needs no entry.
        ("", "localhost:6443", True),
        ("", "127.0.0.2", True),
        ("", "[::1]:6443", True),
        ("", "127.example.test", False),
        ("", "git.localhost", False),
        # A domain covers itself and its subdomains.
        ("example.test", "example.test", True),
        ("example.test", "a.b.example.test:8443", True),
        ("Example.TEST", "git.EXAMPLE.test", True),
        ("other.test , example.test", "example.test", True),
        ("other.test example.test", "example.test", False),
        ("ample.test", "example.test", False),
        ("bücher.test", "xn--bcher-kva.test", True),
        ("xn--bcher-kva.test", "bücher.test", True),
        # With a leading dot or star, it covers only its subdomains.
        (".example.test", "git.example.test", True),
        (".example.test", "example.test", False),
        ("*.example.test", "git.example.test", True),
        ("*.example.test", "example.test", False),
        ("*example.test", "git.example.test", False),
        # A port must be the URL's, which may be the scheme's default.
        ("example.test:443", "example.test", True),
        ("example.test:8443", "example.test", False),
        (".example.test:8443", "git.example.test:8443", True),
        ("192.0.2.9:6443", "192.0.2.9:6443", True),
        ("192.0.2.9:6443", "192.0.2.9", False),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]", False),
        (":443", "example.test.", False),
        # Addresses and networks cover only addresses.
        ("192.0.2.9", "192.0.2.9:6443", True),
        ("192.0.2.9", "192.0.2.90", False),
        ("2.9", "192.0.2.9", False),
        ("2001:db8:0::1", "[2001:db8::1]:6443", True),
        ("192.0.2.0/24", "192.0.2.9", True),
        ("192.0.2.1/24", "192.0.2.9", True),
        ("192.0.2.0/24", "198.51.100.9", False),
        ("192.0.2.0/24", "example.test", False),
        ("192.0.2.0/99", "192.0.2.9", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("2001:db8::/32", "192.0.2.9", False),
        ("2001:db8::1:443", "[2001:db8::1]", False),
        ("192.0.2.0/24", "[::ffff:192.0.2.9]", True),
        ("192.0.2.0/255.255.255.0", "192.0.2.9", False),
    ],
)
def test_no_proxy_says_which_hosts_are_reached_directly(monkeypatch, no_proxy, host, direct):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": PROXY, "NO_PROXY": no_proxy})
    assert proxy_from_environment(URL(f"https://{host}")) == (None if direct else PROXY)


@pytest.mark.parametrize(
    ("variables", "scheme", "chosen"),
    [
        ({}, "https", None),
        ({"https_proxy": PROXY}, "https", PROXY),
        ({"HTTPS_PROXY": PROXY, "https_proxy": "http://other.test"}, "https", PROXY),
        ({"HTTPS_PROXY": "", "https_proxy": PROXY}, "https", PROXY),
        ({"HTTPS_PROXY": PROXY, "no_proxy": "example.test"}, "https", None),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "other.test", "no_proxy": "*"}, "https", PROXY),
        ({"HTTPS_PROXY": "proxy.test:3128"}, "https", PROXY),
        ({"HTTPS_PROXY": PROXY}, "http", None),
        ({"HTTP_PROXY": PROXY}, "http", PROXY),
        ({"HTTP_PROXY": PROXY, "ALL_PROXY": PROXY}, "https", None),
        ({"SSH_PROXY": PROXY}, "ssh", None),
    ],
)
def test_the_scheme_selects_the_variable_and_upper_case_wins(
    monkeypatch, variables, scheme, chosen
):
    monkeypatch.setattr(os, "environ", variables)
    assert proxy_from_environment(URL(f"{scheme}://example.test")) == chosen


async def test_the_kubernetes_client_goes_through_the_proxy(tmp_path, monkeypatch):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "http://api.example.test"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    with servers.Front(None, lambda *_: servers.Reply(502, body=b"from the proxy")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.host)
        monkeypatch.setenv("NO_PROXY", "other.test")

        async with connect(tmp_path / "config") as kube:
            with pytest.raises(KubeError, match="from the proxy"):
                await kube.get(SECRET, Key("apps", "login"))
