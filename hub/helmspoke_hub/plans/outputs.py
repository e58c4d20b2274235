"""Passes the outputs of planned releases to their readers, or records that they can't be known."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, SECRET, Key, Meta, Ref
from helmspoke_core.api.names import PRODUCER
from helmspoke_core.api.plan import CHANGING_ACTIONS
from helmspoke_core.digests import digest
from helmspoke_core.faults import Fault
from helmspoke_core.kube.data import decode, read_data
from helmspoke_core.planning import PlanResponse
from helmspoke_hub import access
from helmspoke_hub.assignment import output_maps
from helmspoke_hub.assignment.inputs import InputReader
from helmspoke_hub.assignment.output_copies import OutputCopy, copies_of
from helmspoke_hub.plans import readers
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.plans.proposals import Proposed
from helmspoke_hub.sets.fan_in.collect import collect
from helmspoke_hub.state.data_cache import DataObject, DataRef
from helmspoke_hub.state.objects import Release, parent_of
from helmspoke_hub.state.view import HubView

_Input = tuple[Ref, str | None]
"""What an entry of `valuesFrom` names: an object, and its output if it is a release or a set."""


def digest_of_inputs(view: HubView, release: Release) -> str:
    """A digest of what a release reads through `valuesFrom` on the hub. It stays in memory."""
    namespace, found = release.key.namespace, []
    confined = access.is_confined(namespace, view.cluster(release.spec.cluster))
    reader = InputReader(view, namespace, confined=confined, own_set=parent_of(release))
    for entry in release.spec.values_from:
        try:
            found.append(reader.input(entry).content if entry.on_hub else None)
        except Fault as fault:
            found.append(fault.message)
    return digest(found)


class Outputs:
    """The outputs of one plan. Those that are known are in the overlay, as copies and maps."""

    def __init__(self, overlay: Overlay, proposed: Proposed) -> None:
        self._overlay = overlay
        self._namespaces = proposed.namespaces
        self._secrets = proposed.secrets()
        self._unknown: dict[_Input, str] = {
            (ref, None): f"{ref}, which would change. A plan is never given a Secret's data"
            for ref in self._secrets
        }
        self._unknown_of: dict[Key, Mapping[str, str]] = {}

    def unknown_input(self, release: Release) -> str | None:
        """The first thing that a release reads and the plan can't know, with the cause."""
        namespace, view = release.key.namespace, self._overlay.view
        for entry in release.spec.values_from:
            ref = Ref(entry.kind, entry.key(namespace))
            if entry.on_hub and (what := self._unknown.get((ref, entry.output))):
                in_plan = ref.key.namespace in self._namespaces
                if in_plan or self._overlay.may_read(ref, namespace):
                    return what
        # New credentials for a source change no chart. So the stored ones do, if there are any.
        for _, ref in readers.credentials_of(view, release) if self._secrets else ():
            if ref in self._secrets and view.data(DataRef(SECRET, ref.key)) is None:
                return f"{ref}, which is new. A plan is never given a Secret's data"
        return None

    async def publish(self, release: Release, response: PlanResponse) -> None:
        """Take the outputs from a release's outcome. One that fails keeps those that it has."""
        action, unknown = response.change.action, {}
        is_open = action == "unknown" or action in CHANGING_ACTIONS
        given = response.outputs if action not in ("fail", "unknown") else {}
        for name, copy in readers.copies_of_outputs(release).items():
            ways = [(Ref(HELM_RELEASE.name, release.key), name), (copy, None)]
            if is_open and name not in given:
                cause = (
                    "is itself unknown in this plan"
                    if action == "unknown"
                    else "makes it when it is deployed"
                )
                unknown[name] = f"output {name} of {release}, which {cause}"
                self._unknown.update(dict.fromkeys(ways, unknown[name]))
            elif name in self._unknown_of.get(release.key, ()):
                for way in ways:
                    self._unknown.pop(way, None)
        self._unknown_of[release.key] = unknown
        if given:
            view = self._overlay.view
            for each in await self._overlay.read(lambda: copies_of(view, release, None)):
                if (data := given.get(each.produced.name)) is not None:
                    self._put_copy(each, data)

    async def collect_maps(self, set_key: Key) -> None:
        """Bring the output maps of a set up to date with the copies of its children."""
        overlay, ref = self._overlay, Ref(HELM_RELEASE_SET.name, set_key)
        parent = overlay.view.release_set(set_key)
        if parent is None or isinstance(parent.parsed, str):
            return
        for name in output_maps.declared_outputs(parent):
            self._unknown.pop((ref, name), None)
        for _, key in sorted(overlay.view.children(set_key).items()):
            for name, what in self._unknown_of.get(key, {}).items():
                self._unknown.setdefault((ref, name), what)
        with contextlib.suppress(Fault):
            maps = await overlay.read(lambda: collect(overlay.view, parent))
            if maps.wanted != maps.stored:
                body = output_maps.body_for(set_key, maps.wanted)
                found = DataObject(Meta.of(body), read_data(SECRET, body))
                overlay.put_data(output_maps.secret_ref(set_key), found)

    def _put_copy(self, copy: OutputCopy, data: Mapping[str, str]) -> None:
        declared = copy.produced.keys or copy.produced.fields or data
        wanted = decode({key: value for key, value in data.items() if key in declared})
        if replace(copy, wanted=wanted).needs_write:
            annotations = {PRODUCER: copy.producer.name}
            new = Meta(copy.ref.key, "", "", 0, {}, annotations, (), deleting=False)
            meta = copy.found.meta if copy.found else new
            self._overlay.put_data(copy.ref, DataObject(meta, wanted))
