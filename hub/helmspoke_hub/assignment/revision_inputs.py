"""Reads a child's inputs: the shared ones from its set revision, and the others from live objects.

Anyone who may write a release can name a set revision, and anyone who may write a Secret can forge
one. So nothing in a set revision grants a right. Sharing is checked on the live object. Only a
sealed revision may say where a source is, and only for a source in its own namespace.
"""

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.release import SourceKey, ValuesFrom
from helmspoke_core.api.sources import SOURCE_SPECS, SourceSpec
from helmspoke_core.assignment import HubInput, address_of
from helmspoke_core.faults import Fault, Missing, Reason
from helmspoke_hub.assignment.inputs import InputReader
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import LIVE_SOURCE_FIELDS, SetRevision, input_name
from helmspoke_hub.state.objects import Release, parent_of
from helmspoke_hub.state.view import HubView

_CREDENTIAL_FIELDS = (
    "secretRef",
    "certSecretRef",
    "proxySecretRef",
    "provider",
    "serviceAccountName",
)


def reader_for(view: HubView, release: Release, *, confined: bool) -> InputReader:
    """The reader for a release. It uses the release's set revision, if the spec names one."""
    namespace, name = release.key.namespace, release.spec.set_revision
    own_set = parent_of(release)
    if name is None:
        return InputReader(view, namespace, confined=confined, own_set=own_set)
    if (revision := secret.load(view, namespace, name)) is None:
        raise Fault(
            Reason.STATE_ERROR,
            f"Secret {secret.secret_key(namespace, name)}, which holds this release's revision of "
            "its set, is missing or can't be read: restore it, or let the set roll out again. "
            "If the set is gone, remove setRevision",
        )
    return _RevisionReader(view, namespace, revision, confined=confined, own_set=own_set)


def _content_fields(spec: Json) -> Json:
    return {k: v for k, v in spec.items() if k not in LIVE_SOURCE_FIELDS + _CREDENTIAL_FIELDS}


class _RevisionReader(InputReader):
    def __init__(
        self,
        view: HubView,
        namespace: str,
        revision: SetRevision,
        *,
        confined: bool,
        own_set: Key | None,
    ) -> None:
        super().__init__(view, namespace, confined=confined, own_set=own_set)
        self._revision = revision

    def source(self, key: SourceKey) -> SourceSpec | None:
        live = super().source(key)
        captured = self._revision.contents.sources.get(str(key), {})
        if captured is None:
            return None
        if not (captured and key.key.namespace == self.namespace):
            return live
        if not self._revision.sealed:
            if live and _content_fields(live.as_set()) != _content_fields(captured):
                # Don't use the live spec: it would skip the waves, and may not match the pin.
                raise Fault(
                    Reason.STATE_ERROR,
                    f"{key} differs from its copy in this release's revision of its set, which "
                    "was not sealed with this hub's digest key. The cluster keeps what it runs: "
                    "let the set roll out, or restore the key",
                )
            return live
        spec = SOURCE_SPECS[key.kind].model_validate(captured)
        if live is None:
            return spec
        same_place = address_of(live) == address_of(spec)
        current = LIVE_SOURCE_FIELDS + (_CREDENTIAL_FIELDS if same_place else ())
        return SOURCE_SPECS[key.kind].model_validate(
            {name: value for name, value in captured.items() if name not in current}
            | {name: value for name, value in live.as_set().items() if name in current}
        )

    def input(self, entry: ValuesFrom) -> HubInput:
        captured = self._revision.contents.inputs.get(input_name(entry, self.namespace))
        if captured is None:
            return super().input(entry)
        if entry.key(self.namespace).namespace != self.namespace:
            self._check_still_shared(entry)
        if captured.input.content is None:
            self.absent.append(Ref(entry.kind, entry.key(self.namespace)))
        if self._revision.sealed:
            self.producers += captured.producers
        return captured.input

    def _check_still_shared(self, entry: ValuesFrom) -> None:
        """Raise `Fault` if an input from another namespace is no longer shared.

        If the object has been deleted, its copy in a sealed revision can still be used.
        """
        try:
            live = InputReader(
                self.view, self.namespace, confined=self.confined, own_set=self.own_set
            )
            live.input(entry)
        except Fault as fault:
            may_use_copy = isinstance(fault, Missing) and self._revision.sealed
            if fault.reason == Reason.ACCESS_DENIED and not may_use_copy:
                raise
