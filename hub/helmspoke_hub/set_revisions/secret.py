"""The Secret that stores a set revision, in its set's namespace: its name, format and limits.

It has no ownerReference. After a restore the set has a new UID, so the garbage collector would
delete revisions that children still read.
"""

import contextlib

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.api.names import SET
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import encode
from helmspoke_core.unpacking import TooLarge, check_size, pack_json, unpack_json
from helmspoke_hub.set_revisions.model import SetRevision, id_of
from helmspoke_hub.state.data_cache import DataRef
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView

TYPE = "helmspoke.io/set-revision"

_PREFIX = "helmspoke-revision-"
_DATA_KEY = "revision.json.gz"
_MAX_PACKED = 2**20
_MAX_UNPACKED = 16 * 2**20
_REVISION = Derived[Key, SetRevision | None]("set revision")


def secret_key(namespace: str, revision: str) -> Key:
    return Key(namespace, _PREFIX + revision)


def load(view: HubView, namespace: str, revision: str | None) -> SetRevision | None:
    """The revision with this ID. None if it is missing, altered, or of an unknown format."""
    if revision is None:
        return None
    key = secret_key(namespace, revision)
    return view.cached(_REVISION, key, lambda: _load(view, key, revision))


def _load(view: HubView, key: Key, revision: str) -> SetRevision | None:
    if (secret := view.data(DataRef(SECRET, key))) is None:
        return None
    owner = Key(key.namespace, secret.meta.labels.get(SET, ""))
    try:
        document = unpack_json(secret.data.get(_DATA_KEY, b""), _MAX_UNPACKED)
        if id_of(document) == revision:
            return SetRevision.read(document, owner, view.digest_key())
    except (ValueError, RecursionError):
        pass
    return None


def pack(revision: SetRevision) -> bytes:
    """Compress a revision. Raises `Fault` if it is too large for a Secret."""
    packed = pack_json(revision.document, level=6)  # `store.save` compares these exact bytes.
    with contextlib.suppress(TooLarge):
        check_size(revision.document, _MAX_UNPACKED)
        if len(packed) <= _MAX_PACKED:
            return packed
    raise Fault(
        Reason.VALUES_ERROR,
        "The template and the inputs that its clusters share don't fit in a Secret (1 MiB, "
        "compressed): move large values to a Git or OCI file, and name it in valuesRef",
    )


def body_for(set_key: Key, revision: SetRevision) -> Json:
    """The Secret that stores a revision of this set."""
    key = secret_key(set_key.namespace, revision.id)
    data = encode({_DATA_KEY: pack(revision)})
    return SECRET.body(key, {"labels": {SET: set_key.name}}, type=TYPE, immutable=True, data=data)
