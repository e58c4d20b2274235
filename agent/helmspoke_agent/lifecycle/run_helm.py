"""Runs one Helm command, says what it waits for, and cuts it short when it is obsolete."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Coroutine
from dataclasses import dataclass

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health import readiness
from helmspoke_agent.helm.errors import error_text, known_failure
from helmspoke_agent.helm.phase import Phase, Stage
from helmspoke_agent.helm.program import Command
from helmspoke_agent.helm.watchdog import OverLimit
from helmspoke_agent.lifecycle.context import CancelLevel, Overseer, Superseded
from helmspoke_agent.ownership.record import OwnerRecord, write_owner
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.process import Finished

log = logging.getLogger(__name__)

_NOTICING_SECONDS = 0.25
"""For Helm to see that a hook has just ended, and to go on to what must not be cut short."""
_RENDERING_SECONDS = 2
"""Until then, Helm may be about to apply, and is not killed."""
_ABOUT_WAITING = re.compile(r"deadline exceeded|not ready|timed out|[Ff]ailed")


@dataclass(frozen=True, slots=True)
class HelmError:
    """Why a command failed."""

    text: str
    from_helm: bool = True
    """False: the agent stopped Helm, and the words are its own."""


async def supervise(
    target: Target, overseer: Overseer, command: Command, doing: str
) -> HelmError | None:
    """None if Helm succeeded. Raises `Superseded` if it was cut short."""
    phase = Phase()
    overseer.progress(doing)
    log.info("%s", doing)
    try:
        done = await _run(
            target, overseer, command, phase, _narrate(target, overseer, phase, doing)
        )
    except OverLimit as excess:
        return HelmError(str(excess), from_helm=False)
    log.info("Helm exited with code %d", done.code)
    return HelmError(error_text(done.stderr)) if done.code else None


async def run_unless_obsolete(target: Target, overseer: Overseer, command: Command) -> Finished:
    """For a command that only renders. Raises `Superseded` or `OverLimit`."""
    return await _run(target, overseer, command, Phase())


async def _run(
    target: Target,
    overseer: Overseer,
    command: Command,
    phase: Phase,
    *beside: Coroutine[object, object, None],
) -> Finished:
    running = asyncio.create_task(target.cluster.helm.run(command, phase))
    others = map(asyncio.create_task, (_interrupt(target, overseer, phase, running), *beside))
    tasks = (running, *others)
    try:
        await asyncio.wait([running])
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if running.cancelled():
        raise Superseded
    return running.result()


async def explain(
    target: Target, overseer: Overseer, reason: Reason, what: str, error: HelmError
) -> Fault:
    """A failed command, as status may show it. This reads nothing, so it can be recorded first."""
    if error.from_helm and (known := known_failure(error.text)):
        return Fault(known.reason, f"{what}: {known.message}")
    cause = await overseer.secrets.quote(error.text) if error.from_helm else error.text
    log.warning("%s: %s", what, cause)
    if error.from_helm and target.cluster.settings.helm_errors == "reason-only":
        return Fault(reason, f"{what}: Helm's message is in the agent's log")
    return Fault(reason, f"{what}: {cause}")


async def what_was_not_ready(target: Target, overseer: Overseer, fault: Fault) -> str:
    """A sentence on the objects that a failed wait was for, or nothing. It never raises."""
    helms_words = fault.message.partition(" failed: ")[2]
    if target.cluster.settings.helm_errors == "reason-only":
        return ""
    if not _ABOUT_WAITING.search(helms_words):
        return ""
    unready = await readiness.unready(target, only_if_failed=fault.reason is not Reason.TEST_FAILED)
    return unready and f"Not ready: {await overseer.secrets.quote(unready)}"


async def record_what_was_not_ready(
    target: Target, overseer: Overseer, owner: OwnerRecord, fault: Fault | None
) -> OwnerRecord:
    """Add that to a failure which the owner record already has."""
    if fault and (details := await what_was_not_ready(target, overseer, fault)):
        return await write_owner(target, owner, **owner.detailed(fault.message, details))
    return owner


async def _narrate(target: Target, overseer: Overseer, phase: Phase, doing: str) -> None:
    if target.cluster.settings.helm_errors == "reason-only":
        return
    pause = 1.0
    while True:
        await phase.waiting.wait()
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 20)
        if unready := await readiness.unready(target):
            overseer.progress(f"{doing}: waiting for {await overseer.secrets.quote(unready)}")


async def _interrupt(
    target: Target, overseer: Overseer, phase: Phase, running: asyncio.Task[object]
) -> None:
    """Never in the middle of an apply, and not during a hook, which may be a migration."""
    why = await overseer.obsolete(None)
    while phase.stage is not Stage.QUEUED and not await _may_stop(target, phase, why):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                why = await overseer.obsolete(why)
    log.info("cutting Helm short: the release has changed")
    running.cancel()


async def _may_stop(target: Target, phase: Phase, why: CancelLevel) -> bool:
    if phase.stage is Stage.RENDERING:
        return phase.seconds > _RENDERING_SECONDS
    if why is CancelLevel.UNLESS_STARTED or not phase.waiting.is_set():
        return False
    if why is CancelLevel.AT_ANY_WAIT:
        return True
    wait = phase.waits
    try:
        history = await target.history()
        testing = history and history[0].status == "deployed"  # A test changes nothing.
        if history and not testing and await readiness.unfinished_hooks(target, history[0]):
            return False
    except UserError:
        return False
    await asyncio.sleep(_NOTICING_SECONDS)
    return phase.waiting.is_set() and phase.waits == wait
