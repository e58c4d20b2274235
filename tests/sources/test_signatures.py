"""Verifying the signatures of Git commits, Git tags and OCI artifacts."""

import os
import tempfile

import pytest

from tests.sources import servers
from tests.sources.publishing import run
from tests.sources.queries import (
    bad_artifact,
    git_query,
    load_chart,
    not_ready,
    oci_query,
    query,
    read,
)
from tests.sources.servers import LOGIN

SECRET = {"secretRef": {"name": "keys"}}


class Signer:
    def __init__(self, keys, *config, **env):
        self.keys = keys
        self._config = [word for setting in config for word in ("-c", setting)]
        self._env = env

    def commit(self, repo):
        repo.git(*self._config, "commit", "--allow-empty", "-S", "-mSigned", **self._env)
        return repo.git("rev-parse", "HEAD")

    def tag(self, repo, name):
        repo.git(*self._config, "tag", "-s", "-mSigned", name, **self._env)


@pytest.fixture(scope="module")
def signers(programs):
    """A trusted signer and a stranger, for each kind of key."""
    # A short path, as GnuPG puts sockets there.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
        for group in ("openssh", "gnupg"):
            patch.setenv("PATH", str(programs(group)), prepend=os.pathsep)

        def ssh(name):
            run("ssh-keygen", "-q", "-ted25519", "-N", "", "-f", f"{home}/{name}")
            keys = {f"{name}.sshpub": run("ssh-keygen", "-yf", f"{home}/{name}")}
            return Signer(keys, "gpg.format=ssh", f"user.signingKey={home}/{name}")

        def pgp(name):
            gpg = ("gpg", "--homedir", home, "--batch", "--passphrase", "")
            run(*gpg, "--quick-generate-key", name, "ed25519")
            keys = {f"{name}.asc": run(*gpg, "--armor", "--export", name)}
            return Signer(keys, f"user.signingKey={name}", GNUPGHOME=home)

        try:
            yield {kind.__name__: (kind("trusted"), kind("stranger")) for kind in (ssh, pgp)}
        finally:
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


@pytest.mark.parametrize("kind", ["ssh", "pgp"])
async def test_a_commit_must_be_signed_by_a_trusted_key(sources, git_server, repo, signers, kind):
    trusted, stranger = signers[kind]
    unsigned = repo.commit({"values.yaml": "a: 1"})
    foreign, signed = stranger.commit(repo), trusted.commit(repo)
    keys = signers["ssh"][0].keys | signers["pgp"][0].keys
    asked = git_query(git_server, repo, verify=SECRET, keys=keys)

    assert await read(sources, asked, revision=signed) == "a: 1"
    with bad_artifact("no valid signature"):
        await read(sources, asked, revision=foreign)
    assert await read(sources, git_query(git_server, repo), revision=unsigned) == "a: 1"
    with bad_artifact("is not signed"):
        await read(sources, asked, revision=unsigned)
    other_kind = signers["pgp" if kind == "ssh" else "ssh"][0].keys
    with bad_artifact("no valid signature"):
        await read(sources, git_query(git_server, repo, verify=SECRET, keys=other_kind))


@pytest.mark.parametrize("kind", ["ssh", "pgp"])
async def test_a_tag_must_be_signed_by_a_trusted_key(sources, git_server, repo, signers, kind):
    trusted, stranger = signers[kind]
    repo.commit({"values.yaml": "a: 1"})
    trusted.tag(repo, "v1.0.0")
    stranger.tag(repo, "foreign")
    commit = trusted.commit(repo)
    trusted.tag(repo, "v2.0.0")

    def asked(mode, **ref):
        return git_query(
            git_server, repo, ref=ref, verify=SECRET | {"mode": mode}, keys=trusted.keys
        )

    assert await read(sources, asked("Tag", tag="v1.0.0")) == "a: 1"
    assert await read(sources, asked("TagAndHEAD", semver="*"), revision=commit) == "a: 1"
    with bad_artifact("tag foreign has no valid signature"):
        await read(sources, asked("Tag", tag="foreign"))
    with bad_artifact("commit .* is not signed"):
        await read(sources, asked("TagAndHEAD", name="refs/tags/v1.0.0"))


async def test_a_signed_tag_vouches_only_for_its_own_name_and_commit(
    sources, git_server, repo, signers
):
    trusted, _ = signers["ssh"]
    repo.commit({"values.yaml": "a: 1"})
    trusted.tag(repo, "v1.0.0")
    repo.git("update-ref", "refs/tags/v9.0.0", "refs/tags/v1.0.0")
    later = repo.commit({"values.yaml": "a: 2"})
    repo.git("tag", "light")

    def asked(keys=trusted.keys, **ref):
        return git_query(git_server, repo, ref=ref, verify=SECRET | {"mode": "Tag"}, keys=keys)

    with bad_artifact("another name or commit"):
        await read(sources, asked(semver="*"))
    with bad_artifact("another name or commit"):
        await read(sources, asked(tag="v1.0.0"), revision=later)
    with bad_artifact("tag light is not signed"):
        await read(sources, asked(tag="light"))
    with not_ready("select a tag in ref"):
        await read(sources, asked(branch="trunk"))
    with not_ready("holds no key"):
        await read(sources, asked(keys={}, tag="v1.0.0"))


@pytest.fixture
def watchful_proxy(monkeypatch):
    """Whatever cosign would ask of a host beyond loopback ends here."""
    with servers.proxy() as proxy:
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        yield proxy


@pytest.fixture(scope="module")
def cosign_keys(tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cosign")
    for name in ("trusted", "stranger"):
        command = ("cosign", "generate-key-pair", f"--output-key-prefix={name}")
        run(*command, cwd=folder, COSIGN_PASSWORD="")
    return folder


def sign(folder, repo, digest, *, bundle):
    options = ["--use-signing-config=false", "--tlog-upload=false", f"--new-bundle-format={bundle}"]
    options += ["--key=trusted.key", "--oidc-disable-ambient-providers", "--yes"]
    run(
        "cosign",
        "sign",
        *options,
        f"{repo.address}@{digest}",
        cwd=folder,
        COSIGN_PASSWORD="",
        HOME=str(folder),
    )


def public(folder, *names):
    return {f"{name}.pub": (folder / f"{name}.pub").read_bytes() for name in names}


@pytest.mark.parametrize("bundle", ["true", "false"])
async def test_an_artifact_must_be_signed_by_a_trusted_key(
    sources, front, registry_port, oci_repo, cosign_keys, authority, watchful_proxy, bundle
):
    unsigned = oci_repo.push({"values.yaml": "unsigned"})
    sign(cosign_keys, oci_repo, oci_repo.push({"values.yaml": "signed"}), bundle=bundle)
    watchful_proxy.requests.clear()
    server = front(registry_port, servers.TokenAuth(), tls=authority.server_context(mutual=True))

    def asked(*names):
        keys = public(cosign_keys, *names)
        return oci_query(
            server, oci_repo, auth=LOGIN, cert=authority.identity, verify=SECRET, keys=keys
        )

    assert await read(sources, asked("stranger", "trusted")) == "signed"
    with bad_artifact("is not signed by a key"):
        await read(sources, asked("stranger"))
    with bad_artifact("is not signed by a key"):
        await read(sources, asked("trusted"), revision=unsigned)
    with not_ready("no key whose name ends in .pub"):
        await read(sources, asked())
    assert not watchful_proxy.requests


async def test_a_cached_chart_is_still_verified_for_those_who_ask(
    sources, registry, oci_repo, cosign_keys, watchful_proxy
):
    digest = oci_repo.push_chart("1.0.0")
    url = f"oci://{registry.host}/{oci_repo.name.removesuffix('/app')}"
    spec = {"url": url, "insecure": True, "chart": "app"}
    assert await load_chart(sources, query("HelmRepository", **spec))

    verified = query("HelmRepository", keys=public(cosign_keys, "trusted"), **spec)
    with bad_artifact("is not signed by a key"):
        await load_chart(sources, verified)
    sign(cosign_keys, oci_repo, digest, bundle="true")
    assert (await load_chart(sources, verified)).version == "1.0.0"
    with not_ready("cosign could not check"):
        await load_chart(sources, query("HelmRepository", keys={"a.pub": "garbage"}, **spec))


async def test_a_chart_over_http_is_refused_if_it_must_be_verified(sources, file_server):
    with not_ready("only charts in an OCI registry can be verified"):
        asked = query("HelmRepository", url=file_server.url, chart="app", keys={"a.pub": "key"})
        await load_chart(sources, asked, "1.0.0")
