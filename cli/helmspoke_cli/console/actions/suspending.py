"""The questions that suspend and resume a release, a set, a cluster or a source."""

from collections.abc import Iterator

from helmspoke_cli.console.actions.question import (
    Asking,
    Point,
    Question,
    hold_token,
    outline,
    sentence,
)
from helmspoke_cli.console.actions.reach import offline_note, reach_of
from helmspoke_cli.operate import resuming, suspending
from helmspoke_cli.operate.views import gates
from helmspoke_cli.operate.views.formatting import suspended_word
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.gates import hold_of, is_held
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.fleet.reader import Surroundings, surroundings_of

_SUSPENDED = {
    HELM_RELEASE: (
        "Nothing is upgraded or repaired until it is resumed. An action that is running finishes.",
        "Deleting the release meanwhile leaves it installed.",
    ),
    HELM_RELEASE_SET: (
        "No cluster moves to another revision until the set is resumed, except by a rollback.",
        "Its releases are still looked after and repaired.",
    ),
    TARGET_CLUSTER: (
        "Nothing changes on this cluster until it is resumed, in any namespace. Deletions wait.",
        "Rollouts go on without it, and it catches up afterwards.",
    ),
}
_SOURCE_SUSPENDED = (
    "The source is not polled until it is resumed. Releases stay on the revisions that they have.",
)
_RESUMED = {
    HELM_RELEASE: "What has changed meanwhile is deployed, and the release is looked after again.",
    HELM_RELEASE_SET: "The rollout goes on, with what has changed meanwhile, through its waves.",
    TARGET_CLUSTER: "What has waited for this cluster goes on: upgrades, repairs and deletions.",
}
_SOURCE_RESUMED = "The source is polled again, and its releases move to any newer revision."


async def ask_to_suspend(asking: Asking) -> Question:
    item, is_set = asking.item, asking.item.kind == HELM_RELEASE_SET
    if item.suspended:
        raise UserError(f"{item.ref} is already {suspended_word(item)}")

    async def act() -> list[str]:
        await suspending.suspend(asking.kube, item)
        return [f"{item.ref} {suspended_word(item)}."]

    return Question(
        verb="Pause" if is_set else "Suspend",
        command=asking.command("suspend"),
        act=act,
        reach=reach_of(item, asking.view),
        effects=[
            *outline(_SUSPENDED.get(item.kind, _SOURCE_SUSPENDED)),
            Point("It edits the spec, so a tool that applies the spec from Git may undo it."),
        ],
        warnings=[Point(sentence(suspending.PAUSE_NOTE))] if is_set else list(offline_note(item)),
    )


async def ask_to_resume(asking: Asking) -> Question:
    item, end_hold = asking.item, resuming.ends_hold(asking.item)
    if not (item.suspended or end_hold):
        raise UserError(resuming.result_of(item, end_hold=False))
    stays = list(_what_stays(item, await surroundings_of(asking.reader, item), end_hold=end_hold))

    async def act() -> list[str]:
        await resuming.lift(asking.kube, item, end_hold=end_hold)
        return [f"{resuming.result_of(item, end_hold=end_hold)}.", *stays]

    after_hold = outline(gates.after_resume(item)) if end_hold else []
    return Question(
        verb="Resume",
        command=asking.command("resume"),
        act=act,
        shown={
            "hold": hold_token(item),
            "ends_hold": str(end_hold),
            "generation": str(item.meta.generation),
        },
        reach=reach_of(item, asking.view),
        facts=[("Hold", gates.held(hold))] if (hold := hold_of(item)) else [],
        effects=[*_lifted(item, end_hold=end_hold), *after_hold[:1]],
        warnings=[*after_hold[1:], *outline(stays), *offline_note(item)],
    )


def _lifted(item: HubObject, *, end_hold: bool) -> Iterator[Point]:
    stop = "pause" if item.kind == HELM_RELEASE_SET else "suspension"
    if end_hold:
        yield Point(f"It ends the rollback's hold{f', and the {stop}' if item.suspended else ''}.")
    elif is_held(item):
        yield Point(f"It only lifts the {stop}, so that the rollback which waits can go on.")
    else:
        yield Point(_RESUMED.get(item.kind, _SOURCE_RESUMED))


def _what_stays(item: HubObject, around: Surroundings, *, end_hold: bool) -> Iterator[str]:
    if is_held(item) and not end_hold:
        yield "The rollback still holds it. To end that, resume it again."
    for why, stopped in resuming.stops_around(item, around):
        resume = f"helmspoke resume {command_argument(stopped.ref)}"
        yield f"Changes still wait, because {why}: `{resume}`."
