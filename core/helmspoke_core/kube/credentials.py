"""The credentials of a kubeconfig's user, which are read again when they expire or are refused."""

import asyncio
import base64
import codecs
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import aiohttp
from kubernetes.aio.client import Configuration
from kubernetes.aio.config import ConfigException
from kubernetes.aio.config.kube_config import KubeConfigLoader

from helmspoke_core.kube.exec_plugin import run_plugin
from helmspoke_core.kube.kubeconfig import Cluster, Context, Unusable, User

_REREAD_SECONDS = 60
"""How often files are read again. The kubelet replaces a token long before it expires."""
_AUTH_PROVIDERS = ("gcp", "oidc")
"""Those of the official client. Another is passed over if the user has a second credential."""


@dataclass(frozen=True, slots=True)
class Credential:
    """What a request signs in with. Any part may be empty."""

    authorization: str = field(default="", repr=False)
    """The value of the Authorization header."""
    certificate: bytes = field(default=b"", repr=False)
    """PEM, which may have the key too."""
    key: bytes = field(default=b"", repr=False)
    expires: float = field(default=math.inf, compare=False)
    """When to get a new one, by `time.monotonic`."""

    def __post_init__(self) -> None:
        if not self.authorization.isprintable():
            raise Unusable("its token has a line break or another control character")
        if self.key and not (self.certificate or self.authorization):
            raise Unusable("a client certificate and its key must be given together")


class Credentials:
    """The current `Credential` of one user. All callers share one renewal."""

    def __init__(self, context: Context) -> None:
        self._obtain = _source_of(context)
        self._current: Credential | None = None
        self._renewal: asyncio.Task[Credential] | None = None

    async def current(self) -> Credential:
        """Raises `Unusable` if there is none: a request is never sent anonymously instead."""
        if self._current and time.monotonic() < self._current.expires:
            return self._current
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
            # If every caller has timed out by then, nobody else looks at a failure.
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        # Shielded, or a plugin that takes longer than one caller waits could never finish.
        return await asyncio.shield(self._renewal)

    async def replace(self, refused: Credential) -> bool:
        """Renew a credential that the server has refused. Returns whether the new one differs."""
        if self._current is refused:
            self._current = None
        return await self.current() != refused

    async def aclose(self) -> None:
        if self._renewal:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    async def _renew(self) -> Credential:
        self._current = await self._obtain()
        return self._current


def authority_of(cluster: Cluster) -> bytes:
    """The PEM of the CAs to trust. Empty: those of the system."""
    data, path = cluster.certificate_authority_data, cluster.certificate_authority
    return _data_or_file("certificate-authority", data, path)


def _source_of(context: Context) -> Callable[[], Awaitable[Credential]]:
    """As in kubectl, a plugin is not run for a user who has another credential."""
    user = context.user
    if user.exec and not (user.token or user.token_file or user.username or user.has_certificate):
        return partial(_from_plugin, context)
    return partial(_from_kubeconfig, user)


async def _from_plugin(context: Context) -> Credential:
    assert context.user.exec
    status = await run_plugin(context.user.exec, context.cluster, authority_of(context.cluster))
    return Credential(
        _bearer(status.token),
        status.client_certificate_data.encode(),
        status.client_key_data.encode(),
        time.monotonic() + status.seconds_left,
    )


async def _from_kubeconfig(user: User) -> Credential:
    return Credential(
        await _authorization(user),
        _data_or_file("client-certificate", user.client_certificate_data, user.client_certificate),
        _data_or_file("client-key", user.client_key_data, user.client_key),
        time.monotonic() + _REREAD_SECONDS,
    )


async def _authorization(user: User) -> str:
    if user.token_file:
        # It wins over `token`, which stands in while the file can't be read.
        with contextlib.suppress(Unusable) if user.token else contextlib.nullcontext():
            return _bearer(_read_token(user.token_file))
    if user.token:
        return _bearer(user.token)
    if user.auth_provider:
        is_known = user.auth_provider.get("name") in _AUTH_PROVIDERS
        if is_known or not (user.username or user.has_certificate):
            return await _from_auth_provider(user)
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return ""


async def _from_auth_provider(user: User) -> str:
    """The official client signs in, and keeps the tokens that it renews in `user.auth_provider`."""
    document = {
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": user.auth_provider}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    configuration = Configuration()
    failure = "its auth-provider gave no token, so sign in again or use an exec plugin"
    try:
        await KubeConfigLoader(document, "it").load_and_set(configuration)
        return str(configuration.api_key["BearerToken"])
    except (ConfigException, aiohttp.ClientError, LookupError, OSError, TypeError, ValueError):
        raise Unusable(failure) from None


def _bearer(token: str) -> str:
    return f"Bearer {token.strip()}" if token else ""


def _read_token(path: str) -> str:
    try:
        token = _read("tokenFile", path).decode("utf-8-sig").strip()
    except UnicodeError:
        raise Unusable(f"its tokenFile {path} is not UTF-8") from None
    if not token:
        raise Unusable(f"its tokenFile {path} is empty")
    return token


def _data_or_file(name: str, data: str, path: str) -> bytes:
    """The PEM that a kubeconfig gives as `NAME-data`, or else as the file `NAME`."""
    try:
        pem = base64.b64decode(data) if data else _read(name, path) if path else b""
    except ValueError:
        raise Unusable(f"its {name}-data is not base64") from None
    return pem.removeprefix(codecs.BOM_UTF8)


def _read(name: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Unusable(f"its {name} {path} can't be read ({error.strerror})") from None
