"""Helm's storage drivers (secret, configmap and sql), and operations on a release's history."""

import os
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from helmspoke_core.api.kinds import CONFIG_MAP, SECRET, Key, Kind
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_helm.storage.history import History, HistoryReader
from helmspoke_helm.storage.objects import ObjectStorage
from helmspoke_helm.storage.record import Place, Record, Storage

if TYPE_CHECKING:
    from helmspoke_helm.storage.sql import SqlStorage

SQL_CONNECTION = "HELM_DRIVER_SQL_CONNECTION_STRING"

_KINDS = {"secret": SECRET, "configmap": CONFIG_MAP}


def chosen_driver(flag: str) -> str:
    """The driver's name, from the flag or else from `HELM_DRIVER`. The default is `secret`."""
    name = flag or os.environ.get("HELM_DRIVER") or "secret"
    driver = {"secrets": "secret", "configmaps": "configmap"}.get(name, name)  # Helm allows both.
    if driver not in (*_KINDS, "sql"):
        raise UserError(
            f"the Helm storage driver {name!r} is unknown: set --helm-storage-driver or "
            "HELM_DRIVER to secret, configmap or sql"
        )
    if driver == "sql" and not os.environ.get(SQL_CONNECTION):
        raise UserError(f"the sql storage driver needs {SQL_CONNECTION}: set that variable")
    return driver


class Drivers:
    """The storage drivers that this process can reach.

    New records go to the `chosen` driver. The other drivers are read to find an existing history,
    which can then be moved.
    """

    def __init__(
        self, chosen: str, create_tables: Callable[[], Awaitable[None]], max_record_size: int
    ) -> None:
        self.chosen = chosen
        self._max_record_size = max_record_size
        self.secrets: tuple[str, ...] = ()
        """The SQL connection string and its password, which must be kept out of messages."""
        self._sql: SqlStorage | None = None
        if connection := os.environ.get(SQL_CONNECTION):
            # Imported here because psycopg is large and seldom needed.
            from helmspoke_helm.storage import sql

            self._sql = sql.SqlStorage(connection, create_tables)
            self.secrets = (connection, self._sql.password)

    def open(self, kube: Kube, driver: str) -> Storage:
        if driver in _KINDS:
            return ObjectStorage(kube, _KINDS[driver])
        if self._sql is None or driver != "sql":
            raise Fault(
                Reason.STORAGE_DRIVER_MISMATCH,
                f"The release's history is on the {driver} driver, which this agent (on "
                f"{self.chosen}) can't reach. Give it {SQL_CONNECTION}: it then moves the history",
            )
        return self._sql

    def reader(self, kube: Kube, place: Place, name: str) -> HistoryReader:
        storage = self.open(kube, place.driver)
        return HistoryReader(storage, place.namespace, name, self._max_record_size)

    async def history(
        self, kube: Kube, place: Place, release: Key, *, small: bool = False, not_before: str = ""
    ) -> History:
        """The history of `release` at `place`, with only the needed records read.

        A storage namespace may also have a release of the same name whose objects are in another
        namespace. The records of that release are not returned.

        If the history is expected to be `small`, one request may do: see `ObjectStorage.listing`.
        """
        reader = self.reader(kube, place, release.name)
        if small and isinstance(storage := reader.storage, ObjectStorage):
            listing = await storage.listing(place.namespace, release.name, not_before)
            reader = replace(reader, storage=listing or storage)
        history = await reader.needed()
        own = sum(record.key == release for record in history)
        if 0 < own < len(history):  # Helm would treat them all as one history.
            raise mixed_history(place, release)
        return history if own else History()

    async def newest(self, kube: Kube, place: Place, release: Key) -> Record | None:
        """The release's newest record that can be read."""
        record = await self.reader(kube, place, release.name).newest_readable()
        return record if record and record.key == release else None

    async def places(
        self, kube: Kube, release: Key, unless_labelled: str, nearby: Iterable[str]
    ) -> list[Place]:
        """Every driver and namespace that may have records with the release's name.

        Outside the release's own namespace, records with the label `unless_labelled` are ignored.
        If the account may not list the whole cluster, only the release's namespace and the `nearby`
        namespaces are searched.
        """
        places = [Place("sql", release.namespace)] if self._sql else []
        for driver, kind in _KINDS.items():
            found = await _namespaces(kube, kind, release, unless_labelled, "")
            if found is None:
                found = set()
                for namespace in {release.namespace, *nearby}:
                    near = await _namespaces(kube, kind, release, unless_labelled, namespace)
                    found |= near or set()
            places += (Place(driver, namespace) for namespace in sorted(found))
        return places

    async def follow(self, changed: Callable[[Key], None]) -> None:
        """Call `changed` for each history that changes in SQL, which no Kubernetes watch sees."""
        if self._sql and self.chosen == "sql":
            await self._sql.follow(changed)


def mixed_history(place: Place, release: Key) -> Fault:
    return Fault(
        Reason.STATE_ERROR,
        f"Some of Helm's records of {release.name} on {place} are of a release in another "
        f"namespace than {release.namespace}: delete those",
    )


async def _namespaces(
    kube: Kube, kind: Kind, release: Key, unless_labelled: str, within: str
) -> set[str] | None:
    """The namespaces that have a record with the release's name. None if listing is forbidden."""
    try:
        return {
            meta.key.namespace
            async for meta in kube.searching(kind, f"owner=helm,name={release.name}", within)
            if meta.key.namespace == release.namespace or unless_labelled not in meta.labels
        }
    except KubeError as error:
        if error.status != 403:
            raise
        return None
