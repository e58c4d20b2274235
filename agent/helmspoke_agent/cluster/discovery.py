"""Which kinds the target cluster serves, and under which URLs."""

import asyncio
import contextlib
import re
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from helmspoke_core.api.kinds import Kind, api_path
from helmspoke_core.kube.client import Kube, KubeError

_API_VERSION = re.compile(r"([a-z0-9][-.a-z0-9]*/)?[a-z][-a-z0-9]*")


@dataclass
class _Reads:
    """The requests for one API's kinds. They are made one at a time, and numbered from 1."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    begun: int = 0
    answered: int = 0


class Discovery:
    """A cache of the API server's discovery documents, which it reads with the agent's rights."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._kinds: dict[tuple[str, str], Kind] = {}
        self._reads = WeakValueDictionary[str, _Reads]()
        self._version = ""

    async def version(self) -> str:
        """The cluster's version, or the last one known while its API server is down."""
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(2):
                self._version = (await self._kube.request("GET", "/version"))["gitVersion"]
        return self._version

    async def kind(self, api_version: str, name: str) -> Kind | None:
        """The kind, or None if the server does not serve it. Only kinds that exist are cached."""
        # `api_version` comes from a chart, and becomes part of a URL that the agent requests.
        if not _API_VERSION.fullmatch(api_version):
            return None
        if (api_version, name) not in self._kinds:
            await self._read(api_version)
        return self._kinds.get((api_version, name))

    async def kind_in_any_version(self, api_version: str, name: str) -> Kind | None:
        """The kind as it is served now: in `api_version`, or else in another version."""
        group = api_version.rpartition("/")[0]
        if not (group and _API_VERSION.fullmatch(api_version)):
            return await self.kind(api_version, name)
        try:
            served = await self._kube.request("GET", f"/apis/{group}")
        except KubeError as error:
            if error.status == 404:
                return None
            raise
        versions = [each["groupVersion"] for each in served["versions"]]
        for version in sorted(versions, key=lambda each: each != api_version):
            self._kinds.pop((version, name), None)
            if kind := await self.kind(version, name):
                return kind
        return None

    async def _read(self, api_version: str) -> None:
        """Read one API's kinds. Callers that arrive together share a request."""
        reads = self._reads.setdefault(api_version, _Reads())
        begun_before = reads.begun
        async with reads.lock:
            if reads.answered > begun_before:  # An earlier answer may lack a kind that is new.
                return
            reads.begun += 1
            try:
                served = await self._kube.request("GET", api_path(api_version))
            except KubeError as error:
                if error.status != 404:
                    raise
                served = {"resources": ()}
            reads.answered = reads.begun
            self._kinds |= {
                (api_version, r["kind"]): Kind(api_version, r["kind"], r["name"], r["namespaced"])
                for r in served["resources"]
                if "/" not in r["name"]
            }
