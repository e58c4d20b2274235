"""The hub's copies of what releases produce."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from helmspoke_core.api.kinds import DATA_KINDS, Key, Meta
from helmspoke_core.api.names import PRODUCER, shorten
from helmspoke_core.api.release import Produced
from helmspoke_core.api.status import OutputStatus
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.kube.data import data_fields, decode
from helmspoke_core.report import Findings
from helmspoke_hub import access
from helmspoke_hub.state.cache import Release, World
from helmspoke_hub.state.data_cache import DataObject, DataRef


@dataclass(frozen=True, slots=True)
class Copy:
    """One output: what the hub holds, and what it should hold if the agent has said."""

    producer: Key
    produced: Produced
    found: DataObject | None
    wanted: Mapping[str, bytes] | None = field(repr=False)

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
    def due(self) -> bool:
        return self.wanted is not None and not self.conflict and not self.synced

    def status(self, *, awaited: bool) -> OutputStatus:
        """With no word of the output, the copy stands, unless the agent says that it is awaited."""
        stands = self.found is not None and self.wanted is None and not awaited
        return OutputStatus(
            name=self.produced.name,
            kind=self.produced.kind,
            copy_name=self.produced.copy_name,
            state="Conflict" if self.conflict else "Synced" if self.synced or stands else "Pending",
        )


def copy_ref(producer: Key, produced: Produced) -> DataRef:
    return DataRef(DATA_KINDS[produced.kind], Key(producer.namespace, produced.copy_name))


def producer_of(copy: Meta) -> Key | None:
    name = copy.annotations.get(PRODUCER)
    return Key(copy.key.namespace, name) if name else None


def copies_of(world: World, release: Release, findings: Findings | None) -> tuple[Copy, ...]:
    """Only what the spec declares is taken from a report, and only from one that is Ready."""
    reported = findings.outputs if findings and findings.ready.holds else {}
    copies = []
    for produced in release.spec.produces:
        ref = copy_ref(release.key, produced)
        access.check_not_hub(str(ref), ref.key.namespace, world.settings.namespace)
        wanted = None
        if (data := reported.get(produced.name)) is not None:
            wanted = decode({k: v for k, v in data.items() if k in (produced.keys or data)})
        copies.append(Copy(release.key, produced, world.referenced.get(ref), wanted))
    return tuple(copies)


def conflict_among(copies: tuple[Copy, ...]) -> Fault | None:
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


async def write_copies(world: World, copies: list[Copy]) -> None:
    for copy in copies:
        try:
            await _write_copy(world, copy)
        except KubeError as error:
            if error.status not in (400, 403, 413, 422):
                raise
            # A webhook's refusal may quote what it was given.
            cause = f"HTTP {error.status}" if copy.produced.kind == "Secret" else error
            raise Fault(
                Reason.OUTPUT_CONFLICT,
                f"Output {copy.produced.name} can't be copied to {copy.ref} on the hub: {cause}. "
                "Lift the quota or policy that forbids it, or delete the copy if it is immutable",
            ) from None


async def _write_copy(world: World, copy: Copy) -> None:
    assert copy.wanted is not None
    kind, key = copy.ref
    labels = {PRODUCER: shorten(copy.producer.name, 63)}
    annotations = {PRODUCER: copy.producer.name}
    metadata: dict[str, object] = {"labels": labels, "annotations": annotations}
    if copy.found:
        # Keep what people added, such as share-with.
        labels |= copy.found.meta.labels
        annotations |= copy.found.meta.annotations
        metadata["resourceVersion"] = copy.found.meta.resource_version
    body = kind.body(key, metadata, **data_fields(kind, copy.wanted))
    write = world.kube.replace if copy.found else world.kube.create
    world.referenced.written(kind, await write(kind, body))


def stale_copies(release: Release, keep: tuple[Copy, ...] = ()) -> list[DataRef]:
    """The copies that status lists, but for `keep`."""
    listed = (OutputStatus.model_validate(o) for o in release.status.get("outputs", ()))
    refs = {DataRef(DATA_KINDS[o.kind], Key(release.key.namespace, o.copy_name)) for o in listed}
    return list(refs - {copy.ref for copy in keep})


async def delete_copies(world: World, producer: Key, refs: list[DataRef]) -> None:
    """Delete the copies that are still this producer's, unless something reads them by name.

    To such a reader an optional copy that vanished would be an input that is empty.
    """
    for ref in refs:
        body = await world.kube.get(*ref)
        if body is None or producer_of(meta := Meta.of(body)) != producer:
            continue
        if not world.is_read_by_name(ref.kind.name, meta):
            try:
                await world.kube.delete(*ref, uid=meta.uid)
            except KubeError as error:
                if error.status != 409:
                    raise
