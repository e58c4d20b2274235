"""Creates and deletes the Secrets that store set revisions."""

from collections.abc import Collection

from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.api.names import SET
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import SetRevision
from helmspoke_hub.state.hub_state import HubState


async def save(state: HubState, set_key: Key, revision: SetRevision) -> None:
    body = secret.body_for(set_key, revision)
    try:
        state.data.written(SECRET, await state.kube.create(SECRET, body))
    except KubeError as error:
        if error.status != 409:
            raise
        found = await state.kube.get(SECRET, key := Key.of(body))
        if found and found.get("data") != body["data"]:
            # It is damaged, and immutable. The next reconciliation creates it again.
            await state.kube.delete(SECRET, key, uid=found["metadata"]["uid"])


async def prune(kube: Kube, set_key: Key, keep: Collection[str]) -> None:
    """Delete the set's revisions, except those whose IDs are in `keep`."""
    labels, fields = f"{SET}={set_key.name}", f"type={secret.TYPE}"
    found = await kube.list(
        SECRET, set_key.namespace, labels=labels, fields=fields, metadata_only=True
    )
    kept = {secret.secret_key(set_key.namespace, revision) for revision in keep}
    for key in map(Key.of, found):
        if key not in kept:
            await kube.delete(SECRET, key)
