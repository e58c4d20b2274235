"""The interface that each kind of source implements, and the helpers that they share."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import aiohttp

from helmspoke_agent.sources.disk.artifact import ArtifactWriter
from helmspoke_agent.sources.disk.cache import DiskCache
from helmspoke_agent.sources.errors import printable, unavailable
from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.network.http import HttpClient
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.single_flight import SingleFlight
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core.api.base import seconds
from helmspoke_core.faults import Fault
from helmspoke_helm.versions import highest

DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_MAX_HINTS = 2048
# Fields that are left out of cache keys. They say when to poll and where the credentials are
# stored, and do not change what is fetched.
_NOT_IN_KEY = {"interval", "suspend", "secret_ref", "cert_secret_ref", "proxy_secret_ref"}
# Fields that version 0.2 lacks. A source without them keeps its key, and so its cached charts.
_IN_KEY_IF_USED = ("service_account_name", "ignore_digests")


@dataclass(frozen=True, slots=True)
class ArtifactLayout:
    """What a reader needs to know about an artifact that was fetched."""

    packaged: bool = False
    """Whether it is a chart as `helm package` made it."""
    prefix: str = ""
    """Only paths that start with this were fetched."""


class Remote(Protocol):
    """Talks to the server of one query. There is one implementation for each kind of source.

    An instance is created for a single call, and the caller applies the source's timeout.
    """

    async def newest(self) -> str:
        """The source revision that the query selects now. No content is fetched."""

    async def fetch(self, revision: str, writer: ArtifactWriter) -> ArtifactLayout:
        """Write exactly that revision, or fail. Verify its signature if the query asks for that."""


@dataclass(frozen=True, slots=True)
class RemoteContext:
    """The limits, caches and HTTP connections that all `Remote`s share."""

    limits: SourceLimits
    cache: DiskCache
    session: aiohttp.ClientSession
    flights: SingleFlight = field(default_factory=SingleFlight)
    hints: OrderedDict[str, Any] = field(default_factory=OrderedDict)
    """Values that save a request but are safe to forget, such as a registry's token."""

    def http_client(self, query: Query) -> HttpClient:
        return HttpClient(self.session, query.credentials, seconds(query.spec.timeout))

    def key(self, query: Query, *parts: object) -> str:
        """A cache key that is equal only for queries with one source, credentials and identity."""
        secrets = query.credentials
        roles = [dict(role) for role in (secrets.auth, secrets.cert, secrets.proxy, secrets.verify)]
        unused = {name for name in _IN_KEY_IF_USED if not getattr(query.spec, name, None)}
        spec = query.spec.model_dump_json(exclude=_NOT_IN_KEY | unused)
        identity = [query.identity_key] if query.identity else []
        return self.cache.key(type(query.spec).__name__, spec, roles, parts, *identity)

    def remember(self, key: str, hint: object) -> None:
        self.hints[key] = hint
        self.hints.move_to_end(key)
        if len(self.hints) > _MAX_HINTS:
            self.hints.popitem(last=False)


@asynccontextmanager
async def deadline(query: Query) -> AsyncIterator[None]:
    """Apply the source's timeout to the block, and raise a fault if it runs out."""
    try:
        async with asyncio.timeout(seconds(query.spec.timeout)):
            yield
    except TimeoutError:
        raise unavailable(
            f"it did not answer in full within {query.spec.timeout}: check the server and the "
            "network, or raise the source's timeout"
        ) from None


async def highest_in_range(
    candidates: list[str], constraint: str, *, strict: bool = False
) -> str | None:
    """The highest version in a range. It runs in a thread, because there may be thousands."""
    try:
        return await in_thread(highest, candidates, constraint, strict=strict)
    except Fault as fault:
        raise unavailable(printable(fault.message)) from None


def split_revision(revision: str) -> tuple[str, str]:
    """Split `name@digest`. If the revision is only a name or a digest, the other part is empty."""
    name, at, digest = revision.rpartition("@")
    for candidate in (digest, f"sha256:{digest}"):
        if DIGEST.fullmatch(candidate):
            return name, candidate
    if at or ":" in revision or not revision:
        raise unavailable(
            f"{printable(revision)} is not a revision: give a version, or sha256: and 64 hex digits"
        )
    return revision, ""
