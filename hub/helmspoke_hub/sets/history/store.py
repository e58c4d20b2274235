"""Writes and deletes the Secret that has a copy of a set's ledger."""

from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.kube.client import Kube
from helmspoke_hub.sets.history.ledger import TYPE, Ledger, body_for, secret_ref
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.writes.secrets import delete_if_of_type


async def save_ledger(state: HubState, set_key: Key, ledger: Ledger) -> None:
    """A Secret of another type is never overwritten: the API server refuses a change of type."""
    body = body_for(set_key, ledger)
    found = await state.kube.get(*secret_ref(set_key))
    if found is None:
        state.data.written(SECRET, await state.kube.create(SECRET, body))
    elif found.get("data") != body["data"]:
        body["metadata"]["resourceVersion"] = found["metadata"]["resourceVersion"]
        state.data.written(SECRET, await state.kube.replace(SECRET, body))


async def delete_ledger(kube: Kube, set_key: Key) -> None:
    await delete_if_of_type(kube, secret_ref(set_key), TYPE)
