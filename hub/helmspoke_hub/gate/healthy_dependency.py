"""Whether a dependency is Healthy, for `dependsOn[].healthy`."""

from enum import StrEnum

from helmspoke_core.api.status import HEALTHY, current_condition, find
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Reason
from helmspoke_hub.gate.release_state import release_state_of
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.objects import Release, ReleaseSet
from helmspoke_hub.state.view import HubView


class _Gap(StrEnum):
    """Why a release is not Healthy. A tenant may read these, so they give no details."""

    DISABLED = (
        "has `health.disabled`, so it is never Healthy: enable its health, or remove `healthy`"
    )
    AGENT_TOO_OLD = "has an agent too old to report health: upgrade that agent, or remove `healthy`"
    OFFLINE = "is on an offline cluster, so its health is unknown: reconnect that cluster"
    NOT_REPORTED = "has no Healthy condition: upgrade its hub and its agent, or remove `healthy`"
    DEGRADED = "is Ready but not Healthy: fix its workloads"
    UNKNOWN = "is Ready but not known to be Healthy: check its Healthy condition"


def why_not_healthy(view: HubView, release: Release) -> str | None:
    """None if it is Healthy for its current spec and inputs. Raises `Fault` for a bad spec."""
    if release.spec.health.disabled:
        return _Gap.DISABLED
    if view.is_ours(release.meta):
        state = release_state_of(view, release)
        if Capability.HEALTH not in view.agent(release.spec.cluster).capabilities:
            return _Gap.AGENT_TOO_OLD
        if state.presence is Presence.OFFLINE:
            return _Gap.OFFLINE
        findings = state.findings if state.report_is_current else None
        healthy = find(findings.conditions, HEALTHY) if findings else None
    elif not (healthy := current_condition(view.status(release), release.meta.generation, HEALTHY)):
        return _Gap.NOT_REPORTED
    if healthy is None or healthy.status == "Unknown":
        offline = healthy is not None and healthy.reason == Reason.CLUSTER_OFFLINE
        return _Gap.OFFLINE if offline else _Gap.UNKNOWN
    return None if healthy.holds else _Gap.DEGRADED


def why_not_all_healthy(view: HubView, parent: ReleaseSet) -> str | None:
    """None if every member of a set is Healthy. Ask only about a set that counts as Ready."""
    if view.is_ours(parent.meta):
        gap = view.sets.health_gap(parent.key)
        return gap and f"has a release that {gap}"
    status = view.status(parent)
    if status.get("healthy", 0) == status.get("clusters"):
        return None
    if status.get("degraded"):
        return f"has a release that {_Gap.DEGRADED}"
    return (
        "has a release that is not known to be Healthy: enable its health and upgrade its hub and "
        "its agent, or remove `healthy`"
    )
