"""The note that a hub leaves on its Lease when it stops: how far its large caches had come.

A new leader must know all that the last one knew, or it could send an agent an older spec. With the
note it need catch up only that far. Without one it must prove that it has every change up to now,
which can take ten seconds longer.
"""

import asyncio
import contextlib
import json

from pydantic import TypeAdapter, ValidationError

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import LEASE, Key
from helmspoke_core.kube.client import Kube, KubeError

Versions = dict[str, dict[str, int]]
"""A resourceVersion for each kind, and in that for each watched namespace."""

_NOTE = "helmspoke.io/handover-v1"
_SECONDS = 2


def note_for(lease: Json, versions: Versions) -> Json:
    """The annotations that leave `versions` to the next holder of `lease`."""
    return {_NOTE: json.dumps([lease["spec"].get("leaseTransitions", 0) + 1, versions])}


def versions_in(lease: Json) -> Versions:
    """What the holder before this one has left. A note from any earlier holder doesn't count."""
    text = lease["metadata"].get("annotations", {}).get(_NOTE, "")
    try:
        transitions, versions = TypeAdapter(tuple[int, Versions]).validate_json(text)
    except ValidationError:
        return {}
    return versions if transitions == lease["spec"].get("leaseTransitions") else {}


async def leave_note(kube: Kube, key: Key, versions: Versions) -> None:
    """Call it only after all work has stopped. If it fails, the next hub is just slower."""
    with contextlib.suppress(KubeError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            if versions and (lease := await kube.get(LEASE, key)):
                annotations = note_for(lease, versions)
                version = lease["metadata"]["resourceVersion"]
                metadata = {"annotations": annotations, "resourceVersion": version}
                await kube.patch(LEASE, key, {"metadata": metadata})


async def read_note(kube: Kube, key: Key) -> Versions:
    return versions_in(lease) if (lease := await kube.get(LEASE, key)) else {}
