"""Reads the records of a release that a rollback holds, or is to hold. It changes nothing."""

from helmspoke_agent.lifecycle.context import SpecContext
from helmspoke_agent.lifecycle.decide import ObservedState, Ownership
from helmspoke_agent.lifecycle.earlier_secrets import learn_secrets
from helmspoke_agent.lifecycle.hold.decide import Progress
from helmspoke_agent.lifecycle.observe import Observation, is_trusted, ownership_of, summary_of
from helmspoke_agent.ownership.record import RollbackAttempt, read_owner
from helmspoke_agent.ownership.revision_labels import awaited
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Record, is_installed


async def observe(context: SpecContext) -> Observation:
    """The observation, without what only the inputs could tell."""
    target = context.target
    owner = await read_owner(target)
    ownership = ownership_of(owner, target)
    if owner is None or ownership is Ownership.OTHER_RELEASE:
        place = owner.place if owner else target.history_place
        return Observation(owner, place, History(), ObservedState(ownership))
    history = await target.history(owner.place)
    await learn_secrets(context.secrets, history, context.spec.values, [])
    if wait := awaited(history, owner):
        history = wait.during(history)
    latest = None
    if is_installed(history):
        trusted = is_trusted(context, history[0], owner, owner.place)
        latest = summary_of(history[0], owner, trusted=trusted)
    state = ObservedState(
        ownership=ownership,
        latest=latest,
        awaited=wait is not None,
        misplaced=owner.place != target.history_place,
    )
    return Observation(owner, owner.place, history, state)


async def progress_of(
    context: SpecContext, observation: Observation, to: int | None, attempt: RollbackAttempt | None
) -> tuple[Progress, Record | None]:
    """How far a hold has come, and the record of `to` while the rollback is still to be run."""
    if to is None or (attempt and attempt.result):
        return Progress(to, attempt), None
    record = await _read_revision(context, observation, to)
    owner, place = observation.owner, observation.place
    sealed = record is not None and is_trusted(context, record, owner, place)
    return Progress(to, attempt, exists=record is not None, sealed=sealed), record


async def _read_revision(
    context: SpecContext, observation: Observation, revision: int
) -> Record | None:
    history, reader = observation.history, context.target.history_reader(observation.place)
    unread = [entry for entry in history.unread if entry.revision == revision]
    records = [*history, *[record async for record in reader.read(unread)]]
    return next((record for record in records if record.revision == revision), None)
