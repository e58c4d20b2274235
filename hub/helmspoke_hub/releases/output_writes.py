"""Writes and deletes the hub's copies of outputs. assignment/output_copies.py decides which."""

from collections.abc import Iterable

from helmspoke_core.api.kinds import Key, Meta
from helmspoke_core.api.names import PRODUCER, shorten
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.kube.data import data_fields
from helmspoke_hub.assignment.output_copies import OutputCopy, producer_of
from helmspoke_hub.state.data_cache import DataRef
from helmspoke_hub.state.hub_state import HubState


async def write_copies(state: HubState, copies: Iterable[OutputCopy]) -> None:
    for copy in copies:
        try:
            await _write_copy(state, copy)
        except KubeError as error:
            if error.status not in (400, 403, 413, 422):
                raise
            # Hide the message for a Secret: a webhook may quote the data that it refused.
            cause = f"HTTP {error.status}" if copy.produced.copy_kind == "Secret" else error
            raise Fault(
                Reason.OUTPUT_CONFLICT,
                f"Output {copy.produced.name} can't be copied to {copy.ref} on the hub: {cause}. "
                "Lift the quota or policy that forbids it, or delete the copy if it is immutable",
            ) from None


async def _write_copy(state: HubState, copy: OutputCopy) -> None:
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
    write = state.kube.replace if copy.found else state.kube.create
    state.data.written(kind, await write(kind, body))


async def delete_copies(state: HubState, producer: Key, refs: Iterable[DataRef]) -> None:
    """Delete the copies that still belong to this producer, unless a release reads them by name.

    If such a reader has marked the copy optional, it would be upgraded without those values.
    """
    for ref in refs:
        body = await state.kube.get(*ref)
        if body is None or producer_of(meta := Meta.of(body)) != producer:
            continue
        if not state.view.is_read_by_name(ref.kind.name, meta):
            try:
                await state.kube.delete(*ref, uid=meta.uid)
            except KubeError as error:
                if error.status != 409:
                    raise
