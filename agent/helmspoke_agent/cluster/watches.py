"""Wakes a release when a ConfigMap or Secret that it reads changes.

Two watches, on metadata only, serve all releases. They cache no object: each reconciliation reads
what it needs.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from helmspoke_core.api.kinds import DATA_KINDS, Key, Meta
from helmspoke_core.api.names import OWNER_RECORD_PREFIX
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.watch import follow_changes

RECORDS = "records"


class Watched(NamedTuple):
    """An object that a release subscribes to, or all the records of a Helm release."""

    kind: str
    """`ConfigMap`, `Secret`, or `RECORDS` for a Helm release's history and owner record."""
    key: Key


class RecordVersions(NamedTuple):
    """The resourceVersion of a release's owner record, and the newest one in its Helm history.

    They are kept apart because the two are read at different moments.
    """

    owner: int = 0
    history: int = 0

    def merged(self, other: "RecordVersions") -> "RecordVersions":
        return RecordVersions(*map(max, self, other))

    def exceed(self, other: "RecordVersions") -> bool:
        """Whether either version is newer than the one in `other`."""
        return self.merged(other) != other


class ObjectWatches:
    """Watches all ConfigMaps and Secrets, and tells the releases that subscribed to them."""

    def __init__(
        self,
        kube: Kube,
        wake: Callable[[Key], None],
        records_changed: Callable[[Key, RecordVersions], None],
    ) -> None:
        """`records_changed` is called for a record in a Secret, and `wake` for any other change."""
        self._records_changed = records_changed
        self._kube = kube
        self._wake = wake
        self._watched_by_release: dict[Key, set[Watched]] = {}
        self._releases_by_watched: dict[Watched, set[Key]] = {}

    def subscribe(self, release: Key, watched: Iterable[Watched]) -> None:
        """Replace what a release watches. Call this before reading, so that no change is missed."""
        before, after = self._watched_by_release.pop(release, set()), set(watched)
        if after:
            self._watched_by_release[release] = after
        for each in after - before:
            self._releases_by_watched.setdefault(each, set()).add(release)
        for each in before - after:
            self._releases_by_watched[each].remove(release)
            if not self._releases_by_watched[each]:
                del self._releases_by_watched[each]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for name, kind in DATA_KINDS.items():
                changed = partial(self._changed, name)
                tasks.create_task(
                    follow_changes(self._kube, kind, changed=changed, missed=self._wake_all)
                )

    def history_changed(self, helm_release: Key) -> None:
        """Wake the releases of a history that is kept in SQL, where these watches can't see it."""
        for release in self._releases_by_watched.get(Watched(RECORDS, helm_release), ()):
            self._wake(release)

    def _changed(self, kind: str, meta: Meta, deleted: bool) -> None:
        # Anyone may put Helm's labels on an input, so an object can be both an input and a record.
        for release in self._releases_by_watched.get(Watched(kind, meta.key), ()):
            self._wake(release)
        for part, helm_release in _possible_records(meta):
            for release in self._releases_by_watched.get(Watched(RECORDS, helm_release), ()):
                if kind == "Secret":
                    versions = RecordVersions(**{part: int(meta.resource_version)})
                    self._records_changed(release, versions)
                else:
                    self._wake(release)

    def _wake_all(self) -> None:
        for release in self._watched_by_release:
            self._wake(release)


def _possible_records(meta: Meta) -> Iterator[tuple[str, Key]]:
    """The Helm releases of which an object may be a `history` record or the `owner` record."""
    namespace, name = meta.key
    if meta.labels.get("owner") == "helm" and "name" in meta.labels:
        yield "history", Key(namespace, meta.labels["name"])
    if name.startswith(OWNER_RECORD_PREFIX):
        yield "owner", Key(namespace, name.removeprefix(OWNER_RECORD_PREFIX))
