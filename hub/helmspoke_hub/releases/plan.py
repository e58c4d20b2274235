"""Plans one reconciliation of a release that is not being deleted. It only reads the view."""

from dataclasses import dataclass, field

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, Ref
from helmspoke_core.api.status import (
    AGENT_OUTDATED,
    INPUTS_STALE,
    Condition,
    current_condition,
    find,
)
from helmspoke_core.assignment import Assign, Forget
from helmspoke_core.faults import Reason
from helmspoke_hub.assignment.output_copies import OutputCopy
from helmspoke_hub.assignment.output_maps import AwaitsSet
from helmspoke_hub.gate import dependencies, fan_in, going_back, output_pace, wave_gates
from helmspoke_hub.gate.deletion_approvals import DeletionApprovals
from helmspoke_hub.gate.poll_barrier import poll_barrier, round_behind_gate, unanswered_poll
from helmspoke_hub.gate.release_health import health_of
from helmspoke_hub.gate.release_state import ReleaseState, release_state_of, was_ready
from helmspoke_hub.gate.requirements import requirements_of
from helmspoke_hub.gate.sync_order import newer_revisions, sync_order
from helmspoke_hub.releases import hold, pending_deletion, status
from helmspoke_hub.releases.decide import Situation, order_for, readiness
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.approvals import SpentApprovals
from helmspoke_hub.state.expressions import Question
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.output_paces import OutputPace
from helmspoke_hub.state.poll_requests import PollRound
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class ReleaseDecision:
    """Everything that the controller should do for one release."""

    order: Assign | None
    polls: PollRound | None
    """The poll requests to make. None leaves the release's earlier requests as they are."""
    copies: tuple[OutputCopy, ...]
    status: Json | None
    """None leaves the status as it is."""
    report_is_current: bool
    """Whether the agent has reported on the current assignment."""
    absent: tuple[Ref, ...]
    """The optional inputs that are missing, if the order is an upgrade."""
    questions: tuple[Question, ...] = ()
    """The expressions to evaluate."""
    wake_in: float | None = None
    """The seconds after which to plan again, even if nothing changes."""
    approved: str | None = None
    """The message of an Event, if `status` is the first to show that a deletion is approved."""
    spent: SpentApprovals = field(default_factory=SpentApprovals)
    awaited: Ref | None = None
    """The dependency that a change waits for."""
    output_pace: OutputPace | None = None


def plan_release(view: HubView, release: Release, now: float) -> ReleaseDecision:
    """Decide what to send, request and write for a release. `now` is the Unix time.

    Raises `Fault` if the spec can't be read, and `NotLoaded` if an input is not in the cache.
    """
    view.subscribe_to_status(release)
    key, state = release.key, release_state_of(view, release)
    ancestry = dependencies.ancestry_of(view, release)
    own, cycle = Ref(HELM_RELEASE.name, key), ancestry.cycle
    blocker, polls = None, None
    back = going_back.pace_of_rollback(view, release, state)
    at_gate = None if back else wave_gates.closed_gate(view, release, state, now)
    if state.has_change:
        needed = going_back.awaited_among(view, ancestry.ancestors, back)
        blocker = dependencies.first_blocker(view, needed)
        blocker = blocker or hold.set_to_wait_for(view, release, state)
    required = requirements_of(view, release)
    if blocker is None and not back:
        sync = sync_order(view, release, newer_revisions(release, state))
        barrier = poll_barrier(view, own, state.awaiting_admission, ancestry.ancestors, sync)
        blocker, polls = barrier.blocker or required.blocker, barrier.polls
    elif not back:
        polls = round_behind_gate(view, own, state.awaiting_admission)
    if isinstance(awaited := state.assignment.fault, AwaitsSet):
        blocker = blocker or dependencies.Blocker(awaited.ref, awaited.why)
        cycle = cycle or fan_in.cycle_through(view, own, awaited.ref)
    approvals = DeletionApprovals.of(view, release)
    situation = Situation(
        key,
        release.spec.cluster,
        state,
        cycle,
        blocker,
        unanswered_poll(view, key, state),
        _stored_ready_if_valid(view, release, state),
        None if back else required.fault,
        at_gate.ready if at_gate else None,
        approvals.for_agent,
    )
    order = order_for(situation)
    upgrading = order and order.desired and state.agent_stamp and not state.delivered
    pace = output_pace.pace_of(view, release, state, now)
    timers = (at_gate.wake_in if at_gate else None, output_pace.seconds_left(pace, now))
    # Status stays only if it makes no claim of Ready, and the cluster is not offline.
    stored = situation.stored_ready
    undecided = at_gate and at_gate.undecided and state.presence is not Presence.OFFLINE
    keeps_status = undecided and stored and not stored.holds
    return ReleaseDecision(
        order,
        polls,
        state.copies,
        None if keeps_status else _status(view, approvals, situation, now),
        state.report_is_current,
        state.assignment.absent if upgrading else (),
        required.questions,
        min((seconds for seconds in timers if seconds is not None), default=None),
        approvals.news_of(approvals.stored),
        approvals.spent(state.findings),
        blocker.ref if blocker else None,
        pace,
    )


def _stored_ready_if_valid(
    view: HubView, release: Release, state: ReleaseState
) -> Condition | None:
    ready = current_condition(view.status(release), release.meta.generation)
    outdated = ready and ready.holds and not was_ready(view, release, state.assignment)
    return None if outdated else ready


def _stale_source(view: HubView, release: Release) -> Condition | None:
    """The agent's `InputsStale`. Its last report counts, even while a newer order is under way."""
    report = view.agent(release.spec.cluster).report(release.key)
    return find(report.findings.conditions, INPUTS_STALE) if report else None


def _status(
    view: HubView, approvals: DeletionApprovals, situation: Situation, now: float
) -> Json | None:
    release = approvals.release
    if going_back.status_gives_way(view, release) or (ready := readiness(situation)) is None:
        return None
    state, assignment = situation.state, situation.state.assignment
    reported = state.findings.pending_deletion if state.findings else None
    ready, pending = pending_deletion.to_show(approvals, ready, reported)
    stale = dependencies.stale_inputs(view, assignment.producers) or _stale_source(view, release)
    others = [stale] if stale else []
    if message := assignment.agent_outdated:
        others.append(Condition.of(AGENT_OUTDATED, True, Reason.AGENT_TOO_OLD, message))
    still_ready = state.findings is None and was_ready(view, release, assignment)
    awaited = ready.reason == Reason.OUTPUTS_PENDING
    blocker = situation.blocker if ready.reason == Reason.DEPENDENCY_NOT_READY else None
    return status.compose(
        release,
        ready,
        now,
        healthy=health_of(view, release),
        findings=state.findings,
        others=others,
        outputs=[copy.status(awaited=awaited).as_json() for copy in state.copies],
        ready_digest=assignment.stamp.desired if ready.holds or still_ready else None,
        waiting_for=blocker.ref if blocker else None,
        pending_deletion=pending,
    )


@dataclass(frozen=True, slots=True)
class HandoverDecision:
    """What to do for a release that now belongs to another installation. It keeps running."""

    order: Forget | None
    remove_finalizer: bool


def plan_handover(view: HubView, release: Release) -> HandoverDecision:
    """Have the agent forget the release. The finalizer stays until it has, unless it is offline."""
    agent = view.agent(release.spec.cluster)
    assigned, presence = agent.stamp(release.key) is not None, agent.presence
    return HandoverDecision(
        Forget(release.key, release.meta.uid, handover=True) if assigned else None,
        presence is Presence.OFFLINE or (presence is Presence.ONLINE and not assigned),
    )
