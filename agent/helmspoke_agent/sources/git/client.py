"""Runs `git` against one remote, with the source's credentials and no other Git configuration.

GitPython is not used for this. It passes the agent's whole environment to git, and its timeout
blocks a thread and does not stop the helper processes that git starts. Credentials are passed in
the environment or in files in a private folder, never on a command line.
"""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from yarl import URL

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.network.credentials import (
    choose_proxy,
    read_line,
    read_login,
    read_tls,
    redact_credentials,
)
from helmspoke_agent.sources.network.http import write_ca_bundle
from helmspoke_agent.sources.network.urls import display_url
from helmspoke_agent.sources.query import Credentials
from helmspoke_core import process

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
_REMEDIES = {
    "could not read Username": "it needs credentials for this host: set secretRef",
    "Authentication failed": "check the credentials of secretRef",
    "error: 403": "check that the credentials of secretRef may read it",
    "Permission denied": "check the Secret's identity, and its passphrase under password",
    "Host key verification failed": "the Secret's known_hosts must hold the server's key",
    "certificate": "check the CA and the client certificate of certSecretRef",
    r"\b407\b": "check the proxy's username and password",
    "error: 30": "with a bearer token or a client certificate no redirect is followed: use the "
    "final URL, which may end in .git",
    "not our ref": "the repository does not have that commit",
}
_MAX_ERROR_LINES = 20


def environment(config: Mapping[str, str]) -> dict[str, str]:
    """The variables that make git use only the agent's defaults and `config`."""
    settings = {**_CONFIG, **config}
    env = _ISOLATED | {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


@dataclass(frozen=True, slots=True)
class GitClient:
    """Runs git commands for one remote URL, in a temporary repository."""

    url: URL
    credentials: Credentials
    home: Path
    """A private folder that contains the keys and the repository."""
    env: dict[str, str] = field(repr=False)

    @classmethod
    def create(cls, url: URL, credentials: Credentials, home: Path) -> "GitClient":
        """Write the keys to `home`, and return a client that uses them. This blocks."""
        connect = _over_ssh if url.scheme == "ssh" else _over_http
        config, env = connect(url, credentials, home)
        env |= {
            "HOME": str(home),
            "TMPDIR": str(home),
            "GIT_DIR": str(home / "repository"),
            "GIT_ALLOW_PROTOCOL": "ssh" if url.scheme == "ssh" else f"https:{url.scheme}",
        }
        return cls(url, credentials, home, environment(config) | env)

    @property
    def repository(self) -> Path:
        return self.home / "repository"

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> process.Finished:
        """Run git, and return its result even if it failed."""
        lines = 0

        def keep(_: str) -> bool:
            nonlocal lines
            lines += 1
            return lines <= _MAX_ERROR_LINES

        return await process.run(
            ["git", *arguments],
            timeout=None,
            env=self.env,
            cwd=self.home,
            stdin=stdin,
            stderr_filter=keep,
        )

    async def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.output(await self.attempt(*arguments, stdin=stdin))

    def output(self, finished: process.Finished) -> str:
        """The standard output of a git command. If it failed, raise a fault that says why."""
        if finished.code == 0:
            return finished.stdout.decode(errors="replace")
        stderr = finished.stderr.replace(str(self.home), "").partition("Please make sure")[0]
        without_url = stderr.replace(str(self.url.with_user(None)), "")
        remedies = (
            f" ({text})" for pattern, text in _REMEDIES.items() if re.search(pattern, without_url)
        )
        remedy = next(remedies, "")
        stderr = redact_credentials(stderr, self.credentials, self.env.get("LOGIN_SECRET", ""))
        raise unavailable(f"git could not read {display_url(self.url)}{remedy}: {stderr}")


_Settings = tuple[dict[str, str], dict[str, str]]
"""Git's configuration, and its environment."""


def _over_http(url: URL, credentials: Credentials, home: Path) -> _Settings:
    config = {
        "remote.origin.url": str(url.with_user(None)),
        "http.proxy": str(choose_proxy(credentials, url) or ""),
        "http.proxyAuthMethod": "basic",
    }
    env = {"NO_PROXY": "", "no_proxy": ""}
    if token := read_line(credentials.auth, "bearerToken"):
        # Git would send this header to any host that it is redirected to.
        config["http.extraHeader"] = f"Authorization: Bearer {token}"
        config["http.followRedirects"] = "false"
    elif login := read_login(credentials.auth, url):
        config[f"credential.{url.origin()}.helper"] = _CREDENTIAL_HELPER
        env |= {"LOGIN_NAME": login.username, "LOGIN_SECRET": login.password}
    tls = read_tls(credentials)
    if tls.ca or "SSL_CERT_FILE" in os.environ:  # Git doesn't read that variable.
        bundle = write_ca_bundle(tls, home / "ca.crt") if tls.ca else os.environ["SSL_CERT_FILE"]
        config["http.sslCAInfo"] = config["http.proxySSLCAInfo"] = str(bundle)
    if "SSL_CERT_DIR" in os.environ:
        config["http.sslCAPath"] = os.environ["SSL_CERT_DIR"]
    if tls.certificate:
        # Git would present the certificate to any host that it is redirected to.
        config["http.followRedirects"] = "false"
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
    # These paths are relative, because ssh would split the folder's name at spaces and expand
    # special characters in it.
    command = ["ssh", "-F", "none", "-i", "identity", "-oUserKnownHostsFile=known_hosts"]
    command += [f"-o{option}" for option in _SSH_OPTIONS]
    env = {
        "GIT_SSH_COMMAND": shlex.join(command),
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
