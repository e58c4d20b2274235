"""The question that requests a reconciliation of a release or a set."""

from collections.abc import Iterator

from helmspoke_cli.console.actions.question import (
    Asking,
    Point,
    Question,
    Switch,
    hold_token,
    outline,
)
from helmspoke_cli.console.actions.reach import offline_note, reach_of
from helmspoke_cli.operate import hub_client, requests
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.faults import Reason, UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import surroundings_of


async def ask(asking: Asking) -> Question:
    item, force, reset = asking.item, "force" in asking.options, "reset" in asking.options
    if why := requests.refusal(item, (await surroundings_of(asking.reader, item)).cluster):
        raise UserError(why)
    switches = (
        Switch("force", "Force", "Run Helm even if nothing has changed.", force),
        Switch("reset", "Reset", "Forget past failures, so that retries start again.", reset),
    )

    async def act() -> list[str]:
        changes = requests.changes_for(force=force, reset=reset)
        await hub_client.patch_same(asking.kube, item, changes)
        return [f"{item.ref}: reconcile requested.", *requests.remarks(item)]

    return Question(
        verb="Reconcile",
        command=asking.command("reconcile", *(f"--{each.name}" for each in switches if each.on)),
        act=act,
        shown={
            "hold": hold_token(item),
            "restored": str(item.ready.reason == Reason.HELD_AFTER_RESTORE),
        },
        reach=reach_of(item, asking.view),
        effects=list(_effects(item, force=force)),
        warnings=[
            *outline(requests.remarks(item)),
            *_warnings(item, reset=reset or force),
            *offline_note(item),
        ],
        switches=switches,
    )


def _effects(item: HubObject, *, force: bool) -> Iterator[Point]:
    yield Point("It polls the sources, checks for drift and retries a failure, without waiting.")
    if item.kind == HELM_RELEASE_SET:
        forced = " It rolls a forced run of Helm out wave by wave." if force else ""
        yield Point(f"The set passes the request on to its releases.{forced}")


def _warnings(item: HubObject, *, reset: bool) -> Iterator[Point]:
    if item.ready.reason == Reason.HELD_AFTER_RESTORE:
        yield Point("This ends the hold after a restore, so the restored spec is deployed.")
    if item.stalled and item.stalled.reason == Reason.RETRIES_EXCEEDED and not reset:
        yield Point("It has no retries left. Choose Reset to try again.")
