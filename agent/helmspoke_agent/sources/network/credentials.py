"""What a source's Secrets mean, and which addresses they are for. No I/O."""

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
_HOST = re.compile(r"[\w:][\w.:-]*", re.ASCII)
_DOCKER_HUB = {"docker.io", "index.docker.io", "registry-1.docker.io"}
_SHORTEST_SECRET = 4
_LONGEST_URL = 2048
_SSH_PORT = 22


@dataclass(frozen=True, slots=True)
class Login:
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    """A registry's refresh token, which stands in for the password."""

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


@dataclass(frozen=True, slots=True)
class Tls:
    ca: bytes = field(default=b"", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)


def parse_url(text: str, *schemes: str) -> URL:
    """A URL that no program can take for an option. Errors don't quote it: it may hold a login."""
    try:
        url = URL(text)
        usable = (
            url.scheme in schemes
            and url.host
            and len(str(url)) <= _LONGEST_URL
            and _HOST.fullmatch(url.raw_host or "")
            and not (url.user or "").startswith("-")
            and not url.path.lstrip("/").startswith("-")
            and (text + url.path + (url.user or "") + (url.password or "")).isprintable()
        )
    except ValueError:
        usable = False
    if not usable:
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise unavailable(
            f"the URL is not valid: write it as {starts}host[:port]/path, in at most "
            f"{_LONGEST_URL} characters, with no control character, and no part that starts with "
            "a dash"
        )
    return url


def public(url: URL) -> str:
    """A URL for a message: without the login and the query, where credentials may be."""
    return printable(str(url.with_user(None).with_query(None).with_fragment(None)))


def same_origin(one: URL, other: URL) -> bool:
    # Of our schemes, ssh is the one with a default port that yarl doesn't fill in.
    return len({(url.scheme, url.host, url.port or _SSH_PORT) for url in (one, other)}) == 1


def text(secret: SecretData, key: str) -> str:
    """A one-line value, less the line end that `echo` or an editor added."""
    with suppress(UnicodeDecodeError):
        value = secret.get(key, b"").decode().rstrip("\r\n")
        if value.isprintable():
            return value
    raise unavailable(f"the Secret's key {key} must hold one line of text")


def login(secret: SecretData, url: URL | None = None) -> Login | None:
    """The Secret's `username` and `password`, or else those in the URL."""
    username, password = text(secret, "username"), text(secret, "password")
    if username and "password" not in secret:
        raise unavailable("the Secret has the key username, but not password: add it")
    if password and not (username or (url and url.user)):
        raise unavailable("the Secret has the key password, but not username: add it")
    if username or password:
        return Login(username or (url and url.user) or "", password)
    return Login(url.user, url.password or "") if url and url.user else None


def registry_login(secret: SecretData, url: URL) -> Login | None:
    """The entry of a pull Secret that fits a repository best, or else `login`."""
    if PULL_SECRET not in secret:
        return login(secret, url)
    wanted = _registry_path(f"{url.with_user(None).raw_authority}{url.path}")
    fitting = {
        path: entry for path, entry in _pull_secret(secret).items() if wanted.startswith(path)
    }
    return fitting[max(fitting, key=len)] if fitting else login(secret, url)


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


def tls(credentials: Credentials) -> Tls:
    """From `certSecretRef`, or else from `secretRef`, under today's keys or Flux's older ones."""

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


def abroad(credentials: Credentials) -> Credentials:
    """What may be used with another host: the CA, the proxy, and logins that name their host."""
    ca = tls(credentials).ca
    return Credentials(
        auth={key: value for key, value in credentials.auth.items() if key == PULL_SECRET},
        cert={"ca.crt": ca} if ca else {},
        proxy=credentials.proxy,
    )


def proxy(credentials: Credentials, url: URL) -> URL | None:
    """The proxy of `proxySecretRef`, or else the one that the environment names for this URL."""
    if credentials.proxy:
        address = _proxy_url(text(credentials.proxy, "address"), "the proxy Secret's key address")
        if user := login(credentials.proxy):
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


def redact(message: str, credentials: Credentials, *also: str) -> str:
    """What a server or a program said, fit for a status: it may repeat what we sent."""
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
