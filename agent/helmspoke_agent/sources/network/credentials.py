"""Reads logins, certificates and proxies from a source's Secrets. Nothing here does I/O."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from yarl import URL

from helmspoke_agent.sources.errors import printable, unavailable
from helmspoke_agent.sources.query import Credentials, SecretData
from helmspoke_core.proxy import proxy_from_environment

PULL_SECRET = ".dockerconfigjson"
_DOCKER_HUB = {"docker.io", "index.docker.io", "registry-1.docker.io"}
_SHORTEST_SECRET = 4


@dataclass(frozen=True, slots=True)
class Login:
    """A username and password, or a registry's identity token."""

    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    """A registry's refresh token, which is used instead of the password."""

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


@dataclass(frozen=True, slots=True)
class Tls:
    """The PEM data of a CA to trust, and of a client certificate and its key. Each may be empty."""

    ca: bytes = field(default=b"", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)


def read_line(secret: SecretData, key: str) -> str:
    """The one line of text under a Secret's key, without a line end that an editor added."""
    with suppress(UnicodeDecodeError):
        value = secret.get(key, b"").decode().rstrip("\r\n")
        if value.isprintable():
            return value
    raise unavailable(f"the Secret's key {key} must hold one line of text")


def read_login(secret: SecretData, url: URL | None = None) -> Login | None:
    """The Secret's `username` and `password`, or else those in the URL."""
    username, password = read_line(secret, "username"), read_line(secret, "password")
    if username and "password" not in secret:
        raise unavailable("the Secret has the key username, but not password: add it")
    if password and not (username or (url and url.user)):
        raise unavailable("the Secret has the key password, but not username: add it")
    if username or password:
        return Login(username or (url and url.user) or "", password)
    return Login(url.user, url.password or "") if url and url.user else None


def read_registry_login(secret: SecretData, url: URL) -> Login | None:
    """The entry of a pull Secret that best matches a repository, or else `read_login`."""
    if PULL_SECRET not in secret:
        return read_login(secret, url)
    wanted = _registry_path(f"{url.with_user(None).raw_authority}{url.path}")
    fitting = {
        path: entry for path, entry in _pull_secret(secret).items() if wanted.startswith(path)
    }
    return fitting[max(fitting, key=len)] if fitting else read_login(secret, url)


def _pull_secret(secret: SecretData) -> dict[str, Login]:
    logins = {}
    try:
        for server, entry in json.loads(secret[PULL_SECRET])["auths"].items():
            username, password = entry.get("username", ""), entry.get("password", "")
            if entry.get("auth"):
                username, _, password = base64.b64decode(entry["auth"]).decode().partition(":")
            logins[_registry_path(server)] = Login(
                str(username), str(password), str(entry.get("identitytoken", ""))
            )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise unavailable(
            f"the Secret's key {PULL_SECRET} is not a Docker config with auths: "
            "make it with kubectl create secret docker-registry"
        ) from None
    return {path: login for path, login in logins.items() if login != Login()}


def _registry_path(server: str) -> str:
    host, _, path = re.sub(r"^https?://", "", server).strip("/").partition("/")
    host = "docker.io" if host in _DOCKER_HUB else host.lower().removesuffix(":443")
    return f"{host}/" if path in ("", "v1", "v2") else f"{host}/{path}/"


def read_tls(credentials: Credentials) -> Tls:
    """The certificates of `certSecretRef`, or else of `secretRef`. Flux's older keys work too."""

    def first(*keys: str) -> bytes:
        secrets = (credentials.cert, credentials.auth)
        return next((secret[key] for secret in secrets for key in keys if secret.get(key)), b"")

    found = Tls(
        first("ca.crt", "caFile"), first("tls.crt", "certFile"), first("tls.key", "keyFile")
    )
    if bool(found.certificate) != bool(found.key):
        raise unavailable("a client certificate needs both tls.crt and tls.key in its Secret")
    if credentials.cert and found == Tls():
        raise unavailable("the Secret of certSecretRef has neither ca.crt nor tls.crt: add one")
    return found


def for_other_host(credentials: Credentials) -> Credentials:
    """The credentials that are safe to use with a host other than the source's own.

    These are the CA, the proxy, and a pull Secret, in which each login names its host.
    """
    ca = read_tls(credentials).ca
    return Credentials(
        auth={key: value for key, value in credentials.auth.items() if key == PULL_SECRET},
        cert={"ca.crt": ca} if ca else {},
        proxy=credentials.proxy,
    )


def choose_proxy(credentials: Credentials, url: URL) -> URL | None:
    """The proxy of `proxySecretRef`, or else the one that the environment names for this URL."""
    if credentials.proxy:
        address = _proxy_url(
            read_line(credentials.proxy, "address"), "the proxy Secret's key address"
        )
        if user := read_login(credentials.proxy):
            return address.with_user(user.username).with_password(user.password)
        return address
    chosen = proxy_from_environment(url)
    return _proxy_url(chosen, f"{url.scheme.upper()}_PROXY") if chosen else None


def _proxy_url(address: str, where: str) -> URL:
    with suppress(ValueError):
        url = URL(address if "://" in address else f"http://{address}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise unavailable(f"{where} must be an http:// or https:// URL")


def redact_credentials(message: str, credentials: Credentials, *also: str) -> str:
    """Remove credentials from the text of a server or a program, which may repeat them."""
    secrets = {*_secrets(credentials), *also}
    secrets |= {quote(secret, safe="") for secret in secrets}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, "***")
    return printable(re.sub(r"(?<=://)[^/\s]*@", "", message))


def _secrets(credentials: Credentials) -> Iterator[str]:
    for secret in (credentials.auth, credentials.proxy):
        values = {key: value.decode(errors="replace").strip() for key, value in secret.items()}
        yield from values.values()
        logins = [Login(values.get("username", ""), values.get("password", ""))]
        if PULL_SECRET in secret:
            logins += _pull_secret(secret).values()
        for user in logins:
            if user != Login():
                yield from (user.username, user.password, user.identity_token, user.basic)
