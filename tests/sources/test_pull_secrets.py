"""Pull Secrets are read as the kubelet reads them."""

import base64
import json

import pytest
from yarl import URL

from helmspoke_agent.sources.network.credentials import read_registry_logins, redact_credentials
from helmspoke_agent.sources.network.login import Login
from helmspoke_agent.sources.query import Credentials
from helmspoke_core.faults import Fault

LOGIN = Login("robot", "pass:wrd")
ENTRY = {"username": "robot", "password": "pass:wrd"}
AUTH = base64.b64encode(b"robot:pass:wrd").decode()
JSON_KEY = '{\n  "type": "service_account"\n}'


def logins(auths, repository="a.example.test/org/app"):
    secret = {".dockerconfigjson": json.dumps({"auths": auths}).encode()}
    return read_registry_logins(secret, URL(f"oci://{repository}"))


@pytest.mark.parametrize(
    ("server", "repository", "fits"),
    [
        ("*.example.test", "a.example.test/app", True),
        ("*.*.test/org", "a.example.test/org/app", True),
        ("eu-*.example.test:5000", "eu-1.example.test:5000/app", True),
        ("https://A.example.test:443/v2/org/", "a.example.test/org/app", True),
        ("a.example.test/v2/v1", "a.example.test/v1/app", True),
        ("[::1]:5000", "[::1]:5000/app", True),
        ("https://index.docker.io/v1/", "registry-1.docker.io/org/app", True),
        ("*.example.test", "example.test/app", False),
        ("*.example.test", "a.b.example.test/app", False),
        ("*.example.test", "a.example.test.other/app", False),
        ("*.example.test", "a.example.test:5000/app", False),
        ("a.example.*", "a.example.test:5000/app", False),
        ("a.example.test/*", "a.example.test/app", False),
        ("a.example.test/org", "a.example.test/organ/app", False),
        ("[::1]:5000", "[::2]:5000/app", False),
    ],
)
def test_which_repositories_an_entry_is_for(server, repository, fits):
    assert logins({server: ENTRY}, repository) == ([LOGIN] if fits else [])


def test_a_longer_path_comes_first_and_a_wildcard_last():
    servers = ["a.example.test/org/app", "a.example.test/org", "a.example.test", "*.example.test"]
    found = logins({server: {"username": server} for server in reversed(servers)})
    assert [login.username for login in found] == servers


@pytest.mark.parametrize(
    "entry",
    [
        {"auth": AUTH.rstrip("=")},
        {"auth": f"{AUTH[:8]}\n{AUTH[8:]}\n", "username": "ignored"},
        {"Username": "robot", "Password": "pass:wrd", "Email": None, "identitytoken": None},
    ],
)
def test_an_entry_in_any_spelling(entry):
    assert logins({"a.example.test": entry, "b.example.test": None}) == [LOGIN]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_older_format_is_read_and_redacted(encoding):
    secret = {".dockercfg": json.dumps({"a.example.test": {"auth": AUTH}}).encode(encoding)}
    assert read_registry_logins(secret, URL("oci://a.example.test/app")) == [LOGIN]
    assert redact_credentials(f"{AUTH} pass:wrd", Credentials(secret)) == "*** ***"


def test_a_password_may_be_a_json_file():
    plain = {"username": b"_json_key", "password": f"{JSON_KEY}\n".encode()}
    assert read_registry_logins(plain, URL("oci://gcr.io/app")) == [Login("_json_key", JSON_KEY)]
    entry = {"username": "_json_key", "password": JSON_KEY}
    assert logins({"gcr.io": entry}, "gcr.io/app") == [Login("_json_key", JSON_KEY)]


@pytest.mark.parametrize("entry", [{"auth": "a"}, {"auth": 7}, {"password": "\ud800"}, "robot"])
def test_a_broken_entry_is_named(entry):
    with pytest.raises(Fault, match="is not a Docker config"):
        logins({"a.example.test": entry})


def test_the_number_of_entries_is_limited():
    with pytest.raises(Fault, match="more than 1000 entries"):
        logins({f"*.{n}.test": ENTRY for n in range(1001)})
