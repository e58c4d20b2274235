"""Waits for objects on the hub, and reports their progress on stderr."""

import asyncio
import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.views import formatting
from helmspoke_cli.operate.views.explanation import explanation
from helmspoke_cli.operate.wait_outcome import Goal, Outcome, Waiter
from helmspoke_cli.output import Line, Span, print_lines
from helmspoke_core.api.kinds import Ref
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.changes import watch_objects
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import blocker_chain
from helmspoke_core.kube.client import Kube

_EXPLAINED = 5
_EXPLAINING_SECONDS = 5


async def wait_for(
    kube: Kube, items: Sequence[HubObject], goal: Goal, timeout: timedelta
) -> Outcome:
    """Wait until all objects meet the goal at the same time, one never can, or time runs out."""
    waiter = Waiter(items, goal)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout.total_seconds()):
            if waiter.outcome() is None:
                await _follow(kube, items, waiter)
    outcome = waiter.outcome()
    if outcome is Outcome.DONE:
        print_lines(_reached(item, goal) for item in waiter.latest.values())
        return outcome
    outcome = outcome or Outcome.TIMED_OUT
    await _explain(kube, waiter.at_fault(outcome), outcome, goal)
    return outcome


async def _follow(kube: Kube, items: Sequence[HubObject], waiter: Waiter) -> None:
    namespaces = {item.meta.key.namespace for item in items} - {""}
    scope = namespaces.pop() if len(namespaces) == 1 else ""
    said: dict[Ref, str] = {}
    changes = watch_objects(kube, items, (item.kind for item in items), scope)
    async with contextlib.aclosing(changes):
        async for item in changes:
            awaited = waiter.take(item)
            if waiter.outcome() is not None:
                return
            news = _news(item)
            if awaited and said.get(item.ref) != news:
                said[item.ref] = news
                print_lines([[Span(f"{item.ref}: {news}", "dim")]], err=True)


def _news(item: HubObject) -> str:
    if item.request_pending and item.ready.holds:
        return "the request has not been handled yet"
    return f"{item.state}: {formatting.brief(item.ready.message)}"


def _reached(item: HubObject, goal: Goal) -> Line:
    state = "deleted" if goal.deleted else f"{item.ready.type} at generation {item.meta.generation}"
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
                print_lines(["", *explanation(chain, datetime.now(UTC))], err=True)
    except (UserError, TimeoutError) as error:
        print_lines([f"The hub can't be asked why: {str(error) or 'it does not answer'}"], err=True)
