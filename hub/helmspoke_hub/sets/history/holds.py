"""Decides when a rollback's hold begins and ends, and what it leaves behind."""

import contextlib
from itertools import takewhile

from helmspoke_core.api.kinds import Meta
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.api.set_history import RollbackHold
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.fleet.history import proven_entry
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import RevisionContents, SetRevision
from helmspoke_hub.sets.history.ledger import Ledger
from helmspoke_hub.state.view import HubView

_REQUESTS_REMEMBERED = 10


def after_requests(ledger: Ledger, meta: Meta, now: str) -> Ledger:
    """The ledger, with the hold that the set's annotations begin or end. `now` is a timestamp."""
    request, hold = RollbackRequest.of(meta.annotations), ledger.hold
    if request and request.token not in ledger.handled:
        handled = (request.token, *ledger.handled)[:_REQUESTS_REMEMBERED]
        return ledger.copy_with(hold=_asked_for(request, ledger, now), handled=handled)
    requested = meta.annotations.get(REQUESTED_AT)
    if hold and hold.automatic and requested not in (None, hold.after_request):
        return ledger.copy_with(hold=None)
    return ledger


def _asked_for(request: RollbackRequest, ledger: Ledger, now: str) -> RollbackHold | None:
    """A request for a revision that can't be used holds too: whoever made it wants no change."""
    if (to := request.to) is None:
        return None
    with contextlib.suppress(UserError):
        to = proven_entry(ledger.history, to).revision
    left = ledger.hold.left if ledger.hold else ledger.head and ledger.head.revision
    return RollbackHold(to=to, left=left, now=request.now, by=request.by, at=now)


def after_failure(ledger: Ledger, last_good: str, meta: Meta, now: str) -> Ledger:
    """The ledger, with the hold that `onFailure` begins. Its head is the failed rollout."""
    assert ledger.head
    hold = RollbackHold(
        to=last_good,
        left=ledger.head.revision,
        automatic=True,
        at=now,
        cause=ledger.head.message,
        after_request=meta.annotations.get(REQUESTED_AT),
    )
    return ledger.copy_with(hold=hold)


def held_revision(view: HubView, namespace: str, ledger: Ledger) -> SetRevision | Fault:
    """The revision that the hold names, or why a rollback can't go there."""
    assert ledger.hold
    to = ledger.hold.to
    try:
        if not ledger.hold.automatic and proven_entry(ledger.history, to).revision != to:
            raise UserError(f"{to} named no proven revision when it was asked for")
        if revision := secret.load(view, namespace, to):
            return revision
        why = f"Secret {secret.secret_key(namespace, to)} is missing or damaged: restore it"
    except UserError as error:
        why = str(error)
    return Fault(
        Reason.ROLLBACK_STOPPED,
        f"The set can't be rolled back: {why}. No cluster changes until another "
        "`helmspoke rollback`, or `helmspoke resume`",
    )


def abandoned_revisions(ledger: Ledger) -> frozenset[str]:
    """The revisions that were rolled out since the held one was last the newest."""
    hold = ledger.hold
    assert hold
    since = takewhile(lambda entry: not entry.is_named(hold.to), ledger.history[1:])
    ids = (name for entry in since for name in entry.ids)
    return frozenset(filter(None, (hold.left, *ids)))


def has_changed(newest: RevisionContents, left: RevisionContents, held: RevisionContents) -> bool:
    """Whether what the set reads now is something other than the revision that failed.

    The clusters run the held revision, so a pin that is still the held one, or that nobody
    resolves, is no news. Nor are the outputs of sets, which the rollback may have changed itself.
    """
    no_news = {
        name: left.pins[name]
        for name, pin in newest.pins.items()
        if name in left.pins
        and pin.selector == left.pins[name].selector
        and (pin.revision is None or pin == held.pins.get(name))
    }
    comparable = newest.with_fan_ins_of(left).copy_with(pins=newest.pins | no_news, dependencies={})
    return not comparable.continues(left)
