"""The question that returns a set or a release to an earlier revision, which the user chooses."""

from collections.abc import Iterator
from typing import NamedTuple

from helmspoke_cli.console.actions.question import (
    Asking,
    Point,
    Question,
    Switch,
    outline,
    sentence,
)
from helmspoke_cli.console.actions.reach import offline_note, reach_of
from helmspoke_cli.console.web.addresses import address_of
from helmspoke_cli.operate.views.formatting import brief
from helmspoke_cli.revisions import rollback_choice
from helmspoke_cli.revisions.rollback_choice import Destination
from helmspoke_cli.revisions.rolling_back import request_rollback
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.history import short_revision
from helmspoke_core.fleet.objects import HubObject


class Choice(NamedTuple):
    """A revision that the user can return to."""

    to: str
    number: str
    name: str
    """A set revision's first digits, or a Helm revision's chart."""
    changes: str
    pins: str
    at: str | None
    is_current: bool


async def ask(asking: Asking) -> Question:
    item, is_set = asking.item, asking.item.kind == HELM_RELEASE_SET
    choices = [_choice(item, entry) for entry in rollback_choice.choices_of(item)]
    now = is_set and "now" in asking.options
    at_once = "Move every cluster at once, whatever its wave and its dependencies."
    switches = [Switch("now", "Now", at_once, now)] if is_set else []
    try:
        destination = _destination(item, asking.options.get("to"))
    except UserError as error:
        if item.meta.deleting or not choices:
            raise
        return Question(
            verb="Roll back",
            command="",
            act=None,
            reach=reach_of(item, asking.view),
            effects=(),
            warnings=[Point(sentence(str(error)))],
            switches=switches,
            dangerous=True,
            details={"choices": choices, "to": None},
        )
    if not any(choice.to == destination.to for choice in choices):
        to = destination.to
        choices.append(Choice(to, to, destination.details, "", "", None, is_current=False))
    note = rollback_choice.suspension_note(item)
    waits = [sentence(note)] if note else []

    async def act() -> list[str]:
        await request_rollback(asking.kube, item, destination, now=now)
        return [f"{item.ref}: rollback to revision {destination.to} requested.", *waits]

    current = _current(item)
    limits = rollback_choice.limits_of(item, destination, planned=True)
    return Question(
        verb="Roll back",
        command=asking.command("rollback", "--to", destination.to, *["--now"] * now),
        act=act,
        shown={"target": f"{destination.to} ({destination.details})", "from": current},
        reach=reach_of(item, asking.view),
        facts=[("Leaves", f"revision {current}")] if current not in ("", destination.to) else [],
        effects=[
            *_course(item, destination, now=now),
            *outline(line for line in limits if line not in waits),
        ],
        warnings=[*outline(waits), *offline_note(item)],
        switches=switches,
        plan=address_of(item.ref, "plan", to=destination.to),
        dangerous=True,
        details={"choices": choices, "to": destination.to},
    )


def _destination(item: HubObject, name: str | None) -> Destination:
    destination = rollback_choice.destination_of(item, name)
    if rollback_choice.is_back_already(item, name):
        raise UserError(
            f"{item.ref} is already rolled back to revision {destination.to}. To go further back, "
            "choose a revision"
        )
    return destination


def _current(item: HubObject) -> str:
    """The revision that a rollback would leave."""
    if item.kind == HELM_RELEASE_SET:
        return str(item.status.get("revision", ""))
    return str((item.deployed or {}).get("version", ""))


def _choice(item: HubObject, entry: Json) -> Choice:
    changes = brief("; ".join(entry.get("changes", ())))
    pins = (f"{s['name']} at {short_revision(s['revision'])}" for s in entry.get("sources", ()))
    if item.kind == HELM_RELEASE_SET:
        to, number, at = entry["revision"], str(entry["number"]), entry["started"]
        name = to[:7]
    else:
        to = number = str(entry["version"])
        name, at = f"{entry['chartName']}@{entry['chartVersion']}", entry.get("lastDeployed")
    return Choice(
        to, number, brief(name), changes, brief(", ".join(pins)), at, to == _current(item)
    )


def _course(item: HubObject, destination: Destination, *, now: bool) -> Iterator[Point]:
    if item.kind != HELM_RELEASE_SET:
        yield Point(f"Helm returns the release to revision {destination.to}.")
    elif now:
        yield Point("Every cluster goes back at once, even if some of them fail.")
    else:
        yield Point("The clusters go back wave by wave, with no soak, approval or window.")
