"""Makes the plan that a request asks for, with its user's rights, and within limits."""

import asyncio
import contextlib
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import ValidationError

from helmspoke_cli.console.user import User
from helmspoke_cli.plan.proposals import named
from helmspoke_cli.plan.result import Plan
from helmspoke_cli.revisions.preview import plan_stored
from helmspoke_cli.revisions.rollback_choice import destination_of
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.gates import approve_command, gate_of
from helmspoke_core.fleet.objects import HubObject, command_argument

MOST_SECONDS = 120
MOST_AT_ONCE = 12
"""As many as the hub makes at once."""
MOST_OF_ONE_USER = 3

_under_way = Counter[str]()
"""The plans of each user."""


class Proposed(NamedTuple):
    """What to plan of a set or a release."""

    fields: Json
    command: str
    """It shows the whole of that plan in a terminal."""


def proposed_by(item: HubObject, query: Mapping[str, str]) -> Proposed:
    """A rollback (`to`), a wave (`revision` and `wave`) or else the spec. Raises `UserError`."""
    it = command_argument(item.ref)
    if to := query.get("to"):
        destination = destination_of(item, to)
        command = f"helmspoke rollback {it} --to {shlex.quote(destination.to)}"
        return Proposed(destination.proposal, command)
    revision, wave, of_spec = query.get("revision"), query.get("wave"), f"helmspoke plan {it}"
    if not (revision or wave):
        return Proposed({}, of_spec)
    fields = {"revision": revision, "wave": wave}
    if not (item.kind == HELM_RELEASE_SET and revision and wave and _is_valid(item, fields)):
        raise UserError(
            "the address must name a set, its revision and its wave: open the set again"
        )
    gate = gate_of(item)
    is_approved = gate and gate.wave == wave and not gate.approve
    return Proposed(
        fields, of_spec if is_approved else approve_command(item.meta.key, wave, revision)
    )


def _is_valid(item: HubObject, fields: Json) -> bool:
    try:
        named(item.ref, **fields)
    except ValidationError:
        return False
    return True


async def make_plan(user: User, item: HubObject, proposed: Proposed) -> Plan:
    """Raises `UserError` if there is none. Its ReleasePlan is deleted even if it is cancelled."""
    try:
        with _turn_of(user.name):
            async with asyncio.timeout(MOST_SECONDS):
                return await plan_stored(user.kube, item, proposed.fields, lambda _: None)
    except TimeoutError:
        raise UserError(
            f"it took over {MOST_SECONDS} seconds. In a terminal, it may take as long as --timeout"
        ) from None


@contextlib.contextmanager
def _turn_of(user: str) -> Iterator[None]:
    """No plan queues, because a request that waits takes one of a browser's few connections."""
    if _under_way[user] >= MOST_OF_ONE_USER:
        raise UserError(f"you have {MOST_OF_ONE_USER} plans under way: wait until one has ended")
    if _under_way.total() >= MOST_AT_ONCE:
        raise UserError(f"the console has {MOST_AT_ONCE} plans under way: wait until one has ended")
    _under_way[user] += 1
    try:
        yield
    finally:
        _under_way[user] -= 1
        if not _under_way[user]:
            del _under_way[user]
