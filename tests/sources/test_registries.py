"""What registries do differently from each other, and which Helm reads all the same."""

import json
import time

import pytest
import time_machine
from yarl import URL

from helmspoke_agent.sources.errors import Refused
from helmspoke_sandbox.publish import write_files
from tests.sources import servers
from tests.sources.publishing import CHART_LAYER, FLUX_LAYER, chart, run, sha256, tgz, under
from tests.sources.queries import WRONG, bad_artifact, load_chart, not_ready, oci_query, query, read
from tests.sources.servers import LOGIN, PASSWORD, TOKEN, USERNAME, Reply

FILES = {"values.yaml": "top", "env/prod.yaml": "prod"}
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"


def helm_query(server, repo, version):
    url = f"oci://{server.host}/{repo.name.removesuffix('/app')}"
    return query("HelmRepository", url=url, insecure=True, chart="app", version=version)


def granting(tokens, **more):
    """A rule that adds fields to what a token service grants."""

    def rule(request, front):
        reply = tokens(request, front)
        if reply and reply.status == 200:
            reply.body = json.dumps(json.loads(reply.body) | more).encode()
        return reply

    return rule


@pytest.mark.parametrize("status", [400, 403])
async def test_a_refused_token_is_dropped_and_the_request_is_sent_once_more(
    sources, front, registry_port, oci_repo, status
):
    def expired(request, _):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return token and token not in tokens.granted and Reply(status)

    oci_repo.push(FILES)
    tokens = servers.TokenAuth(anonymous=True)
    server = front(registry_port, expired, tokens)
    revision = await sources.newest(oci_query(server, oci_repo))
    tokens.granted.clear()
    assert await read(sources, oci_query(server, oci_repo), revision=revision) == "top"
    assert len(server.seen("/token")) == 2


@pytest.mark.parametrize(("given", "lifetime"), [(300, 300), (None, 60), ("soon", 60)])
async def test_a_token_is_not_sent_after_it_has_expired(
    sources, front, registry_port, oci_repo, given, lifetime
):
    oci_repo.push(FILES)
    server = front(registry_port, granting(servers.TokenAuth(anonymous=True), expires_in=given))
    start = time.time()
    for age, requested in ((0, 1), (lifetime / 2, 1), (lifetime, 2)):
        with time_machine.travel(start + age, tick=False):
            await sources.newest(oci_query(server, oci_repo))
        assert len(server.seen("/token")) == requested


@pytest.mark.parametrize(
    "challenge",
    [
        'bearer Realm="{}/token", Service="tests"',
        "Bearer realm={}/token,service=tests",
        'Bearer service="tests" , scope="" , realm = "{}/token",error="a \\"b\\", realm=c"',
        'Basic realm="other", Bearer realm="{}/token",service="tests"',
        'Bearer realm="/token?a=1",service="tests",scope="repository:{name}:pull other:b:pull"',
    ],
)
async def test_a_challenge_in_any_spelling(sources, front, registry_port, oci_repo, challenge):
    def rule(request, server):
        if reply := tokens(request, server):
            reply.headers["WWW-Authenticate"] = challenge.format(server.url, name=oci_repo.name)
        return reply

    oci_repo.push(FILES)
    tokens = servers.TokenAuth()
    assert await sources.newest(oci_query(front(registry_port, rule), oci_repo, auth=LOGIN))


async def test_each_fitting_login_of_a_pull_secret_is_tried(
    sources, front, registry_port, oci_repo
):
    oci_repo.push(FILES)
    for rule in (servers.basic_auth, servers.TokenAuth()):
        server = front(registry_port, rule)
        entries = {
            f"{server.host}/{oci_repo.name}": {"username": USERNAME, "password": WRONG},
            f"*.0.0.1:{server.port}": {"username": USERNAME, "password": PASSWORD},
        }
        asked = oci_query(server, oci_repo, auth={".dockercfg": json.dumps(entries)})
        assert await read(sources, asked) == "top"
        assert [request.status for request in server.requests].count(401) == 2


async def test_a_pull_secret_with_a_ready_token(sources, front, registry_port, oci_repo):
    oci_repo.push(FILES)
    server = front(registry_port, servers.bearer_auth)
    config = json.dumps({"auths": {server.host: {"registrytoken": TOKEN}}})
    assert await sources.newest(oci_query(server, oci_repo, auth={".dockerconfigjson": config}))


async def test_what_a_registry_refuses_is_not_taken_for_a_passing_failure(
    sources, front, registry_port, oci_repo
):
    oci_repo.push(FILES)
    server = front(registry_port, servers.TokenAuth())
    for more in (
        {"auth": LOGIN | {"password": WRONG}},
        {"auth": LOGIN, "ref": {"tag": "absent"}},
        {"auth": LOGIN, "ref": {"semver": "9.x"}},
    ):
        with pytest.raises(Refused):
            await sources.newest(oci_query(server, oci_repo, **more))


async def test_one_bad_gateway_at_any_step_is_retried(sources, front, registry_port, oci_repo):
    oci_repo.push(FILES, "1.0.0")
    steps = ("/token", "/tags/", "/manifests/1", "/manifests/sha", "/blobs/")
    faults = [servers.at_first(Reply(502, {"Retry-After": "0"}), part=part) for part in steps]
    server = front(registry_port, *faults, servers.TokenAuth())
    assert (
        await read(sources, oci_query(server, oci_repo, auth=LOGIN, ref={"semver": "*"})) == "top"
    )


@pytest.mark.parametrize("status", [400, 403, 404, 501])
async def test_a_registry_that_knows_no_head(sources, front, registry_port, oci_repo, status):
    digest = oci_repo.push(FILES)
    server = front(registry_port, lambda request, _: request.method == "HEAD" and Reply(status))
    assert await sources.newest(oci_query(server, oci_repo)) == f"latest@{digest}"


async def test_a_blob_may_come_over_plain_http_but_a_manifest_may_not(
    sources, front, registry_port, oci_repo, authority
):
    oci_repo.push(FILES)
    plain = front(registry_port)

    def redirecting(part):
        rules = (servers.basic_auth, servers.redirect_to(plain, part))
        server = front(registry_port, *rules, tls=authority.server_context())
        return oci_query(server, oci_repo, auth=LOGIN, cert=authority.trust)

    assert await read(sources, redirecting("/blobs/")) == "top"
    with not_ready("less secure"):
        await sources.newest(redirecting("/manifests/"))
    assert not plain.saw_credentials


@pytest.mark.parametrize(
    "link",
    [
        "<{path}?last=1.0.0>",
        '<?last=1.0.0>; REL="next"',
        '<{path}?last=0>; rel="prev", <{path}?last=1.0.0>; type="a,b"; rel=next',
        '<http://{host}{path}?last=1.0.0>; rel="next"',
    ],
)
async def test_the_link_to_the_next_page_of_tags_in_any_spelling(
    sources, front, registry_port, oci_repo, authority, link
):
    def pages(request, server):
        url = URL(request.path)
        if "n" in url.query:
            return Reply(400, body=b'{"errors": [{"code": "PAGINATION_NUMBER_INVALID"}]}')
        if url.query.get("last") == "1.0.0":
            return Reply(200, body=b'{"tags": ["2.0.0"]}')
        following = {"Link": link.format(path=url.path, host=server.host)}
        return url.name == "list" and Reply(200, following, b'{"tags": ["1.0.0"]}')

    digest = oci_repo.push(FILES, "2.0.0")
    server = front(registry_port, pages, tls=authority.server_context())
    asked = oci_query(server, oci_repo, ref={"semver": "*"}, cert=authority.trust)
    assert await sources.newest(asked) == f"2.0.0@{digest}"


async def test_pages_of_tags_that_never_end(sources, front, registry_port, oci_repo):
    server = front(registry_port, lambda *_: Reply(200, {"Link": "<?last=a>"}, b'{"tags": null}'))
    with not_ready("link to each other without end"):
        await sources.newest(oci_query(server, oci_repo, ref={"semver": "*"}))


async def test_a_short_version_is_a_range_or_else_a_tag(sources, registry, oci_repo):
    short = oci_repo.push_chart("1.2")
    assert await sources.newest(helm_query(registry, oci_repo, "1.2")) == f"1.2@{short}"
    whole = oci_repo.push_chart("1.2.3")
    assert await sources.newest(helm_query(registry, oci_repo, "1.2")) == f"1.2.3@{whole}"


def push_index(repo, tag, *digests, attested=None):
    def entry(digest):
        asked = servers.Request("GET", f"/v2/{repo.name}/manifests/{digest}", {}, b"")
        body = servers.forward(repo.port, asked).body
        kind = {"vnd.docker.reference.type": "attestation-manifest"} if digest == attested else {}
        described = {"mediaType": json.loads(body).get("mediaType", MANIFEST), "annotations": kind}
        return described | {"digest": digest, "size": len(body)}

    index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": [*map(entry, digests)]}
    repo._send("PUT", f"manifests/{tag}", body := json.dumps(index).encode(), INDEX)
    return sha256(body)


async def test_an_index_of_one_chart_is_followed(sources, registry, oci_repo, tmp_path):
    run("helm", "package", write_files(tmp_path / "app", chart()), cwd=tmp_path)
    target = f"oci://{oci_repo.address.removesuffix('/app')}"
    run("helm", "push", "--plain-http", tmp_path / "app-1.0.0.tgz", target)
    pushed = (await sources.newest(helm_query(registry, oci_repo, "1.0.0"))).partition("@")[2]
    image = oci_repo.push({"bin/app": "program"}, "image")
    archive = (tmp_path / "app-1.0.0.tgz").read_bytes()
    again = oci_repo.push_layers([(CHART_LAYER, archive, "")], "again")
    inner = push_index(oci_repo, "2.0.0", pushed)
    push_index(oci_repo, "3.0.0", image, pushed, again)
    push_index(oci_repo, "4.0.0", inner)

    for version in ("2.0.0", "3.0.0", "4.0.0"):
        run("helm", "show", "chart", "--plain-http", f"{target}/app", "--version", version)
        for asked in (
            helm_query(registry, oci_repo, version),
            oci_query(registry, oci_repo, ref={"tag": version}),
        ):
            assert (await load_chart(sources, asked)).version == "1.0.0"


async def test_an_index_needs_one_artifact_that_is_meant(sources, registry, oci_repo):
    files = oci_repo.push(FILES, "files")
    other = oci_repo.push_layers([("a/b", b"other", "values.yaml")], "other")
    push_index(oci_repo, "latest", other, files, attested=other)
    assert await read(sources, oci_query(registry, oci_repo)) == "top"

    push_index(oci_repo, "latest", other, files)
    selected = oci_query(registry, oci_repo, layerSelector={"mediaType": FLUX_LAYER})
    assert await read(sources, selected) == "top"
    with bad_artifact("an index of 2 different artifacts"):
        await read(sources, oci_query(registry, oci_repo))

    many = [oci_repo.push({"values.yaml": str(n)}, "many") for n in range(33)]
    push_index(oci_repo, "latest", *many)
    with bad_artifact("more than 32 manifests"):
        await read(sources, oci_query(registry, oci_repo))


async def test_a_chart_as_helm_pushed_it_before_version_3_7(sources, registry, oci_repo):
    oci_repo.push_layers([("application/tar+gzip", tgz(under("app", chart())), "")], "1.0.0")
    for asked in (
        helm_query(registry, oci_repo, "*"),
        oci_query(registry, oci_repo, ref={"semver": "*"}),
    ):
        assert (await load_chart(sources, asked)).name == "app"


async def test_what_flux_pushes_can_be_read(sources, registry, oci_repo, programs, tmp_path):
    def push(path):
        origin = ("--source=https://git.example/app", f"--revision=main@sha1:{'0' * 40}")
        where = (f"oci://{oci_repo.address}:latest", f"--path={path}", "--insecure-registry")
        flux = programs("flux") / "flux"
        run(flux, "push", "artifact", *where, *origin, cwd=tmp_path, HOME=str(tmp_path))
        return oci_query(registry, oci_repo)

    write_files(tmp_path, under("config", FILES) | under("charts/app", chart()))
    (tmp_path / "app.tgz").write_bytes(tgz(under("app", chart())))
    assert await read(sources, push("./config"), "env/prod.yaml") == "prod"
    assert await read(sources, push("config/env/prod.yaml"), "prod.yaml") == "prod"
    for path in ("charts/app", "charts", "app.tgz"):
        assert (await load_chart(sources, push(path))).name == "app"
