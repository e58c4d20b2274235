"""What a kind of source must do, and what it is given to do it with."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import aiohttp

from helmspoke_agent.sources.disk.artifact import ArtifactWriter
from helmspoke_agent.sources.disk.cache import Cache
from helmspoke_agent.sources.errors import printable, unavailable
from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.network.http import Web
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.single_flight import Flights
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core.api.base import seconds
from helmspoke_core.faults import Fault
from helmspoke_helm.versions import highest

DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_MOST_HINTS = 2048
# These say when to ask and where the credentials are kept, not what the answer is.
_INCIDENTAL = {"interval", "suspend", "secret_ref", "cert_secret_ref", "proxy_secret_ref"}


@dataclass(frozen=True, slots=True)
class Layout:
    """What a reader must know about a fetched artifact."""

    packaged: bool = False
    """It is a chart as `helm package` made it."""
    prefix: str = ""
    """Only paths that start with this were fetched."""


class Remote(Protocol):
    """One query's server. It is made for one call, which has the source's timeout around it."""

    async def newest(self) -> str:
        """The revision that the query selects now, found without fetching content."""

    async def fetch(self, revision: str, writer: ArtifactWriter) -> Layout:
        """Write exactly that revision, verified if the query asks for that, or fail."""


@dataclass(frozen=True, slots=True)
class Context:
    """What all remotes share."""

    limits: SourceLimits
    cache: Cache
    session: aiohttp.ClientSession
    flights: Flights = field(default_factory=Flights)
    hints: OrderedDict[str, Any] = field(default_factory=OrderedDict)
    """What saves a request and is safe to forget, such as a token."""

    def web(self, query: Query) -> Web:
        return Web(self.session, query.credentials, seconds(query.spec.timeout))

    def key(self, query: Query, *parts: object) -> str:
        """A key that only queries with the same source and the same credentials have in common."""
        secrets = query.credentials
        roles = [dict(role) for role in (secrets.auth, secrets.cert, secrets.proxy, secrets.verify)]
        spec = query.spec.model_dump_json(exclude=_INCIDENTAL)
        return self.cache.key(type(query.spec).__name__, spec, roles, parts)

    def remember(self, key: str, hint: object) -> None:
        self.hints[key] = hint
        self.hints.move_to_end(key)
        if len(self.hints) > _MOST_HINTS:
            self.hints.popitem(last=False)


@asynccontextmanager
async def deadline(query: Query) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds(query.spec.timeout)):
            yield
    except TimeoutError:
        raise unavailable(
            f"it did not answer in full within {query.spec.timeout}: check the server and the "
            "network, or raise the source's timeout"
        ) from None


async def pick(candidates: list[str], constraint: str, *, strict: bool = False) -> str | None:
    """The highest version in a range, off the event loop: there may be many thousands."""
    try:
        return await in_thread(highest, candidates, constraint, strict=strict)
    except Fault as fault:
        raise unavailable(printable(fault.message)) from None


def split_revision(revision: str) -> tuple[str, str]:
    """The name and the digest in `name@digest`, or in either alone. The other is then empty."""
    name, at, digest = revision.rpartition("@")
    for candidate in (digest, f"sha256:{digest}"):
        if DIGEST.fullmatch(candidate):
            return name, candidate
    if at or ":" in revision or not revision:
        raise unavailable(
            f"{printable(revision)} is not a revision: give a version, or sha256: and 64 hex digits"
        )
    return revision, ""
