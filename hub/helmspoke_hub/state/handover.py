"""The note that a hub leaves on its Lease when it stops: how far its large caches had come.

A new leader must know all that the last one knew, or it could send an agent an older spec. With the
note it need catch up only that far. Without one it must prove that it has every change up to now,
which can take ten seconds longer.
"""

import asyncio
import json
import logging
from datetime import datetime

from pydantic import AwareDatetime, TypeAdapter, ValidationError

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import LEASE, Key
from helmspoke_core.kube.client import Kube, KubeError

log = logging.getLogger(__name__)

Versions = dict[str, dict[str, int]]
"""A resourceVersion for each kind, and in that for each watched namespace."""

_NOTE = "helmspoke.io/handover-v1"
_SECONDS = 2


def note_for(lease: Json, versions: Versions) -> Json:
    """The annotations that leave `versions` to the next holder of `lease`."""
    spec = lease["spec"]
    return {_NOTE: json.dumps([spec["leaseTransitions"] + 1, spec["renewTime"], versions])}


def versions_in(lease: Json) -> Versions:
    """What the holder before this one has left. A note from any earlier holder doesn't count.

    Version 0.1 counts no transitions. So the note's age must rule out a holder in between, too.
    """
    text = lease["metadata"].get("annotations", {}).get(_NOTE, "")
    try:
        note = TypeAdapter(tuple[int, AwareDatetime, Versions]).validate_json(text)
    except ValidationError:
        return {}
    (transitions, renewed, versions), spec = note, lease["spec"]
    age = (datetime.fromisoformat(spec["acquireTime"]) - renewed).total_seconds()
    is_last = transitions == spec["leaseTransitions"] and age < spec["leaseDurationSeconds"]
    return versions if is_last else {}


async def leave_note(kube: Kube, key: Key, versions: Versions) -> None:
    """Call it only after all work has stopped. If it fails, the next hub is just slower."""
    try:
        async with asyncio.timeout(_SECONDS):
            lease = await kube.get(LEASE, key) if versions else None
            if lease and "renewTime" in lease["spec"]:
                lease["metadata"].setdefault("annotations", {}).update(note_for(lease, versions))
                await kube.replace(LEASE, lease)
    except (KubeError, TimeoutError) as error:
        log.info("left no note for the next leader: %s", str(error) or "timeout")


async def read_note(kube: Kube, key: Key) -> Versions:
    lease = await kube.get(LEASE, key)
    return versions_in(lease) if lease and "acquireTime" in lease["spec"] else {}
