"""OCI artifacts and charts, against a real registry."""

import base64
import json

import pytest
from yarl import URL

from helmspoke_core.faults import Missing
from helmspoke_sandbox.publish import write_files
from tests.sources import servers
from tests.sources.publishing import CHART_LAYER, FLUX_LAYER, chart, run, tgz, under
from tests.sources.queries import WRONG, bad_artifact, load_chart, not_ready, oci_query, query, read
from tests.sources.servers import BASIC, LOGIN, PASSWORD, TOKEN, USERNAME, Reply

FILES = {"values.yaml": "top", "env/prod.yaml": "prod"}
PROVENANCE = "application/vnd.cncf.helm.chart.provenance.v1.prov"


def pull_secret(server, **entry):
    return {".dockerconfigjson": json.dumps({"auths": {server: entry}})}


async def test_a_poll_is_one_request_and_an_old_digest_is_still_served(sources, registry, oci_repo):
    first = oci_repo.push({"values.yaml": "first"})
    second = oci_repo.push({"values.yaml": "second"})
    asked = oci_query(registry, oci_repo)
    assert await sources.newest(asked) == f"latest@{second}"
    assert [request.method for request in registry.requests] == ["HEAD"]
    for revision in (f"latest@{first}", first, first.removeprefix("sha256:")):
        assert await read(sources, asked, revision=revision) == "first"
    pinned = oci_query(registry, oci_repo, ref={"digest": first, "tag": "latest"})
    assert await sources.newest(pinned) == first


async def test_a_registry_that_tells_no_digest_is_asked_for_the_manifest(
    sources, front, registry_port, oci_repo
):
    digest = oci_repo.push(FILES)
    server = front(registry_port, lambda request, _: request.method == "HEAD" and Reply(200))
    assert await sources.newest(oci_query(server, oci_repo)) == f"latest@{digest}"


@pytest.mark.parametrize(
    ("ref", "tag"),
    [
        ({"semver": "*", "tag": "1.2.0"}, "v2.1.0"),
        ({"semver": "1.x"}, "1.9.0_build.4"),
        ({"semver": ">=1.0.0-0", "semverFilter": r"-rc\."}, "2.0.0-rc.1"),
    ],
)
async def test_a_range_finds_the_highest_tag_of_all_pages(
    sources, front, registry_port, oci_repo, ref, tag
):
    for name in ("1.2.0", "1.9.0_build.4", "2.0.0-rc.1", "3.0.0-beta", "4.0", "latest", "v2.1.0"):
        oci_repo.push({"values.yaml": name}, name)
    server = front(registry_port, servers.two_tags_a_page)
    assert await read(sources, oci_query(server, oci_repo, ref=ref)) == tag
    assert len(server.seen("/tags/list")) == 4


async def test_a_full_page_is_followed_even_without_a_link(sources, front, registry_port, oci_repo):
    tags = sorted([*(f"1.0.{patch}" for patch in range(1000)), "2.0.0"])

    def pages(request, _):
        asked = URL(request.path).query
        page = [tag for tag in tags if tag > asked.get("last", "")][: int(asked.get("n", 0))]
        return "n" in asked and Reply(200, body=json.dumps({"tags": page}).encode())

    digest = oci_repo.push(FILES, "2.0.0")
    asked = oci_query(front(registry_port, pages), oci_repo, ref={"semver": "*"})
    assert await sources.newest(asked) == f"2.0.0@{digest}"


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ({"tag": "2"}, "has no tag 2; its tags: 1.0.0"),
        ({"tag": "../../x"}, "not a valid tag"),
        ({"semver": "2.x"}, "no tag is in the range 2.x; tags: 1.0.0"),
        ({"semver": "*", "semverFilter": "("}, "semverFilter is not a valid"),
        ({"digest": "sha256:" + "0" * 64}, "has no manifest"),
        ({"digest": "latest"}, "64 hex digits"),
    ],
)
async def test_a_ref_that_is_not_there_is_named(sources, registry, oci_repo, ref, message):
    oci_repo.push(FILES, "1.0.0")
    with not_ready(message):
        await read(sources, oci_query(registry, oci_repo, ref=ref))


@pytest.mark.parametrize(
    ("pushed", "expected"),
    [
        (["values.yaml"], {"values.yaml": "top"}),
        (["values.yaml", "env/prod.yaml"], FILES),
        (["env"], {"env/prod.yaml": "prod"}),
        (["."], FILES),
    ],
)
async def test_what_oras_pushes_can_be_read(
    sources, registry, oci_repo, tmp_path, pushed, expected
):
    folder = write_files(tmp_path / "files", FILES)
    run("oras", "push", "--plain-http", f"{oci_repo.address}:latest", *pushed, cwd=folder)
    asked = oci_query(registry, oci_repo)
    assert {path: await read(sources, asked, path) for path in expected} == expected
    with pytest.raises(Missing):
        await read(sources, asked, "absent.yaml")


@pytest.mark.parametrize(
    ("layers", "selector", "path"),
    [
        ([(FLUX_LAYER, tgz({"./a.yaml": "it"}), "")], None, "a.yaml"),
        ([(FLUX_LAYER, tgz({"a.yaml": "it"}), "")], {"operation": "copy"}, "a.yaml"),
        ([(FLUX_LAYER, tgz({"a.yaml": "it"}), "values.tgz")], None, "a.yaml"),
        ([("application/vnd.cncf.flux.content.v1.yaml", b"it", "")], None, "values.yaml"),
        ([("a/b", b"other", "a.yaml"), ("c/d", b"it", "a.yaml")], {"mediaType": "c/d"}, "a.yaml"),
    ],
)
async def test_layers_become_files(sources, registry, oci_repo, layers, selector, path):
    oci_repo.push_layers(layers)
    assert await read(sources, oci_query(registry, oci_repo, layerSelector=selector), path) == "it"


@pytest.mark.parametrize(
    ("media_type", "content"),
    [
        ("application/vnd.oci.image.layer.v1.tar+zstd", b"\x28\xb5\x2f\xfd packed"),
        (FLUX_LAYER, b""),
        ("application/octet-stream", b"PK\x03\x04\0\0"),
    ],
)
async def test_an_archive_that_cannot_be_opened_never_means_a_missing_file(
    sources, registry, oci_repo, media_type, content
):
    oci_repo.push_layers([(media_type, content, "")])
    with bad_artifact("not tar.gzip"):
        await read(sources, oci_query(registry, oci_repo), "env/prod.yaml")


async def test_a_layer_that_does_not_fit_the_selector_is_refused(sources, registry, oci_repo):
    oci_repo.push_layers([("text/yaml", b"a: 1", "a.yaml")])
    with bad_artifact("no layer has the type a/b; types: text/yaml"):
        await read(sources, oci_query(registry, oci_repo, layerSelector={"mediaType": "a/b"}))
    with bad_artifact("is not tar"):
        await read(sources, oci_query(registry, oci_repo, layerSelector={"operation": "extract"}))


@pytest.mark.parametrize(
    ("layers", "selector"),
    [
        ([(PROVENANCE, b"signed", ""), (CHART_LAYER, tgz(under("app", chart())), "")], None),
        ([(CHART_LAYER, tgz(under("app", chart())), "")], {"operation": "copy"}),
        ([(FLUX_LAYER, tgz(chart()), "")], None),
        ([("a/b", tgz(under("app", chart())), "app.tgz")], {"operation": "copy"}),
    ],
)
async def test_a_chart_is_found_in_any_layout(sources, registry, oci_repo, layers, selector):
    oci_repo.push_layers(layers)
    found = await load_chart(sources, oci_query(registry, oci_repo, layerSelector=selector))
    assert (found.name, found.version, found.app_version) == ("app", "1.0.0", "7")


@pytest.mark.parametrize("part", ["/manifests/sha256", "/blobs/"])
async def test_content_that_does_not_match_its_digest_is_refused(
    sources, front, registry_port, oci_repo, part
):
    def tamper(request, server):
        if part not in request.path:
            return None
        reply = servers.forward(server.upstream, request)
        reply.body = reply.body.replace(b"a", b"b")
        return reply

    oci_repo.push_layers([("text/yaml", b"a: 1", "values.yaml")])
    with bad_artifact("does not match the digest"):
        await read(sources, oci_query(front(registry_port, tamper), oci_repo))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 3}, "does not match the digest .* and size 3"),
        ({"size": 2**40}, "--max-artifact-size"),
        ({"digest": "sha256:../../x"}, "no valid list of layers"),
    ],
)
async def test_a_manifest_that_lies_is_refused(sources, registry, oci_repo, changes, message):
    layers = [("text/yaml", b"a: 1", "values.yaml")]
    oci_repo.push_layers(layers, edit=lambda manifest: manifest["layers"][0].update(changes))
    with bad_artifact(message):
        await read(sources, oci_query(registry, oci_repo))


@pytest.mark.parametrize("rule", [servers.basic_auth, servers.TokenAuth()])
async def test_a_private_registry_needs_its_credentials(
    sources, front, registry_port, oci_repo, rule, tmp_path, monkeypatch
):
    oci_repo.push(FILES)
    server = front(registry_port, rule)
    encoded = BASIC.split()[1]
    for auth in (
        LOGIN,
        pull_secret(server.host, auth=encoded),
        pull_secret(f"https://{server.host}/v1/", username=USERNAME, password=PASSWORD),
        pull_secret(f"{server.host}/{oci_repo.name}", auth=encoded),
        pull_secret(server.host) | LOGIN,
    ):
        assert await read(sources, oci_query(server, oci_repo, auth=auth)) == "top"

    (tmp_path / "config.json").write_text(*pull_secret(server.host, auth=encoded).values())
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for auth, message in (
        ({}, "there are no credentials"),
        (pull_secret(server.host), "there are no credentials"),  # As a credential store leaves it.
        (LOGIN | {"password": WRONG}, "HTTP 401.* check the credentials"),
        (pull_secret("another.test", auth=encoded), f"no credentials for {server.host}"),
        (pull_secret(f"{server.host}/org", auth=encoded), "there are no credentials"),
        ({".dockerconfigjson": base64.b64encode(b"{}")}, "is not a Docker config"),
    ):
        with not_ready(message):
            await sources.newest(oci_query(server, oci_repo, auth=auth))


@pytest.mark.parametrize("anonymous", [True, False])
async def test_a_token_is_reused_until_it_expires(
    sources, front, registry_port, oci_repo, anonymous
):
    oci_repo.push(FILES)
    tokens = servers.TokenAuth(anonymous=anonymous)
    server = front(registry_port, tokens)
    auth = {} if anonymous else pull_secret(server.host, identitytoken=TOKEN)
    asked = oci_query(server, oci_repo, auth=auth)
    assert await read(sources, asked) == "top"
    assert len(server.seen("/token")) == 1
    tokens.granted.clear()
    assert await sources.newest(asked)
    assert len(server.seen("/token")) == 2


async def test_blob_storage_elsewhere_gets_no_credentials(sources, front, registry_port, oci_repo):
    oci_repo.push(FILES)
    storage = front(registry_port)
    server = front(registry_port, servers.basic_auth, servers.redirect_to(storage, "/blobs/"))
    assert await read(sources, oci_query(server, oci_repo, auth=LOGIN)) == "top"
    assert storage.requests
    assert not storage.saw_credentials

    storage.rules.append(servers.basic_auth)
    oci_repo.push({"values.yaml": "next"})
    with not_ready("HTTP 401"):
        await read(sources, oci_query(server, oci_repo, auth=LOGIN))
    assert not storage.saw_credentials


async def test_a_secure_registry_cannot_send_the_login_over_plain_http(
    sources, front, registry_port, oci_repo, authority
):
    plain = front(registry_port)
    challenge = Reply(401, {"WWW-Authenticate": f'Bearer realm="{plain.url}/token"'})
    server = front(registry_port, lambda *_: challenge, tls=authority.server_context())
    with not_ready("less secure"):
        await sources.newest(oci_query(server, oci_repo, auth=LOGIN, cert=authority.trust))
    assert not plain.requests


async def test_a_rate_limit_is_waited_out_if_the_timeout_allows(
    sources, front, registry_port, oci_repo
):
    oci_repo.push(FILES)
    waits = ["3600", "0", "Thu, 01 Jan 2015 00:00:00 GMT"]
    server = front(registry_port, lambda *_: waits and Reply(429, {"Retry-After": waits.pop(0)}))
    with not_ready("HTTP 429: it limits the rate"):
        await sources.newest(oci_query(server, oci_repo))
    assert await sources.newest(oci_query(server, oci_repo))
    assert [request.status for request in server.requests] == [429, 429, 429, 200]


async def test_a_helm_repository_in_a_registry(sources, registry, oci_repo, tmp_path):
    folder = write_files(tmp_path / "app", chart(version="1.1.0+b.2"))
    run("helm", "package", folder, cwd=tmp_path)
    base = oci_repo.name.removesuffix("/app")
    target = f"oci://127.0.0.1:{oci_repo.port}/{base}"
    run("helm", "push", "--plain-http", tmp_path / "app-1.1.0+b.2.tgz", target)
    old = oci_repo.push_chart("1.0.0")
    oci_repo.push(FILES, "2.0.0")

    def asked(version, chart="app"):
        url = f"oci://{registry.host}/{base}/"
        return query("HelmRepository", url=url, insecure=True, chart=chart, version=version)

    assert await sources.newest(asked("1.0.0")) == f"1.0.0@{old}"
    assert not registry.seen("/tags/")
    assert (await sources.newest(asked("1.x"))).startswith("1.1.0+b.2@sha256:")
    assert (await load_chart(sources, asked("1.x"))).version == "1.1.0+b.2"
    assert (await load_chart(sources, asked("*"), "1.1.0+b.2")).version == "1.1.0+b.2"
    assert (await load_chart(sources, asked("*"), old)).version == "1.0.0"
    with bad_artifact("is not a Helm chart"):
        await load_chart(sources, asked("2.x"))
    with not_ready("tags: 2.0.0, 1.1.0_b.2, 1.0.0"):
        await sources.newest(asked("3.0.0"))
    with not_ready("NAME_UNKNOWN"):
        await sources.newest(asked("*", chart="absent"))
