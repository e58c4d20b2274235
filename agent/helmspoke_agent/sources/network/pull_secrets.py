"""Reads image pull Secrets, and chooses their logins for a repository as the kubelet does."""

import base64
import json
import re
from fnmatch import fnmatchcase
from typing import Any

from yarl import URL

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.network.login import Login
from helmspoke_agent.sources.query import SecretData

_CONFIG, _OLD_CONFIG = ".dockerconfigjson", ".dockercfg"
_DOCKER_HUB = {"docker.io", "index.docker.io", "registry-1.docker.io"}
_MOST_ENTRIES = 1000
_MOST_LOGINS = 5
_LONGEST_LABEL = 63


def pull_secrets_in(secret: SecretData) -> dict[str, bytes]:
    """The keys of a Secret that hold a Docker config."""
    return {key: data for key, data in secret.items() if _format(key) in (_CONFIG, _OLD_CONFIG)}


def lent_by(name: str, secret: SecretData) -> dict[str, bytes]:
    """The Docker configs of the Secret `name`, under keys that no other Secret can have."""
    return {f"{name}/{key}": data for key, data in pull_secrets_in(secret).items()}


def logins_in(secret: SecretData) -> list[tuple[str, Login]]:
    """Each login of the Docker configs, after the `host/path/` that it is for."""
    logins = []
    for key, content in pull_secrets_in(secret).items():
        try:
            config = json.loads(content)
            servers = config if _format(key) == _OLD_CONFIG else _fields(config)["auths"]
            logins += [
                (_place(server), _login(_fields(entry or {})))
                for server, entry in (servers or {}).items()
            ]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise unavailable(
                f"the Secret's key {key} is not a Docker config with auths: "
                "make it with kubectl create secret docker-registry"
            ) from None
        if len(logins) > _MOST_ENTRIES:
            raise unavailable(
                f"the pull Secrets have more than {_MOST_ENTRIES} entries: remove some, or use "
                "wildcards"
            )
    return [(place, login) for place, login in logins if login != Login()]


def logins_for(secret: SecretData, url: URL) -> list[Login]:
    """The logins that fit a repository, in the order in which to try them.

    In reverse order of their places, a longer path comes first, and a name before a wildcard.
    """
    wanted = _place(f"{url.with_user(None).raw_authority}/v2{url.path}")
    fitting = [entry for entry in logins_in(secret) if _covers(entry[0], wanted)]
    fitting.sort(key=lambda entry: entry[0], reverse=True)
    return list(dict.fromkeys(login for _, login in fitting))[:_MOST_LOGINS]


def _format(key: str) -> str:
    return key.rpartition("/")[2]


def _fields(entry: dict[str, Any]) -> dict[str, Any]:
    """Go reads the names of fields in any case."""
    return {name.lower(): value for name, value in entry.items()}


def _login(entry: dict[str, Any]) -> Login:
    names = ("username", "password", "identitytoken", "registrytoken")
    username, password, *tokens = (str(entry.get(name) or "") for name in names)
    if entry.get("auth"):  # Its padding is optional, and too much of it does no harm.
        username, _, password = base64.b64decode(entry["auth"] + "==").decode().partition(":")
    f"{username}{password}".encode()  # JSON can hold half of a character.
    return Login(username, password, *tokens)


def _place(server: str) -> str:
    host, _, path = re.sub(r"^https?://", "", server).strip("/").partition("/")
    host = host.lower().removesuffix(":443")
    path = re.sub(r"^v[12]/|^/", "", f"{path}/")
    return f"{'docker.io' if host in _DOCKER_HUB else host}/{path}"


def _covers(place: str, wanted: str) -> bool:
    """Whether an entry is for a repository. A wildcard never reaches over a dot or into a port."""
    (patterns, port, path), (labels, wanted_port, wanted_path) = _parts(place), _parts(wanted)
    return (
        (port, len(patterns)) == (wanted_port, len(labels))
        and wanted_path.startswith(path)
        and all(
            label == pattern or (len(pattern) <= _LONGEST_LABEL and fnmatchcase(label, pattern))
            for label, pattern in zip(labels, patterns, strict=True)
        )
    )


def _parts(place: str) -> tuple[list[str], str, str]:
    """The labels of the host, the port and the path."""
    address, _, path = place.partition("/")
    host, colon, port = address.rpartition(":")
    return (
        (host.split("."), port, path)
        if colon and port.isdigit()
        else (address.split("."), "", path)
    )
