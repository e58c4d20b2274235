"""Reads the owner record and Helm's history, and summarises them for the decision."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.compare import rendered_if_same
from helmspoke_agent.lifecycle.context import InputsContext, ReleaseContext, SpecContext
from helmspoke_agent.lifecycle.decide import (
    LatestRevision,
    ObservedState,
    Ownership,
    WantedState,
    ignores_test_failures,
)
from helmspoke_agent.lifecycle.earlier_secrets import learn_secrets
from helmspoke_agent.lifecycle.find_history import find_history
from helmspoke_agent.lifecycle.verify import verify_record
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import Attempts, OwnerRecord, read_owner
from helmspoke_agent.ownership.revision_labels import awaited, fingerprint_of
from helmspoke_agent.ownership.seals import MAX_SEALED_REVISIONS
from helmspoke_core.api.base import Json
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Place, Record, is_installed


@dataclass(frozen=True, slots=True)
class Observation:
    """The records of a release as they were read at one moment, and their summary."""

    owner: OwnerRecord | None
    place: Place
    """Where the history was found."""
    history: History
    state: ObservedState
    survivors: dict[ObjectRef, Json] = field(default_factory=dict, repr=False)
    """The objects that are still live although Helm has no installed release."""
    rendered: Record | None = None
    """A dry run of the wanted inputs, if one was needed and matches the newest revision."""
    known_as_own: frozenset[ObjectRef] = field(default=frozenset(), repr=False)
    """The objects that, as an upgrade begins, the watches show to be still the release's."""

    @property
    def has_small_history(self) -> bool:
        """Whether the history is small, ours, and in its usual place."""
        state = self.state
        return state.ownership is Ownership.OURS and not state.misplaced and self.history.is_small


def ownership_of(owner: OwnerRecord | None, target: Target) -> Ownership:
    if owner is None:
        return Ownership.NOBODY
    if owner.hub_key != target.hub_key:
        return Ownership.OTHER_RELEASE
    if owner.installation != target.cluster.installation:
        return Ownership.OTHER_INSTALLATION
    return Ownership.OURS


def wanted_state(context: SpecContext, observation: Observation) -> WantedState:
    controls, owner = context.controls, observation.owner
    return WantedState(
        spec=context.spec,
        now=datetime.now(UTC),
        suspended=controls.suspend,
        forced=controls.force_at not in (None, owner.forced_at if owner else None),
        requested_at=controls.requested_at,
        has_owned=context.has_owned and bool(owner and owner.installation),
        stale_lock_after=context.target.cluster.settings.stale_lock_after,
    )


async def observe(context: InputsContext, *, was_small: bool = False) -> Observation:
    """Read the release's records. This changes nothing in the cluster.

    `was_small`: the last observation `has_small_history`. It only changes how the records are read.
    """
    target = context.target
    if was_small:
        owner, history = await read_together(target)
        if owner and history is not None:
            return await observation_from(context, owner, owner.place, history)
    else:
        owner = await read_owner(target)
    ownership = ownership_of(owner, target)
    if owner and ownership is Ownership.OTHER_RELEASE:
        return Observation(owner, owner.place, History(), ObservedState(ownership))
    return await observation_from(context, owner, *await _find_history(target, owner))


async def read_together(target: Target) -> tuple[OwnerRecord | None, History | None]:
    """The owner record, and the history if that record says that it is ours and in its usual place.

    Only then does nobody else write the record, so that the order of the two reads doesn't matter.
    """
    owner, history = await asyncio.gather(
        read_owner(target), target.history(small=True), return_exceptions=True
    )
    if isinstance(owner, BaseException):
        raise owner
    is_ours = ownership_of(owner, target) is Ownership.OURS
    if not (owner and is_ours and owner.place == target.history_place):
        return owner, None
    if isinstance(history, BaseException):
        raise history
    return owner, history


async def observation_from(
    context: InputsContext, owner: OwnerRecord | None, place: Place, history: History
) -> Observation:
    """The observation of these records. An action that already has them need not read again."""
    target, inputs = context.target, context.inputs
    await learn_secrets(context.secrets, history, inputs.values.tree, inputs.secrets)
    if wait := awaited(history, owner):
        history = wait.during(history)  # Helm's record may say `deployed`, but that is too early.
    installed = list(takewhile(lambda record: not _was_uninstalled(record), history))
    latest, rendered = None, None
    if installed:
        latest, rendered = await _latest(context, installed[0], owner, place)
    survivors = await _survivors(target, owner, history) if owner and not installed else {}
    attempts, good = _attempts(context, owner) if owner else Attempts(), None
    if installed and attempts.failure and context.spec.upgrade.remediation:
        good = await _last_good(context, owner, place, history)
        history = history.with_records([good] if good else [])
    was_recorded = bool(installed and owner and owner.deployed)
    state = ObservedState(
        ownership=ownership_of(owner, target),
        latest=latest,
        awaited=wait is not None,
        misplaced=place != target.history_place,
        ever_deployed=was_recorded or any(map(_was_deployed, installed)),
        adopted=bool(owner and owner.adopted),
        survivors=bool(survivors),
        rollback_target=good.revision if good else None,
        attempts=attempts,
        test=owner.test if owner and _has_test_result(owner, latest) else None,
    )
    return Observation(owner, place, history, state, survivors, rendered)


async def _find_history(target: Target, owner: OwnerRecord | None) -> tuple[Place, History]:
    """The release's history, and where it is.

    If there is no owner record, every place is searched: an install over a live release can't be
    undone.
    """
    place = owner.place if owner else target.history_place
    history = await target.history(place)
    if owner or is_installed(history):
        return place, history
    return await find_history(target) or (place, history)


async def _survivors(target: Target, owner: OwnerRecord, history: History) -> dict[ObjectRef, Json]:
    """The live objects that block an install.

    If the history is lost, that is all of them. If it ends in an uninstall, it is only those that
    are still being deleted.
    """
    live = await inventory.remaining(target, owner)
    return {
        ref: body for ref, body in live.items() if not history or inventory.is_being_deleted(body)
    }


async def _last_good(
    context: InputsContext, owner: OwnerRecord | None, place: Place, history: History
) -> Record | None:
    """The revision to roll back to. Unread records are read one at a time, until it is found."""
    reader = context.target.history_reader(place)
    candidates = [each for each in history.revisions()[1:] if each.status != "failed"]
    for each in candidates[:MAX_SEALED_REVISIONS]:
        if isinstance(each, Record):
            found = [each]
        else:
            found = [record async for record in reader.read([each], skip_damaged=True)]
        for record in found:
            if _was_uninstalled(record):
                return None
            if _was_good(context, record) and is_trusted(context, record, owner, place):
                return record
    return None


def is_trusted(
    context: ReleaseContext, record: Record, owner: OwnerRecord | None, place: Place
) -> bool:
    """Whether a record's content may be applied with no further check."""
    in_own_namespace = place.namespace == context.target.release.namespace
    return in_own_namespace and context.sealer.trusts(record, owner)


def summary_of(record: Record, owner: OwnerRecord | None, *, trusted: bool) -> LatestRevision:
    """What is known of the newest revision without the inputs: all but `matches`."""
    # The agent may have made it, but someone else is uninstalling it.
    is_taken = record.status == "uninstalling" and not (owner and owner.uninstalling)
    now = datetime.now(UTC)
    return LatestRevision(
        record.revision,
        record.status,
        ours=fingerprint_of(record, owner) is not None and not is_taken,
        recorded=bool(trusted and owner and owner.deployed == record.revision),
        age=now - (record.time("deleted") or record.time("last_deployed") or now),
    )


async def _latest(
    context: InputsContext, record: Record, owner: OwnerRecord | None, place: Place
) -> tuple[LatestRevision, Record | None]:
    trusted, rendered = is_trusted(context, record, owner, place), None
    latest = summary_of(record, owner, trusted=trusted)
    fingerprint = fingerprint_of(record, owner) if latest.ours else None
    matches = bool(owner and fingerprint == owner.digest(context.inputs.identity))
    if record.status == "deployed" and (fingerprint is None or (matches and not trusted)):
        rendered = await rendered_if_same(context, record)
        matches = bool(
            rendered and (trusted or (await verify_record(context.target, record, rendered)).sound)
        )
    return replace(latest, matches=matches), rendered


def _attempts(context: InputsContext, owner: OwnerRecord) -> Attempts:
    """The counters start again with a new generation, new inputs or a new `resetAt`."""
    digest = owner.digest(
        f"{context.generation} {context.controls.reset_at} ".encode() + context.inputs.identity
    )
    return owner.attempts.of_inputs(digest)


def _has_test_result(owner: OwnerRecord, latest: LatestRevision | None) -> bool:
    return bool(owner.test and latest and owner.test.revision == latest.revision)


def _was_uninstalled(record: Record) -> bool:
    """A reinstall marks the uninstalled revision as superseded, but keeps its time of deletion."""
    superseded = record.status == "superseded" and record.time("deleted") is not None
    return superseded or record.status == "uninstalled"


def _was_deployed(record: Record) -> bool:
    return record.status in ("deployed", "superseded")


def _was_good(context: InputsContext, record: Record) -> bool:
    """Whether a revision deployed and passed its tests.

    Its status is not enough: if no revision has deployed, an upgrade marks a failed one as
    superseded. Only its description then shows the failure.
    """
    tests = (hook for hook in record.hooks if "test" in hook.get("events", ()))
    passed = all(hook.get("last_run", {}).get("phase") != "Failed" for hook in tests)
    tests_ignored = not context.spec.test.enable or ignores_test_failures(context.spec, "upgrade")
    deployed = _was_deployed(record) and " failed: " not in record.description
    return deployed and (passed or tests_ignored)
