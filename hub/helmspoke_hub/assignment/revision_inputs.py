"""How a child reads the hub: shared things as its revision holds them, and the rest as they are.

Anyone who may write a release can name a revision, and anyone who may write a Secret can make one
up. So nothing in a revision grants a right: sharing is checked on the live object, and only a
sealed revision may say where a source is, and only for a source of its own namespace.
"""

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.release import SourceKey, ValuesFrom
from helmspoke_core.api.sources import SOURCE_SPECS, SourceSpec
from helmspoke_core.assignment import HubInput, address_of
from helmspoke_core.faults import Fault, Missing, Reason
from helmspoke_hub.assignment.inputs import Reader
from helmspoke_hub.set_revisions import store
from helmspoke_hub.set_revisions.model import LIVE_SOURCE_FIELDS, Revision, input_name
from helmspoke_hub.state.cache import Release, World

_CREDENTIAL_FIELDS = ("secretRef", "certSecretRef", "proxySecretRef")


def reader_for(world: World, release: Release, *, confined: bool) -> Reader:
    namespace, name = release.key.namespace, release.spec.set_revision
    if name is None:
        return Reader(world, namespace, confined=confined)
    if (revision := store.load(world, namespace, name)) is None:
        raise Fault(
            Reason.STATE_ERROR,
            f"Secret {store.secret_key(namespace, name)}, which holds this release's revision of "
            "its set, is missing or can't be read: restore it, or let the set roll out again. "
            "If the set is gone, remove setRevision",
        )
    return _HeldReader(world, namespace, revision, confined=confined)


def _what_it_serves(spec: Json) -> Json:
    return {k: v for k, v in spec.items() if k not in LIVE_SOURCE_FIELDS + _CREDENTIAL_FIELDS}


class _HeldReader(Reader):
    def __init__(self, world: World, namespace: str, revision: Revision, *, confined: bool) -> None:
        super().__init__(world, namespace, confined=confined)
        self._revision = revision

    def source(self, key: SourceKey) -> SourceSpec | None:
        live = super().source(key)
        held = self._revision.contents.sources.get(str(key), {})
        if held is None:
            return None
        if not (held and key.key.namespace == self.namespace):
            return live
        if not self._revision.sealed:
            if live and _what_it_serves(live.as_set()) != _what_it_serves(held):
                raise Fault(  # The live spec would skip its wave, and may not fit the pin.
                    Reason.STATE_ERROR,
                    f"{key} differs from its copy in this release's revision of its set, which "
                    "was not sealed with this hub's digest key. The cluster keeps what it runs: "
                    "let the set roll out, or restore the key",
                )
            return live
        spec = SOURCE_SPECS[key.kind].model_validate(held)
        if live is None:
            return spec
        same_place = address_of(live) == address_of(spec)
        current = LIVE_SOURCE_FIELDS + (_CREDENTIAL_FIELDS if same_place else ())
        return SOURCE_SPECS[key.kind].model_validate(
            {name: value for name, value in held.items() if name not in current}
            | {name: value for name, value in live.as_set().items() if name in current}
        )

    def input(self, entry: ValuesFrom) -> HubInput:
        held = self._revision.contents.inputs.get(input_name(entry, self.namespace))
        if held is None:
            return super().input(entry)
        if entry.key(self.namespace).namespace != self.namespace:
            self._check_still_shared(entry)
        if held.input.content is None:
            self.absent.append(Ref(entry.kind, entry.key(self.namespace)))
        if self._revision.sealed:
            self.producers += held.producers
        return held.input

    def _check_still_shared(self, entry: ValuesFrom) -> None:
        """An object that has been deleted since doesn't end a copy that this hub made of it."""
        try:
            Reader(self.world, self.namespace, confined=self.confined).input(entry)
        except Fault as fault:
            forgiven = isinstance(fault, Missing) and self._revision.sealed
            if fault.reason == Reason.ACCESS_DENIED and not forgiven:
                raise
