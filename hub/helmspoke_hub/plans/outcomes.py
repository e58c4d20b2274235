"""Keeps the outcomes of one plan in bounded memory: compressed, and equal ones only once."""

import hashlib
import zlib
from dataclasses import dataclass, field

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.plan import PlanAction, ReleaseChange
from helmspoke_core.planning import cut_to

MAX_KEPT_BYTES = 32 * 2**20
"""After this many, each further change that differs from all others is cut to a summary."""

_SUMMARY_BYTES = 2**10


@dataclass(frozen=True, slots=True)
class Outcome:
    """What would happen to one release."""

    release: Key
    cluster: str
    action: PlanAction
    packed: bytes = field(repr=False)
    """The change, as compressed JSON. It is equal for equal changes."""

    def change(self) -> ReleaseChange:
        return ReleaseChange.model_validate_json(zlib.decompress(self.packed))


class OutcomeStore:
    """Makes the outcomes of one plan."""

    def __init__(self) -> None:
        self._packed: dict[bytes, bytes] = {}
        self._bytes = 0

    def keep(self, release: Key, cluster: str, change: ReleaseChange) -> Outcome:
        text = _json(change)
        if (name := hashlib.sha256(text).digest()) not in self._packed:
            if self._bytes > MAX_KEPT_BYTES:
                text = _json(cut_to(change, _SUMMARY_BYTES))
            self._packed[name] = zlib.compress(text, 1)
            self._bytes += len(self._packed[name])
        return Outcome(release, cluster, change.action, self._packed[name])


def _json(change: ReleaseChange) -> bytes:
    return change.model_dump_json(exclude_defaults=True).encode()
