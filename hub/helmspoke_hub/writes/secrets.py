"""Deletes a Secret that the hub keeps for a set."""

from helmspoke_core.kube.client import Kube
from helmspoke_hub.state.data_cache import DataRef


async def delete_if_of_type(kube: Kube, ref: DataRef, type_: str) -> None:
    """A Secret of that name and another type is not the hub's, and stays."""
    if (found := await kube.get(*ref)) and found.get("type") == type_:
        await kube.delete(*ref, uid=found["metadata"]["uid"])
