"""The owner record: which hub release a Helm release belongs to, and what was last tried.

It is a Secret beside Helm's own, so it outlives the agent, and another installation can take
over where this one stopped.
"""

import gzip
import secrets
from datetime import UTC, datetime
from functools import partial
from typing import Literal, Self

from pydantic import Field

from helmspoke_agent.cluster.target import Target
from helmspoke_core.api.base import Json, OpenModel
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.api.names import owner_record_name
from helmspoke_core.digests import keyed_digest
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import encode, read_data
from helmspoke_core.unpacking import TooLarge, unpack_json
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.offload import unpack_off_loop_if_large
from helmspoke_helm.storage.record import Place, Record

_MAX_SIZE = 16 * 2**20
"""Decompressed. The largest inventory takes less than half of it."""

ActionName = Literal["install", "upgrade"]


class ActionResult(OpenModel):
    """How an action ended."""

    ok: bool
    reason: Reason
    message: str
    revision: int = 0
    """The revision that it made or acted on, if any."""


class Attempts(OpenModel):
    """The failures of one spec with one set of inputs. Others start from nothing."""

    basis: str = ""
    failures: int = 0
    install_failures: int = 0
    upgrade_failures: int = 0
    """These two count only failures that made a revision, and so can be remediated."""
    action: ActionName | None = None
    revision: int = 0
    """The one that the last attempt made. No other is remediated, even if its test fails."""
    failure: ActionResult | None = None
    failed_at: datetime | None = None
    remediation: ActionResult | None = None
    requested_at: str | None = None
    """The `requestedAt` of the last attempt. A new one cuts the backoff short."""

    @property
    def counted(self) -> int:
        """The failures that count against `remediation.retries`."""
        return self.install_failures if self.action == "install" else self.upgrade_failures

    def cleared(self) -> Self:
        """After a success."""
        return type(self)(basis=self.basis, action=self.action, revision=self.revision)

    def with_failure(self, failure: ActionResult, requested_at: str | None) -> Self:
        changes: dict[str, object] = {
            "failures": self.failures + 1,
            "failure": failure,
            "failed_at": datetime.now(UTC),
            "requested_at": requested_at,
        }
        if failure.revision:
            changes[f"{self.action}_failures"] = self.counted + 1
        return self.model_copy(update=changes)

    def with_remediation(self, result: ActionResult, requested_at: str | None) -> Self:
        """The backoff runs from here, as a remediation may itself take longer."""
        changes = {
            "failures": self.failures + (not result.ok),
            "remediation": result,
            "failed_at": datetime.now(UTC),
            "requested_at": requested_at,
        }
        return self.model_copy(update=changes)


class RevisionClaim(OpenModel):
    """A revision that is ours although it has no label of ours: adopted, or a rollback."""

    revision: int
    fingerprint: str = ""
    made_at: datetime | None = None
    """Revision numbers come again after an uninstall. None: Helm has yet to make it."""

    @classmethod
    def on(cls, record: Record, fingerprint: str) -> Self:
        made_at = record.time("last_deployed")
        return cls(revision=record.revision, fingerprint=fingerprint, made_at=made_at)

    def covers(self, record: Record) -> bool:
        made_at = record.time("last_deployed")
        return self.revision == record.revision and self.made_at in (None, made_at)


class OwnerRecord(OpenModel):
    version: Literal[1] = 1
    hub_key: Key
    installation: str
    """Empty once it has been handed over, until another takes it."""
    place: Place
    salt: str = Field(default_factory=lambda: secrets.token_hex(16), repr=False)
    adopted: bool = False
    """The release may hold something that was there before it. No remediation uninstalls it."""
    deployed: int = 0
    """The last revision that was seen deployed, and whose objects are in the inventory."""
    uninstalling: bool = False
    """The agent began an uninstall, so a revision in that state is not someone else's at work."""
    inventory: tuple[ObjectRef, ...] = ()
    created_outputs: tuple[tuple[Key, str], ...] = ()
    """The produced ConfigMaps that the agent created, with their UIDs."""
    seals: tuple[str, ...] = ()
    """For the revisions whose content the agent vouches for. See `seals.Sealer`."""
    claim: RevisionClaim | None = None
    attempts: Attempts = Field(default_factory=Attempts)
    test: ActionResult | None = None
    forced_at: str | None = None
    resource_version: str | None = Field(None, exclude=True)
    created_at: str = Field("", exclude=True)
    """By the API server's clock."""

    def detailed(self, message: str, details: str) -> dict[str, object]:
        """The changes that add `details` to each result that has this message."""

        def amended(result: ActionResult | None) -> ActionResult | None:
            if result is None or result.message != message:
                return result
            return result.model_copy(update={"message": f"{message}. {details}"})

        attempts = self.attempts
        results = {
            "failure": amended(attempts.failure),
            "remediation": amended(attempts.remediation),
        }
        return {"attempts": attempts.model_copy(update=results), "test": amended(self.test)}

    def digest(self, content: bytes) -> str:
        """Keyed, as values may hold secrets, and with a key that stays with the release."""
        return keyed_digest(self.salt.encode(), content)


def record_key(release: Key) -> Key:
    return Key(release.namespace, owner_record_name(release.name))


async def read_owner(target: Target) -> OwnerRecord | None:
    key = record_key(target.release)
    if (body := await target.kube.get(SECRET, key)) is None:
        return None
    packed = read_data(SECRET, body).get("record", b"")
    try:
        owner = await unpack_off_loop_if_large(len(packed), partial(_unpack, packed), _MAX_SIZE)
    except TooLarge:
        raise Fault(
            Reason.STATE_ERROR,
            f"The owner record, Secret {key}, is too large to be one (over {_MAX_SIZE >> 20} MiB): "
            "delete that Secret and set adopt: true",
        ) from None
    except ValueError:
        raise Fault(
            Reason.STATE_ERROR,
            f"The owner record, Secret {key}, is damaged or from a newer agent: upgrade the "
            "agent, or delete that Secret and set adopt: true",
        ) from None
    return _as_stored(owner, body)


async def write_owner(target: Target, owner: OwnerRecord, **changes: object) -> OwnerRecord:
    """Fails if the record has changed since `owner` was read, or has come to exist."""
    changed = owner.model_copy(update=changes)
    if owner.resource_version and changed == owner:
        return owner
    metadata = {
        "resourceVersion": owner.resource_version,
        "labels": {"helmspoke.io/record": "owner"},
        "annotations": {"helmspoke.io/release": str(changed.hub_key)},
    }
    data = encode({"record": gzip.compress(changed.model_dump_json().encode())})
    body = SECRET.body(record_key(target.release), metadata, type="helmspoke.io/owner", data=data)
    write = target.kube.replace if owner.resource_version else target.kube.create
    return _as_stored(changed, await write(SECRET, body))


async def delete_owner(target: Target) -> None:
    await target.kube.delete(SECRET, record_key(target.release))


def _unpack(packed: bytes, limit: int) -> OwnerRecord:
    return OwnerRecord.model_validate_json(unpack_json(packed, limit))


def _as_stored(owner: OwnerRecord, secret: Json) -> OwnerRecord:
    meta = secret["metadata"]
    stored = {"resource_version": meta["resourceVersion"], "created_at": meta["creationTimestamp"]}
    return owner.model_copy(update=stored)
