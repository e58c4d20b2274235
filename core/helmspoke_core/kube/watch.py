"""The list-and-watch loop. It survives timeouts, silent connections and expired versions."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Kind, Meta
from helmspoke_core.backoff import backoff
from helmspoke_core.kube.client import Kube, KubeError

log = logging.getLogger(__name__)

_SHORTEST_WATCH_SECONDS = 1
_BOOKMARK_WATCH_SECONDS = 3
"""The API server sends a bookmark two seconds before a watch ends."""
_CATCH_UP_SECONDS = 15


async def follow(
    kube: Kube,
    kind: Kind,
    namespace: str,
    *,
    relist: Callable[[], Awaitable[str]],
    changed: Callable[[Json, bool], None],
    metadata_only: bool = False,
    labels: str = "",
    on_error: Callable[[KubeError, int], None] | None = None,
    reached: Callable[[str | None], None] = lambda _: None,
) -> NoReturn:
    """Call `relist` for a resourceVersion, then `changed(object, deleted)` for each event.

    Any failure leads to a new list, because a server that was restored from a backup would accept
    the old resourceVersion and then send no events.

    A failure is logged, unless `on_error` is given. That gets the error and the number of failures
    that came directly before it, and may raise to stop the loop.

    `reached` gets the resourceVersion up to which all is reported, or None after a failure.
    """
    failures = 0
    while True:
        try:
            reached(version := await relist())
            while True:
                events = kube.watch(
                    kind, namespace, version, labels=labels, metadata_only=metadata_only
                )
                began = time.monotonic()
                async for event, body in events:
                    version = body["metadata"]["resourceVersion"]
                    if event != "BOOKMARK":
                        changed(body, event == "DELETED")
                    reached(version)
                failures = 0
                # A gateway that ends every watch at once must not cause a flood of requests.
                await asyncio.sleep(max(0.05, began + _SHORTEST_WATCH_SECONDS - time.monotonic()))
        except KubeError as error:
            reached(None)
            if on_error:
                on_error(error, failures)
            else:
                level = logging.INFO if error.status == 410 else logging.WARNING
                log.log(level, "listing %s again: %s", kind.plural, error)
            await asyncio.sleep(max(backoff(failures, first=0.2, cap=5), error.retry_after))
            failures += 1


async def version_now(kube: Kube, kind: Kind, namespace: str) -> str:
    """The resourceVersion from which a watch gets only the changes that are still to come."""
    pages = kube.pages(kind, namespace, metadata_only=True, limit=1)
    async with contextlib.aclosing(pages):
        return str((await anext(pages))["metadata"]["resourceVersion"])


async def catch_up(
    kube: Kube,
    kind: Kind,
    namespace: str,
    since: str,
    until: str,
    changed: Callable[[Json, bool], None],
) -> str | None:
    """Report the events after `since`, until none up to `until` can be missing.

    Returns the resourceVersion that was reached, or None if only a new list can give that proof.
    The proof is a later event or a bookmark, which needs an etcd that reports its progress.
    """
    if int(since) > int(until):  # The server was restored from a backup.
        return None
    with contextlib.suppress(KubeError, TimeoutError):
        async with asyncio.timeout(_CATCH_UP_SECONDS):
            while int(since) < int(until):
                events = kube.watch(kind, namespace, since, seconds=_BOOKMARK_WATCH_SECONDS)
                began = time.monotonic()
                async with contextlib.aclosing(events):
                    async for event, body in events:
                        since = str(body["metadata"]["resourceVersion"])
                        if event != "BOOKMARK":
                            changed(body, event == "DELETED")
                        if int(since) >= int(until):
                            return since
                        if event == "BOOKMARK":
                            break
                await asyncio.sleep(began + _SHORTEST_WATCH_SECONDS - time.monotonic())
            return since
    return None


async def follow_changes(
    kube: Kube,
    kind: Kind,
    namespace: str = "",
    *,
    changed: Callable[[Meta, bool], None],
    missed: Callable[[], None],
) -> NoReturn:
    """Report which objects change, without storing them: memory doesn't grow with their number.

    `missed` is called whenever the watch starts again, because any object may have changed while
    there was no watch.
    """

    async def current_version() -> str:
        version = await version_now(kube, kind, namespace)
        missed()
        return version

    await follow(
        kube,
        kind,
        namespace,
        relist=current_version,
        changed=lambda body, deleted: changed(Meta.of(body), deleted),
        metadata_only=True,
    )
