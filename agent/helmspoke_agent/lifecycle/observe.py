"""Reads the owner record and Helm's history, and sums them up for the decision."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.decide import (
    LatestRevision,
    ObservedState,
    Ownership,
    ignores_test_failures,
)
from helmspoke_agent.lifecycle.find_history import find_history
from helmspoke_agent.lifecycle.render import rendered_if_same
from helmspoke_agent.lifecycle.verify import verify_record
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import Attempts, OwnerRecord, read_owner
from helmspoke_agent.ownership.revision_labels import fingerprint_of, may_hold_secrets
from helmspoke_agent.redaction.secrets import Secrets, values_no_longer_set
from helmspoke_core.api.base import Json
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.offload import off_loop_if_large
from helmspoke_helm.storage.record import Place, Record, is_installed


@dataclass(frozen=True, slots=True)
class Observation:
    """What was read, and its summary."""

    owner: OwnerRecord | None
    place: Place
    history: list[Record]
    state: ObservedState
    survivors: dict[ObjectRef, Json] = field(default_factory=dict, repr=False)
    rendered: Record | None = None
    """A dry run of what is wanted, if one was needed to show that the newest revision has that."""


def ownership_of(owner: OwnerRecord | None, target: Target) -> Ownership:
    if owner is None:
        return Ownership.NOBODY
    if owner.hub_key != target.hub_key:
        return Ownership.OTHER_RELEASE
    if owner.installation != target.cluster.installation:
        return Ownership.OTHER_INSTALLATION
    return Ownership.OURS


async def observe(context: ActionContext) -> Observation:
    target = context.target
    owner = await read_owner(target)
    ownership = ownership_of(owner, target)
    if owner and ownership is Ownership.OTHER_RELEASE:
        return Observation(owner, owner.place, [], ObservedState(ownership))
    return await observation_from(context, owner, *await _find_history(target, owner))


async def observation_from(
    context: ActionContext, owner: OwnerRecord | None, place: Place, history: list[Record]
) -> Observation:
    """Also for an action that has just read or written both records, and need not read again."""
    target = context.target
    await learn_secrets(
        context.overseer.secrets, history, context.inputs.values.tree, context.inputs.secrets
    )
    live = list(takewhile(lambda record: not _was_uninstalled(record), history))
    latest, rendered = await _latest(context, live[0], owner, place) if live else (None, None)
    survivors = await _survivors(target, owner, history) if owner and not live else {}
    good = (
        r.revision
        for r in live[1:]
        if _was_good(context, r) and _is_trusted(context, r, owner, place)
    )
    observed = ObservedState(
        ownership=ownership_of(owner, target),
        latest=latest,
        misplaced=place != target.history_place,
        ever_deployed=bool(live and owner and owner.deployed) or any(map(_was_deployed, live)),
        adopted=bool(owner and owner.adopted) or _takes_ownership(context),
        survivors=bool(survivors),
        rollback_target=next(good, None),
        attempts=_attempts(context, owner) if owner else Attempts(),
        test=owner.test if owner and _is_about(owner, latest) else None,
    )
    return Observation(owner, place, history, observed, survivors, rendered)


async def learn_secrets(
    secrets: Secrets, history: list[Record], values: Json, read_now: Sequence[object]
) -> None:
    """What the current `values` have read from Secrets, and what earlier revisions may have."""
    suspect = [record for record in history if may_hold_secrets(record)]
    size, configs = sum(record.size for record in suspect), [record.config for record in suspect]
    earlier = (
        await off_loop_if_large(size, values_no_longer_set, configs, values) if suspect else []
    )
    await secrets.learn("values", [*read_now, *earlier])


async def _find_history(target: Target, owner: OwnerRecord | None) -> tuple[Place, list[Record]]:
    """With no owner record, look everywhere: an install over a live release can't be undone."""
    place = owner.place if owner else target.history_place
    history = await target.history(place)
    if owner or is_installed(history):
        return place, history
    return await find_history(target) or (place, history)


async def _survivors(
    target: Target, owner: OwnerRecord, history: list[Record]
) -> dict[ObjectRef, Json]:
    """A history that ends in an uninstall isn't lost, but what is going must go first."""
    live = await inventory.remaining(target, owner)
    return {
        ref: body for ref, body in live.items() if not history or inventory.is_being_deleted(body)
    }


def _is_trusted(
    context: ActionContext, record: Record, owner: OwnerRecord | None, place: Place
) -> bool:
    """Whether a record's content may be applied with no further check."""
    at_home = place.namespace == context.target.release.namespace
    return at_home and context.overseer.sealer.vouches_for(record, owner)


async def _latest(
    context: ActionContext, record: Record, owner: OwnerRecord | None, place: Place
) -> tuple[LatestRevision, Record | None]:
    fingerprint = fingerprint_of(record, owner)
    if record.status == "uninstalling" and not (owner and owner.uninstalling):
        fingerprint = None  # We may have made the revision, but someone else is removing it.
    trusted, rendered = _is_trusted(context, record, owner, place), None
    matches = bool(owner and fingerprint == owner.digest(context.inputs.identity))
    if record.status == "deployed" and (fingerprint is None or (matches and not trusted)):
        rendered = await rendered_if_same(context, record)
        matches = bool(
            rendered and (trusted or (await verify_record(context.target, record, rendered)).sound)
        )
    now = datetime.now(UTC)
    latest = LatestRevision(
        record.revision,
        record.status,
        ours=fingerprint is not None,
        matches=matches,
        recorded=bool(trusted and owner and owner.deployed == record.revision),
        age=now - (record.time("deleted") or record.time("last_deployed") or now),
    )
    return latest, rendered


def _attempts(context: ActionContext, owner: OwnerRecord) -> Attempts:
    """The counters start again with a new generation, new inputs or a new `resetAt`."""
    basis = owner.digest(
        f"{context.generation} {context.controls.reset_at} ".encode() + context.inputs.identity
    )
    if owner.attempts.basis == basis:
        return owner.attempts
    return Attempts(basis=basis, action=owner.attempts.action)


def _is_about(owner: OwnerRecord, latest: LatestRevision | None) -> bool:
    return bool(owner.test and latest and owner.test.revision == latest.revision)


def _takes_ownership(context: ActionContext) -> bool:
    return context.spec.install.take_ownership or context.spec.upgrade.take_ownership


def _was_uninstalled(record: Record) -> bool:
    """A reinstall relabels the uninstalled revision as superseded, but keeps its time."""
    superseded = record.status == "superseded" and record.time("deleted") is not None
    return superseded or record.status == "uninstalled"


def _was_deployed(record: Record) -> bool:
    return record.status in ("deployed", "superseded")


def _was_good(context: ActionContext, record: Record) -> bool:
    """An upgrade relabels a failed revision as superseded, if no other has deployed."""
    tests = (hook for hook in record.hooks if "test" in hook.get("events", ()))
    passed = all(hook.get("last_run", {}).get("phase") != "Failed" for hook in tests)
    forgiven = not context.spec.test.enable or ignores_test_failures(context.spec, "upgrade")
    return _was_deployed(record) and " failed: " not in record.description and (passed or forgiven)
