"""Writes the agent's own Secrets, its identity and assignments, again if someone deletes them.

Otherwise nobody would notice the loss until the agent restarted without them.
"""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import NoReturn

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.watch import follow
from helmspoke_core.queue import WorkQueue

log = logging.getLogger(__name__)

SecretWriters = Mapping[Key, Callable[[], Awaitable[None]]]
"""For each Secret that should exist, the function that writes it."""


class OwnSecretRestorer:
    """Watches the Secrets in the agent's namespace, and writes each missing one again."""

    def __init__(self, kube: Kube, namespace: str, writers: Callable[[], SecretWriters]) -> None:
        self._kube = kube
        self._namespace = namespace
        self._writers = writers
        self.queue = WorkQueue("saving", self._write, limit=4)

    async def run(self) -> NoReturn:
        await follow(
            self._kube,
            SECRET,
            self._namespace,
            relist=self._relist,
            changed=self._changed,
            metadata_only=True,
        )

    async def _relist(self) -> str:
        missing = set(self._writers())
        async for page in self._kube.pages(SECRET, self._namespace, metadata_only=True):
            missing.difference_update(map(Key.of, page["items"]))
        for key in missing:
            self.queue.add(key)
        return str(page["metadata"]["resourceVersion"])

    def _changed(self, body: Json, deleted: bool) -> None:
        if deleted:
            self.queue.add(Key.of(body))

    async def _write(self, key: Key) -> None:
        if write := self._writers().get(key):
            log.warning("Secret %s was deleted: writing it again", key)
            await write()
