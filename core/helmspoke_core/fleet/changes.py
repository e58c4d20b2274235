"""A stream of the hub's objects as they change, for a client that shows or awaits changes."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from typing import NoReturn

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Kind, Ref
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.watch import follow


async def watch_objects(
    kube: Kube, known: Sequence[HubObject], kinds: Iterable[Kind], namespace: str, labels: str = ""
) -> AsyncGenerator[HubObject, None]:
    """Yield every object of `kinds`, and then each one again whenever it changes.

    An object that is deleted, or is in `known` and no longer exists, comes as `HubObject.absent`.
    The stream survives a restart of the API server, after which every object comes again. It
    raises `KubeError` only if the server refuses the request five times in a row.
    """
    queue: asyncio.Queue[HubObject | asyncio.Task[NoReturn]] = asyncio.Queue()
    tasks = []
    for kind in set(kinds):
        keys = {each.meta.key for each in known if each.kind == kind}
        tasks.append(
            asyncio.create_task(_follow(kube, kind, namespace, labels, keys, queue.put_nowait))
        )
        tasks[-1].add_done_callback(queue.put_nowait)
    try:
        while True:
            event = await queue.get()
            yield event if isinstance(event, HubObject) else event.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _follow(
    kube: Kube,
    kind: Kind,
    namespace: str,
    labels: str,
    keys: set[Key],
    emit: Callable[[HubObject], None],
) -> NoReturn:
    def record(key: Key, body: Json | None) -> None:
        (keys.add if body else keys.discard)(key)
        emit(HubObject(kind, body) if body else HubObject.absent(Ref(kind.name, key)))

    async def relist() -> str:
        pages = [page async for page in kube.pages(kind, namespace, labels=labels)]
        present = {Key.of(body): body for page in pages for body in page["items"]}
        for key in sorted(keys | present.keys()):
            record(key, present.get(key))
        return str(pages[-1]["metadata"]["resourceVersion"])

    refusals = 0

    def give_up_if_refused(error: KubeError, earlier_failures: int) -> None:
        nonlocal refusals
        in_a_row = refusals + 1 if earlier_failures else 1
        refusals = in_a_row if error.status in (401, 403, 404) else 0
        if refusals > 4:  # A server that is starting refuses everyone for a moment.
            raise error

    await follow(
        kube,
        kind,
        namespace,
        relist=relist,
        changed=lambda body, deleted: record(Key.of(body), None if deleted else body),
        labels=labels,
        on_error=give_up_if_refused,
    )
