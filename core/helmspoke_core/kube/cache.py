"""An in-memory copy of all custom resources of one kind, kept current by list and watch."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from pydantic import ValidationError

from helmspoke_core.api.base import Json, Model, explain
from helmspoke_core.api.kinds import Key, Kind, Meta
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.depth import MAX_DEPTH, is_too_deep
from helmspoke_core.kube.watch import follow

Spec = TypeVar("Spec", bound=Model, covariant=True)


@dataclass(frozen=True, slots=True)
class Resource(Generic[Spec]):
    """One version of a custom resource, with its spec parsed.

    A resource whose spec is invalid is still in the cache. Its `parsed` is then the error's text,
    and reading `spec` raises a `Fault`.
    """

    kind: Kind
    meta: Meta
    parsed: Spec | str
    status: Json

    @property
    def key(self) -> Key:
        return self.meta.key

    @property
    def spec(self) -> Spec:
        if isinstance(self.parsed, str):
            raise Fault(
                Reason.INVALID_SPEC,
                f"{self} has a spec that this hub cannot read: {self.parsed}. "
                "Correct it, or upgrade the hub to match its CRDs.",
            )
        return self.parsed

    def __str__(self) -> str:
        return f"{self.kind.name} {self.key}"


def parse_resource(kind: Kind, model: type[Spec], body: Json) -> Resource[Spec]:
    spec = body.get("spec") or {}
    parsed: Spec | str = f"it is nested more than {MAX_DEPTH} deep"
    try:
        if not is_too_deep(spec):
            parsed = model.model_validate(spec)
    except ValidationError as error:
        parsed = explain(error)
    return Resource(kind, Meta.of(body), parsed, body.get("status") or {})


class Cache(Generic[Spec]):
    """All the resources of one kind, in memory and kept current by `run`.

    `changed(old, new)` is called for each change, after the cache has been updated.
    """

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        model: type[Spec],
        changed: Callable[[Resource[Spec] | None, Resource[Spec] | None], None],
        namespaces: Sequence[str] = (),
    ) -> None:
        self.kind = kind
        self._kube = kube
        self._model = model
        self._changed = changed
        self._items: dict[Key, Resource[Spec]] = {}
        watched = namespaces if namespaces and kind.namespaced else [""]
        self._listed = {namespace: asyncio.Event() for namespace in watched}

    def get(self, key: Key) -> Resource[Spec] | None:
        return self._items.get(key)

    def __iter__(self) -> Iterator[Resource[Spec]]:
        return iter(self._items.values())

    async def synced(self) -> None:
        """Wait for the first complete list. Before that, an object may exist and not be cached."""
        for listed in self._listed.values():
            await listed.wait()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for namespace in self._listed:
                relist = partial(self._relist, namespace)
                tasks.create_task(
                    follow(self._kube, self.kind, namespace, relist=relist, changed=self._event)
                )

    def written(self, body: Json) -> None:
        """Store the server's answer to our own write at once, so the next decision sees it."""
        known = self._items.get(Key.of(body))
        if known and known.meta.uid == body["metadata"]["uid"]:
            self._event(body, False)

    async def _relist(self, namespace: str) -> str:
        listed: dict[Key, Resource[Spec]] = {}
        async for page in self._kube.pages(self.kind, namespace):
            listed |= {Key.of(body): self._parse(body) for body in page["items"]}
        gone = [k for k in self._items if k not in listed and namespace in ("", k.namespace)]
        for key in gone:
            self._set(key, None)
        for key, resource in listed.items():
            self._set(key, resource)
        self._listed[namespace].set()
        return str(page["metadata"]["resourceVersion"])

    def _event(self, body: Json, deleted: bool) -> None:
        key = Key.of(body)
        known = self._items.get(key)
        if deleted:
            self._set(key, None)
        elif not known or int(body["metadata"]["resourceVersion"]) > int(
            known.meta.resource_version
        ):
            self._set(key, self._parse(body))

    def _parse(self, body: Json) -> Resource[Spec]:
        meta = Meta.of(body)
        known = self._items.get(meta.key)
        if known and (known.meta.uid, known.meta.generation) == (meta.uid, meta.generation):
            return Resource(self.kind, meta, known.parsed, body.get("status") or {})
        return parse_resource(self.kind, self._model, body)

    def _set(self, key: Key, new: Resource[Spec] | None) -> None:
        old = self._items.get(key)
        if old == new:
            return  # Keep the old one, which the listener may hold too.
        if new is None:
            del self._items[key]
        else:
            self._items[key] = new
        self._changed(old, new)
