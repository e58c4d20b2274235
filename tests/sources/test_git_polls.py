"""What a poll of a Git repository sends and receives, with new and old servers."""

import hashlib
import os
import shutil
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from helmspoke_agent.sources.errors import Refused
from tests.sources import servers
from tests.sources.publishing import GitRepo
from tests.sources.queries import WRONG, bad_artifact, git_query, not_ready, query, read
from tests.sources.servers import LOGIN, PASSWORD, TOKEN, USERNAME, Reply

SELECTIONS = [
    (None, "trunk"),
    ({"name": "refs/pull/7/head"}, "refs/pull/7/head"),
    ({"branch": "trunk"}, "trunk"),
    ({"tag": "v1.0.0"}, "v1.0.0"),
    ({"name": "refs/*/v1.0.0"}, "refs/tags/v1.0.0"),
]


@pytest.fixture(scope="module")
def crowded(served):
    """A repository with 20,000 refs of pull requests and many branches and tags, and its commit."""
    repo = GitRepo(served / "it's crowded!")
    commit = repo.commit({"values.yaml": "a: 1"})
    repo.git("tag", "-am", "Release", "v1.0.0")
    refs = [f"pull/{number}/head" for number in range(20_000)]
    refs += [f"{kind}/old-{number}" for kind in ("heads", "tags") for number in range(1000)]
    lines = "".join(f"{commit} refs/{ref}\n" for ref in refs)
    (repo.folder / ".git" / "packed-refs").write_text(lines)
    repo.git("pack-refs", "--all")
    return repo, commit


@pytest.mark.parametrize(("ref", "name"), SELECTIONS)
async def test_neither_a_poll_nor_a_fetch_downloads_other_refs(
    sources, git_server, crowded, ref, name
):
    repo, commit = crowded
    asked = git_query(git_server, repo, ref=ref)
    revision = await sources.newest(asked)
    assert revision == f"{name}@sha1:{commit}"
    assert await read(sources, asked, revision=revision) == "a: 1"
    assert sum(request.answer_size for request in git_server.requests) < 10_000


@pytest.mark.parametrize("protocol", ["2", "0"])
async def test_a_poll_over_ssh_downloads_other_refs_only_from_an_old_server(
    sources, sshd, programs, crowded, tmp_path, monkeypatch, protocol
):
    (repo, commit), openssh, received = crowded, programs("openssh"), tmp_path / "received"
    identity, public = servers.ssh_key(openssh, tmp_path / "key")
    sshd.authorize(public)
    forget = "" if protocol == "2" else "unset GIT_PROTOCOL"
    (tmp_path / "ssh").write_text(f'#!/bin/sh\n{forget}\n{openssh}/ssh "$@" | tee "{received}"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    auth = {"identity": identity, "known_hosts": sshd.known_hosts}

    for ref, name in (SELECTIONS[0], SELECTIONS[-1]):
        asked = query("GitRepository", url=f"{sshd.url}{repo.folder}", auth=auth, ref=ref)
        assert await sources.newest(asked) == f"{name}@sha1:{commit}"
        assert (received.stat().st_size < 10_000) == (protocol == "2")
    with pytest.raises(Refused, match="does not appear to be a git repository"):
        await sources.newest(query("GitRepository", url=f"{sshd.url}/absent", auth=auth))


@pytest.mark.parametrize("kind", ["version 0", "static files"])
async def test_an_old_server_gives_the_same_revisions(
    sources, front, git_port, file_server, crowded, kind
):
    repo, commit = crowded
    if kind == "static files":
        repo.git("update-server-info")
        url = f"{file_server.url}/{repo.name}/.git"
    else:
        server = front(git_port, lambda request, _: request.headers.__delitem__("Git-Protocol"))
        url = f"{server.url}/{repo.name}"
    for ref, name in SELECTIONS:
        asked = query("GitRepository", url=url, ref=ref)
        assert await sources.newest(asked) == f"{name}@sha1:{commit}"


async def test_a_detached_head_has_no_name(sources, git_server, repo):
    commit = repo.commit({})
    repo.git("switch", "--detach")
    assert await sources.newest(git_query(git_server, repo)) == f"sha1:{commit}"


async def test_sha_256_is_named_as_the_cause(sources, git_server, repo):
    shutil.rmtree(repo.folder / ".git")
    repo.git("init", "--quiet", "--object-format=sha256")
    repo.commit({})
    with not_ready("SHA-256"):
        await sources.newest(git_query(git_server, repo))


async def test_a_list_of_refs_has_a_limit(limited, git_server, crowded):
    sources = await limited(max_source_file_size=10_000)
    with bad_artifact("its list of refs is over the limit of --max-source-file-size"):
        await sources.newest(git_query(git_server, crowded[0], ref={"semver": "*"}))


def throttle_anonymous(request, _):
    return None if request.headers["Authorization"] else Reply(429, {"Retry-After": 3600})


async def test_the_login_is_sent_with_the_first_request(sources, front, git_port, repo):
    repo.commit({"values.yaml": "a: 1"})
    server = front(git_port, throttle_anonymous, servers.basic_auth)
    assert await read(sources, git_query(server, repo, auth=LOGIN)) == "a: 1"
    assert {request.status for request in server.requests} == {200}
    with not_ready("it limits the rate of requests; use credentials"):
        await sources.newest(git_query(server, repo))


@pytest.mark.parametrize("status", [401, 403])
async def test_a_public_repository_is_read_in_spite_of_a_stale_password(
    sources, front, git_port, repo, status
):
    repo.commit({"values.yaml": "a: 1"})
    server = front(git_port, lambda request, _: request.headers["Authorization"] and Reply(status))
    assert await read(sources, git_query(server, repo, auth=LOGIN)) == "a: 1"
    in_url = query("GitRepository", url=f"http://robot:{WRONG}@{server.host}/{repo.name}")
    assert await read(sources, in_url) == "a: 1"


@pytest.mark.parametrize(
    "anonymous", [Reply(401), Reply(404), Reply(429), Reply(203, body=b"<html>Sign in</html>\n")]
)
async def test_a_wrong_password_is_sent_once_and_named_as_the_cause(
    sources, front, git_port, repo, anonymous
):
    server = front(
        git_port,
        lambda request, _: not request.headers["Authorization"] and anonymous,
        servers.basic_auth,
    )
    with pytest.raises(Refused, match=r"check the credentials of secretRef\): HTTP 401"):
        await sources.newest(git_query(server, repo, auth=LOGIN | {"password": WRONG}))
    assert ["Authorization" in request.headers for request in server.requests] == [True, False]


def digest_auth(request, _):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    scheme, _, fields = request.headers.get("Authorization", "").partition(" ")
    proof = md5(md5(USERNAME, "git", PASSWORD), "n0nce", md5(request.method, request.path))
    if scheme == "Digest" and parse_keqv_list(parse_http_list(fields))["response"] == proof:
        return None
    offers = {"WWW-Authenticate": 'Digest realm="git", nonce="n0nce"', "www-authenticate": "Other"}
    return Reply(401, offers)


@pytest.mark.parametrize("kind", ["git", "static files"])
async def test_a_server_may_want_digest_authentication(
    sources, front, git_port, files_port, repo, kind
):
    repo.commit({"values.yaml": "a: 1"})
    repo.git("update-server-info")
    port, path = (git_port, repo.name) if kind == "git" else (files_port, f"{repo.name}/.git")
    url = f"{front(port, digest_auth).url}/{path}"
    assert await read(sources, query("GitRepository", url=url, auth=LOGIN)) == "a: 1"
    with not_ready("check the credentials of secretRef"):
        await sources.newest(query("GitRepository", url=url, auth=LOGIN | {"password": WRONG}))


@pytest.mark.parametrize("auth", [LOGIN, {"bearerToken": TOKEN}], ids=["password", "token"])
async def test_a_moved_repository_gets_the_login_only_on_its_own_server(
    sources, front, git_port, repo, auth
):
    def moved(request, _):
        for old, new in (("/renamed/", f"/{repo.name}/"), ("/left/", f"{mirror.url}/{repo.name}/")):
            if request.path.startswith(old):
                return Reply(301, {"Location": request.path.replace(old, new)})
        return None

    repo.commit({"values.yaml": "a: 1"})
    home, mirror = front(git_port, throttle_anonymous, moved), front(git_port)
    for path in ("renamed", "left"):
        asked = query("GitRepository", url=f"{home.url}/{path}", auth=auth)
        assert await read(sources, asked) == "a: 1"
    assert mirror.requests
    assert not mirror.saw_credentials


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(302, {"Location": f"/sign-in?next={WRONG}"}), "sign-in, which is not a Git repo"),
        (Reply(302, {"Location": "/again/info/refs"}), "redirects without end"),
        (Reply(302, {"Location": "ssh://127.0.0.1/info/refs"}), "invalid or less secure"),
        (Reply(200, {"Content-Type": "text/html"}, b"<html>Sign in</html>\n"), "not valid"),
        (Reply(200, body=b"%s\trefs/%s\n" % (b"1" * 40, b"x" * 200_000)), "is not Git's"),
    ],
    ids=["to a login page", "in a circle", "to another protocol", "a web page", "a huge name"],
)
async def test_an_answer_that_is_not_a_repository_is_explained(
    sources, front, repo, reply, message
):
    with not_ready(message):
        await sources.newest(git_query(front(None, lambda *_: reply), repo, auth=LOGIN))


async def test_a_list_of_refs_that_is_cut_short_is_not_used(sources, front, git_port, crowded):
    def cut(request, server):
        reply = servers.forward(server.upstream, request)
        if request.method == "POST":
            reply.body = reply.body.removesuffix(b"0000")
        return reply

    with not_ready("git could not read"):
        await sources.newest(git_query(front(git_port, cut), crowded[0], timeout="20s"))
