"""Git sources, against real servers over HTTP and SSH."""

import os
import random
import shutil
import socket

import pytest
from yarl import URL

from helmspoke_agent.sources.network.urls import same_origin
from helmspoke_core import process
from helmspoke_core.faults import Missing
from tests.sources import servers
from tests.sources.publishing import GitRepo
from tests.sources.queries import WRONG, bad_artifact, git_query, not_ready, query, read
from tests.sources.servers import LOGIN, PASSWORD, TOKEN, USERNAME, Reply


def fetches(server):
    return [request for request in server.requests if b"command=fetch" in request.body]


@pytest.fixture(scope="session")
def history(served):
    """A repository whose values.yaml says which commit it is, and those commits."""
    repo, commits = GitRepo(served / "history"), {}
    for name, command in {
        "old": ("tag", "v1.2.0"),
        "annotated": ("tag", "-am", "Release", "v1.10.0"),
        "candidate": ("tag", "v2.0.0-rc.1"),
        "short": ("tag", "1.99"),
        "feature": ("branch", "team/feature"),
        "pull": ("update-ref", "refs/pull/7/head", "HEAD"),
        "tip": ("tag", "team/feature"),
    }.items():
        commits[name] = repo.commit({"values.yaml": name})
        repo.git(*command)
    return repo, commits


@pytest.mark.parametrize(
    ("ref", "name", "content"),
    [
        (None, "trunk", "tip"),
        ({"branch": "team/feature"}, "team/feature", "feature"),
        ({"tag": "v1.2.0", "semver": "*", "branch": "trunk"}, "v1.2.0", "old"),
        ({"semver": "1.x", "branch": "trunk"}, "v1.10.0", "annotated"),
        ({"semver": ">=1.0.0-0"}, "v2.0.0-rc.1", "candidate"),
        ({"name": "refs/pull/7/head", "tag": "v1.2.0"}, "refs/pull/7/head", "pull"),
        ({"name": "refs/*/team/feature"}, "team/feature", "feature"),
        ({"name": "refs/*/v1.10.0"}, "refs/tags/v1.10.0", "annotated"),
        ({"name": "refs/tags/v1.10.0"}, "refs/tags/v1.10.0", "annotated"),
    ],
)
async def test_a_ref_selects_its_commit(sources, git_server, history, ref, name, content):
    repo, commits = history
    asked = git_query(git_server, repo, ref=ref)
    revision = await sources.newest(asked)
    assert revision == f"{name}@sha1:{commits[content]}"
    assert not fetches(git_server)
    assert await read(sources, asked, revision=revision) == content


async def test_a_commit_outranks_every_other_ref(sources, git_server, history):
    repo, commits = history
    ref = {"commit": commits["old"], "tag": "v1.10.0"}
    assert await sources.newest(git_query(git_server, repo, ref=ref)) == f"sha1:{commits['old']}"
    asked = git_query(git_server, repo, ref=ref | {"branch": "trunk"})
    assert await sources.newest(asked) == f"trunk@sha1:{commits['old']}"


@pytest.mark.parametrize("form", ["trunk@sha1:{}", "sha1:{}", "{}"])
async def test_an_older_revision_is_fetched_without_history(sources, git_server, history, form):
    repo, commits = history
    revision = form.format(commits["short"])
    assert await read(sources, git_query(git_server, repo), revision=revision) == "short"
    assert all(b"deepen 1" in request.body for request in fetches(git_server))
    assert fetches(git_server)


async def test_an_old_server_serves_an_older_revision_too(sources, front, git_port, repo):
    first = repo.commit({"values.yaml": "first"})
    repo.commit({"values.yaml": "second"})
    server = front(git_port, lambda request, _: request.headers.__delitem__("Git-Protocol"))
    assert await read(sources, git_query(server, repo), revision=first) == "first"
    with not_ready("does not have the commit"):
        await read(sources, git_query(server, repo), revision="1" * 40)


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ({"branch": "main"}, "no branch main; its branches: team/feature, trunk"),
        ({"tag": "v3"}, "no tag v3; its tags: .*v1.10.0"),
        ({"semver": "3.x"}, r"no tag is in the range 3.x; tags: v2.0.0-rc.1"),
        ({"semver": "newest"}, "not a version or a version range"),
        ({"name": "refs/*/nowhere"}, "no branch or tag nowhere"),
        ({"name": "trunk"}, "no ref trunk: give it in full"),
        ({"commit": "1" * 40}, "does not have that commit"),
        ({"commit": "4070" * 10}, "does not have that commit"),
        ({"commit": "abc1234"}, "all 40 hex digits"),
    ],
)
async def test_a_ref_that_is_not_there_is_named(sources, git_server, history, ref, message):
    with not_ready(message):
        await read(sources, git_query(git_server, history[0], ref=ref))


async def test_an_empty_or_absent_repository_is_not_ready(sources, git_server, repo):
    with not_ready("no default branch"):
        await sources.newest(git_query(git_server, repo))
    with not_ready("not found"):
        await sources.newest(query("GitRepository", url=f"{git_server.url}/absent"))


async def test_a_server_that_is_down_never_means_a_missing_file(sources):
    with socket.socket() as deaf, not_ready("(?i)connect"):
        deaf.bind(("127.0.0.1", 0))
        asked = query("GitRepository", url=f"http://127.0.0.1:{deaf.getsockname()[1]}/values.git")
        await read(sources, asked, revision="1" * 40)


async def test_a_missing_file_is_missing_and_its_neighbours_are_named(sources, git_server, repo):
    repo.commit({"env/prod.yaml": ""})
    with pytest.raises(Missing, match=r"source at trunk@sha1:\w+: env/dev.yaml .* holds prod.yaml"):
        await read(sources, git_query(git_server, repo), "env/dev.yaml")
    with bad_artifact("is a folder"):
        await read(sources, git_query(git_server, repo), "./env")


async def test_files_are_the_committed_bytes_whatever_the_attributes(sources, git_server, repo):
    repo.commit({"välues.yaml": "a: $Id$\n"})
    repo.commit({".gitattributes": "*.yaml text eol=crlf ident export-ignore\n"})
    assert await read(sources, git_query(git_server, repo), "välues.yaml") == "a: $Id$\n"


@pytest.mark.parametrize(
    ("rule", "right", "wrong"),
    [
        (servers.basic_auth, LOGIN, LOGIN | {"password": WRONG}),
        (servers.bearer_auth, LOGIN | {"bearerToken": f"{TOKEN}\n"}, {"bearerToken": WRONG}),
    ],
)
async def test_a_private_repository_needs_its_credentials(
    sources, front, git_port, history, monkeypatch, rule, right, wrong
):
    commands, run = [], process.run
    monkeypatch.setattr(process, "run", lambda argv, **o: commands.append(argv) or run(argv, **o))
    server, repo = front(git_port, rule), history[0]
    assert await read(sources, git_query(server, repo, auth=right)) == "tip"
    for auth in (wrong, {}):
        with not_ready("secretRef"):
            await sources.newest(git_query(server, repo, auth=auth))
    assert commands
    assert not any(secret in str(commands) for secret in (USERNAME, TOKEN, PASSWORD[:6]))


async def test_a_login_in_the_url_works_and_is_never_shown(sources, front, git_port, history):
    server = front(git_port, servers.basic_auth)
    url = f"http://{USERNAME}:{{}}@{server.host}/history"
    right = url.format("s3cr3t%2Fp%40ss%3Aw0rd%20%24x'")
    assert await read(sources, query("GitRepository", url=right)) == "tip"
    with not_ready("check the credentials"):
        await sources.newest(query("GitRepository", url=url.format(WRONG)))


async def test_a_server_that_repeats_the_credentials_is_redacted(sources, front, git_port, history):
    def blab(request, _):
        said = f"bad {request.headers['Authorization']} \x1b[2J"
        return Reply(500, {"Content-Type": "text/plain"}, said.encode())

    with not_ready(r"bad Bearer \*\*\*"):
        asked = git_query(front(git_port, blab), history[0], auth={"bearerToken": TOKEN})
        await sources.newest(asked)


@pytest.mark.parametrize("auth", [LOGIN, {"bearerToken": TOKEN}])
async def test_a_redirect_takes_no_credentials_elsewhere(sources, front, git_port, history, auth):
    other = front(git_port, servers.basic_auth)
    with not_ready("credentials for this host|no redirect is followed"):
        await read(
            sources, git_query(front(git_port, servers.redirect_to(other)), history[0], auth=auth)
        )
    assert not other.saw_credentials


async def test_a_redirect_after_the_login_takes_it_nowhere(sources, front, git_port, history):
    def asks_late(request, server):
        return request.method == "POST" and servers.basic_auth(request, server)

    other = front(git_port, asks_late)
    home = front(git_port, servers.basic_auth, servers.redirect_to(other))
    with not_ready("git could not read"):
        await read(sources, git_query(home, history[0], auth=LOGIN))
    assert not other.saw_credentials


async def test_a_redirect_on_the_same_host_keeps_the_login(sources, front, git_port, history):
    def renamed(request, _):
        if request.path.startswith("/former/"):
            return Reply(301, {"Location": request.path.replace("former", "history")})
        return None

    server = front(git_port, renamed, servers.basic_auth)
    assert (
        await read(sources, query("GitRepository", url=f"{server.url}/former", auth=LOGIN)) == "tip"
    )


async def test_the_users_own_git_config_is_not_read(
    sources, git_server, history, tmp_path, monkeypatch
):
    (tmp_path / ".gitconfig").write_text("[http]\nextraHeader = Authorization: the user's own\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    assert await read(sources, git_query(git_server, history[0])) == "tip"
    assert not git_server.saw_credentials


@pytest.fixture
def openssh(programs, monkeypatch):
    monkeypatch.setenv("PATH", str(programs("openssh")), prepend=os.pathsep)
    return programs("openssh")


async def test_ssh_needs_a_known_host_and_an_authorized_key(
    sources, sshd, openssh, history, tmp_path
):
    identity, public = servers.ssh_key(openssh, tmp_path / "right")
    stranger, strangers_public = servers.ssh_key(openssh, tmp_path / "wrong")
    sshd.authorize(public)
    auth = {"identity": identity.strip().replace(b"\n", b"\r\n"), "known_hosts": sshd.known_hosts}

    def asked(sparse=(), **changes):
        url = f"{sshd.url}{history[0].folder}"
        return query("GitRepository", url=url, auth=auth | changes, sparseCheckout=sparse)

    assert await read(sources, asked()) == "tip"
    assert await read(sources, asked(sparse=["values.yaml"])) == "tip"  # It can't filter.
    with not_ready("check the Secret's identity"):
        await sources.newest(asked(identity=stranger))
    with not_ready("known_hosts must hold the server's key"):
        await sources.newest(
            asked(known_hosts=sshd.known_hosts.split()[0] + b" " + strangers_public)
        )
    with not_ready("needs a secretRef with the key known_hosts"):
        await sources.newest(asked(known_hosts=b""))


async def test_an_ssh_key_may_have_a_passphrase(sources, sshd, openssh, history, tmp_path):
    identity, public = servers.ssh_key(openssh, tmp_path / "key", PASSWORD)
    sshd.authorize(public)
    url = f"{sshd.url}{history[0].folder}"
    auth = {"identity": identity, "known_hosts": sshd.known_hosts}
    assert await sources.newest(query("GitRepository", url=url, auth=auth | {"password": PASSWORD}))
    with not_ready("passphrase"):
        await sources.newest(query("GitRepository", url=url, auth=auth | {"password": WRONG}))


async def test_submodules_are_fetched_at_their_commits(sources, front, git_port, new_repo):
    home, elsewhere = front(git_port, servers.basic_auth), front(git_port)
    top, middle, bottom = new_repo(), new_repo(), new_repo()
    pinned = bottom.commit({"values.yaml": "pinned"})
    bottom.commit({"values.yaml": "later"})
    inner = middle.commit({"own.yaml": "own"}, {"b": (f"{elsewhere.url}/{bottom.name}", pinned)})
    top.commit({}, {"vendor/m": (f"../{middle.name}", inner)})

    asked = git_query(home, top, auth=LOGIN, recurseSubmodules=True)
    assert await read(sources, asked, "vendor/m/own.yaml") == "own"
    assert await read(sources, asked, "vendor/m/b/values.yaml") == "pinned"
    with bad_artifact("set recurseSubmodules"):
        await read(sources, git_query(home, top, auth=LOGIN), "vendor/m/own.yaml")


async def test_a_submodule_elsewhere_gets_no_credentials(sources, front, git_port, history, repo):
    elsewhere = front(git_port, servers.basic_auth)
    repo.commit({}, {"sub": (f"{elsewhere.url}/history", history[1]["tip"])})
    with not_ready("submodule sub: .* needs credentials"):
        await read(sources, git_query(front(git_port), repo, auth=LOGIN, recurseSubmodules=True))
    assert not elsewhere.saw_credentials


@pytest.mark.parametrize(("port", "same"), [("", True), (":22", True), (":2222", False)])
def test_an_ssh_server_is_the_same_with_or_without_its_default_port(port, same):
    source, submodule = URL(f"ssh://git@git.test{port}/top"), URL("ssh://git@git.test/sub")
    assert same_origin(source, submodule) == same


@pytest.mark.slow
async def test_a_large_file_never_has_to_fit_in_memory(
    sources, git_server, repo, tmp_path, monkeypatch
):
    repo.commit({"values.yaml": "small", "dump.sql": bytes(96 * 2**20)})
    repo.git("repack", "-adq")
    (repo.folder / "dump.sql").unlink()
    (tmp_path / "git").write_text(
        '#!/bin/sh\ncase "$GIT_DIR" in */repository) ulimit -d 65536;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert await read(sources, git_query(git_server, repo)) == "small"


async def test_a_sparse_checkout_downloads_only_its_folders(limited, git_server, repo, history):
    files = {
        "env/prod/values.yaml": "prod",
        "env/production/large": random.Random(1).randbytes(10**6),
    }
    repo.commit(
        files, {"env/prod/sub": ("../history", history[1]["old"]), "other": ("../x", "1" * 40)}
    )
    sources = await limited(max_artifact_size=10**5)
    asked = git_query(git_server, repo, sparseCheckout=["./env/prod/"], recurseSubmodules=True)
    assert await read(sources, asked, "env/prod/values.yaml") == "prod"
    assert await read(sources, asked, "env/prod/sub/values.yaml") == "old"
    with bad_artifact("add its folder to sparseCheckout"):
        await read(sources, asked, "env/production/large")
    with pytest.raises(Missing):
        await read(sources, asked, "env/prod/absent.yaml")
    with bad_artifact("the size of the download .* --max-artifact-size=100000"):
        await read(sources, git_query(git_server, repo))
