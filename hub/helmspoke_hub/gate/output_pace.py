"""Decides when the hub takes an output that has changed although its producer has not.

If an output changed faster than its consumers deploy, they would never be Ready for their current
inputs, and every gate below them would stay closed. So a newer value waits while the last one is
still spreading. The gate itself is as strict as ever: the consumers' input is the hub's copy.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from helmspoke_core.report import Report
from helmspoke_hub.gate.downstream import is_busy_below
from helmspoke_hub.gate.release_state import ReleaseState
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.output_paces import Deployment, OutputPace, Outputs
from helmspoke_hub.state.view import HubView

FIRST_PATIENCE_SECONDS = 2
MAX_PATIENCE_SECONDS = 1800


def pace_of(view: HubView, release: Release, state: ReleaseState, now: float) -> OutputPace | None:
    """The pace to store for a release. None if it has had no outputs."""
    if not release.spec.produces:
        return None
    last, findings = view.output_pace(release.key), state.findings
    if not (findings and state.report_is_current and findings.ready.holds):
        return last and replace(last, newer_wait=False)
    deployment = Deployment.of(Report(release.key, state.assignment.stamp, findings))
    return next_pace(last, deployment, findings.outputs, now, partial(is_busy_below, view, release))


def next_pace(
    last: OutputPace | None,
    deployment: Deployment,
    reported: Outputs,
    now: float,
    is_busy: Callable[[], bool],
) -> OutputPace:
    """Take the `reported` outputs, or let them wait. `is_busy` is about the releases below.

    Patience starts at none, because a second value may be the fix for a consumer that hangs on the
    first. It doubles each time it runs out, so it soon exceeds the time that those releases need.
    """
    taken = OutputPace(deployment, reported, now)
    if last is None or last.deployment != deployment:
        return taken
    if reported == last.outputs:
        return replace(last, outputs=reported, newer_wait=False)
    is_rare = not last.newer_wait and now > last.taken_at + MAX_PATIENCE_SECONDS
    if is_rare or not is_busy():
        return replace(taken, patience=last.patience) if last.newer_wait else taken
    if last.taken_at <= now < last.taken_at + last.patience:
        return replace(last, newer_wait=True)
    doubled = max(2 * last.patience, FIRST_PATIENCE_SECONDS)
    return replace(taken, patience=min(doubled, MAX_PATIENCE_SECONDS))


def seconds_left(pace: OutputPace | None, now: float) -> float | None:
    """For how long newer outputs may still wait, if any do."""
    return pace.taken_at + pace.patience - now if pace and pace.newer_wait else None
