"""Finds the Helm releases of a cluster, on every storage driver that can be reached."""

import asyncio
import os
from collections import defaultdict
from dataclasses import dataclass

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CONFIG_MAP, SECRET, Key, Kind
from helmspoke_core.api.names import owner_record_name
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.data import read_data
from helmspoke_helm.storage.drivers import SQL_CONNECTION
from helmspoke_helm.storage.history import HistoryReader
from helmspoke_helm.storage.record import Place, Record


@dataclass(frozen=True, slots=True)
class InstalledRelease:
    """One Helm release that was found in the cluster."""

    record: Record
    """The revision that is deployed or, if none is, the newest."""
    place: Place
    newest_status: str = "deployed"
    owned: bool = False
    """Whether Helmspoke already manages it."""


_Reading = tuple[Record, Place, str]


async def read_installed(kube: Kube, namespace: str) -> list[InstalledRelease]:
    readings = [
        *await _in_objects(kube, SECRET, namespace),
        *await _in_objects(kube, CONFIG_MAP, namespace),
        *await _in_sql(namespace),
    ]
    live = [reading for reading in readings if reading[2] != "uninstalled"]
    live.sort(key=lambda reading: reading[0].key)
    keys = (Key(record.key.namespace, owner_record_name(record.key.name)) for record, *_ in live)
    owners = await asyncio.gather(*(kube.get_meta(SECRET, key) for key in keys))
    return [
        InstalledRelease(*found, owner is not None)
        for found, owner in zip(live, owners, strict=True)
    ]


async def _in_objects(kube: Kube, kind: Kind, namespace: str) -> list[_Reading]:
    """The releases in Secrets or ConfigMaps. Only the one needed record of each is downloaded."""
    histories: dict[Key, list[Json]] = defaultdict(list)
    for body in await kube.list(kind, namespace, labels="owner=helm", metadata_only=True):
        meta = body["metadata"]
        if meta["name"].startswith("sh.helm.release.v1."):
            histories[Key(meta["namespace"], meta["labels"]["name"])].append(meta)

    async def read(history: list[Json]) -> _Reading:
        history.sort(key=lambda meta: -int(meta["labels"]["version"]))
        chosen = next((m for m in history if m["labels"]["status"] == "deployed"), history[0])
        key = Key(chosen["namespace"], chosen["name"])
        if (body := await kube.get(kind, key)) is None:
            raise UserError(f"{kind.name} {key} went while it was read: run this again")
        record = Record.decode(f"{kind.name} {key}", read_data(kind, body).get("release", b""), {})
        return record, Place(kind.name.lower(), key.namespace), history[0]["labels"]["status"]

    return await asyncio.gather(*map(read, histories.values()))


async def _in_sql(namespace: str) -> list[_Reading]:
    if not (connection := os.environ.get(SQL_CONNECTION)):
        return []
    from helmspoke_helm.storage.sql import SqlStorage

    async def no_tables() -> None:
        raise UserError(f"the database in {SQL_CONNECTION} is not Helm's: correct it, or unset it")

    storage, readings = SqlStorage(connection, no_tables), []
    for key in await storage.releases():
        if namespace in ("", key.namespace):
            history = await HistoryReader(storage, *key).needed()
            chosen = next((record for record in history if record.status == "deployed"), history[0])
            readings.append((chosen, Place("sql", key.namespace), history[0].status))
    return readings
