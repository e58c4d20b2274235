"""The steps of `helmspoke rollback`: choose the revision, show its plan, ask, request, follow."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.questions import ANSWER_SECONDS, resource_of
from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.views import gates
from helmspoke_cli.operate.views.formatting import brief
from helmspoke_cli.operate.wait_outcome import Outcome
from helmspoke_cli.output import Span, print_lines
from helmspoke_cli.prompts import confirm
from helmspoke_cli.revisions.preview import caution, show_plan
from helmspoke_cli.revisions.rollback_choice import (
    Destination,
    destination_of,
    is_back_already,
    limits_of,
    suspension_note,
)
from helmspoke_cli.revisions.rollback_state import Stage, stage_of
from helmspoke_cli.revisions.subject import Hub, find, follow
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.kube.client import Kube, KubeError


@dataclass(frozen=True, slots=True)
class Options:
    """The flags of `helmspoke rollback`."""

    to: str | None
    now: bool
    yes: bool
    wait: bool
    timeout: timedelta


def roll_back(hub: Hub, selection: Selection, options: Options) -> Outcome:
    """Raises `UserError` if no request was made."""

    async def prepare(kube: Kube) -> tuple[HubObject, Destination]:
        found = await find(kube, selection)
        chosen = destination_of(found, options.to)
        if not (options.now or is_back_already(found, options.to)):
            # So that nobody reviews a plan in vain.
            await request_rollback(kube, found, chosen, now=options.now, dry_run=True)
        return found, chosen

    async def finish(kube: Kube) -> Outcome:
        request, asked = await request_rollback(kube, item, destination, now=options.now)
        return await _follow(kube, request, asked, options)

    item, destination = hub.run(prepare)
    if is_back_already(item, options.to):
        back = f" {item.ref} is already rolled back to revision {destination.to}"
        print_lines([[Span("✓", "green"), f"{back}. To go further back, add --to"]])
        return Outcome.DONE
    what = f"{item.ref} to revision {destination.to}"
    print_lines([[Span(f"Rolling back {what}", "bold"), f" ({destination.details})"], ""])
    plan = None if options.now else show_plan(hub, item, destination.proposal, options.timeout)
    print_lines([*limits_of(item, destination, planned=plan is not None), ""])
    confirm(f"Roll back {what}{caution(plan)}?", yes=options.yes or options.now, required=False)
    return hub.run(finish)


async def request_rollback(
    kube: Kube, item: HubObject, destination: Destination, *, now: bool, dry_run: bool = False
) -> tuple[RollbackRequest, HubObject]:
    """Ask for a rollback in the user's name. Returns the request, and the object that has it."""
    token = datetime.now(UTC).isoformat(timespec="microseconds")
    at_once = now and item.kind == HELM_RELEASE_SET
    request = RollbackRequest(token, destination.to, at_once, await hub_client.user_name(kube))
    changes = {"metadata": {"annotations": request.as_annotations()}}
    try:
        return request, await hub_client.patch_same(kube, item, changes, dry_run=dry_run)
    except KubeError as error:
        if error.status == 403 and "cannot patch resource" in str(error):
            raise KubeError(
                error.status,
                f"you may not roll back {item.ref}, which needs the right to patch "
                f"{resource_of(item.kind)}: ask for the ClusterRole helmspoke-editor",
            ) from None
        raise


async def _follow(
    kube: Kube, request: RollbackRequest, asked: HubObject, options: Options
) -> Outcome:
    said = ""

    def is_final(item: HubObject) -> bool:
        nonlocal said
        stage = stage_of(request, asked, item)
        if stage is Stage.RUNNING and options.wait:
            doing = gates.summary(item) or brief(item.ready.message)
            if said != (news := f"{item.ref}: {item.state}: {doing}"):
                print_lines([[Span(said := news, "dim")]], err=True)
            return False
        return stage is not Stage.REQUESTED

    seconds = options.timeout.total_seconds()
    last = await follow(
        kube, asked, is_final, seconds if options.wait else min(seconds, ANSWER_SECONDS)
    )
    return _report(stage_of(request, asked, last), last, request, waited=options.wait)


def _report(stage: Stage, item: HubObject, request: RollbackRequest, *, waited: bool) -> Outcome:
    it, tick = command_argument(item.ref), Span("✓", "green")
    state = f"{item.state}: {item.ready.message}"
    if stage is Stage.DONE:
        print_lines([[tick, f" {item.ref}: {item.ready.message}"]])
        return Outcome.DONE
    note = suspension_note(item)
    if stage is Stage.RUNNING and not waited and item.ready.status == "False":
        waits = f"{item.ref} has taken the request, but the rollback waits: {state}"
        print_lines([note or waits])
        return Outcome.DONE
    if stage is Stage.RUNNING and not waited:
        doing = f" {item.ref} is returning to revision {request.to}"
        print_lines([[tick, f"{doing}: follow it with `helmspoke get {it} --watch`"]])
        return Outcome.DONE
    taker = "the hub" if item.kind == HELM_RELEASE_SET else f"the agent of {item.cluster}"
    withdraw = f"To withdraw it, run `helmspoke resume {it}`"
    stays = ". The request stays, and takes effect once that is fixed" if item.stalled else ""
    outcome, problem = {
        Stage.REQUESTED: (
            Outcome.TIMED_OUT,
            f"{taker} has not taken the request for {item.ref} ({state}). The request stays, and "
            f"may still take effect. {note or withdraw}",
        ),
        Stage.RUNNING: (
            Outcome.TIMED_OUT,
            f"timed out waiting for {item.ref} ({state}). {note or 'The rollback goes on'}",
        ),
        Stage.STOPPED: (Outcome.FAILED, f"the rollback of {item.ref} has stopped: {state}{stays}"),
        Stage.REPLACED: (
            Outcome.SUPERSEDED,
            f"another request or an edit has replaced this rollback of {item.ref}: see "
            f"`helmspoke history {it}`",
        ),
    }[stage]
    print_lines([f"error: {problem}"], err=True)
    return outcome
