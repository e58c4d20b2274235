"""Waits for objects on the hub, and reports their progress on stderr."""

import asyncio
import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.requests import why_not_forced
from helmspoke_cli.operate.views import formatting, gates
from helmspoke_cli.operate.views.explanation import explanation
from helmspoke_cli.operate.wait_outcome import Goal, Outcome, Waiter, awaits_request
from helmspoke_cli.output import Line, Span, print_lines
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Kind, Ref
from helmspoke_core.faults import Reason, UserError
from helmspoke_core.fleet.changes import watch_objects
from helmspoke_core.fleet.gates import hold_of
from helmspoke_core.fleet.health import why_unreported
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import blocker_chain, degraded_in, surroundings_of
from helmspoke_core.kube.client import Kube

_EXPLAINED = 5
_EXPLAINING_SECONDS = 5


async def wait_for(
    kube: Kube, items: Sequence[HubObject], goal: Goal, timeout: timedelta
) -> Outcome:
    """Wait until all objects meet the goal at the same time, one never can, or time runs out."""
    sets = [item for item in items if goal.healthy and item.kind == HELM_RELEASE_SET]
    lists = await asyncio.gather(*map(hub_client.HubReader(kube).children_of, sets))
    children = [child for listed in lists for child in listed]
    waiter = Waiter(items, goal, children)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout.total_seconds()):
            if waiter.outcome() is None:
                kinds = {item.kind for item in items} | ({HELM_RELEASE} if sets else set())
                await _follow(kube, [*items, *children], kinds, waiter, goal)
    outcome = waiter.outcome()
    if outcome is Outcome.DONE:
        for item in items if goal.forced else ():
            if why := why_not_forced(item, waiter.latest[item.ref]):
                raise UserError(why)
        print_lines(_reached(item, goal) for item in waiter.latest.values())
        return outcome
    if outcome is Outcome.NO_HEALTH:
        item = waiter.at_fault(outcome)[0]
        raise UserError(f"{why_unreported(item, waiter.children_of(item.ref))}, or use --for=ready")
    outcome = outcome or Outcome.TIMED_OUT
    await _explain(kube, waiter.at_fault(outcome), outcome, goal)
    return outcome


async def _follow(
    kube: Kube, items: Sequence[HubObject], kinds: set[Kind], waiter: Waiter, goal: Goal
) -> None:
    said: dict[Ref, str] = {}
    changes = watch_objects(kube, items, kinds, hub_client.scope_of(items))
    async with contextlib.aclosing(changes):
        async for item in changes:
            awaited = waiter.take(item)
            if waiter.outcome() is not None:
                return
            news = news_of(item, goal)
            if awaited and said.get(item.ref) != news:
                said[item.ref] = news
                print_lines([[Span(f"{item.ref}: {news}", "dim")]], err=True)


def news_of(item: HubObject, goal: Goal) -> str:
    """The line of progress for an object that is still awaited."""
    if awaits_request(item) and (item.ready.holds or item.ready.reason == Reason.ROLLED_BACK):
        return "the request has not been handled yet"
    if stop := gates.summary(item):
        return f"{item.state}: {stop}"
    if item.ready.holds and (goal.rolled_back or item.ref in goal.leaving):
        return "no rollback holds it" if goal.rolled_back else "its set has yet to update it"
    if goal.healthy and item.ready.holds and item.health:
        return f"Ready, but not healthy: {formatting.brief(item.health.message)}"
    attempt = f", attempt {item.attempts.attempt}" if item.attempts else ""
    return f"{item.state}{attempt}: {formatting.brief(item.ready.message)}"


def _reached(item: HubObject, goal: Goal) -> Line:
    reached = "Ready and healthy" if goal.healthy else item.ready.type
    state = "deleted" if goal.deleted else f"{reached} at generation {item.meta.generation}"
    if goal.rolled_back:
        hold = hold_of(item)
        state = f"rolled back to revision {hold.to}" if hold and hold.to else "rolled back"
    return [Span("✓", "green"), f" {item.ref} is {state}"]


async def _explain(kube: Kube, items: Sequence[HubObject], outcome: Outcome, goal: Goal) -> None:
    """Print why the wait failed, so that a CI job's log shows the cause with no second command."""
    named = ", ".join(str(item.ref) for item in items[:_EXPLAINED])
    if len(items) > _EXPLAINED:
        named += f" and {len(items) - _EXPLAINED} more"
    if outcome is Outcome.SUPERSEDED:
        generation = items[0].meta.generation
        print_lines(
            [f"error: {named} is at generation {generation}, past {goal.generation}"], err=True
        )
        return
    verdict = "timed out waiting for" if outcome is Outcome.TIMED_OUT else "gave up on"
    print_lines([f"error: {verdict} {named}"], err=True)
    reader = hub_client.HubReader(kube)
    try:
        async with asyncio.timeout(_EXPLAINING_SECONDS):
            for item in items[:_EXPLAINED]:
                chain = await blocker_chain(reader, await reader.get(item.ref))
                degraded = await degraded_in(reader, chain[0])
                around = await surroundings_of(reader, chain[0])
                lines = explanation(chain, datetime.now(UTC), degraded, around)
                print_lines(["", *lines], err=True)
    except (UserError, TimeoutError) as error:
        print_lines([f"The hub can't be asked why: {str(error) or 'it does not answer'}"], err=True)
