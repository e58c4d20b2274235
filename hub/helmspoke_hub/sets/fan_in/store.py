"""Writes and deletes the Secret that stores a set's output maps."""

from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_hub.assignment import output_maps
from helmspoke_hub.assignment.output_maps import OutputMaps
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.writes.secrets import delete_if_of_type
from helmspoke_hub.writes.writer import Outdated


async def save_maps(state: HubState, set_key: Key, maps: OutputMaps) -> None:
    """Replace the maps that are in the cache. A Secret of another type is never overwritten."""
    if not maps:
        await delete_maps(state.kube, set_key)
        return
    ref, body = output_maps.secret_ref(set_key), output_maps.body_for(set_key, maps)
    if found := state.view.data(ref):
        body["metadata"]["resourceVersion"] = found.meta.resource_version
    write = state.kube.replace if found else state.kube.create
    try:
        state.data.written(SECRET, await write(SECRET, body))
    except KubeError as error:
        if error.status == 409:
            raise Outdated from None
        # Its text is left out: a webhook may quote the data that it refused.
        raise UserError(
            f"{ref} can't be written (HTTP {error.status}): lift the quota or policy that forbids "
            "it, or delete that Secret if it is not the hub's"
        ) from None


async def delete_maps(kube: Kube, set_key: Key) -> None:
    await delete_if_of_type(kube, output_maps.secret_ref(set_key), output_maps.TYPE)
