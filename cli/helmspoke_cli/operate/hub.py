"""Reads, follows and changes the hub's objects, with no more rights than one namespace gives."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from typing import NoReturn

from helmspoke_cli.operate import chain
from helmspoke_cli.operate.items import Item, Ref
from helmspoke_cli.operate.naming import Named, Selection
from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, Key, Kind
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.watch import follow


def namespace_of(kube: Kube, selection: Selection) -> str:
    return kube.default_namespace if selection.namespace is None else selection.namespace


async def select(kube: Kube, selection: Selection, *, absent_ok: bool = False) -> list[Item]:
    namespace = namespace_of(kube, selection)
    if selection.names:
        found = await asyncio.gather(*(_find(kube, n, namespace) for n in selection.names))
        for named, item in zip(selection.names, found, strict=True):
            if item is None:
                problem = await _not_found(kube, named, namespace)
                if not absent_ok:
                    raise UserError(problem)
        return list(filter(None, found))
    lists = [await listed(kube, kind, namespace, selection.labels) for kind in selection.kinds]
    return [item for items in lists for item in items if selection.admits(item)]


async def listed(
    kube: Kube, kind: Kind, namespace: str, labels: str = "", fields: str = ""
) -> list[Item]:
    try:
        bodies = await kube.list(kind, namespace, labels=labels, fields=fields)
    except KubeError as error:
        if error.status != 404:
            raise
        raise UserError(
            f"this cluster has no {kind.plural}.{kind.group}, so it is not a hub: "
            "choose the hub with --context or --kubeconfig"
        ) from None
    return [Item(kind, body) for body in bodies]


async def _find(kube: Kube, named: Named, namespace: str) -> Item | None:
    for kind in named.kinds:
        if body := await kube.get(kind, Key(namespace, named.name)):
            return Item(kind, body)
    return None


async def _not_found(kube: Kube, named: Named, namespace: str) -> str:
    """Raises if this is not a hub: there, nothing would be found."""
    what = f"{' or '.join(kind.name for kind in named.kinds)} {named.name}"
    try:
        field = f"metadata.name={named.name}"
        others = [i for kind in named.kinds for i in await listed(kube, kind, "", fields=field)]
    except KubeError:
        others = []
    if not named.kinds[0].namespaced:
        return f"there is no {what}: see `helmspoke cluster list`"
    places = ", ".join(sorted({item.meta.key.namespace for item in others})[:5])
    hint = f"there is one in {places}, which -n chooses" if places else "see `helmspoke get`"
    return f"there is no {what} in namespace {namespace}: {hint}"


async def look_up(kube: Kube, ref: Ref) -> Item:
    """Something that another object names. It may not exist, or may be another tenant's."""
    try:
        body = await kube.get(*ref)
    except KubeError as error:
        if error.status != 403:
            raise
        return Item.forbidden(ref)
    return Item(ref.kind, body) if body else Item.absent(ref)


async def members_of(kube: Kube, release_set: Item) -> list[Item]:
    namespace, name = release_set.meta.key
    return await listed(kube, HELM_RELEASE, namespace, f"{names.SET}={name}")


async def chain_from(kube: Kube, item: Item) -> list[Item]:
    """The item, what it waits for, and so on to the first blocker."""
    if item.ready.holds:
        return [item]
    links = {item.ref: item}
    while True:
        named = await asyncio.gather(*(look_up(kube, ref) for ref in chain.suspects(item)))
        members = await members_of(kube, item) if chain.suspects_members(item) else []
        blocker = chain.blocker(item, named, members)
        if blocker is None or blocker.ref in links:
            break
        item = links[blocker.ref] = blocker
    found = list(links.values())
    while found[-1].ready.holds:  # Nothing was found behind it.
        found.pop()
    return found


async def with_dependencies(kube: Kube, items: Iterable[Item]) -> list[Item]:
    """The items and all that they depend on, in whichever namespace."""
    fresh = list(items)
    known = {item.ref: item for item in fresh}
    while wanted := {ref for item in fresh for ref in item.dependencies} - known.keys():
        fresh = await asyncio.gather(*(look_up(kube, ref) for ref in wanted))
        known |= {item.ref: item for item in fresh}
    return list(known.values())


async def patch(kube: Kube, item: Item, changes: Json) -> Item:
    return Item(item.kind, await kube.patch(*item.ref, changes))


async def changes(
    kube: Kube, known: Sequence[Item], kinds: Iterable[Kind], namespace: str, labels: str = ""
) -> AsyncGenerator[Item, None]:
    """Each object as it is now, and then at each change. One that is gone comes as absent.

    It outlasts an API server's restart, and ends only on an error that waiting won't mend.
    """
    queue: asyncio.Queue[Item | asyncio.Task[NoReturn]] = asyncio.Queue()
    tasks = []
    for kind in set(kinds):
        keys = {item.meta.key for item in known if item.kind == kind}
        tasks.append(
            asyncio.create_task(_follow(kube, kind, namespace, labels, keys, queue.put_nowait))
        )
        tasks[-1].add_done_callback(queue.put_nowait)
    try:
        while True:
            event = await queue.get()
            yield event if isinstance(event, Item) else event.result()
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
    tell: Callable[[Item], None],
) -> NoReturn:
    def note(key: Key, body: Json | None) -> None:
        (keys.add if body else keys.discard)(key)
        tell(Item(kind, body) if body else Item.absent(Ref(kind, key)))

    async def relist() -> str:
        pages = [page async for page in kube.pages(kind, namespace, labels=labels)]
        present = {Key.of(body): body for page in pages for body in page["items"]}
        for key in sorted(keys | present.keys()):
            note(key, present.get(key))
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
        changed=lambda body, deleted: note(Key.of(body), None if deleted else body),
        labels=labels,
        on_error=give_up_if_refused,
    )
