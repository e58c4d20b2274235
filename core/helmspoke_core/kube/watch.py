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
) -> NoReturn:
    """Call `relist` for a resourceVersion, then `changed(object, deleted)` for each event.

    Any failure leads to a new list, because a server that was restored from a backup would accept
    the old resourceVersion and then send no events.

    A failure is logged, unless `on_error` is given. That gets the error and the number of failures
    that came directly before it, and may raise to stop the loop.
    """
    failures = 0
    while True:
        try:
            version = await relist()
            while True:
                events = kube.watch(
                    kind, namespace, version, labels=labels, metadata_only=metadata_only
                )
                began = time.monotonic()
                async for event, body in events:
                    version = body["metadata"]["resourceVersion"]
                    if event != "BOOKMARK":
                        changed(body, event == "DELETED")
                failures = 0
                # A gateway that ends every watch at once must not cause a flood of requests.
                await asyncio.sleep(max(0.05, began + _SHORTEST_WATCH_SECONDS - time.monotonic()))
        except KubeError as error:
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
