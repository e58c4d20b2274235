"""Reads sources, ConfigMaps, Secrets and outputs on the hub, with the rights of one namespace."""

from base64 import b64encode

from helmspoke_core.api.kinds import DATA_KINDS, SECRET, SOURCE_KINDS, Key, Ref
from helmspoke_core.api.release import SourceKey, ValuesFrom
from helmspoke_core.api.sources import SourceSpec
from helmspoke_core.assignment import HubInput
from helmspoke_core.faults import Fault, Missing, Reason
from helmspoke_hub import access
from helmspoke_hub.assignment import output_maps
from helmspoke_hub.assignment.output_copies import copy_ref, producer_of
from helmspoke_hub.assignment.output_maps import AwaitsSet, OutputMap
from helmspoke_hub.state.data_cache import DataObject, DataRef
from helmspoke_hub.state.objects import child_key
from helmspoke_hub.state.view import HubView


def no_such_source(view: HubView, key: SourceKey, reader: str) -> Fault:
    if key.key.namespace != reader:
        return access.absent_elsewhere(str(key), reader)
    if other := next((kind for kind in SOURCE_KINDS if view.get(kind, key.key)), None):
        return Fault(
            Reason.SOURCE_NOT_READY,
            f"{key} does not exist on the hub, but {other} {key.key} does: set kind: {other} in "
            "the reference, or create it",
        )
    return Fault(
        Reason.SOURCE_NOT_READY,
        f"{key} does not exist on the hub: create it (in the API group "
        "sources.helmspoke.io), or correct the reference",
    )


class InputReader:
    """Reads inputs for one namespace, and lists the producers and missing inputs that it met."""

    def __init__(
        self, view: HubView, namespace: str, *, confined: bool, own_set: Key | None = None
    ) -> None:
        """Pass `confined` for a tenant's namespace: see `access.is_confined`.

        `own_set` is the set that reads, or whose child does.
        """
        self.own_set = own_set
        self.view = view
        self.confined = confined
        self.namespace = namespace
        self.producers: list[Key] = []
        """The releases whose output copies were read."""
        self.absent: list[Ref] = []
        """The optional inputs that were not found."""

    def source(self, key: SourceKey) -> SourceSpec | None:
        access.check_not_hub(str(key), key.key.namespace, self.view.settings.namespace)
        access.check_watched(str(key), key.key.namespace, self.view.settings.watch_namespaces)
        if source := self.view.source(key):
            access.check_shared(str(key), source.meta, self.namespace)
        return source.spec if source else None

    def input(self, entry: ValuesFrom) -> HubInput:
        key = entry.key(self.namespace)
        if entry.is_fan_in:
            return self._fan_in(entry, key)
        output = f"output {entry.output} of " if entry.output else ""
        where = f"{output}{entry.kind} {key} on the hub, key {entry.values_key}"
        try:
            ref, found = self._output(entry) if entry.output else self._object(entry)
            if producer := producer_of(found.meta):
                self.producers.append(producer)
            if entry.values_key not in found.data:
                raise Missing(
                    Reason.VALUES_ERROR,
                    f"{output}{entry.kind} {key} on the hub has no key {entry.values_key} (it has: "
                    f"{', '.join(sorted(found.data)) or 'none'}): add it, or correct valuesKey",
                )
        except Missing:
            if entry.optional:
                self.absent.append(Ref(entry.kind, key))
                return HubInput(where=where)
            raise
        content = b64encode(found.data[entry.values_key]).decode()
        return HubInput(where=where, content=content, secret=ref.kind == SECRET)

    def _fan_in(self, entry: ValuesFrom, key: Key) -> HubInput:
        where = f"output {entry.output} of {entry.kind} {key} on the hub"
        try:
            found = self._output_map(entry, key)
        except Missing:
            if entry.optional:
                self.absent.append(Ref(entry.kind, key))
                return HubInput(where=where)
            raise
        if found.error:
            raise Fault(Reason.VALUES_ERROR, f"The {where} can't be read, as {found.error}")
        # A set's own children must be installed before there can be any output.
        if not (found.clusters or entry.optional or key == self.own_set):
            why = f"has the output {entry.output} on no cluster: to go on, mark the entry optional"
            raise AwaitsSet(key, why)
        if self.own_set is None:  # Every child of one set would follow every child of the other.
            self.producers += [child_key(key, cluster) for cluster in found.clusters]
        return HubInput(where=where, content=found.content, secret=found.secret)

    def _output_map(self, entry: ValuesFrom, key: Key) -> OutputMap:
        what = f"{entry.kind} {key}"
        access.check_not_hub(what, key.namespace, self.view.settings.namespace)
        access.check_watched(what, key.namespace, self.view.settings.watch_namespaces)
        if (parent := self.view.release_set(key)) is None:
            if key.namespace != self.namespace:
                absent = access.absent_elsewhere(what, self.namespace)
                raise Fault(absent.reason, absent.message)
            raise AwaitsSet(key, "does not exist: create it, or remove the entry of valuesFrom")
        access.check_shared(what, parent.meta, self.namespace)
        if entry.output not in (declared := output_maps.declared_outputs(parent)):
            raise Missing(
                Reason.VALUES_ERROR,
                f"{what} has no output {entry.output} (it has: {', '.join(declared) or 'none'}): "
                "add it to its template's produces, or correct output",
            )
        if (found := output_maps.load(self.view, key).get(entry.output or "")) is None:
            raise AwaitsSet(key, "has no map of its outputs yet: if this lasts, see the hub's log")
        return found

    def _object(self, entry: ValuesFrom) -> tuple[DataRef, DataObject]:
        ref = DataRef(DATA_KINDS[entry.kind], entry.key(self.namespace))
        found = self.data(ref)
        if found is None and ref.key.namespace != self.namespace:
            absent = access.absent_elsewhere(str(ref), self.namespace)
            # A tenant's `optional` is ignored. Otherwise it could learn which Secrets others have.
            required = self.confined and ref.kind == SECRET
            raise Fault(absent.reason, absent.message) if required else absent
        if found is None:
            raise Missing(
                Reason.VALUES_ERROR,
                f"{ref} does not exist on the hub: create it, or mark the entry optional",
            )
        access.check_shared(str(ref), found.meta, self.namespace)
        return ref, found

    def _output(self, entry: ValuesFrom) -> tuple[DataRef, DataObject]:
        key = entry.key(self.namespace)
        if (producer := self.view.release(key)) is None:
            raise Fault(
                Reason.DEPENDENCY_NOT_READY,
                f"HelmRelease {key}, whose output {entry.output} is read, does not exist",
            )
        access.check_shared(str(producer), producer.meta, self.namespace)
        outputs = {produced.name: produced for produced in producer.spec.produces}
        if entry.output not in outputs:
            raise Missing(
                Reason.VALUES_ERROR,
                f"{producer} has no output {entry.output} (it has: "
                f"{', '.join(outputs) or 'none'}): add it to its produces, or correct output",
            )
        ref = copy_ref(key, outputs[entry.output])
        found = self.data(ref)
        if found is None or producer_of(found.meta) != key:
            # Not `Missing`: the output is declared and will arrive, so `optional` must not skip it.
            raise Fault(
                Reason.DEPENDENCY_NOT_READY, f"Waiting for output {entry.output} of {producer}"
            )
        return ref, found

    def data(self, ref: DataRef) -> DataObject | None:
        access.check_not_hub(str(ref), ref.key.namespace, self.view.settings.namespace)
        return self.view.data(ref)
