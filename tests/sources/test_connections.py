"""TLS, proxies, and servers that fail or hang, for each kind of source alike."""

import asyncio
import codecs
import os

import psutil
import pytest
from yarl import URL

from helmspoke_agent.sources.errors import Refused, Unavailable
from helmspoke_agent.sources.network.credentials import choose_proxy
from helmspoke_agent.sources.query import Credentials
from tests.harness.waiting import eventually
from tests.sources import servers
from tests.sources.certificates import PROXIED_HOST, Authority
from tests.sources.queries import WRONG, not_ready, query, read
from tests.sources.servers import HANG_UP, LOGIN, Reply, at_first


class Published:
    """One source that holds a values file, on a server that a test may put a front before."""

    def __init__(self, kind, port, name):
        self.kind, self.port, self.name = kind, port, name

    def query(self, url, **more):
        if self.kind == "OCIRepository":
            scheme, _, host = url.partition("://")
            url, more = f"oci://{host}", more | {"insecure": scheme == "http"}
        return query(self.kind, url=f"{url}/{self.name}", chart="app", **more)

    async def read(self, sources, url, **more):
        return await read(sources, self.query(url, **more), "app/values.yaml")


@pytest.fixture(params=["GitRepository", "OCIRepository", "HelmRepository"])
def published(request):
    fixture = request.getfixturevalue
    if request.param == "GitRepository":
        fixture("repo").commit({"app/values.yaml": "a: 1\n"})
        return Published(request.param, fixture("git_port"), fixture("repo").name)
    if request.param == "OCIRepository":
        fixture("oci_repo").push({"app/values.yaml": "a: 1\n"})
        return Published(request.param, fixture("registry_port"), fixture("oci_repo").name)
    fixture("helm_repo").add()
    return Published(request.param, fixture("files_port"), fixture("helm_repo").name)


async def test_a_private_ca_comes_from_a_secret_or_the_environment(
    sources, front, published, authority, monkeypatch
):
    url = front(published.port, tls=authority.server_context()).url
    assert await published.read(sources, url, cert=authority.trust) == "a: 1\n"
    assert await sources.newest(published.query(url, auth={"caFile": authority.ca}))
    with not_ready("certSecretRef"):
        await published.read(sources, url)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.folder / "ca.crt"))
    assert await sources.newest(published.query(url))


@pytest.mark.parametrize("sends_chain", [False, True])
async def test_an_intermediate_ca_is_trusted_without_its_root(
    sources, front, published, authority, tmp_path, sends_chain
):
    intermediate = Authority(tmp_path, authority)
    leaf = (tmp_path / "public.crt").read_bytes()
    if sends_chain:
        (tmp_path / "public.crt").write_bytes(leaf + intermediate.ca + authority.ca)
    url = front(published.port, tls=intermediate.server_context()).url
    from_windows = codecs.BOM_UTF8 + intermediate.ca.replace(b"\n", b"\r\n")
    commented = "# Société\n".encode() + intermediate.ca.rstrip()

    assert await published.read(sources, url, cert=intermediate.trust) == "a: 1\n"
    # Git's TLS library accepts a server's own certificate only if no other is sent with it.
    pinned = [] if sends_chain and published.kind == "GitRepository" else [leaf]
    for ca in (from_windows, commented, *pinned):
        assert await sources.newest(published.query(url, cert={"ca.crt": ca}))
    with not_ready("certSecretRef"):
        await sources.newest(published.query(url, cert=Authority(tmp_path, authority).trust))


async def test_a_fault_that_passes_at_once_is_retried(sources, front, published):
    server = front(published.port)
    asked = published.query(server.url)
    soon = Reply(429, {"Retry-After": 0})
    server.rules[:] = [at_first(Reply(502), soon)]
    revision = await sources.newest(asked)
    for replies in ([Reply(503)], [HANG_UP] * 2):
        server.rules[:] = [at_first(*replies)]
        assert await sources.newest(asked) == revision
    server.rules[:] = [at_first(Reply(504))]
    assert await read(sources, asked, "app/values.yaml", revision) == "a: 1\n"


@pytest.mark.parametrize(
    ("status", "retry_after", "kind"),
    [
        (401, 0, Refused),
        (403, 0, Refused),
        (429, 3600, Refused),
        (500, 0, Unavailable),
        (503, 3600, Unavailable),
    ],
)
async def test_a_fault_says_how_soon_to_ask_again(
    sources, front, published, status, retry_after, kind
):
    headers = {"Retry-After": retry_after} if retry_after else {}
    server = front(None, lambda *_: Reply(status, headers))
    with pytest.raises(Unavailable, match=str(status)) as caught:
        await sources.newest(published.query(server.url, auth=LOGIN))
    assert (type(caught.value), caught.value.retry_after) == (kind, retry_after)
    # Git tries once more without a password that is refused.
    most = 2 if published.kind == "GitRepository" and status in (401, 403) else 1
    assert [request.method for request in server.requests].count("GET") <= most


async def test_a_response_may_have_long_headers_and_many(sources, front, published):
    def padded(request, server):
        reply = servers.forward(server.upstream, request)
        reply.headers |= {"Content-Security-Policy": "x" * 60_000}
        reply.headers |= {f"X-Trace-{number}": "1" for number in range(200)}
        return reply

    assert await published.read(sources, front(published.port, padded).url) == "a: 1\n"


async def test_a_server_may_demand_a_client_certificate(sources, front, published, authority):
    url = front(published.port, tls=authority.server_context(mutual=True)).url
    assert await published.read(sources, url, cert=authority.identity) == "a: 1\n"
    with not_ready(url):
        await published.read(sources, url, cert=authority.trust)
    with not_ready("both tls.crt and tls.key"):
        await published.read(sources, url, cert=authority.identity | {"tls.key": ""})


async def test_a_redirect_takes_no_client_certificate_elsewhere(
    sources, front, published, authority
):
    other = front(published.port, tls=authority.server_context(mutual=True))
    home = front(None, servers.redirect_to(other), tls=authority.server_context(mutual=True))
    with not_ready("127.0.0.1"):
        await published.read(sources, home.url, cert=authority.identity)
    assert home.requests
    assert not other.requests


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_comes_from_a_secret(
    sources, front, published, authority, monkeypatch, scheme
):
    server = front(published.port, tls=authority.server_context() if scheme == "https" else None)
    url = f"{scheme}://{PROXIED_HOST}:{server.port}"
    monkeypatch.setenv("NO_PROXY", "*")
    with servers.proxy(login=True) as proxy:
        secret = {"address": proxy.url, **LOGIN}
        assert await published.read(sources, url, proxy=secret, cert=authority.trust) == "a: 1\n"
        with not_ready("check the proxy's username and password"):
            await published.read(sources, url, proxy=secret | {"password": WRONG})
    assert not any("Proxy-Authorization" in request.headers for request in server.requests)


async def test_a_proxy_comes_from_the_environment(
    sources, front, published, authority, monkeypatch
):
    server = front(published.port, tls=authority.server_context())
    with servers.proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert await sources.newest(published.query(server.url, cert=authority.trust))
        assert not proxy.requests
        url = f"https://{PROXIED_HOST}:{server.port}"
        assert await published.read(sources, url, cert=authority.trust) == "a: 1\n"


@pytest.mark.parametrize(
    ("no_proxy", "host", "exempt"),
    [
        ("", "git.example.test", False),
        ("", "localhost", True),
        ("other.test, example.test", "git.example.test", True),
        (".example.test", "git.example.test", True),
        ("ample.test", "git.example.test", False),
        ("example.test:8443", "example.test", False),
        ("example.test:443", "example.test", True),
        ("192.0.2.0/24", "192.0.2.9", True),
        ("192.0.2.0/24", "198.51.100.9", False),
        ("*", "example.test", True),
    ],
)
def test_no_proxy_exempts_hosts(monkeypatch, no_proxy, host, exempt):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": no_proxy})
    chosen = choose_proxy(Credentials(), URL(f"https://{host}"))
    assert chosen == (None if exempt else URL("http://proxy.test:3128"))


def git_processes(server):
    def mentions(process):
        return any(server.host in word for word in process.info["cmdline"] or ())

    return [process for process in psutil.process_iter(["cmdline"]) if mentions(process)]


async def test_a_server_that_hangs_times_out(sources, front, published):
    server = front(None, servers.hang)
    with not_ready("did not answer in full within 200ms"):
        await sources.newest(published.query(server.url, timeout="200ms"))
    eventually(lambda: not git_processes(server))


async def test_sources_that_hang_stall_no_other(sources, front, published):
    stuck = front(None, servers.hang)
    buckets = [
        query("Bucket", endpoint=stuck.host, bucketName=f"bucket-{n}", insecure=True)
        for n in range(40)
    ]
    others = [published.query(f"{stuck.url}/{n}") for n in range(8)]
    tasks = [asyncio.create_task(sources.newest(asked)) for asked in buckets + others]
    await asyncio.to_thread(eventually, lambda: len(stuck.requests) == len(tasks))

    assert await published.read(sources, front(published.port).url) == "a: 1\n"
    assert not any(task.done() for task in tasks)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert all(task.cancelled() for task in tasks)
    await asyncio.to_thread(eventually, lambda: not git_processes(stuck))
