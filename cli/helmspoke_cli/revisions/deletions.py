"""The steps of `helmspoke approve` for protected objects: show them, ask, check again, approve."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from helmspoke_cli.operate.hub_client import HubReader, namespace_of
from helmspoke_cli.operate.questions import ANSWER_SECONDS
from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.views.formatting import count
from helmspoke_cli.output import Line, Span, print_lines, table
from helmspoke_cli.prompts import confirm
from helmspoke_cli.revisions import approvals
from helmspoke_cli.revisions.subject import Hub, find, follow
from helmspoke_core.api.approval import ApprovalSpec
from helmspoke_core.api.deletions import ApprovedObject, PendingDeletion
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Key, Ref
from helmspoke_core.faults import Reason, UserError
from helmspoke_core.fleet.gates import deletion_of
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.phrases import list_some
from helmspoke_core.reasons import ClientReason

_SETTLING_SECONDS = 10
"""How long to wait for a release that is at work, because it may be about to ask."""


class Waiting(NamedTuple):
    """A release, and the objects that it asks to delete."""

    release: HubObject
    pending: PendingDeletion

    def approval(self, by: str) -> ApprovalSpec:
        name, pending = self.release.meta.key.name, self.pending
        objects = tuple(ApprovedObject.model_validate(each.as_json()) for each in pending.objects)
        return ApprovalSpec(release=name, request=pending.request, objects=objects, by=by)

    async def approve(self, kube: Kube, by: str, *, dry_run: bool = False) -> Key:
        namespace = self.release.meta.key.namespace
        return await approvals.create(kube, namespace, self.approval(by), dry_run=dry_run)

    def is_same_as(self, now: HubObject) -> bool:
        return now.meta.uid == self.release.meta.uid and deletion_of(now) == self.pending


async def waiting_in(kube: Kube, selection: Selection, timeout: timedelta) -> list[Waiting]:
    """The named release, or those of the named set's children that wait for an approval.

    It is empty only if the name means a set, which then may have a wave to approve.
    """
    item = await _named(kube, selection)
    seconds = min(timeout.total_seconds(), _SETTLING_SECONDS)
    if item.kind == HELM_RELEASE_SET:
        item = await follow(kube, item, _is_observed, seconds)
        return [] if item.ready.reason == Reason.AWAITING_APPROVAL else await _children(kube, item)
    item = await follow(kube, item, _is_settled, seconds)
    if not (pending := deletion_of(item)):
        raise UserError(
            f"{item.ref} is {item.state}: no deletion waits for an approval, and a HelmRelease has "
            f"no waves to approve. See `helmspoke why {command_argument(item.parent or item.ref)}`"
        )
    return [Waiting(item, pending)]


def approve(
    hub: Hub, waiting: Sequence[Waiting], request: str | None, *, yes: bool, timeout: timedelta
) -> None:
    """Approve what is shown. A long list takes several rounds. Raises `UserError` if it stops."""
    if not (waiting := [each for each in waiting if request in (None, each.pending.request)]):
        raise UserError(
            f"request {request} no longer waits, so nothing was approved: to see the one that "
            "does, leave --request out"
        )
    by = hub.run(partial(_check_rights, first=waiting[0]))
    while waiting:
        print_lines(lines(waiting))
        objects = count(sum(len(each.pending.objects) for each in waiting), "protected object")
        confirm(f"Approve the deletion of {objects}?", yes=yes)
        waiting = hub.run(partial(_approve, shown=waiting, by=by, timeout=timeout))


def grouped(waiting: Sequence[Waiting]) -> list[list[Waiting]]:
    """The releases, in groups that ask for the same list."""
    groups: dict[object, list[Waiting]] = {}
    for each in waiting:
        pending = each.pending
        same = (pending.action, pending.approved, pending.total, *map(str, pending.objects))
        groups.setdefault(same, []).append(each)
    return list(groups.values())


def part_note(pending: PendingDeletion) -> str | None:
    """Which part of a long list these objects are."""
    if pending.total <= len(pending.objects):
        return None
    return (
        f"These are numbers {pending.approved + 1} to {pending.total - pending.unlisted} of "
        f"{pending.total}. Nothing is deleted until all are approved."
    )


def lines(waiting: Sequence[Waiting]) -> Iterator[Line]:
    """Every object that would be approved. Releases with the same list share one table."""
    for group in grouped(waiting):
        (release, pending), clusters = group[0], ", ".join(e.release.cluster for e in group)
        whose = release.ref if len(group) == 1 else f"{len(group)} releases"
        yield [Span(f"The {pending.action} of {whose} would delete, on {clusters}:", "bold")]
        rows = ((each.kind, each.namespace or "", each.name) for each in pending.objects)
        yield from table(("KIND", "NAMESPACE", "NAME"), rows)
        if note := part_note(pending):
            yield note
        yield ""


async def _named(kube: Kube, selection: Selection) -> HubObject:
    """The object that a name means. To approve a wave needs no right to read releases."""
    (named,) = selection.names
    if len(named.kinds) == 1:
        return await find(kube, selection)
    reader, key = HubReader(kube), Key(named.namespace or namespace_of(kube, selection), named.name)
    kinds = (HELM_RELEASE, HELM_RELEASE_SET)
    release, release_set = await reader.look_up([Ref(kind.name, key) for kind in kinds])
    return await find(kube, selection) if release_set.unread else meant(release, release_set)


def meant(release: HubObject, release_set: HubObject) -> HubObject:
    """Of a release and a set with the same name: the set, unless only the release waits."""
    name = release.meta.key.name
    if not deletion_of(release):
        return release_set
    if release_set.ready.reason in (Reason.AWAITING_APPROVAL, Reason.APPROVAL_REQUIRED):
        raise UserError(
            f"{release.ref} and {release_set.ref} both wait for an approval: write "
            f"release/{name} or set/{name}"
        )
    return release


async def _children(kube: Kube, release_set: HubObject) -> list[Waiting]:
    try:
        children = await HubReader(kube).children_of(release_set)
    except KubeError as error:
        if error.status != 403 or release_set.ready.reason == Reason.APPROVAL_REQUIRED:
            raise
        return []  # To approve a wave needs no right to list releases.
    return [Waiting(child, pending) for child in children if (pending := deletion_of(child))]


def _is_observed(item: HubObject) -> bool:
    return item.ready.reason != ClientReason.NOT_OBSERVED


def _is_settled(release: HubObject) -> bool:
    return _is_observed(release) and release.ready.reason != Reason.PROGRESSING


async def _check_rights(kube: Kube, first: Waiting) -> str:
    """Returns the user's name. Nobody should read a long list in vain."""
    by = await approvals.own_name(kube)
    await first.approve(kube, by, dry_run=True)
    return by


async def _approve(
    kube: Kube, shown: Sequence[Waiting], by: str, timeout: timedelta
) -> list[Waiting]:
    """Returns the next part of each list that has one.

    The check is only for the message. If a list changes after it, the approval allows nothing.
    """
    changed = []
    for each in shown:
        release = each.release
        if not each.is_same_as(await HubReader(kube).get(release.ref)):
            changed.append(str(release.ref))
            continue
        created = await each.approve(kube, by)
        what = f"the deletion of {count(len(each.pending.objects), 'object')} by {release.ref}"
        print_lines([[Span("✓", "green"), f" {by} approved {what}, with Approval {created}"]])
    if changed:
        raise UserError(
            f"what {list_some(changed)} would delete has changed meanwhile, so that was not "
            "approved: run the command again"
        )
    seconds = min(timeout.total_seconds(), ANSWER_SECONDS)
    unfinished = (each for each in shown if each.pending.unlisted)
    return await asyncio.gather(*(_next_part(kube, each, seconds) for each in unfinished))


async def _next_part(kube: Kube, done: Waiting, seconds: float) -> Waiting:
    def has_moved_on(now: HubObject) -> bool:
        return _is_settled(now) and not done.is_same_as(now)

    now = await follow(kube, done.release, has_moved_on, seconds)
    pending = deletion_of(now)
    if not pending or pending == done.pending or pending.request != done.pending.request:
        raise UserError(
            f"{now.ref} has not listed its other {count(done.pending.unlisted, 'object')}, so "
            f"nothing is deleted yet: see `helmspoke why {command_argument(now.ref)}`, and run the "
            "command again"
        )
    return Waiting(now, pending)
