"""The Secret that stores an Alert's journal: its name, its format and its limits.

It is in the hub's namespace, where no tenant can change it, and no tenant's quota applies. It has
no owner, so a restored Alert goes on from it.
"""

from dataclasses import replace

from pydantic import TypeAdapter

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import ALERT, SECRET, Key
from helmspoke_core.fleet.causes import digest_of
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.data import encode, read_data
from helmspoke_core.unpacking import pack_json, unpack_json
from helmspoke_hub.alerts.journal import Incident, Journal

TYPE = "helmspoke.io/alert-journal"
MOST_BYTES = 900 * 2**10

_LABEL = "helmspoke.io/alert-journal"
_ALERT = "helmspoke.io/alert"
_DATA_KEY = "journal.json.gz"
_MOST_MEMBERS = 5000
"""Of all incidents together. After a restart, one that was left out joins its incident again."""
_MOST_RECOVERED = 500
_JOURNAL = TypeAdapter(Journal)


def to_store(journal: Journal) -> Journal:
    """What must outlive the hub. A new one sees for itself how long a problem has been away."""
    told = [each for each in journal.incidents if each.subject]
    room = _MOST_MEMBERS // max(len(told), 1)
    recovered = dict(list(journal.recovered.items())[-_MOST_RECOVERED:])
    return replace(journal, incidents=tuple(_cut(e, room) for e in told), recovered=recovered)


def _cut(incident: Incident, room: int) -> Incident:
    ongoing_first = sorted(incident.members.items(), key=lambda each: each[1].ended_at is not None)
    members = {
        name: member if member.ended_at is None else member.away_since(None)
        for name, member in ongoing_first[:room]
    }
    return replace(incident, members=members)


def pack(journal: Journal) -> bytes:
    document = _JOURNAL.dump_json(journal, by_alias=True, exclude_none=True)
    return pack_json(document, level=1)


def read(secret: Json) -> Journal:
    """Raises `ValueError` if it is damaged, or of a newer version."""
    return _JOURNAL.validate_json(unpack_json(read_data(SECRET, secret).get(_DATA_KEY, b""), None))


class JournalStore:
    """Reads and writes the journals of one installation."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace

    def secret_key(self, alert: Key) -> Key:
        return Key(self._namespace, f"helmspoke-alert-{digest_of(alert)[:20]}")

    def body_for(self, alert: Key, packed: bytes) -> Json:
        metadata = {"labels": {_LABEL: "true"}, "annotations": {_ALERT: str(alert)}}
        data = encode({_DATA_KEY: packed})
        return SECRET.body(self.secret_key(alert), metadata, type=TYPE, data=data)

    async def load(self, alert: Key) -> Journal:
        """Raises `ValueError` as `read` does."""
        secret = await self._kube.get(SECRET, self.secret_key(alert))
        return read(secret) if secret else Journal()

    async def save(self, alert: Key, packed: bytes) -> None:
        body = self.body_for(alert, packed)
        try:
            await self._kube.replace(SECRET, body)
        except KubeError as error:
            if error.status != 404:
                raise
            await self._kube.create(SECRET, body)

    async def delete(self, alert: Key) -> None:
        await self._kube.delete(SECRET, self.secret_key(alert))

    async def abandoned(self) -> list[Key]:
        """The Alerts that have a journal, and were deleted while no hub was running."""
        found = []
        for meta in await self._kube.search(SECRET, _LABEL, self._namespace):
            namespace, _, name = meta.annotations.get(_ALERT, "").partition("/")
            if name and await self._kube.get_meta(ALERT, key := Key(namespace, name)) is None:
                found.append(key)
        return found
