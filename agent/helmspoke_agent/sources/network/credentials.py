"""Reads logins, certificates and proxies from a source's Secrets. Nothing here does I/O."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from urllib.parse import quote

from yarl import URL

from helmspoke_agent.sources.errors import printable, unavailable
from helmspoke_agent.sources.network.login import Login
from helmspoke_agent.sources.network.pull_secrets import logins_for, logins_in, pull_secrets_in
from helmspoke_agent.sources.query import Credentials, SecretData
from helmspoke_core.proxy import proxy_from_environment

_SHORTEST_SECRET = 4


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
    return _login(secret, read_line(secret, "password"), url)


def _login(secret: SecretData, password: str, url: URL | None) -> Login | None:
    username = read_line(secret, "username")
    if username and "password" not in secret:
        raise unavailable("the Secret has the key username, but not password: add it")
    if password and not (username or (url and url.user)):
        raise unavailable("the Secret has the key password, but not username: add it")
    if username or password:
        return Login(username or (url and url.user) or "", password)
    if url and (url.user or url.password):
        return Login(url.user or "", url.password or "")
    return None


def read_registry_logins(secret: SecretData, url: URL) -> list[Login]:
    """The logins to try for a repository: those of pull Secrets, or else the plain one."""
    if logins := logins_for(secret, url):
        return logins
    try:  # The password may have many lines: Google's is a JSON file.
        password = secret.get("password", b"").decode().rstrip("\r\n")
    except UnicodeDecodeError:
        raise unavailable("the Secret's key password must hold text in UTF-8") from None
    login = _login(secret, password, url)
    return [login] if login else []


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


def tls_keys_in(secret: SecretData) -> dict[str, bytes]:
    """The part of a Secret that `read_tls` reads."""
    keys = ("ca.crt", "caFile", "tls.crt", "certFile", "tls.key", "keyFile")
    return {key: secret[key] for key in keys if key in secret}


def for_other_host(credentials: Credentials) -> Credentials:
    """The credentials that are safe to use with a host other than the source's own.

    These are the CA, the proxy, and a pull Secret, in which each login names its host.
    """
    ca = read_tls(credentials).ca
    return Credentials(
        auth=pull_secrets_in(credentials.auth),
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
        logins += [login for _, login in logins_in(secret)]
        for user in logins:
            if user != Login():
                yield from (*astuple(user), user.basic)
