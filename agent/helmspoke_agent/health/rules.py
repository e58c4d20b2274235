"""The built-in rules of health. They are those of Helm's wait, which uses the library kstatus.

`tests/health/test_against_helm.py` compares the two on a real cluster.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from helmspoke_agent.health import fields, pods
from helmspoke_agent.health.verdict import CURRENT, State, Verdict, failed, in_progress
from helmspoke_core.api.base import Json

NOT_SEEN = in_progress("its controller has not seen this change")

_ROLLING_OUT = in_progress("its rollout is not finished")
_NO_DEADLINE = 2**31 - 1
_TIME_TO_SCHEDULE = timedelta(seconds=15)


def judge(body: Json) -> Verdict:
    """The verdict on a live object, without regard to a workload's Pods."""
    kind = (fields.group_of(body["apiVersion"]), body["kind"])
    metadata, status = body["metadata"], fields.as_dict(body.get("status"))
    if kind == ("batch", "Job") and (result := _job_result(status)):
        return result  # It stands even while the Job is deleted after its time to live.
    if "deletionTimestamp" in metadata:
        return Verdict(State.TERMINATING, fields.deletion(metadata))
    if verdict := _of_any_kind(body):
        return verdict
    if kind == ("", "Pod"):
        return _pod(metadata, status)
    return _RULES.get(kind, _ready_condition)(fields.as_dict(body.get("spec")), status)


def changes_with_time(body: Json) -> bool:
    """Whether the verdict can change though the object does not."""
    is_pod = (body["apiVersion"], body["kind"]) == ("v1", "Pod")
    return is_pod and _is_unschedulable(body.get("status", {})) and _is_new(body["metadata"])


def _of_any_kind(body: Json) -> Verdict | None:
    if not isinstance(status := body.get("status"), dict):
        return None if status is None else _malformed("status is not an object")
    if "generation" in body["metadata"] and "observedGeneration" in status:
        if not fields.is_integer(status["observedGeneration"]):
            return _malformed("status.observedGeneration is not an integer")
        if status["observedGeneration"] != body["metadata"]["generation"]:
            return NOT_SEEN
    if not _are_conditions(status.get("conditions")):
        return _malformed("status.conditions is not a list of conditions")
    for condition in fields.conditions(status):
        match condition:
            case {"type": "Reconciling", "status": "True"}:
                return in_progress(fields.cause(condition))
            case {"type": "Stalled", "status": "True"}:
                return failed(fields.cause(condition))
    return None


def _are_conditions(value: object) -> bool:
    def is_condition(item: object) -> bool:
        parts = map(fields.as_dict(item).get, ("type", "status", "reason", "message"))
        return isinstance(item, dict | None) and all(isinstance(p, str | None) for p in parts)

    return value is None or (isinstance(value, list) and all(map(is_condition, value)))


def _malformed(cause: str) -> Verdict:
    return Verdict(State.UNKNOWN, f"{cause}: judge this kind with healthCheckExprs")


def _ready_condition(spec: Json, status: Json) -> Verdict:
    for condition in fields.conditions(status):
        match condition:
            case {"type": "Ready", "status": "True"}:
                return CURRENT
            case {"type": "Ready", "status": "False" | "Unknown"}:
                return in_progress(fields.cause(condition))
    return CURRENT


def _replicas(wanted: int, ready: int, *others: int) -> Verdict | None:
    """None if `ready` and each of the other counts have reached `wanted`."""
    if ready < wanted:
        return in_progress(f"{ready} of {wanted} replicas are ready")
    return _ROLLING_OUT if any(count < wanted for count in others) else None


def _replicated(spec: Json, status: Json, *counts: str) -> Verdict | None:
    wanted, present = spec.get("replicas", 1), status.get("replicas", 0)
    short = _replicas(wanted, *(status.get(name, 0) for name in ("readyReplicas", *counts)))
    return short or (_ROLLING_OUT if present > wanted else None)


def _deployment(spec: Json, status: Json) -> Verdict:
    progress = fields.condition(status, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        return failed("its progress deadline has passed")
    if short := _replicated(spec, status, "replicas", "updatedReplicas", "availableReplicas"):
        if fields.holds(status, "ReplicaFailure"):
            why = fields.cause(fields.condition(status, "ReplicaFailure"))
            return in_progress(f"{short.cause}; {why}")
        return short
    rolled_out = spec.get("progressDeadlineSeconds", _NO_DEADLINE) == _NO_DEADLINE or (
        (progress.get("status"), progress.get("reason")) == ("True", "NewReplicaSetAvailable")
    )
    return CURRENT if rolled_out and fields.holds(status, "Available") else _ROLLING_OUT


def _stateful_set(spec: Json, status: Json) -> Verdict:
    strategy, wanted = spec.get("updateStrategy", {}), spec.get("replicas", 1)
    if strategy.get("type") == "OnDelete":
        return CURRENT
    if short := _replicated(spec, status, "replicas"):
        return short
    if (partition := strategy.get("rollingUpdate", {}).get("partition")) is not None:
        return _ROLLING_OUT if status.get("updatedReplicas", 0) < wanted - partition else CURRENT
    same = status.get("currentRevision") == status.get("updateRevision")
    return CURRENT if same and status.get("currentReplicas", 0) >= wanted else _ROLLING_OUT


def _replica_set(spec: Json, status: Json) -> Verdict:
    if fields.holds(status, "ReplicaFailure"):
        return in_progress(fields.cause(fields.condition(status, "ReplicaFailure")))
    return _replicated(spec, status, "fullyLabeledReplicas", "availableReplicas") or CURRENT


def _daemon_set(spec: Json, status: Json) -> Verdict:
    if "observedGeneration" not in status:
        return NOT_SEEN
    names = (
        *("desiredNumberScheduled", "numberReady", "numberAvailable"),
        *("currentNumberScheduled", "updatedNumberScheduled"),
    )
    return _replicas(*(status.get(name, 0) for name in names)) or CURRENT


def _job_result(status: Json) -> Verdict | None:
    for condition in fields.conditions(status):
        match condition:
            case {"type": "Complete", "status": "True"}:
                return CURRENT
            case {"type": "Failed", "status": "True"}:
                return failed(fields.cause(condition))
    return None


def _unfinished_job(spec: Json, status: Json) -> Verdict:
    if not status.get("startTime"):
        return in_progress("not started")
    return Verdict(State.CURRENT, "not complete", running=True)


def _pod(metadata: Json, status: Json) -> Verdict:
    """Helm's wait takes a Pod that has ended as current, however it has ended."""
    phase, why = status.get("phase"), pods.problem(status) or ""
    if phase in ("Succeeded", "Failed") or (phase == "Running" and fields.holds(status, "Ready")):
        return Verdict(State.CURRENT, why, broken=phase == "Failed")
    if pods.has_failed(status) or (_is_unschedulable(status) and not _is_new(metadata)):
        return failed(why)
    if phase not in ("Running", "Pending", None):
        return Verdict(State.UNKNOWN, f"its phase is {phase}")
    return in_progress(why or "not ready")


def _is_unschedulable(status: Json) -> bool:
    scheduled = fields.condition(status, "PodScheduled")
    facts = (status.get("phase"), scheduled.get("status"), scheduled.get("reason"))
    return facts == ("Pending", "False", "Unschedulable")


def _is_new(metadata: Json) -> bool:
    created = datetime.fromisoformat(metadata["creationTimestamp"])
    return datetime.now(UTC) - created < _TIME_TO_SCHEDULE


def _claim(spec: Json, status: Json) -> Verdict:
    return CURRENT if status.get("phase") == "Bound" else in_progress("not bound to a volume")


def _service(spec: Json, status: Json) -> Verdict:
    """A load balancer's own address is not waited for."""
    waits = spec.get("type") == "LoadBalancer" and not spec.get("clusterIP")
    return in_progress("no address yet") if waits else CURRENT


def _crd(spec: Json, status: Json) -> Verdict:
    for condition in fields.conditions(status):
        match condition:
            case {"type": "Established", "status": "False"} if _is_installing(condition):
                continue
            case {"type": "NamesAccepted" | "Established", "status": "False"}:
                return failed(fields.cause(condition))
            case {"type": "Established", "status": "True"}:
                return CURRENT
    return in_progress("not established")


def _is_installing(established: Json) -> bool:
    return established.get("reason") == "Installing"


_RULES: dict[tuple[str, str], Callable[[Json, Json], Verdict]] = {
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Service"): _service,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _crd,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "Deployment"): _deployment,
    ("apps", "ReplicaSet"): _replica_set,
    ("apps", "StatefulSet"): _stateful_set,
    ("batch", "Job"): _unfinished_job,
    ("policy", "PodDisruptionBudget"): lambda spec, status: CURRENT,
}
