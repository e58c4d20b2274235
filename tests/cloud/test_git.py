"""GitHub Apps, Azure DevOps and CodeCommit, in front of a real Git server."""

import base64
import hashlib
import hmac
import time

import pytest
import time_machine
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.cloud.clouds import CODECOMMIT, DEVOPS, ELSEWHERE, ENTERPRISE, GITHUB
from tests.cloud.queries import Account, cloud_query, pem
from tests.sources.queries import not_ready, query, read
from tests.sources.servers import Reply, forward

INSTALLATION, OWNER = "githubAppInstallationID", "githubAppInstallationOwner"
API, KEY = "githubAppBaseURL", "githubAppPrivateKey"


@pytest.fixture
def as_app(clouds, rsa_key, repo):
    """Makes the query of a GitHub App, with changes to its Secret."""
    clouds.app_key = rsa_key
    repo.commit({"values.yaml": "top"})

    def as_app(site=f"https://{GITHUB}", **changes):
        secret = {"githubAppID": "7\n", KEY: pem(rsa_key), INSTALLATION: "42"} | changes
        return query("GitRepository", provider="github", url=f"{site}/{repo.name}", auth=secret)

    return as_app


async def test_an_app_is_found_by_its_installation_or_by_the_owner(sources, as_app, rsa_key):
    for asked in (
        as_app(),
        as_app(**{INSTALLATION: "", OWNER: "an-org"}),
        as_app(**{INSTALLATION: "", OWNER: "a-user"}),
        as_app(f"https://{ENTERPRISE}", **{API: f"https://{ENTERPRISE}/api/v3/"}),
        as_app(**{KEY: b"\xef\xbb\xbf" + pem(rsa_key).replace(b"\n", b"\r\n")}),
    ):
        assert await read(sources, asked) == "top"


async def test_an_apps_new_token_fetches_nothing(sources, clouds, as_app):
    assert await read(sources, as_app()) == "top"
    clouds.reads.clear()
    await sources.newest(as_app())
    poll = len(clouds.reads)
    with time_machine.travel(time.time() + 0.9 * clouds.lifetime):
        assert await read(sources, as_app()) == "top"
    assert (len(clouds.seen("api.github.com")), len(clouds.reads)) == (2, 2 * poll)


async def test_an_apps_token_is_only_for_its_own_github(sources, clouds, as_app):
    for asked in (
        as_app(f"https://{ELSEWHERE}"),
        as_app(f"https://{GITHUB}.{ELSEWHERE}"),
        as_app(f"https://{GITHUB}@{ELSEWHERE}"),
        as_app(f"https://{GITHUB}:8443"),
        as_app(f"http://{GITHUB}"),
        as_app(f"ssh://{GITHUB}"),
        as_app(**{API: "http://api.github.com"}),
        as_app(**{API: f"https://{ENTERPRISE}/api/v3"}),
    ):
        with not_ready("doesn't get it: correct url"):
            await sources.newest(asked)
    assert not clouds.tunnels


async def test_a_mistake_in_an_apps_secret_is_named(sources, as_app):
    for changes, message in [
        ({OWNER: "an-org"}, f"either {INSTALLATION} or {OWNER}"),
        ({"githubAppID": ""}, "needs the keys githubAppID"),
        ({INSTALLATION: "../42"}, "must hold one word"),
        ({KEY: "a key"}, "an RSA key in PEM"),
        ({KEY: pem(ec.generate_private_key(ec.SECP256R1()))}, "an RSA key in PEM"),
        ({KEY: pem(rsa.generate_private_key(65537, 2048))}, "HTTP 401: check the Secret's"),
        ({INSTALLATION: "43"}, "HTTP 404: .*where the App is installed"),
        ({INSTALLATION: "", OWNER: "nobody"}, f"HTTP 404: .*installed for {OWNER}"),
    ]:
        with not_ready(f"no token for the GitHub App: .*{message}"):
            await sources.newest(as_app(**changes))


async def test_a_token_that_the_server_repeats_is_redacted(sources, clouds, as_app):
    def repeat(request, _):
        text = f"bad token {next(iter(clouds.grants))}".encode()
        return Reply(403, {"Content-Type": "text/plain"}, text)

    clouds.serve(GITHUB, repeat)
    with not_ready(r"check that the GitHub App may read it.*bad token \*\*\*"):
        await sources.newest(as_app())


async def test_azure_devops_takes_an_entra_token(sources, clouds, repo):
    repo.commit({"values.yaml": "top"})
    url = f"https://org@{DEVOPS}/{repo.name}"
    assert await read(sources, cloud_query("GitRepository", "azure", Account(), url=url)) == "top"
    assert b"499b84ac-1321-427f-aa17-267ca6975798" in clouds.server.requests[0].body


async def test_codecommit_takes_a_signature_of_the_repositorys_address(sources, clouds, repo):
    def check_signature(request, _):
        login = base64.b64decode(request.headers.get("Authorization", " ").split(" ")[1]).decode()
        stamp = login.partition(":")[2][:15]
        scope = [stamp[:8], "eu-test-1", "codecommit", "aws4_request"]
        signed = hashlib.sha256(f"GIT\n/{repo.name}\n\nhost:{CODECOMMIT}\n\nhost\n".encode())
        key = b"AWS4secret"
        for part in (*scope, f"AWS4-HMAC-SHA256\n{stamp}\n{'/'.join(scope)}\n{signed.hexdigest()}"):
            key = hmac.digest(key, part.encode(), "sha256")
        if login != f"ASIA7%session:{stamp}Z{key.hex()}":
            return Reply(401, {"WWW-Authenticate": 'Basic realm=""'})
        return forward(clouds.git_port, request)

    repo.commit({"values.yaml": "top"})
    clouds.aws_keys = ("ASIA7", "secret", "session")
    clouds.serve(CODECOMMIT, check_signature)
    url = f"https://{CODECOMMIT}/{repo.name}"
    assert await read(sources, cloud_query("GitRepository", "aws", Account(), url=url)) == "top"
