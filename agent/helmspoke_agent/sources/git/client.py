"""Runs `git` against one remote, with its credentials and with nothing of the user's own setup.

GitPython is not used for this part: it hands git the agent's whole environment, and its timeout
holds a thread and misses the helpers that git starts. Credentials travel in the environment or in
files of a private folder, never on a command line.
"""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from yarl import URL

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.network import credentials as access
from helmspoke_agent.sources.network.http import write_ca_bundle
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
    "core.bigFileThreshold": "8m",  # A larger file is streamed, not held in memory.
    "protocol.version": "2",
    "fetch.unpackLimit": "1",
    "fetch.negotiationAlgorithm": "noop",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_ANSWER = """!f() { printf 'username=%s\\npassword=%s\\n' "$LOGIN_NAME" "$LOGIN_SECRET"; }; f"""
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
_LONGEST_ERROR = 20


def environment(config: Mapping[str, str]) -> dict[str, str]:
    """What makes git follow our configuration and this, and no other."""
    settings = {**_CONFIG, **config}
    env = _ISOLATED | {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


@dataclass(frozen=True, slots=True)
class GitClient:
    url: URL
    credentials: Credentials
    home: Path
    """A private folder, which holds the keys and the repository."""
    env: dict[str, str] = field(repr=False)

    @classmethod
    def create(cls, url: URL, credentials: Credentials, home: Path) -> "GitClient":
        """This blocks."""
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
        heard = 0

        def keep(_: str) -> bool:
            nonlocal heard
            heard += 1
            return heard <= _LONGEST_ERROR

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
        """What git printed, or the fault that says why it failed."""
        if finished.code == 0:
            return finished.stdout.decode(errors="replace")
        said = finished.stderr.replace(str(self.home), "").partition("Please make sure")[0]
        told = said.replace(str(self.url.with_user(None)), "")
        remedies = (f" ({text})" for sign, text in _REMEDIES.items() if re.search(sign, told))
        remedy = next(remedies, "")
        said = access.redact(said, self.credentials, self.env.get("LOGIN_SECRET", ""))
        raise unavailable(f"git could not read {access.public(self.url)}{remedy}: {said}")


_Settings = tuple[dict[str, str], dict[str, str]]
"""Git's configuration, and its environment."""


def _over_http(url: URL, credentials: Credentials, home: Path) -> _Settings:
    config = {
        "remote.origin.url": str(url.with_user(None)),
        "http.proxy": str(access.proxy(credentials, url) or ""),
        "http.proxyAuthMethod": "basic",
    }
    env = {"NO_PROXY": "", "no_proxy": ""}
    if token := access.text(credentials.auth, "bearerToken"):
        # Git would repeat this header to wherever it is redirected.
        config["http.extraHeader"] = f"Authorization: Bearer {token}"
        config["http.followRedirects"] = "false"
    elif login := access.login(credentials.auth, url):
        config[f"credential.{url.origin()}.helper"] = _ANSWER
        env |= {"LOGIN_NAME": login.username, "LOGIN_SECRET": login.password}
    tls = access.tls(credentials)
    if tls.ca or "SSL_CERT_FILE" in os.environ:  # Git doesn't read that variable.
        bundle = write_ca_bundle(tls, home / "ca.crt") if tls.ca else os.environ["SSL_CERT_FILE"]
        config["http.sslCAInfo"] = config["http.proxySSLCAInfo"] = str(bundle)
    if "SSL_CERT_DIR" in os.environ:
        config["http.sslCAPath"] = os.environ["SSL_CERT_DIR"]
    if tls.certificate:
        config["http.followRedirects"] = "false"  # Git would show it to the next host too.
        config["http.sslCert"] = str(_private(home / "tls.crt", tls.certificate))
        config["http.sslKey"] = str(_private(home / "tls.key", tls.key))
    return config, env


def _over_ssh(url: URL, credentials: Credentials, home: Path) -> _Settings:
    if credentials.proxy:
        raise unavailable("proxySecretRef can't be used with ssh://: use an https:// URL")
    for key in ("identity", "known_hosts"):
        if not credentials.auth.get(key):
            raise unavailable(f"{access.public(url)} needs a secretRef with the key {key}")
        _private(home / key, credentials.auth[key].replace(b"\r\n", b"\n").strip() + b"\n")
    # These paths are relative, because ssh would split and expand the folder's name.
    command = ["ssh", "-F", "none", "-i", "identity", "-oUserKnownHostsFile=known_hosts"]
    command += [f"-o{option}" for option in _SSH_OPTIONS]
    env = {
        "GIT_SSH_COMMAND": shlex.join(command),
        "GIT_SSH_VARIANT": "ssh",
        "SSH_ASKPASS": str(_private(home / "askpass", _ASK_PASSPHRASE.encode(), 0o700)),
        "SSH_ASKPASS_REQUIRE": "force",
        "LOGIN_SECRET": access.text(credentials.auth, "password"),
    }
    return {"remote.origin.url": str(url.with_password(None).with_user(url.user or "git"))}, env


def _private(file: Path, content: bytes, mode: int = 0o600) -> Path:
    file.touch(mode)
    file.write_bytes(content)
    return file
