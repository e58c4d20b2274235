"""The plan of one stored set or release, which is shown before a question whether to go on."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from helmspoke_cli.operate.views.formatting import count, duration
from helmspoke_cli.output import Span, print_lines
from helmspoke_cli.plan.ask import ask
from helmspoke_cli.plan.follow import plan_through
from helmspoke_cli.plan.gather import Request
from helmspoke_cli.plan.progress import ProgressDisplay
from helmspoke_cli.plan.proposals import named
from helmspoke_cli.plan.result import Plan
from helmspoke_cli.plan.views import text
from helmspoke_cli.revisions.subject import Hub
from helmspoke_cli.signals import run_until_signal
from helmspoke_core.api.base import Json
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_core.api.plan import PlanProgress
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError, connect


async def plan_stored(
    kube: Kube, item: HubObject, fields: Json, on_progress: Callable[[PlanProgress], None]
) -> Plan:
    """The plan for a proposal with these `fields`. Raises `UserError` if none can be made.

    With no `fields`, it is that of `helmspoke plan NAME`.
    """
    namespace, label = item.meta.key.namespace, item.meta.labels.get(RELEASE_LABEL, "")
    request = Request(namespace, {item.ref: named(item.ref, **fields)}, label)
    answer = partial(ask, kube, on_progress=on_progress)
    try:
        return await (answer(request) if fields else plan_through(request, answer))
    except KubeError as error:
        if error.status != 403:
            raise
        raise UserError(
            f"you may not make plans in namespace {namespace}. Ask for the ClusterRole "
            "helmspoke-planner there"
        ) from None


def show_plan(hub: Hub, item: HubObject, fields: Json, timeout: timedelta) -> Plan | None:
    """Print the plan for a proposal with these `fields`, or else a warning with the cause.

    A plan that can't be made must not stop an approval, and above all no rollback.
    """
    seconds = timeout.total_seconds()

    async def make() -> Plan:
        async with connect(*hub) as kube, asyncio.timeout(seconds):
            with ProgressDisplay() as progress:
                return await plan_stored(kube, item, fields, progress.show)

    try:
        plan = run_until_signal(make)
    except TimeoutError:
        cause = f"it took over {duration(seconds)}. Give a longer --timeout"
    except UserError as error:
        cause = str(error)
    else:
        print_lines([*text.lines(plan), ""])
        return plan
    warning = f" there is no plan, so you can't see what would change: {cause}"
    print_lines([[Span("warning:", "yellow"), warning]], err=True)
    return None


def caution(plan: Plan | None) -> str:
    """What a question must repeat, because a long plan may have scrolled away."""
    if plan is None:
        return ", without a plan"
    if plan.summary.failed:
        return f", although {count(plan.summary.failed, 'release')} would fail"
    if plan.summary.unknown:
        return f", although {count(plan.summary.unknown, 'release')} could not be planned"
    return ""
