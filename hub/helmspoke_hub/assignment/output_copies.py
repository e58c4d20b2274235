"""Output copies: the ConfigMaps and Secrets on the hub that contain what releases produce."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from helmspoke_core.api.kinds import DATA_KINDS, Key, Meta
from helmspoke_core.api.names import PRODUCER
from helmspoke_core.api.release import Produced
from helmspoke_core.api.status import OutputStatus
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import decode
from helmspoke_core.report import Findings
from helmspoke_hub import access
from helmspoke_hub.state.data_cache import DataObject, DataRef
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class OutputCopy:
    """The copy of one output: the object that is on the hub, and the data that it should have."""

    producer: Key
    produced: Produced
    found: DataObject | None
    wanted: Mapping[str, bytes] | None = field(repr=False)
    """None if the agent has not reported the output."""

    @property
    def ref(self) -> DataRef:
        return copy_ref(self.producer, self.produced)

    @property
    def conflict(self) -> bool:
        return self.found is not None and producer_of(self.found.meta) != self.producer

    @property
    def synced(self) -> bool:
        return self.found is not None and not self.conflict and self.found.data == self.wanted

    @property
    def needs_write(self) -> bool:
        return self.wanted is not None and not self.conflict and not self.synced

    def status(self, *, awaited: bool) -> OutputStatus:
        """The entry for `status.outputs`.

        If the agent has not reported the output, an existing copy counts as Synced. The exception
        is `awaited`: the agent says that it is waiting for outputs.
        """
        kept = self.found is not None and self.wanted is None and not awaited
        return OutputStatus(
            name=self.produced.name,
            kind=self.produced.copy_kind,
            copy_name=self.produced.copy_name,
            state="Conflict" if self.conflict else "Synced" if self.synced or kept else "Pending",
        )


def copy_ref(producer: Key, produced: Produced) -> DataRef:
    return DataRef(DATA_KINDS[produced.copy_kind], Key(producer.namespace, produced.copy_name))


def producer_of(copy: Meta) -> Key | None:
    name = copy.annotations.get(PRODUCER)
    return Key(copy.key.namespace, name) if name else None


def copies_of(view: HubView, release: Release, findings: Findings | None) -> tuple[OutputCopy, ...]:
    """One copy for each output in the spec. Data is taken only if it is Ready or RolledBack."""
    reported = findings.outputs if findings and findings.has_outputs else {}
    copies = []
    for produced in release.spec.produces:
        ref = copy_ref(release.key, produced)
        access.check_not_hub(str(ref), ref.key.namespace, view.settings.namespace)
        wanted = None
        if (data := reported.get(produced.name)) is not None:
            declared = produced.keys or produced.fields or data
            wanted = decode({k: v for k, v in data.items() if k in declared})
        copies.append(OutputCopy(release.key, produced, view.data(ref), wanted))
    return tuple(copies)


def conflict_among(copies: tuple[OutputCopy, ...]) -> Fault | None:
    refs = [copy.ref for copy in copies]
    for copy in copies:
        if refs.count(copy.ref) > 1:
            cause = "another of this release's outputs has that name"
        elif copy.found and copy.conflict:
            other = producer_of(copy.found.meta)
            cause = f"HelmRelease {other} produces it" if other else "someone else created it"
        else:
            continue
        return Fault(
            Reason.OUTPUT_CONFLICT,
            f"Output {copy.produced.name} can't be copied to {copy.ref} on the hub, as {cause}: "
            "give the copy another name with `as`, or delete that object",
        )
    return None


def stale_copies(release: Release, keep: tuple[OutputCopy, ...] = ()) -> set[DataRef]:
    """The copies that status lists, except those in `keep`."""
    listed = (OutputStatus.model_validate(o) for o in release.status.get("outputs", ()))
    refs = {DataRef(DATA_KINDS[o.kind], Key(release.key.namespace, o.copy_name)) for o in listed}
    return refs - {copy.ref for copy in keep}
