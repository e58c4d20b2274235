"""Helm repositories that serve an index over HTTP."""

import asyncio
import gzip
import os

import psutil
import pytest
from yarl import URL

from helmspoke_agent.sources.network.urls import exact_url, is_within_host
from helmspoke_sandbox.publish import write_files
from tests.sources import servers
from tests.sources.publishing import chart, run
from tests.sources.queries import WRONG, bad_artifact, helm_query, load_chart, not_ready
from tests.sources.servers import LOGIN, Reply


async def test_a_repository_that_helm_made(sources, file_server, helm_repo, tools, tmp_path):
    for version in ("1.2.0", "1.10.0", "2.0.0-rc.1"):
        folder = write_files(tmp_path / version, chart(version=version))
        run("helm", "package", folder, "--destination", helm_repo.folder / "packages")
    run("helm", "repo", "index", helm_repo.folder)
    asked = helm_query(file_server, helm_repo)

    assert (await sources.newest(asked)).startswith("1.10.0@sha256:")
    assert not file_server.seen(".tgz")
    assert (await load_chart(sources, asked)).version == "1.10.0"
    assert (await load_chart(sources, asked, "1.2.0")).version == "1.2.0"


async def test_what_is_not_there_is_named_beside_what_is(sources, file_server, helm_repo):
    with not_ready("index.yaml answered HTTP 404: check the URL"):
        await sources.newest(helm_query(file_server, helm_repo))
    helm_repo.add("alpha")
    helm_repo.add("web")
    with not_ready("no chart wep; charts: web, alpha"):
        await sources.newest(helm_query(file_server, helm_repo, "wep"))
    with not_ready("no version in the range 2.x; its versions: 1.0.0"):
        await sources.newest(helm_query(file_server, helm_repo, "web", version="2.x"))
    with not_ready("no version 1.x"):
        await load_chart(sources, helm_query(file_server, helm_repo, "web"), "1.x")


async def test_of_equal_versions_the_later_wins_unless_one_is_named(
    sources, file_server, helm_repo
):
    named = helm_repo.add(version="1.0.0+b", created="2030-01-01T00:00:00Z")
    later = helm_repo.add(version="1.0.0+a", created="2030-02-01T00:00:00Z")
    assert await sources.newest(helm_query(file_server, helm_repo)) == later
    assert await sources.newest(helm_query(file_server, helm_repo, version="1.0.0+b")) == named


async def test_a_version_published_again_is_another_revision(sources, file_server, helm_repo):
    asked = helm_query(file_server, helm_repo)
    first = helm_repo.add(files={"note": "first"})
    assert await sources.newest(asked) == first
    second = helm_repo.add(files={"note": "second"})
    with bad_artifact("does not match the digest"):
        await load_chart(sources, asked, first)
    assert await sources.newest(asked) == second
    with not_ready("was published again"):
        await load_chart(sources, asked, first)
    found = await load_chart(sources, asked, second.partition("@")[2])
    assert (found.path / "note").read_text() == "second"


async def test_a_wrong_digest_is_refused_unless_the_source_ignores_digests(
    sources, front, file_server, files_port, helm_repo, oci_repo, authority
):
    strict = helm_query(file_server, helm_repo)
    lenient = helm_query(file_server, helm_repo, ignoreDigests=True)
    oci_repo.push_chart("1.0.0")
    for number, url in enumerate(["app-1.0.0.tgz", f"oci://{oci_repo.address}:1.0.0"]):
        helm_repo.add(urls=[url], digest=str(number) * 64)
        assert await sources.newest(lenient) == f"1.0.0@sha256:{str(number) * 64}"
        assert await load_chart(sources, lenient)
        with bad_artifact("does not match the digest .* set spec.ignoreDigests"):
            await load_chart(sources, strict)

    secure = front(files_port, tls=authority.server_context())
    helm_repo.add(urls=[f"{file_server.url}/{helm_repo.name}/app-1.0.0.tgz"])
    with not_ready("less secure"):
        asked = helm_query(secure, helm_repo, cert=authority.trust, ignoreDigests=True)
        await load_chart(sources, asked)


async def test_only_what_has_a_digest_may_be_redirected_to_plain_http(
    sources, front, file_server, files_port, helm_repo, authority
):
    secure = front(files_port, tls=authority.server_context())
    secure.rules.append(servers.redirect_to(file_server, ".tgz"))
    asked = helm_query(secure, helm_repo, auth=LOGIN, cert=authority.trust)
    helm_repo.add()
    assert await load_chart(sources, asked)
    helm_repo.add(digest="")
    with not_ready("less secure"):
        await load_chart(sources, asked)
    secure.rules.append(servers.redirect_to(file_server))
    with not_ready("less secure"):
        await sources.newest(asked)
    assert len(file_server.requests) == 1
    assert not file_server.saw_credentials


@pytest.mark.parametrize(
    ("host", "within"),
    [
        ("charts.test:8443", True),
        ("CDN.Charts.test", True),
        ("other-charts.test", False),
        ("charts.test.example", False),
        ("test", False),
    ],
)
def test_a_login_follows_a_redirect_within_its_host(host, within):
    assert is_within_host(exact_url(f"https://{host}/a"), URL("https://charts.test")) == within


async def test_headers_have_a_limit(sources, front, helm_repo):
    server = front(None, lambda *_: Reply(200, {"X-Long": "x" * 2**18}))
    with not_ready("more than 128 KiB"):
        await sources.newest(helm_query(server, helm_repo))


async def test_an_index_may_have_no_digests(sources, file_server, helm_repo):
    helm_repo.add(digest="")
    assert await sources.newest(helm_query(file_server, helm_repo)) == "1.0.0"
    assert await load_chart(sources, helm_query(file_server, helm_repo))


async def test_an_index_may_point_into_a_registry(sources, file_server, helm_repo, oci_repo):
    digest = oci_repo.push_chart("1.0.0", {"note": "pulled"})
    helm_repo.add(urls=[f"oci://{oci_repo.address}:1.0.0"], digest=digest)
    found = await load_chart(sources, helm_query(file_server, helm_repo))
    assert (found.path / "note").read_text() == "pulled"
    for reference in ("", f"@{digest}", f":1.0.0@{digest}"):
        helm_repo.add(urls=[f"oci://{oci_repo.address}{reference}"], digest="")
        # Other credentials have another entry in the cache.
        asked = helm_query(file_server, helm_repo, auth={"unused": reference})
        assert ((await load_chart(sources, asked)).path / "note").read_text() == "pulled"
    helm_repo.add(urls=[f"oci://{oci_repo.address}:1.0.0"])
    with bad_artifact("does not match the digest"):
        await load_chart(sources, helm_query(file_server, helm_repo))


async def test_charts_share_one_conditional_request(sources, file_server, helm_repo):
    names = [f"chart{number}" for number in range(20)]
    revisions = [helm_repo.add(name) for name in names]
    for _ in range(2):
        polls = (sources.newest(helm_query(file_server, helm_repo, name)) for name in names)
        assert await asyncio.gather(*polls) == revisions
    assert [request.status for request in file_server.requests] == [200, 304]


@pytest.mark.parametrize(("age", "conditional"), [(0, False), (5, True)])
async def test_a_date_validates_only_an_index_that_is_older_than_it_can_tell(
    sources, front, helm_repo, age, conditional
):
    helm_repo.add()
    dates = {
        "Last-Modified": "Thu, 01 Jan 2015 00:00:00 GMT",
        "Date": f"Thu, 01 Jan 2015 00:00:0{age} GMT",
    }
    server = front(None, lambda *_: Reply(200, dates, helm_repo.index.read_bytes()))
    for _ in range(2):
        await sources.newest(helm_query(server, helm_repo))
    assert ("If-Modified-Since" in server.requests[1].headers) == conditional


async def test_gzip_encoding_is_undone_for_the_index_alone(sources, front, files_port, helm_repo):
    def label(request, server):
        body = servers.forward(server.upstream, request).body
        encoded = body if request.path.endswith(".tgz") else gzip.compress(body)
        return Reply(200, {"Content-Encoding": "gzip"}, encoded)

    helm_repo.add()
    assert await load_chart(sources, helm_query(front(files_port, label), helm_repo))


async def test_a_private_repository_needs_its_credentials(sources, front, files_port, helm_repo):
    helm_repo.add()
    server = front(files_port, servers.basic_auth)
    assert await load_chart(sources, helm_query(server, helm_repo, auth=LOGIN))
    for auth in ({}, LOGIN | {"password": WRONG}):
        with not_ready("HTTP 401: check the credentials"):
            await sources.newest(helm_query(server, helm_repo, auth=auth))
    with not_ready("but not username"):
        await sources.newest(helm_query(server, helm_repo, auth={"password": WRONG}))


async def test_another_host_gets_credentials_only_on_request(sources, front, files_port, helm_repo):
    home, other = front(files_port, servers.basic_auth), front(files_port, servers.basic_auth)
    helm_repo.add(urls=[f"{other.url}/{helm_repo.name}/app-1.0.0.tgz?signature={WRONG}%2F"])
    with not_ready("only with passCredentials"):
        await load_chart(sources, helm_query(home, helm_repo, auth=LOGIN))
    assert not other.saw_credentials
    assert await load_chart(sources, helm_query(home, helm_repo, auth=LOGIN, passCredentials=True))
    assert other.requests[-1].path.endswith("%2F")


async def test_a_secure_index_may_name_a_plain_url_only_with_a_digest(
    sources, front, file_server, files_port, helm_repo, authority
):
    secure = front(files_port, tls=authority.server_context())
    asked = helm_query(secure, helm_repo, auth=LOGIN, cert=authority.trust, passCredentials=True)
    urls = [f"{file_server.url}/{helm_repo.name}/app-1.0.0.tgz"]
    helm_repo.add(urls=urls)
    assert await load_chart(sources, asked)
    assert not file_server.saw_credentials
    helm_repo.add(urls=urls, digest="")
    with not_ready("less secure"):
        await load_chart(sources, asked)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<html>Sign in</html>", "it has no entries"),
        ("", "it has no entries"),
        ("entries:\n  app:\n  - {version: 1.0.0, urls: [a\n", "bad YAML on line 4"),
        ("a: " + "[" * 500 + "]" * 500, "nested too deeply"),
        (
            f"v: &v {{version: 1.0.0, urls: [{'u' * 10**5}]}}\nentries: {{app: [{'*v,' * 10**3}]}}",
            "aliases expand",
        ),
    ],
    ids=["html", "empty", "cut short", "deep", "aliases"],
)
async def test_a_bad_index_is_refused(sources, file_server, helm_repo, content, message):
    helm_repo.index.write_text(content)
    with bad_artifact(message):
        await sources.newest(helm_query(file_server, helm_repo))


async def test_an_index_that_inflates_past_the_limit_is_refused(limited, front, helm_repo):
    bomb = Reply(200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 10**7, 1))
    with bad_artifact("--max-index-size=1000000"):
        sources = await limited(max_index_size=10**6)
        await sources.newest(helm_query(front(None, lambda *_: bomb), helm_repo))


@pytest.mark.slow
async def test_an_index_of_50_megabytes_leaves_no_memory_behind(
    sources, file_server, files_port, helm_repo
):
    helm_repo.add()
    await sources.newest(helm_query(file_server, helm_repo))
    with helm_repo.index.open("w") as index:
        index.write("apiVersion: v1\nentries:\n")
        for name in range(100):
            index.write(f"  chart{name}:\n")
            index.writelines(
                f"  - version: 1.{minor}.0\n    description: {'words ' * 330}\n"
                f"    digest: {os.urandom(32).hex()}\n    urls:\n    - chart-1.{minor}.0.tgz\n"
                for minor in range(250)
            )
    assert helm_repo.index.stat().st_size > 50 * 10**6
    file_server.url = f"http://127.0.0.1:{files_port}"  # The front would hold the whole body.

    before = psutil.Process().memory_info().rss
    revision = await sources.newest(helm_query(file_server, helm_repo, "chart99"))
    assert revision.startswith("1.249.0@")
    assert psutil.Process().memory_info().rss - before < 15 * 2**20
    helm_repo.index.unlink()
