"""What an order from the hub does to a saved assignment. Pure."""

import json
from dataclasses import dataclass

from pydantic import ValidationError

from helmspoke_agent.controller.assignment_store import Dependencies, Ending, Hold, Saved
from helmspoke_agent.inputs.source_refs import uses_of
from helmspoke_core.accounts import AgentAccount, NoAccount
from helmspoke_core.api.base import explain
from helmspoke_core.assignment import (
    Assign,
    Controls,
    Desired,
    Forget,
    Order,
    Removal,
    Stamp,
    Uninstall,
    address_of,
)
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.version import VERSION


@dataclass(frozen=True, slots=True)
class Refusal:
    """An order that was not taken. The release goes on under the assignment that it had."""

    stamp: Stamp
    fault: Fault


def take(saved: Saved | None, order: Order) -> tuple[Saved | None, Refusal | None]:
    try:
        if isinstance(order, Assign):
            return _assign(saved if saved and not saved.ending else None, order)
        return _end(saved or Saved(key=order.key), order), None
    except ValidationError as error:
        return saved, _unsupported(order.stamp if isinstance(order, Assign) else Stamp(), error)


def _unsupported(stamp: Stamp, error: ValidationError) -> Refusal:
    fault = Fault(
        Reason.UNSUPPORTED_FIELD,
        f"The agent (version {VERSION}) can't read this release: {explain(error)}. "
        "Upgrade the agent, or remove that field",
    )
    return Refusal(stamp, fault)


def _end(saved: Saved, order: Uninstall | Forget) -> Saved:
    if isinstance(order, Forget):
        return saved.changed(ending=Ending(uid=order.uid, handover=order.handover))
    removal = Removal.model_validate_json(order.removal)
    return saved.changed(ending=Ending(uid=order.uid, removal=removal))


def _assign(saved: Saved | None, order: Assign) -> tuple[Saved | None, Refusal | None]:
    try:
        controls = _with_account(Controls.model_validate_json(order.controls), saved, order)
    except ValidationError as error:
        controls = _with_account(_readable_controls(order.controls, error), saved, order)
        # With no digest of its controls, the order is sent and refused again after a restart.
        stamp = order.stamp._replace(controls="")
        return saved and _only_controls(saved, stamp, controls), _unsupported(order.stamp, error)
    if not order.desired:
        return saved and _only_controls(saved, order.stamp, controls), None
    if saved and (hold := _hold(saved, order, controls)):
        held = _only_controls(saved, order.stamp, controls).changed(hold=hold)
        return held, Refusal(order.stamp, _held_after_restore(saved.stamp, order.stamp))
    try:
        desired = Desired.model_validate_json(order.desired)
        uses = uses_of(desired, order.key.namespace).values()
    except ValidationError as error:
        kept = saved and _only_controls(saved, order.stamp, controls)
        return kept, _unsupported(order.stamp, error)
    known = {**(saved.revisions if saved else {}), **order.admitted}
    # A pin is remembered too: when it is lifted, the release goes on from there.
    revisions = {use.selector: use.pin or known.get(use.selector) for use in uses}
    return Saved(
        key=order.key,
        stamp=order.stamp,
        desired_json=order.desired.decode(),
        controls=controls,
        revisions={name: revision for name, revision in revisions.items() if revision},
        dependencies=saved.dependencies if saved else Dependencies(),
        dependency_pins=dict(order.dependencies),
        seal_key=saved.seal_key if saved else "",
        edited=saved is not None and _is_edited(saved, order),
        has_owned=bool(saved and saved.has_owned),
    ), None


def _readable_controls(document: bytes, error: ValidationError) -> Controls:
    """One control that can't be read must not cost another. In doubt, the release stops."""
    unreadable = {problem["loc"][:1] for problem in error.errors()}
    if () in unreadable:
        return Controls(suspend=True, service_account=NoAccount.on_wire)
    in_doubt = {"suspend": True, "serviceAccount": NoAccount.on_wire}
    fields = {
        name: in_doubt[name] if (name,) in unreadable else value
        for name, value in json.loads(document).items()
        if (name,) not in unreadable or name in in_doubt
    }
    return Controls.model_validate(fields)


def _with_account(controls: Controls, saved: Saved | None, order: Assign) -> Controls:
    """A hub of version 0.1 names no account for the agent's own, and none when it refuses access.

    Its refusal is always suspended and has no desired part, so such an order widens no rights.
    """
    if controls.service_account is not None:
        return controls
    may_refuse = controls.suspend and not order.desired
    had_it = saved is not None and saved.account == AgentAccount()
    account = NoAccount() if may_refuse and not had_it else AgentAccount()
    return controls.model_copy(update={"service_account": account.on_wire})


def _is_edited(saved: Saved, order: Assign) -> bool:
    edit = order.stamp.generation != saved.stamp.generation
    differs = order.desired.decode() != saved.desired_json
    return (edit and differs) or (saved.edited and not order.admitted)


def _only_controls(saved: Saved, stamp: Stamp, controls: Controls) -> Saved:
    """The new credentials are for the hub's spec. Ours may name other sources, or addresses."""
    addresses = {str(source.key): address_of(source.parsed) for source in saved.desired.sources}
    fitting = {
        name: secrets
        for name, secrets in controls.credentials.items()
        if secrets.address == addresses.get(name)
    }
    merged = controls.model_copy(update={"credentials": saved.controls.credentials | fitting})
    return saved.changed(stamp=saved.stamp._replace(controls=stamp.controls), controls=merged)


def _hold(saved: Saved, order: Assign, controls: Controls) -> Hold | None:
    """A different assignment from an older or recreated object may be last night's backup."""
    ours, theirs, hold = saved.stamp, order.stamp, saved.hold
    if order.desired.decode() == saved.desired_json:
        return None
    if hold and hold.uid == theirs.uid:
        # To suspend it or change its deletion policy is an edit too, but no consent.
        edited = theirs.generation > hold.generation and theirs.desired != hold.desired
        if edited or controls.requested_at != hold.requested_at:
            return None
        return hold.model_copy(update={"generation": theirs.generation, "desired": theirs.desired})
    if theirs.uid == ours.uid and theirs.generation >= ours.generation:
        return None
    return Hold(
        uid=theirs.uid,
        generation=theirs.generation,
        desired=theirs.desired,
        requested_at=controls.requested_at,
    )


def _held_after_restore(ours: Stamp, theirs: Stamp) -> Fault:
    origin = "an older version of the object" if ours.uid == theirs.uid else "a recreated object"
    return Fault(
        Reason.HELD_AFTER_RESTORE,
        f"The cluster runs something other than this spec and its inputs, which come from "
        f"{origin}, as after a restore. To apply them, edit the release or run "
        "`helmspoke reconcile`",
    )
