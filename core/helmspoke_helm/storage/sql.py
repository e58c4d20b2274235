"""The `sql` driver: Helm's tables in PostgreSQL."""

import asyncio
import contextlib
import shutil
import tempfile
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import NoReturn

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.rows import TupleRow

from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_helm.offload import off_loop_if_large
from helmspoke_helm.storage.connection_string import (
    for_libpq,
    has_inline_tls,
    parse_connection_string,
    with_tls_files,
)
from helmspoke_helm.storage.record import RECORD_TYPE, Entry, Record, StoredRecord

_TIMEOUT = 15
_POLL_SECONDS = 5
_LONGEST_LABELLED_NAME = 64  # The width of custom_labels_v1.releaseKey.

_SELECT = """
    SELECT r.key, r.version, r.status, (
        SELECT json_object_agg(l.key, l.value) FROM custom_labels_v1 l
        WHERE l.releaseKey = r.key AND l.releaseNamespace = r.namespace
    )
"""
_LIST = _SELECT + "FROM releases_v1 r WHERE r.namespace = %s AND r.name = %s AND r.owner = 'helm'"
_FETCH = _SELECT + ", r.body FROM releases_v1 r WHERE r.namespace = %s AND r.key = ANY(%s)"
_STATES = """
    SELECT namespace, name, string_agg(concat_ws(' ', version, status, createdAt), ',' ORDER BY key)
    FROM releases_v1 GROUP BY namespace, name
"""
_INSERT = """
    INSERT INTO releases_v1 (key, namespace, type, body, name, version, status, owner, createdAt)
    VALUES (%s, %s, %s, %s, %s, %s, %s, 'helm', %s)
"""
_INSERT_LABEL = """
    INSERT INTO custom_labels_v1 (releaseKey, releaseNamespace, key, value) VALUES (%s, %s, %s, %s)
"""
_DELETE = (
    "DELETE FROM releases_v1 WHERE key = %s AND namespace = %s",
    "DELETE FROM custom_labels_v1 WHERE releaseKey = %s AND releaseNamespace = %s",
)


class SqlStorage:
    """A `Storage` that keeps records in Helm's PostgreSQL tables."""

    def __init__(self, connection: str, create_tables: Callable[[], Awaitable[None]]) -> None:
        """Helm owns the database schema, so `create_tables` must make Helm create it."""
        try:
            settings = parse_connection_string(connection)
        except ValueError:
            raise UserError(
                "HELM_DRIVER_SQL_CONNECTION_STRING is not a PostgreSQL connection string: "
                "write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
            ) from None
        self.password = settings.get("password", "")
        if has_inline_tls(settings):
            folder = tempfile.mkdtemp(prefix="helmspoke-sql-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            settings = with_tls_files(settings, Path(folder))
        keywords = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
        self._connection = make_conninfo(**for_libpq(settings, keywords))
        self._create_tables = create_tables
        self._connections = asyncio.Semaphore(4)
        self._creating = asyncio.Lock()

    async def entries(self, namespace: str, name: str) -> AsyncIterator[Entry]:
        async with self._transaction() as db:
            rows = await (await db.execute(_LIST, (namespace, name))).fetchall()
        for row in rows:
            yield _entry(*row)

    async def fetch(self, namespace: str, entries: Sequence[Entry]) -> list[StoredRecord]:
        keys = [entry.storage_name for entry in entries]
        async with self._transaction() as db:
            rows = await (await db.execute(_FETCH, (namespace, keys))).fetchall()
        found = {row[0]: StoredRecord(_entry(*row[:-1]), row[-1]) for row in rows}
        return [found[key] for key in keys if key in found]

    async def releases(self) -> list[Key]:
        async with self._transaction() as db:
            rows = await (await db.execute(_STATES)).fetchall()
        return [Key(namespace, name) for namespace, name, _ in rows]

    async def put(self, namespace: str, record: Record) -> None:
        row = (record.storage_name, namespace)
        packed = await off_loop_if_large(record.size, record.encode)
        fields = (RECORD_TYPE, packed, record.key.name, record.revision, record.status)
        async with self._transaction() as db:
            for statement in _DELETE:
                await db.execute(statement, row)
            await db.execute(_INSERT, (*row, *fields, int(time.time())))
            if self.takes_labels(record.storage_name):
                for label in record.labels.items():
                    await db.execute(_INSERT_LABEL, (*row, *label))

    async def delete(self, namespace: str, record: Record | Entry) -> None:
        async with self._transaction() as db:
            for statement in _DELETE:
                await db.execute(statement, (record.storage_name, namespace))

    def takes_labels(self, record_name: str) -> bool:
        return len(record_name) <= _LONGEST_LABELLED_NAME

    async def follow(self, changed: Callable[[Key], None]) -> NoReturn:
        """Poll the database, and call `changed` for each release whose history has changed.

        One query covers all releases. The start and the end of an outage count as a change to every
        release.
        """
        known: dict[Key, str] = {}
        while True:
            try:
                async with self._transaction() as db:
                    rows = await (await db.execute(_STATES)).fetchall()
            except Fault:
                rows = []
            states = {Key(namespace, name): state for namespace, name, state in rows}
            for release in {release for release, _ in states.items() ^ known.items()}:
                changed(release)
            known = states
            await asyncio.sleep(_POLL_SECONDS)

    @contextlib.asynccontextmanager
    async def _transaction(self) -> AsyncIterator[psycopg.AsyncConnection[TupleRow]]:
        try:
            async with (
                self._connections,
                asyncio.timeout(_TIMEOUT),
                await psycopg.AsyncConnection.connect(self._connection) as db,
            ):
                if not await _has_tables(db):
                    async with self._creating:
                        await self._create_tables()
                yield db
        except (psycopg.Error, TimeoutError) as error:
            cause = " ".join(str(error).split()) or "timed out"
            raise Fault(
                Reason.STATE_ERROR,
                f"Helm's SQL database can't be used, so nothing is changed: {cause}. Check the "
                "database and the agent's HELM_DRIVER_SQL_CONNECTION_STRING",
            ) from None


def _entry(key: str, revision: int, status: str, labels: dict[str, str] | None) -> Entry:
    return Entry(f"{key} in SQL", key, labels or {}, revision, status)


async def _has_tables(db: psycopg.AsyncConnection[TupleRow]) -> bool:
    row = await (await db.execute("SELECT to_regclass('custom_labels_v1')")).fetchone()
    return bool(row and row[0])
