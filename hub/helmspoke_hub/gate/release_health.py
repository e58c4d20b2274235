"""A release's `Healthy` condition, as far as the hub can vouch for it."""

from helmspoke_core.api.status import HEALTHY, Condition, find, stored_condition
from helmspoke_core.faults import Reason
from helmspoke_core.report import Report
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.view import HubView


def health_of(view: HubView, release: Release) -> Condition | None:
    """The condition, or None if the agent doesn't judge this release.

    Its `observed_generation` is the generation that was judged. That is an older one for as long
    as an edit has not reached the cluster, because what runs there is still worth knowing about.
    Raises `Fault` if the release's spec can't be read.
    """
    cluster = release.spec.cluster
    agent = view.agent(cluster)
    report = agent.report(release.key)
    if report and (reported := find(report.findings.conditions, HEALTHY)):
        if generation := _judged_generation(report, release):
            return reported.copy_with(observed_generation=generation)
        return _not_judged_yet(release)
    if report and report.findings.has_read_history:
        return None
    if (stored := stored_condition(view.status(release), HEALTHY)) is None:
        return None
    if agent.presence is Presence.OFFLINE:
        message = f"The agent of {cluster} is not connected, so the objects can't be judged"
        return _unknown(release, Reason.CLUSTER_OFFLINE, message)
    is_back = agent.presence is Presence.ONLINE and stored.reason == Reason.CLUSTER_OFFLINE
    return _not_judged_yet(release) if report or is_back else stored


def _judged_generation(report: Report, release: Release) -> int | None:
    """None if the report is about another object of this name, as after a restore."""
    stamp, findings = report.stamp, report.findings
    if stamp.uid != release.meta.uid or stamp.generation > release.meta.generation:
        return None
    if findings.ready.holds:
        return stamp.generation
    # An agent answers an assignment before it works from it, as when its chart can't be fetched.
    return min(stamp.generation, findings.observed.last_attempted_generation or stamp.generation)


def _not_judged_yet(release: Release) -> Condition:
    message = f"The agent of {release.spec.cluster} has not judged the objects yet"
    return _unknown(release, Reason.PROGRESSING, message)


def _unknown(release: Release, reason: Reason, message: str) -> Condition:
    unknown = Condition.of(HEALTHY, None, reason, message)
    return unknown.copy_with(observed_generation=release.meta.generation)
