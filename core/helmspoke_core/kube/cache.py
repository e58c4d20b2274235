"""An in-memory copy of all custom resources of one kind, kept current by list and watch."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from pydantic import ValidationError

from helmspoke_core.api.base import Json, Model, explain
from helmspoke_core.api.kinds import Key, Kind, Meta
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.depth import MAX_DEPTH, is_too_deep
from helmspoke_core.kube.watch import catch_up, follow, version_now

log = logging.getLogger(__name__)

Spec = TypeVar("Spec", bound=Model, covariant=True)

QUICK_TO_LIST = 2000
"""Up to so many objects, a new list takes less time than catching up."""

_ANNOUNCED_AT_ONCE = 500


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
    return Resource(kind, Meta.of(body), _parse_spec(model, body), body.get("status") or {})


def _parse_spec(model: type[Spec], body: Json) -> Spec | str:
    if is_too_deep(spec := body.get("spec") or {}):
        return f"it is nested more than {MAX_DEPTH} deep"
    try:
        return model.model_validate(spec)
    except ValidationError as error:
        return explain(error)


@dataclass(frozen=True, slots=True)
class _Inheritance(Generic[Spec]):
    """The objects of one namespace, as they were at the resourceVersion `since`."""

    resources: list[Resource[Spec]]
    since: str
    enough: int | None


class Cache(Generic[Spec]):
    """All the resources of one kind, in memory and kept current by `run`.

    `changed(old, new)` is called for each change, after the cache has been updated. `form` makes
    each resource from its parts.
    """

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        model: type[Spec],
        changed: Callable[[Resource[Spec] | None, Resource[Spec] | None], None],
        namespaces: Sequence[str] = (),
        form: Callable[[Kind, Meta, Spec | str, Json], Resource[Spec]] = Resource,
    ) -> None:
        self.kind = kind
        self._kube = kube
        self._model = model
        self._changed = changed
        self._form = form
        self._items: dict[Key, Resource[Spec]] = {}
        self._reached: dict[str, str | None] = {}
        self._newest_write = 0
        self._inherited: dict[str, _Inheritance[Spec]] = {}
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

    def newest_versions(self) -> dict[str, int]:
        """For each namespace, a resourceVersion that no change which the cache knows is beyond.

        It is empty for a cache that is too small to be inherited.
        """
        if len(self._items) <= QUICK_TO_LIST:
            return {}
        return {
            namespace: max(int(version), self._newest_write)
            for namespace, version in self._reached.items()
            if version
        }

    def inherit(self, stopped: "Cache[Spec]", enough: Mapping[str, int]) -> None:
        """Have `run` begin with the objects of a cache that has stopped, in place of a list.

        `synced` still means that the cache has every change from before `run` began. Or, for a
        namespace in `enough`, every change up to that resourceVersion.
        """
        for namespace, version in stopped._reached.items():
            if version and len(stopped._items) > QUICK_TO_LIST:
                resources = [each for each in stopped if namespace in ("", each.key.namespace)]
                self._inherited[namespace] = _Inheritance(resources, version, enough.get(namespace))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for namespace in self._listed:
                following = follow(
                    self._kube,
                    self.kind,
                    namespace,
                    relist=partial(self._fill, namespace),
                    changed=self._event,
                    reached=partial(self._reached.__setitem__, namespace),
                )
                tasks.create_task(following)

    def written(self, body: Json) -> None:
        """Store the server's answer to our own write at once, so the next decision sees it."""
        self._newest_write = max(self._newest_write, int(body["metadata"]["resourceVersion"]))
        known = self._items.get(Key.of(body))
        if known and known.meta.uid == body["metadata"]["uid"]:
            self._event(body, False)

    async def _fill(self, namespace: str) -> str:
        version = await self._catch_up(namespace) if namespace in self._inherited else None
        version = version or await self._relist(namespace)
        self._listed[namespace].set()
        return version

    async def _catch_up(self, namespace: str) -> str | None:
        inherited = self._inherited.pop(namespace)
        since, until = inherited.since, await version_now(self._kube, self.kind, namespace)
        if inherited.enough and max(inherited.enough, int(since)) <= int(until):
            until = str(max(inherited.enough, int(since)))
        for number, resource in enumerate(inherited.resources, 1):
            self._set(resource.key, resource)
            if number % _ANNOUNCED_AT_ONCE == 0:
                await asyncio.sleep(0)
        version = await catch_up(self._kube, self.kind, namespace, since, until, self._event)
        if version is None:
            log.info("listing %s: no watch has shown that the cache is current", self.kind.plural)
        return version

    async def _relist(self, namespace: str) -> str:
        listed: dict[Key, Resource[Spec]] = {}
        async for page in self._kube.pages(self.kind, namespace):
            listed |= {Key.of(body): self._parse(body) for body in page["items"]}
        gone = [k for k in self._items if k not in listed and namespace in ("", k.namespace)]
        for key in gone:
            self._set(key, None)
        for key, resource in listed.items():
            self._set(key, resource)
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
        known = self._items.get(Key.of(body))
        meta = Meta.of(body, earlier=known.meta if known else None)
        if known and (known.meta.uid, known.meta.generation) == (meta.uid, meta.generation):
            parsed = known.parsed
        else:
            parsed = _parse_spec(self._model, body)
        return self._form(self.kind, meta, parsed, body.get("status") or {})

    def _set(self, key: Key, new: Resource[Spec] | None) -> None:
        old = self._items.get(key)
        if old and new and old.meta == new.meta and old == new:
            return  # Keep the old one, which the listener may hold too.
        if new:
            self._items[new.key] = new
        elif not self._items.pop(key, None):
            return
        self._changed(old, new)
