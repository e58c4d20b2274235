"""Keeps each revision in a Secret beside its set.

No ownerReference ties them: after a restore, garbage collection would delete what children read.
"""

import contextlib
import gzip
from collections.abc import Collection

from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.api.names import SET
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.kube.data import encode
from helmspoke_core.unpacking import TooLarge, check_size, unpack_json
from helmspoke_hub.set_revisions.model import Revision, id_of
from helmspoke_hub.state.cache import World
from helmspoke_hub.state.data_cache import DataRef

_PREFIX = "helmspoke-revision-"
_TYPE = "helmspoke.io/set-revision"
_DATA_KEY = "revision.json.gz"
_MAX_PACKED = 2**20
_MAX_UNPACKED = 16 * 2**20


def secret_key(namespace: str, revision: str) -> Key:
    return Key(namespace, _PREFIX + revision)


def load(world: World, namespace: str, revision: str | None) -> Revision | None:
    """None if it is missing, has been altered, or is of a format that this hub doesn't know."""
    if revision is None:
        return None
    key = secret_key(namespace, revision)
    return world.tracker.cached(("revision", key), lambda: _load(world, key, revision))


def _load(world: World, key: Key, revision: str) -> Revision | None:
    if (secret := world.referenced.get(DataRef(SECRET, key))) is None:
        return None
    owner = Key(key.namespace, secret.meta.labels.get(SET, ""))
    try:
        document = unpack_json(secret.data.get(_DATA_KEY, b""), _MAX_UNPACKED)
        if id_of(document) == revision:
            return Revision.read(document, owner, world.digest_key)
    except (ValueError, RecursionError):
        pass
    return None


def pack(revision: Revision) -> bytes:
    packed = gzip.compress(revision.document, compresslevel=6, mtime=0)
    with contextlib.suppress(TooLarge):
        check_size(revision.document, _MAX_UNPACKED)
        if len(packed) <= _MAX_PACKED:
            return packed
    raise Fault(
        Reason.VALUES_ERROR,
        "The template and the inputs that its clusters share don't fit in a Secret (1 MiB, "
        "compressed): move large values to a Git or OCI file, and name it in valuesRef",
    )


async def save(world: World, set_key: Key, revision: Revision) -> None:
    key = secret_key(set_key.namespace, revision.id)
    metadata = {"labels": {SET: set_key.name}}
    data = encode({_DATA_KEY: pack(revision)})
    body = SECRET.body(key, metadata, type=_TYPE, immutable=True, data=data)
    try:
        world.referenced.written(SECRET, await world.kube.create(SECRET, body))
    except KubeError as error:
        if error.status != 409:
            raise
        found = await world.kube.get(SECRET, key)
        if found and found.get("data") != data:  # Damaged. The next pass writes it anew.
            await world.kube.delete(SECRET, key, uid=found["metadata"]["uid"])


async def collect(world: World, set_key: Key, keep: Collection[str]) -> None:
    """Delete the set's other revisions."""
    labels, fields = f"{SET}={set_key.name}", f"type={_TYPE}"
    found = await world.kube.list(
        SECRET, set_key.namespace, labels=labels, fields=fields, metadata_only=True
    )
    for key in map(Key.of, found):
        if key.name.removeprefix(_PREFIX) not in keep:
            await world.kube.delete(SECRET, key)
