"""Decides which actions make sense for an object in its present state, and which is most useful."""

from collections.abc import Iterator
from typing import NamedTuple

from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.web.addresses import address_of
from helmspoke_cli.operate import requests
from helmspoke_cli.operate.selection import DEPLOYABLE
from helmspoke_cli.revisions.rollback_choice import has_earlier
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import gate_of, hold_of, is_held
from helmspoke_core.fleet.objects import HubObject


class Button(NamedTuple):
    """A link to the question of one action."""

    action: str
    words: str
    address: str
    primary: bool


def buttons_of(item: HubObject, view: View) -> list[Button]:
    """The buttons, always in the same order. At most one is primary."""
    offered = {} if item.unread else dict(_offered(item, view))
    primary = next((action for action in _called_for(item) if action in offered), None)
    gate = gate_of(item)
    queries = {"approve": {"wave": gate.wave, "revision": gate.revision}} if gate else {}
    return [
        Button(name, words, address_of(item.ref, name, **queries.get(name, {})), name == primary)
        for name, words in offered.items()
    ]


def _offered(item: HubObject, view: View) -> Iterator[tuple[str, str]]:
    changeable = item.kind in DEPLOYABLE and not item.meta.deleting
    if changeable and (gate := gate_of(item)) and gate.approve:
        yield "approve", f"Approve {gate.wave}"
    if item.ready.reason == Reason.APPROVAL_REQUIRED:
        yield "approve-deletion", "Approve deletion"
    cluster = view.get(item.cluster_ref) if item.cluster else None
    if changeable and not requests.refusal(item, cluster):
        yield "reconcile", "Reconcile"
    if not (item.suspended or item.meta.deleting):
        yield "suspend", "Pause" if item.kind == HELM_RELEASE_SET else "Suspend"
    if item.suspended or (changeable and is_held(item)):
        yield "resume", "Resume"
    if changeable and has_earlier(item):
        yield "rollback", "Roll back"


def _called_for(item: HubObject) -> Iterator[str]:
    """The actions that its state calls for, the most pressing first."""
    yield "approve-deletion"
    hold = hold_of(item)
    if item.suspended or (hold and not hold.automatic and item.ready.reason == Reason.ROLLED_BACK):
        yield "resume"
    yield "approve"
    if hold:
        return
    if item.ready.reason == Reason.ROLLOUT_FAILED:
        yield "rollback"
    if item.ready.reason == Reason.HELD_AFTER_RESTORE or (item.troubled and not item.ready.holds):
        yield "reconcile"
