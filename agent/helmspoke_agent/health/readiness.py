"""Says which objects Helm is waiting for, and why. Helm alone decides when they are ready.

Any controller can write any status, so this code assumes nothing about the shape of a status.
"""

import asyncio
import contextlib
import logging
from typing import Any

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.ownership.inventory import objects_of
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import POD
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef, read_objects
from helmspoke_helm.storage.record import Record, parse_time

log = logging.getLogger(__name__)

_ALWAYS_READY = (
    *("ConfigMap", "Secret", "ServiceAccount", "Ingress", "NetworkPolicy"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
)
_MAX_NAMED = 5
_MAX_PODS_READ = 50
_TIMEOUT_SECONDS = 20


async def unfinished_hooks(target: Target, record: Record) -> list[str]:
    """A description of each hook Job or Pod that has begun and has not succeeded.

    Helm's record says when a hook began. Only the live object says whether it has ended.
    """
    begun = "\n---\n".join(h.get("manifest", "") for h in record.hooks if _has_begun(h, record))
    refs = await read_objects(begun, record.key.namespace)
    waited_for = [ref for ref in refs if ref.kind in ("Job", "Pod")]
    lines = await asyncio.gather(*(_explain(target, ref, hook=True) for ref in waited_for))
    return [f"hook {line}" for line in lines if line]


def _has_begun(hook: Json, record: Record) -> bool:
    """Whether the hook began in this revision. A rollback copies an older revision's hook runs."""
    run = hook.get("last_run", {})
    started, made = parse_time(run.get("started_at")), record.time("last_deployed")
    return run.get("phase") in ("Running", "Failed") and not (started and made and started < made)


async def describe_unready(target: Target, *, only_if_failed: bool = False) -> str:
    """The objects of the newest Helm revision that are not ready, and why, as one line of text.

    For example: `Deployment web (0 of 2 replicas are ready; pod web-x: ImagePullBackOff)`. This is
    only an explanation, so it never raises. It returns an empty string if it can't find out.
    """
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            latest = await target.newest_record()
            if latest and (latest.status == "failed" or not only_if_failed):
                return await _describe_objects(target, latest)
    except (UserError, TimeoutError):
        pass
    except Exception as error:
        log.warning("cannot say which objects are not ready: %s", type(error).__name__)
    return ""


async def _describe_objects(target: Target, record: Record) -> str:
    lines = await unfinished_hooks(target, record)
    if not lines:
        skipped_kinds = () if record.status == "uninstalling" else _ALWAYS_READY
        refs = [ref for ref in await objects_of(record) if ref.kind not in skipped_kinds]
        lines = list(filter(None, await asyncio.gather(*(_explain(target, r) for r in refs))))
    more = f", and {len(lines) - _MAX_NAMED} more" if len(lines) > _MAX_NAMED else ""
    return ", ".join(lines[:_MAX_NAMED]) + more


async def _explain(target: Target, ref: ObjectRef, *, hook: bool = False) -> str | None:
    body = await target.get(ref)
    if body is None or not (why := why_not_ready(body, must_finish=hook)):
        return None
    if labels := _as_dict(_as_dict(_as_dict(body.get("spec")).get("selector")).get("matchLabels")):
        query = ",".join(f"{name}={value}" for name, value in labels.items())
        pages = target.kube.pages(POD, ref.namespace, labels=query, limit=_MAX_PODS_READ)
        with contextlib.suppress(KubeError):  # The release's account may have no right to Pods.
            async with contextlib.aclosing(pages):
                pods = (await anext(pages))["items"]
            for pod in pods:
                if problem := _pod_problem(pod.get("status", {}), must_finish=False):
                    return f"{ref} ({why}; pod {pod['metadata']['name']}: {problem})"
    return f"{ref} ({why})"


def why_not_ready(body: Json, *, must_finish: bool = False) -> str | None:
    """Why an object is not ready, or None. With `must_finish`, a running Pod is not ready."""
    spec, status = _as_dict(body.get("spec")), _as_dict(body.get("status"))
    if "deletionTimestamp" in body["metadata"]:
        finalizers = ", ".join(body["metadata"].get("finalizers") or ())
        return f"being deleted, held by {finalizers}" if finalizers else "being deleted"
    if status.get("observedGeneration") not in (None, body["metadata"].get("generation")):
        return "its controller has not seen this change"
    built_in = body.get("apiVersion", "v1") in ("v1", "apps/v1", "batch/v1")
    match body["kind"] if built_in else None:
        case "Deployment" | "StatefulSet" | "ReplicaSet":
            wanted = spec.get("replicas", 1)
            old = status.get("replicas", 0) - status.get("updatedReplicas", wanted)
            return _replica_problem(wanted, status.get("readyReplicas", 0), old)
        case "DaemonSet":
            wanted = status.get("desiredNumberScheduled", 0)
            old = wanted - status.get("updatedNumberScheduled", 0)
            return _replica_problem(wanted, status.get("numberReady", 0), old)
        case "Service" if spec.get("type") == "LoadBalancer":
            return None if status.get("loadBalancer", {}).get("ingress") else "no address yet"
        case "Job":
            return _job_problem(status)
        case "Pod":
            return _pod_problem(status, must_finish=must_finish)
        case "PersistentVolumeClaim":
            return None if status.get("phase") == "Bound" else "not bound to a volume"
    ready = _condition(status, "Ready")
    return _cause(ready) if ready and ready.get("status") != "True" else None


def _replica_problem(wanted: int, ready: int, old: int) -> str | None:
    if ready < wanted:
        return f"{ready} of {wanted} replicas are ready"
    return "its rollout is not finished" if old > 0 else None


def _job_problem(status: Json) -> str | None:
    if _condition(status, "Complete").get("status") == "True":
        return None
    failed = _condition(status, "Failed")
    return _cause(failed) if failed.get("status") == "True" else "not complete"


def _pod_problem(status: Json, *, must_finish: bool) -> str | None:
    phase = status.get("phase", "Pending")
    if phase == "Succeeded":
        return None
    if _condition(status, "Ready").get("status") == "True":
        return "still running" if must_finish else None
    for container in (
        *status.get("initContainerStatuses", ()),
        *status.get("containerStatuses", ()),
    ):
        state = container.get("state", {})
        ended = state.get("terminated", {})
        # Show only the reason. The message is the container's own output, and may have a secret.
        if reason := state.get("waiting", {}).get("reason") or (
            ended.get("exitCode") and ended.get("reason")
        ):
            return f"container {container['name']} is {reason}"
    scheduled = _condition(status, "PodScheduled")
    return _cause(scheduled) if scheduled.get("status") == "False" else f"{phase}, not ready"


def _condition(status: Json, type_: str) -> Json:
    conditions = status.get("conditions")
    listed = map(_as_dict, conditions if isinstance(conditions, list) else ())
    return next((condition for condition in listed if condition.get("type") == type_), {})


def _as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _cause(condition: Json) -> str:
    parts = filter(None, (condition.get("reason"), condition.get("message")))
    return ": ".join(map(str, parts)) or "not ready"
