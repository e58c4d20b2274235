"""Finds the one object that a command names, and follows it as it changes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.selection import DEPLOYABLE, Selection
from helmspoke_cli.options import on_cluster
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.fleet.changes import watch_objects
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube

T = TypeVar("T")


class Hub(NamedTuple):
    """How to reach the hub. A command connects for each step, as a question may last for hours."""

    kubeconfig: Path | None
    context: str | None

    def run(self, work: Callable[[Kube], Awaitable[T]]) -> T:
        return on_cluster(self.kubeconfig, self.context, work)


def set_named(word: str, namespace: str | None) -> Selection:
    selection = Selection.of(["set", word], namespace, everything=False)
    return selection.within((HELM_RELEASE_SET,), "has no waves to approve: name a set")


def deployable_named(word: str, namespace: str | None) -> Selection:
    selection = Selection.of([word], namespace, everything=False)
    return selection.within(DEPLOYABLE, "has no revisions: name a release or a set")


async def find(kube: Kube, selection: Selection) -> HubObject:
    (item,) = await hub_client.select(kube, selection)
    return item


async def follow(
    kube: Kube, item: HubObject, is_final: Callable[[HubObject], bool], seconds: float
) -> HubObject:
    """The first version of an object that `is_final`, or else the last one seen in `seconds`."""
    if is_final(item):
        return item
    changes = watch_objects(kube, [item], [item.kind], item.meta.key.namespace)
    with contextlib.suppress(TimeoutError):
        async with contextlib.aclosing(changes), asyncio.timeout(seconds):
            async for changed in changes:
                if changed.ref == item.ref and is_final(item := changed):
                    break
    return item
