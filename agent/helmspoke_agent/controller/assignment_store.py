"""Keeps each accepted assignment in a Secret in the agent's namespace.

So the agent can go on while the hub is down, even after it restarts.
"""

import logging
from collections.abc import AsyncIterator

from helmspoke_agent.controller.saved_assignment import SavedAssignment, with_explicit_account
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.assignment import Controls
from helmspoke_core.digests import digest
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.data import encode, read_data
from helmspoke_core.unpacking import pack_json, unpack_json

log = logging.getLogger(__name__)

_LABEL = ("helmspoke.io/record", "assignment")
_MAX_PACKED_SIZE = 2**20 - 1024


class AssignmentStore:
    """Reads, writes and deletes the Secrets of saved assignments."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace

    async def load(self) -> AsyncIterator[SavedAssignment]:
        """Every saved assignment that can be read.

        A Secret that can't be read is left alone. So is its release, until the hub sends that
        assignment again.
        """
        async for page in self._kube.pages(
            SECRET, self._namespace, labels="=".join(_LABEL), limit=50
        ):
            for body in page["items"]:
                try:
                    document = unpack_json(read_data(SECRET, body)["assignment"], None)
                    saved = _upgraded(SavedAssignment.model_validate_json(document))
                    if saved.ending or saved.desired:  # Reading `desired` validates it.
                        yield saved
                except (KeyError, ValueError):
                    log.error("Secret %s is damaged or from a newer agent", Key.of(body))

    async def save(self, saved: SavedAssignment) -> None:
        packed = _pack(saved)
        if len(packed) > _MAX_PACKED_SIZE and saved.ending:
            # Even a release that is too large to save must be removable.
            packed = _pack(saved.copy_with(desired_json="", controls=Controls()))
        if len(packed) > _MAX_PACKED_SIZE:
            raise Fault(
                Reason.VALUES_ERROR,
                "The spec and its inputs on the hub exceed the 1 MiB, compressed, that the agent "
                "can save: move large values to a Git or OCI file, and name it in valuesRef",
            )
        metadata = {
            "labels": dict([_LABEL]),
            "annotations": {"helmspoke.io/release": str(saved.key)},
        }
        data = encode({"assignment": packed})
        body = SECRET.body(
            self.secret_key(saved.key), metadata, type="helmspoke.io/assignment", data=data
        )
        await self._kube.apply(SECRET, body, manager="helmspoke")

    async def delete(self, release: Key) -> None:
        await self._kube.delete(SECRET, self.secret_key(release))

    def secret_key(self, release: Key) -> Key:
        """The namespace and name of the Secret that has a release's assignment."""
        return Key(self._namespace, f"helmspoke-assignment-{digest(release)}")


def _upgraded(saved: SavedAssignment) -> SavedAssignment:
    """Fill in the account of an assignment that version 0.1 saved without one."""
    if saved.controls.service_account is not None:
        return saved
    controls = with_explicit_account(saved.controls, may_be_refusal=True)
    # For a suspended release the account is a guess. An empty digest makes the hub send it again.
    stamp = saved.stamp._replace(controls="") if controls.suspend else saved.stamp
    return saved.copy_with(controls=controls, stamp=stamp)


def _pack(saved: SavedAssignment) -> bytes:
    return pack_json(saved.model_dump_json().encode())
