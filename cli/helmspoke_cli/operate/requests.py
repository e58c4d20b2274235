"""A reconcile request: its patch, whether an object can take it, and what to say. No I/O."""

from datetime import UTC, datetime

from helmspoke_cli.operate.views import formatting, gates
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET
from helmspoke_core.api.names import FORCE_AT, REQUESTED_AT, RESET_AT
from helmspoke_core.fleet.gates import hold_of, is_held, resume_ends_hold
from helmspoke_core.fleet.objects import HubObject, command_argument


def changes_for(*, force: bool, reset: bool) -> Json:
    """The patch. It always sets `requestedAt`, which status echoes once all of it is handled."""
    asked = {REQUESTED_AT: True, FORCE_AT: force, RESET_AT: reset}
    token = datetime.now(UTC).isoformat(timespec="microseconds")
    return {"metadata": {"annotations": {name: token for name in asked if asked[name]}}}


def refusal(item: HubObject, cluster: HubObject | None = None) -> str | None:
    """Why a request would do nothing now, and take effect unexpectedly at a later resume."""
    if item.suspended:
        return f"{item.ref} is {formatting.suspended_word(item)}: {_resume_first(item)}"
    if cluster and cluster.suspended:
        return f"{item.ref} is on {cluster.ref}, which is suspended: {_resume_first(cluster)}"
    if item.kind != HELM_RELEASE_SET:
        return None
    if item.release_spec.get("suspend"):
        return f"the template of {item.ref} suspends every release: remove suspend first"
    if 0 < item.status.get("suspended", 0) == item.status.get("clusters"):
        return f"every cluster of {item.ref} is suspended, or its release is: resume them first"
    return None


def _resume_first(item: HubObject) -> str:
    also = ". That also ends its rollback's hold" if resume_ends_hold(item) else ""
    return f"run `helmspoke resume {command_argument(item.ref)}` first{also}"


def remarks(item: HubObject) -> list[str]:
    """What a request does not do to this object, or does besides a reconciliation."""
    said, hold = [], hold_of(item)
    if hold and is_held(item) and hold.automatic:
        failed = f"revision {hold.left}" if hold.left else "the revision"
        said.append(f"This ends the rollback's hold, and tries {failed} again, which had failed.")
    elif hold and is_held(item):
        said.append(f"{gates.held(hold)}, and that hold stays. {gates.how_to_end(item, hold)}")
    if item.kind == HELM_RELEASE_SET and (suspended := item.status.get("suspended")):
        clusters = formatting.count(suspended, "suspended cluster")
        said.append(f"The request waits on {clusters} until they are resumed.")
    return said


def why_not_forced(asked: HubObject, now: HubObject) -> str | None:
    """The error, if a release has handled a request with `forceAt`, and Helm has not run.

    A user who may not read the TargetCluster learns only in this way that it is suspended.
    """
    token = asked.meta.annotations.get(FORCE_AT)
    is_current = now.kind == HELM_RELEASE and token == now.meta.annotations.get(FORCE_AT)
    if not is_current or token == now.status.get("lastHandledForceAt"):
        return None
    stopped = now.ref if now.suspended else now.cluster_ref
    return (
        f"Helm did not run for {now.ref}, because {stopped} is suspended. It will run after "
        f"`helmspoke resume {command_argument(stopped)}`"
    )
