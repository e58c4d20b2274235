"""Gives a query the token of its `provider`, and keeps each token until it is time to renew it."""

import contextlib
import re
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from yarl import URL

from helmspoke_agent.sources.cloud import hosts
from helmspoke_agent.sources.cloud.exchange import Exchange, Token, no_token
from helmspoke_agent.sources.errors import Refused, Unavailable, prefix_faults, refused
from helmspoke_agent.sources.network.credentials import read_registry_logins, tls_keys_in
from helmspoke_agent.sources.network.urls import parse_url
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import RemoteContext
from helmspoke_agent.sources.threads import import_in_thread
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.sources import GENERIC, BucketSpec, GitRepositorySpec
from helmspoke_core.assignment import address_of

T = TypeVar("T")

_LOGIN = "the credentials of secretRef"
"""How the remedy of a fault names the login, if the server refused that."""
_USED_LIFETIME = 0.8
_LONGEST_USE = 3600
_MAX_TOKENS = 1024
_VALUE = re.compile(r"[!-~]{1,16384}")
_CLOUDS = {"aws": "AWS", "azure": "Azure", "gcp": "Google Cloud"}
_HOSTS = {
    ("aws", "registry"): hosts.ECR,
    ("aws", "bucket"): hosts.S3,
    ("aws", "git"): hosts.CODECOMMIT,
    ("azure", "registry"): hosts.ACR,
    ("azure", "bucket"): hosts.AZURE_BLOB,
    ("azure", "git"): hosts.AZURE_DEVOPS,
    ("gcp", "registry"): hosts.GOOGLE_REGISTRY,
    ("gcp", "bucket"): hosts.GCS,
}


@dataclass(frozen=True, slots=True)
class _Need:
    """The token that a query needs. `for_<service>` in its provider's module gets it."""

    service: str
    url: URL
    whose: str


@dataclass(frozen=True, slots=True)
class _Kept:
    token: Token
    renew_at: float


class _OldTokenRefused(Refused):
    """The refusal of a token that was fetched earlier, and may have been revoked since."""


async def again_with_new_token(attempt: Callable[[], Awaitable[T]]) -> T:
    """The result of `attempt`, which signs in. If an old token is refused, it runs once more."""
    try:
        return await attempt()
    except _OldTokenRefused:
        return await attempt()


class Tokens:
    """The tokens of all sources. They are kept only in memory."""

    def __init__(self, context: RemoteContext) -> None:
        self._context = context
        self._kept: OrderedDict[str, _Kept] = OrderedDict()

    @contextlib.asynccontextmanager
    async def signed_in(self, query: Query) -> AsyncIterator[Query]:
        """The query with its provider's token as its login, for one lookup or download.

        Make cache keys from the original query, so that a new token downloads nothing.
        """
        if (need := _need_of(query)) is None:
            yield query
            return
        key = self._key(query, need)
        old = self._kept.get(key)
        with prefix_faults(f"no token for {need.whose}"):
            token = await self._token(key, query, need)
        login = {name: value.encode() for name, value in token.secret.items()}
        credentials = replace(query.credentials, auth=tls_keys_in(query.credentials.auth) | login)
        try:
            yield replace(query, credentials=credentials, signed_in_as=need.whose)
        except Refused as fault:
            if _LOGIN not in fault.message:
                raise
            self._kept.pop(key, None)
            is_old = old and old.token is token and not fault.retry_after
            message = fault.message.replace(_LOGIN, need.whose)
            kind = _OldTokenRefused if is_old else Refused
            raise kind(fault.reason, message, fault.retry_after) from None

    def _key(self, query: Query, need: _Need) -> str:
        """Sources on one host share a token, if their identity and their Secrets are the same."""
        secrets = query.credentials
        roles = [dict(role) for role in (secrets.auth, secrets.cert, secrets.proxy)]
        place = need.url if need.service == "git" else need.url.origin()
        provider = (query.spec.provider, need.service)
        return self._context.cache.key("token", provider, str(place), query.identity_key, roles)

    async def _token(self, key: str, query: Query, need: _Need) -> Token:
        kept = self._kept.get(key)
        if kept and time.time() < kept.renew_at:
            self._kept.move_to_end(key)
            return kept.token
        try:
            return await self._context.flights.share(key, lambda: self._renew(key, query, need))
        except Unavailable as fault:
            if kept and not isinstance(fault, Refused) and time.time() < kept.token.expires:
                return kept.token
            raise

    async def _renew(self, key: str, query: Query, need: _Need) -> Token:
        module = await import_in_thread(f"{__package__}.{query.spec.provider}")
        exchange, now = Exchange(query, self._context.http_client(query)), time.time()
        token: Token = await getattr(module, f"for_{need.service}")(exchange, need.url)
        if not all(isinstance(v, str) and _VALUE.fullmatch(v) for v in token.secret.values()):
            raise no_token(need.url)
        lifetime = min((token.expires - now) * _USED_LIFETIME, _LONGEST_USE)
        self._kept[key] = _Kept(token, now + lifetime)
        self._kept.move_to_end(key)
        if len(self._kept) > _MAX_TOKENS:
            self._kept.popitem(last=False)
        return token


def with_identity_of(source: Query, dependency: Query) -> Query:
    """The query for a chart's dependency. In the source's registry, it has the same identity."""
    spec = source.spec
    if spec.provider == GENERIC or isinstance(spec, GitRepositorySpec | BucketSpec):
        return dependency
    registry = f"oci://{parse_url(spec.url, 'oci').raw_authority}/"
    if not f"{address_of(dependency.spec)}/".startswith(registry):
        return dependency
    with_provider = dependency.spec.copy_with(provider=spec.provider)
    return replace(dependency, spec=with_provider, identity=source.identity)


def _need_of(query: Query) -> _Need | None:
    """The token that a query needs, if any. Raises `Fault` if its host must not get one."""
    spec, secret = query.spec, query.credentials.auth
    if spec.provider == GENERIC:
        return None
    whose = _whose(query)
    if isinstance(spec, GitRepositorySpec):
        service, url = "git", parse_url(spec.url, "https", "http", "ssh")
        if spec.provider == "github":  # Its host is checked against the Secret.
            return _Need(service, url, "the GitHub App")
    elif isinstance(spec, BucketSpec):
        has_own_key = spec.provider == "aws" or (
            spec.provider == "azure" and not secret.get("clientId")
        )
        if secret and has_own_key:
            return None
        service, url = "bucket", hosts.bucket_endpoint(spec)
        whose = "the identity in secretRef" if secret else whose
    else:
        url = parse_url(spec.url, "oci").with_user(None)
        if read_registry_logins(secret, url):
            return None
        scheme = "http" if spec.insecure else "https"
        service, url = "registry", URL(f"{scheme}://{url.raw_authority}")
    if (allowed := _HOSTS.get((spec.provider, service))) is None:
        raise refused(f"this agent has no provider {spec.provider} for this kind: upgrade it")
    allowed.check(url)
    return _Need(service, url, whose)


def _whose(query: Query) -> str:
    owner = "the agent" if isinstance(query.identity, AgentAccount) else query.identity
    return f"the {_CLOUDS.get(query.spec.provider)} identity of {owner or 'the source'}"
