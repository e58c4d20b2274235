"""An asynchronous Kubernetes client that takes and returns plain JSON.

The official Python client keeps the connections. Its typed models are never loaded, because they
cost 25 MB of memory and milliseconds for each call.
"""

import asyncio
import contextlib
import os
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlencode

import aiohttp

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Kind, Meta
from helmspoke_core.faults import UserError
from helmspoke_core.kube import responses
from helmspoke_core.kube.errors import KubeError as KubeError
from helmspoke_core.kube.kubeconfig import Unusable, kubeconfig_files, load_context
from helmspoke_core.kube.transport import Transport

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_REQUEST_SECONDS = 20
_REQUESTS_AT_ONCE = 12
_WATCH_SECONDS = 30
_WATCH_GRACE_SECONDS = 5
_PAGE_SIZE = 500
_LARGE_ANSWER = 2**20


@dataclass(frozen=True, slots=True)
class Kube:
    """A client for one cluster, acting as one user. `connect` creates it.

    It limits how many requests run at once. Watches do not count against that limit.
    """

    _rest: Transport
    _turns: asyncio.Semaphore
    """The request slots. Each request takes one while it runs."""
    default_namespace: str
    _watch_seconds: int = _WATCH_SECONDS
    _user: str | None = None
    _may_write: Callable[[], bool] | None = None
    answers: Counter[tuple[str, int]] = field(default_factory=Counter, compare=False)
    """The number of requests, by method and HTTP status. The status 0 means no answer."""
    _share: contextlib.AbstractAsyncContextManager[object] = field(
        default_factory=contextlib.nullcontext, compare=False
    )
    context: str | None = None
    """The name of the kubeconfig's context. None: it uses the Pod's ServiceAccount."""
    kubeconfig: str | None = None
    """The absolute path of the kubeconfig, if one was named."""
    _groups: tuple[str, ...] = ()

    @property
    def address(self) -> str:
        """The API server's URL, without any user name or password."""
        return self._rest.address

    @property
    def user(self) -> str | None:
        """The user that `as_user` has chosen, if any."""
        return self._user

    def as_user(self, user: str | None, groups: Sequence[str] = ()) -> Self:
        """A client that uses the same connections and impersonates `user`, with `groups`."""
        if groups and not user:
            raise ValueError("groups need a user: the client would act with its own rights")
        return replace(self, _user=user, _groups=tuple(groups))

    def rationed(self, share: contextlib.AbstractAsyncContextManager[object]) -> Self:
        """A client whose requests each acquire `share` as well as a request slot.

        With a small semaphore as `share`, one tenant cannot take all the request slots.
        """
        return replace(self, _share=share)

    def fenced(self, may_write: Callable[[], bool]) -> Self:
        """A client that refuses to write unless `may_write()` is true.

        It has request slots of its own, so its requests never delay those of this client.
        """
        return replace(self, _may_write=may_write, _turns=asyncio.Semaphore(_REQUESTS_AT_ONCE))

    async def get_meta(self, kind: Kind, key: Key) -> Meta | None:
        """Only the object's metadata, or None if the server says that it doesn't exist."""
        body = await self.get(kind, key, metadata_only=True)
        return Meta.of(body) if body else None

    async def get(self, kind: Kind, key: Key, *, metadata_only: bool = False) -> Json | None:
        """The object, or None if the server says that it doesn't exist."""
        accept = _METADATA.format("") if metadata_only else None
        try:
            return await self.request("GET", kind.path(*key), accept=accept)
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    async def pages(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        limit: int = _PAGE_SIZE,
    ) -> AsyncGenerator[Json, None]:
        """List objects page by page. All pages come from one consistent snapshot."""
        query = {"limit": str(limit), "labelSelector": labels, "fieldSelector": fields}
        accept = _METADATA.format("List") if metadata_only else None
        while True:
            page = await self.request("GET", kind.path(namespace), query=query, accept=accept)
            responses.check_list(page, self.address)
            page["items"] = page.get("items") or []
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> list[Json]:
        pages = self.pages(
            kind, namespace, labels=labels, fields=fields, metadata_only=metadata_only
        )
        return [item async for page in pages for item in page["items"]]

    async def search(self, kind: Kind, labels: str, namespace: str = "") -> Sequence[Meta]:
        """All the results of `searching`."""
        return [meta async for meta in self.searching(kind, labels, namespace)]

    async def searching(self, kind: Kind, labels: str, namespace: str = "") -> AsyncIterator[Meta]:
        """The metadata of the objects that match `labels`, read from the API server's cache.

        The cache may be slightly out of date, but it saves etcd a scan. It cannot answer in pages,
        so a large answer is dropped and requested again as an ordinary paged list.
        """
        query = {"labelSelector": labels, "resourceVersion": "0"}
        if page := await self.small_list(kind, namespace, query, metadata_only=True):
            for body in page["items"]:
                yield Meta.of(body)
            return
        async for page in self.pages(kind, namespace, labels=labels, metadata_only=True, limit=50):
            for body in page["items"]:
                yield Meta.of(body)

    async def small_list(
        self, kind: Kind, namespace: str, query: Mapping[str, str], *, metadata_only: bool = False
    ) -> Json | None:
        """The answer to one list request. None if it is large: the rest is then not downloaded."""
        headers = {"Accept": _METADATA.format("List") if metadata_only else "application/json"}
        text = b""
        async with (
            self._share,
            self._turns,
            self._open(
                "GET", kind.path(namespace), query, headers, None, _REQUEST_SECONDS
            ) as reply,
        ):
            while len(text) <= _LARGE_ANSWER and (chunk := await reply.content.readany()):
                text += chunk
        if len(text) > _LARGE_ANSWER:
            return None
        page = responses.parse_object(text, self.address)
        responses.check_list(page, self.address)
        return page | {"items": page.get("items") or []}

    async def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        path = kind.path(body["metadata"].get("namespace", ""))
        return await self.request("POST", path, body, query=_dry_run(dry_run))

    async def replace(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        """Overwrite an object. If `body` has a resourceVersion, the stored one must match."""
        return await self.request("PUT", kind.path(*Key.of(body)), body, query=_dry_run(dry_run))

    async def patch(self, kind: Kind, key: Key, changes: Json, *, dry_run: bool = False) -> Json:
        """Merge-patch an object. If `changes` has a resourceVersion, the stored one must match."""
        path, query = kind.path(*key), _dry_run(dry_run)
        return await self.request("PATCH", path, changes, query=query, content_type=MERGE_PATCH)

    async def apply(self, kind: Kind, body: Json, *, manager: str, dry_run: bool = False) -> Json:
        """Apply an object on the server side, taking over any field that is in conflict."""
        query = {"fieldManager": manager, "force": "true", **_dry_run(dry_run)}
        path = kind.path(*Key.of(body))
        return await self.request("PATCH", path, body, query=query, content_type=APPLY_PATCH)

    async def set_status(self, kind: Kind, meta: Meta, status: Json) -> Json:
        """Replace the whole status. This fails if the object has changed since `meta` was read."""
        operations = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": meta.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]
        path = kind.path(*meta.key) + "/status"
        return await self.request("PATCH", path, operations, content_type=JSON_PATCH)

    async def delete(
        self,
        kind: Kind,
        key: Key,
        *,
        uid: str = "",
        resource_version: str = "",
        cascade: str = "Background",
        dry_run: bool = False,
    ) -> None:
        """Delete an object if it exists. A `uid` or `resource_version` must be the object's."""
        wanted = {"uid": uid, "resourceVersion": resource_version}
        preconditions = {name: value for name, value in wanted.items() if value}
        options = {"propagationPolicy": cascade, "preconditions": preconditions or None}
        # The server ignores the query of a DELETE that has a body, so `dryRun` must be in the body.
        body = {**options, "dryRun": ["All"]} if dry_run else options
        try:
            await self.request("DELETE", kind.path(*key), body)
        except KubeError as error:
            if error.status != 404:
                raise

    async def watch(
        self,
        kind: Kind,
        namespace: str,
        since: str,
        *,
        labels: str = "",
        metadata_only: bool = False,
        seconds: int | None = None,
    ) -> AsyncGenerator[tuple[str, Json], None]:
        """Yield the type and object of each event after the resourceVersion `since`.

        The server is asked to end the watch after `seconds`, by default 30. If the watch lasts much
        longer than that, the connection is dead, and `KubeError` is raised.
        """
        seconds = seconds or self._watch_seconds
        query = {
            "watch": "true",
            "resourceVersion": since,
            "labelSelector": labels,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        headers = {"Accept": _METADATA.format("") if metadata_only else "application/json"}
        seconds += min(seconds, _WATCH_GRACE_SECONDS)
        async with self._open("GET", kind.path(namespace), query, headers, None, seconds) as reply:
            rest = b""
            async for chunk in reply.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    yield responses.parse_event(line, self.address)
            if rest.strip():
                yield responses.parse_event(rest, self.address)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        accept: str | None = None,
        content_type: str = "application/json",
    ) -> Json:
        headers = {"Accept": accept or "application/json", "Content-Type": content_type}
        async with (
            self._share,
            self._turns,
            self._open(method, path, query or {}, headers, body, _REQUEST_SECONDS) as reply,
        ):
            return responses.parse_object(await reply.read(), self.address)

    @contextlib.asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        headers: dict[str, str],
        body: object,
        seconds: float,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        target = f"{path}?{urlencode({k: v for k, v in query.items() if v})}"
        retries, credentials = responses.Retries(), self._rest.credentials
        may_sign_in_again = True
        try:
            while True:
                credential = await credentials.current()
                if method != "GET" and self._may_write and not self._may_write():
                    raise KubeError(0, "this process no longer holds its Lease")
                async with self._rest.send(
                    method, target, headers, body, credential, self._user, seconds, self._groups
                ) as reply:
                    self.answers[method, reply.status] += 1
                    if reply.status < 300:
                        yield reply
                        return
                    error = await responses.read_error(path, reply, self.address)
                if error.status == 401 and may_sign_in_again:
                    may_sign_in_again = False
                    if await credentials.replace(credential):
                        continue
                if not await retries.wait(error):
                    # A copy. If this frame held the raised error, they would form a cycle, and
                    # all that the callers hold would stay in memory until it is collected.
                    raise KubeError(error.status, str(error), error.retry_after)
        except Unusable as cause:
            raise KubeError(0, f"cannot sign in to {self.address}: {cause}") from None
        except (aiohttp.ClientError, OSError) as cause:
            self.answers[method, 0] += 1
            raise responses.no_answer(cause, self.address) from None


def _dry_run(wanted: bool) -> dict[str, str]:
    return {"dryRun": "All"} if wanted else {}


@contextlib.asynccontextmanager
async def connect(
    kubeconfig: Path | str | None = None,
    context: str | None = None,
    *,
    watch_seconds: int = _WATCH_SECONDS,
) -> AsyncIterator[Kube]:
    """Connect to a cluster, which is found as kubectl finds it.

    The order is: the given file, `KUBECONFIG`, `~/.kube/config`, and the Pod's ServiceAccount.
    """
    async with contextlib.AsyncExitStack() as stack:
        try:
            chosen = load_context(kubeconfig, context)
            transport = await stack.enter_async_context(contextlib.aclosing(Transport(chosen)))
            await transport.sign_in()
        except Unusable as cause:
            files = os.pathsep.join(map(str, kubeconfig_files(kubeconfig)))
            raise UserError(
                f"cannot use the kubeconfig {files}: {cause}. "
                "Fix that, or name another with --kubeconfig or KUBECONFIG."
            ) from None
        turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        named = str(Path(kubeconfig).absolute()) if kubeconfig else None
        yield Kube(
            transport, turns, chosen.namespace, watch_seconds, context=chosen.name, kubeconfig=named
        )
