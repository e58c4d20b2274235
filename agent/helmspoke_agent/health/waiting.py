"""When an action's wait is over, and what it then says. Both are as in Helm's own wait."""

from collections.abc import Iterable, Mapping

from helmspoke_agent.health.live_object import LiveObject
from helmspoke_agent.health.verdict import State, Verdict
from helmspoke_helm.manifests import ObjectRef

_MOST_LINES = 10


def awaited(objects: Iterable[LiveObject], *, jobs: bool) -> dict[ObjectRef, Verdict]:
    """The objects that are not current. With `jobs`, a Job is current only once it is complete."""
    found = {}
    for each in objects:
        verdict = each.verdict
        if verdict is None or each.error:
            verdict = Verdict(State.UNKNOWN, each.error or "it has not been read yet")
        if jobs and verdict.running:
            verdict = verdict._replace(state=State.IN_PROGRESS)
        if verdict.state is State.FORBIDDEN:
            verdict = verdict._replace(cause="the release's account may not read it")
        if verdict.state is not State.CURRENT:
            is_cluster_wide = each.kind and not each.kind.namespaced
            found[each.ref._replace(namespace="") if is_cluster_wide else each.ref] = verdict
    return found


def is_over(not_current: Mapping[ObjectRef, Verdict]) -> bool:
    """An object that has failed ends the wait only once the others are current or have failed."""
    return all(verdict.state is State.FAILED for verdict in not_current.values())


def failure(not_current: Mapping[ObjectRef, Verdict]) -> str:
    """The error of a wait, in the form that Helm gives it, so that both can be searched for."""
    lines = [
        f"resource {ref.kind}/{ref.namespace}/{ref.name} not ready. "
        f"status: {verdict.state}, message: {verdict.cause}"
        for ref, verdict in not_current.items()
    ]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"{len(lines) - _MOST_LINES} more are not ready"]
    return "\n".join(lines if is_over(not_current) else [*lines, "context deadline exceeded"])
