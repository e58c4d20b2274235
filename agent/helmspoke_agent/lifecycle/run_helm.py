"""Runs one Helm command: reports what it waits for, and cuts it short when it is out of date."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health import readiness
from helmspoke_agent.helm.errors import error_text, known_failure, remedy_for
from helmspoke_agent.helm.program import Command
from helmspoke_agent.helm.progress import CommandProgress, Stage
from helmspoke_agent.helm.watchdog import OverLimit
from helmspoke_agent.lifecycle.context import CancelLevel, CancelSignal, ReleaseContext, Superseded
from helmspoke_agent.ownership.record import OwnerRecord, write_owner
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.process import Finished

log = logging.getLogger(__name__)

_HOOK_END_SECONDS = 0.25
"""Time for Helm to notice that a hook has just ended, and to begin applying objects."""
_RENDERING_SECONDS = 2
"""A command that has rendered for less time may be about to apply objects, so it is not killed."""
_ABOUT_WAITING = re.compile(r"deadline exceeded|not ready|timed out|[Ff]ailed")


@dataclass(frozen=True, slots=True)
class HelmError:
    """Why a Helm command failed. Helm's text is not redacted yet: see `fault_for`."""

    text: str
    from_helm: bool = True
    """False: the agent stopped Helm, and the text is the agent's own."""


def delay_reporter(context: ReleaseContext, doing: str) -> Callable[[str], None]:
    """A command's `on_delay`, which says in the release's status why it can't start yet."""
    return lambda why: context.report_progress(f"{doing}: {why}" if why else doing)


async def run_action(context: ReleaseContext, command: Command, doing: str) -> HelmError | None:
    """Run a command that changes the release, and report `doing` as its progress.

    Returns None if Helm succeeded. Raises `Superseded` if it was cut short.
    """
    progress = CommandProgress()
    context.report_progress(doing)
    log.info("%s", doing)
    command = replace(command, on_delay=delay_reporter(context, doing))
    reporting = _report_waits(context, progress, doing)
    try:
        done = await _run(context.target, command, context.cancellation, progress, reporting)
    except OverLimit as excess:
        return HelmError(str(excess), from_helm=False)
    log.info("Helm exited with code %d", done.code)
    return HelmError(error_text(done.stderr)) if done.code else None


async def run_for_output(
    target: Target, command: Command, cancellation: CancelSignal | None
) -> bytes | HelmError:
    """Run a command that only renders, and return what it prints. This reports nothing.

    Raises `Superseded` if `cancellation` cuts it short.
    """
    command = replace(command, wants_output=True, for_plan=target.for_plan)
    try:
        if cancellation:
            done = await _run(target, command, cancellation, CommandProgress())
        else:
            done = await target.cluster.helm.run(command)
    except OverLimit as excess:
        return HelmError(str(excess), from_helm=False)
    return HelmError(error_text(done.stderr)) if done.code else done.stdout


async def fault_for(context: ReleaseContext, reason: Reason, what: str, error: HelmError) -> Fault:
    """A failed command as status may show it, with Helm's text redacted.

    This makes no request to the cluster, so the failure can be recorded before anything else.
    """
    if error.from_helm and (known := known_failure(error.text)):
        return Fault(known.reason, f"{what}: {known.message}")
    cause = await context.secrets.quote(error.text) if error.from_helm else error.text
    log.warning("%s: %s", what, cause)
    if error.from_helm and hides_details(context):
        return Fault(reason, f"{what}: Helm's message is in the agent's log")
    return Fault(reason, f"{what}: {cause}{remedy_for(error.text, reason)}")


async def what_was_not_ready(context: ReleaseContext, fault: Fault) -> str:
    """A sentence that names the objects which a failed wait was for, or "". It never raises."""
    helm_text = fault.message.partition(" failed: ")[2]
    if hides_details(context) or not _ABOUT_WAITING.search(helm_text):
        return ""
    only_if_failed = fault.reason is not Reason.TEST_FAILED
    unready = await readiness.describe_unready(context.target, only_if_failed=only_if_failed)
    return unready and f"Not ready: {await context.secrets.quote(unready)}"


async def record_what_was_not_ready(
    context: ReleaseContext, owner: OwnerRecord, fault: Fault | None
) -> OwnerRecord:
    """Add `what_was_not_ready` to a failure that the owner record already has."""
    if fault and (details := await what_was_not_ready(context, fault)):
        return await write_owner(context.target, owner, owner.with_details(fault.message, details))
    return owner


def hides_details(context: ReleaseContext) -> bool:
    return context.target.cluster.settings.helm_errors == "reason-only"


async def _run(
    target: Target,
    command: Command,
    cancellation: CancelSignal,
    progress: CommandProgress,
    *alongside: Coroutine[object, object, None],
) -> Finished:
    running = asyncio.create_task(target.cluster.helm.run(command, progress))
    cancelling = _cancel_when_safe(target, cancellation, progress, running)
    tasks = (running, *map(asyncio.create_task, (cancelling, *alongside)))
    try:
        await asyncio.wait([running])
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if running.cancelled():
        raise Superseded
    return running.result()


async def _report_waits(context: ReleaseContext, progress: CommandProgress, doing: str) -> None:
    """While Helm waits, report which objects it waits for, less and less often."""
    if hides_details(context):
        return
    pause = 1.0
    while True:
        await progress.waiting.wait()
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 20)
        if unready := await readiness.describe_unready(context.target):
            context.report_progress(f"{doing}: waiting for {await context.secrets.quote(unready)}")


async def _cancel_when_safe(
    target: Target,
    cancellation: CancelSignal,
    progress: CommandProgress,
    running: asyncio.Task[object],
) -> None:
    """Once the command is out of date, cancel it at the first moment that its level allows."""
    level = await cancellation.wait(None)
    while progress.stage is not Stage.QUEUED and not await _may_stop(target, progress, level):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                level = await cancellation.wait(level)
    log.info("cutting Helm short: the release has changed")
    running.cancel()


async def _may_stop(target: Target, progress: CommandProgress, level: CancelLevel) -> bool:
    """Whether Helm may be stopped now. It is never stopped while it applies objects.

    A hook may be a database migration, so only the highest level stops Helm during a hook.
    """
    if progress.stage is Stage.RENDERING:
        return progress.seconds > _RENDERING_SECONDS
    if level is CancelLevel.UNLESS_STARTED or not progress.waiting.is_set():
        return False
    if level is CancelLevel.AT_ANY_WAIT:
        return True
    wait = progress.waits
    try:
        latest = await target.newest_record()
        testing = latest and latest.status == "deployed"  # A test changes nothing.
        if latest and not testing and await readiness.unfinished_hooks(target, latest):
            return False
    except UserError:
        return False
    await asyncio.sleep(_HOOK_END_SECONDS)
    return progress.waiting.is_set() and progress.waits == wait
