"""The question that lets a release, or a set's releases, delete protected objects."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from helmspoke_cli.console.actions.question import Asking, PartlyDone, Point, Question
from helmspoke_cli.console.actions.reach import clusters, counted
from helmspoke_cli.revisions import approvals
from helmspoke_cli.revisions.deletions import Waiting, grouped, part_note
from helmspoke_core.api.deletions import PendingDeletion
from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.digests import digest
from helmspoke_core.faults import Reason, UserError
from helmspoke_core.fleet.gates import deletion_of
from helmspoke_core.fleet.objects import HubObject

_MOST_RELEASES = 100
_MOST_ROWS = 200
"""One question approves only what it shows. The rest waits for the next."""


class Doomed(NamedTuple):
    """One list of objects, which each of some releases would delete."""

    pending: PendingDeletion
    clusters: Sequence[str]
    note: str | None


async def ask(asking: Asking) -> Question:
    item, kube = asking.item, asking.kube
    releases = await _asking_releases(asking)
    waiting = _chosen(asking, releases)
    total = counted(sum(len(each.pending.objects) for each in waiting), "protected object")
    rest = list(_rest(waiting, len(releases) - len(waiting)))

    async def act() -> list[str]:
        by = await approvals.own_name(kube)
        await _approve_each(asking, waiting, by)
        return [f"{by} approved the deletion of {total} by {item.ref}.", *rest]

    return Question(
        verb="Approve deletion",
        command=_command(asking, waiting, is_all=len(waiting) == len(releases)),
        act=act,
        shown={"deletions": " ".join(map(_digest, waiting))},
        reach=clusters(each.release.cluster for each in waiting),
        effects=[
            Point(f"It allows the deletion of {total}, with an Approval in your name."),
            Point("It covers only the objects that are listed here."),
        ],
        warnings=[Point("No rollback restores the data of a deleted object."), *map(Point, rest)],
        dangerous=True,
        details={"doomed": [_doomed(group) for group in grouped(waiting)]},
    )


async def _asking_releases(asking: Asking) -> list[HubObject]:
    item = asking.item
    releases = [item] if item.kind == HELM_RELEASE else await asking.reader.children_of(item)
    return [
        each
        for each in releases
        if each.ready.reason == Reason.APPROVAL_REQUIRED or "pendingDeletion" in each.status
    ]


def _chosen(asking: Asking, releases: Sequence[HubObject]) -> list[Waiting]:
    """The lists that a form has confirmed, or else as many as one question can show."""
    if confirmed := asking.options.get("deletions", "").split():
        now = {_digest(each): each for each in _waiting(asking, releases)}
        if not now.keys() >= set(confirmed):
            raise UserError(f"what {asking.item.ref} would delete has changed since you were asked")
        return [now[each] for each in dict.fromkeys(confirmed)]
    chosen, rows = [], 0
    for group in grouped(list(_waiting(asking, releases[:_MOST_RELEASES]))):
        rows += len(group[0].pending.objects)
        if rows <= _MOST_ROWS:
            chosen += group
    if not chosen:
        state = f"{asking.item.ref} is {asking.item.state}"
        raise UserError(f"{state}: no deletion that you may read waits for an approval")
    return chosen


def _waiting(asking: Asking, releases: Sequence[HubObject]) -> Iterator[Waiting]:
    for each in releases:
        whole = asking.view.whole(each.ref) if asking.reader is asking.view else each
        if pending := deletion_of(whole):
            yield Waiting(whole, pending)


def _digest(waiting: Waiting) -> str:
    return digest([waiting.release.meta.uid, waiting.pending.as_json()])


def _doomed(group: Sequence[Waiting]) -> Doomed:
    pending = group[0].pending
    return Doomed(pending, [each.release.cluster for each in group], part_note(pending))


def _rest(waiting: Sequence[Waiting], other_releases: int) -> Iterator[str]:
    if unlisted := sum(each.pending.unlisted for each in waiting):
        yield f"Approve again for {counted(unlisted, 'more object')}, listed after these."
    if other_releases:
        yield f"Approve again for {counted(other_releases, 'more release')}, not listed here."


def _command(asking: Asking, waiting: Sequence[Waiting], *, is_all: bool) -> str:
    """To approve a set means all its deletions, or its wave if that waits. Else it names each."""
    item = asking.item
    if is_all and item.kind != HELM_RELEASE and item.ready.reason != Reason.AWAITING_APPROVAL:
        return asking.command("approve")
    scope = ("approve", "-n", item.meta.key.namespace)
    return " && ".join(
        asking.quoted(*scope, f"release/{release.meta.key.name}", "--request", pending.request)
        for release, pending in waiting
    )


async def _approve_each(asking: Asking, waiting: Sequence[Waiting], by: str) -> None:
    first, *others = waiting
    await first.approve(asking.kube, by)  # If this one is refused, nothing has been done.
    results = await asyncio.gather(
        *(each.approve(asking.kube, by) for each in others), return_exceptions=True
    )
    if errors := [each for each in results if isinstance(each, BaseException)]:
        done = len(waiting) - len(errors)
        raise PartlyDone(f"only {done} of {len(waiting)} releases were approved: {errors[0]}")
