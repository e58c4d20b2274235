"""The digest key: the secret for the digests of assignments and the seals of set revisions."""

import asyncio
import logging
import secrets

from helmspoke_core.api.kinds import SECRET, Key, Meta
from helmspoke_core.faults import UserError
from helmspoke_core.installation.keyring import FORMAT
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.data import encode, read_data
from helmspoke_core.kube.watch import follow_changes
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.state.hub_state import HubState

log = logging.getLogger(__name__)

DIGEST_KEY_SECRET = "helmspoke-digest-key"


async def load_digest_key(kube: Kube, namespace: str, in_use: bytes | None = None) -> bytes:
    """Read the stored key. If there is none, store `in_use`, or else a new random key."""
    key = Key(namespace, DIGEST_KEY_SECRET)
    if (found := await kube.get(SECRET, key)) is None:
        data = encode({"key": in_use or secrets.token_bytes(32)})
        found = await kube.create(SECRET, SECRET.body(key, {"annotations": FORMAT}, data=data))
    if not (digest_key := read_data(SECRET, found).get("key")):
        raise UserError(f"Secret {key} is damaged: delete it, and the hub will make another")
    return digest_key


async def follow_digest_key(state: HubState) -> None:
    """Watch the key's Secret, and start to use a key that is restored while the hub runs."""
    kube, namespace = state.kube, state.settings.namespace

    async def refresh(_: str) -> None:
        try:
            stored = await load_digest_key(kube, namespace, state.view.digest_key())
        except KubeError:
            raise
        except UserError as error:
            log.warning("keeping the digest key that is in use: %s", error)
            return
        if stored != state.view.digest_key():
            log.info("using another digest key")
            state.use_digest_key(stored)

    def changed(meta: Meta, deleted: bool) -> None:
        if meta.key.name == DIGEST_KEY_SECRET:
            reload()

    def reload() -> None:
        queue.add(DIGEST_KEY_SECRET)

    queue = WorkQueue("reading", refresh)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(queue.run())
        tasks.create_task(follow_changes(kube, SECRET, namespace, changed=changed, missed=reload))
