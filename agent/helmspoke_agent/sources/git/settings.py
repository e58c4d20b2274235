"""The environment with which `git` reaches one remote, and uses no other Git configuration.

Credentials are passed in the environment or in files in a private folder, never on a command line.
"""

import os
import shlex
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

from yarl import URL

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.network.credentials import (
    choose_proxy,
    read_line,
    read_login,
    read_tls,
)
from helmspoke_agent.sources.network.tls import write_ca_bundle
from helmspoke_agent.sources.network.urls import display_url
from helmspoke_agent.sources.query import Credentials

_ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_CONFIG = {
    "core.bigFileThreshold": "8m",  # A larger file is streamed, not loaded into memory.
    "protocol.version": "2",
    "fetch.unpackLimit": "1",
    "fetch.negotiationAlgorithm": "noop",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_CREDENTIAL_HELPER = (
    """!f() { printf 'username=%s\\npassword=%s\\n' "$LOGIN_NAME" "$LOGIN_SECRET"; }; f"""
)
_ASK_PASSPHRASE = """#!/bin/sh\nprintf '%s\\n' "$LOGIN_SECRET"\n"""
_SSH_OPTIONS = (
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "PreferredAuthentications=publickey",
    "NumberOfPasswordPrompts=1",
    "StrictHostKeyChecking=yes",
    "GlobalKnownHostsFile=none",
    "UpdateHostKeys=no",
    "LogLevel=ERROR",
)
# The paths are relative, because ssh would split the folder's name at spaces and expand special
# characters in it.
_SSH = (
    *("ssh", "-F", "none", "-i", "identity", "-oUserKnownHostsFile=known_hosts"),
    *(f"-o{option}" for option in _SSH_OPTIONS),
)

_Settings = tuple[dict[str, str], dict[str, str]]
"""Git's configuration, and its environment."""


class SendPassword(Enum):
    """When git sends a password over HTTP."""

    AT_ONCE = auto()
    """As Basic authentication. Git's own way is to ask anonymously first, which hosts throttle."""
    IF_ASKED = auto()
    """In the scheme that the server names, such as Digest or NTLM."""
    NEVER = auto()


def environment(config: Mapping[str, str]) -> dict[str, str]:
    """The variables that make git use only the agent's defaults and `config`."""
    settings = {**_CONFIG, **config}
    env = _ISOLATED | {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def remote_environment(
    url: URL, credentials: Credentials, home: Path, send_password: SendPassword
) -> dict[str, str]:
    """Write the keys to `home`, and return the variables that make `url` the remote `origin`."""
    if url.scheme == "ssh":
        config, env = _over_ssh(url, credentials, home)
    else:
        config, env = _over_http(url, credentials, home, send_password)
    return {
        **environment(config),
        **env,
        "HOME": str(home),
        "TMPDIR": str(home),
        "GIT_ALLOW_PROTOCOL": "ssh" if url.scheme == "ssh" else f"https:{url.scheme}",
    }


def authorization(url: URL, credentials: Credentials) -> str:
    """The `Authorization` header for an HTTP remote. Empty if there are no credentials."""
    if token := read_line(credentials.auth, "bearerToken"):
        return f"Bearer {token}"
    login = read_login(credentials.auth, url)
    return f"Basic {login.basic}" if login else ""


def ssh_command(url: URL) -> list[str]:
    """The command that starts `git upload-pack` on an SSH remote, as git itself would write it."""
    path = url.path[1:] if url.path.startswith("/~") else url.path
    quoted = "'" + path.replace("'", "'\\''").replace("!", "'\\!'") + "'"
    port = ["-p", str(url.port)] if url.port else []
    login = ["-l", url.user or "git", *port, "--", str(url.host)]
    return [*_SSH, "-oSendEnv=GIT_PROTOCOL", *login, f"git-upload-pack {quoted}"]


def _over_http(
    url: URL, credentials: Credentials, home: Path, send_password: SendPassword
) -> _Settings:
    config = {
        "remote.origin.url": str(url.with_user(None)),
        "http.proxy": str(choose_proxy(credentials, url) or ""),
        "http.proxyAuthMethod": "basic",
        # Git would take the header and the certificate to any host. `GitClient` follows instead.
        "http.followRedirects": "false",
    }
    env = {"NO_PROXY": "", "no_proxy": ""}
    if send_password is SendPassword.AT_ONCE and (header := authorization(url, credentials)):
        config["http.extraHeader"] = f"Authorization: {header}"
    elif send_password is SendPassword.IF_ASKED and (login := read_login(credentials.auth, url)):
        config[f"credential.{url.origin()}.helper"] = _CREDENTIAL_HELPER
        env |= {"LOGIN_NAME": login.username, "LOGIN_SECRET": login.password}
    tls = read_tls(credentials)
    if tls.ca or "SSL_CERT_FILE" in os.environ:  # Git doesn't read that variable.
        bundle = write_ca_bundle(tls, home / "ca.crt") if tls.ca else os.environ["SSL_CERT_FILE"]
        config["http.sslCAInfo"] = config["http.proxySSLCAInfo"] = str(bundle)
    if "SSL_CERT_DIR" in os.environ:
        config["http.sslCAPath"] = os.environ["SSL_CERT_DIR"]
    if tls.certificate:
        config["http.sslCert"] = str(_write_private(home / "tls.crt", tls.certificate))
        config["http.sslKey"] = str(_write_private(home / "tls.key", tls.key))
    return config, env


def _over_ssh(url: URL, credentials: Credentials, home: Path) -> _Settings:
    if credentials.proxy:
        raise unavailable("proxySecretRef can't be used with ssh://: use an https:// URL")
    for key in ("identity", "known_hosts"):
        if not credentials.auth.get(key):
            raise unavailable(f"{display_url(url)} needs a secretRef with the key {key}")
        _write_private(home / key, credentials.auth[key].replace(b"\r\n", b"\n").strip() + b"\n")
    env = {
        "GIT_SSH_COMMAND": shlex.join(_SSH),
        "GIT_SSH_VARIANT": "ssh",
        "SSH_ASKPASS": str(_write_private(home / "askpass", _ASK_PASSPHRASE.encode(), 0o700)),
        "SSH_ASKPASS_REQUIRE": "force",
        "LOGIN_SECRET": read_line(credentials.auth, "password"),
    }
    return {"remote.origin.url": str(url.with_password(None).with_user(url.user or "git"))}, env


def _write_private(file: Path, content: bytes, mode: int = 0o600) -> Path:
    file.touch(mode)
    file.write_bytes(content)
    return file
