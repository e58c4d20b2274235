"""The node simulator: `python -m helmspoke_sandbox.nodes KUBECONFIG...`.

No container runs in a sandbox. This program replaces the kubelet and the storage provisioner. It
writes the status that they would write, so the real controllers and Helm's waits behave as they do
on a real cluster.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from urllib3.exceptions import HTTPError

from helmspoke_sandbox.rest import ApiError, Cluster, Object

OUTCOME = "sandbox.helmspoke.io/outcome"
"""An annotation that makes a Pod or a claim `fail` or `hang`. Without it, they succeed."""

log = logging.getLogger("nodes")


def pod_status(pod: Object, now: str) -> Object | None:
    """The status that a Pod should get, or None if it needs no change."""
    if pod["status"].get("phase") in ("Succeeded", "Failed"):
        return None
    outcome = pod["metadata"].get("annotations", {}).get(OUTCOME)
    phase, ready, state = _simulated_state(outcome, pod["spec"]["restartPolicy"] != "Always", now)
    message = f"Simulated: {outcome or 'success'}"
    if pod["status"].get("message") == message:
        return None
    readiness = {"status": str(ready)}
    if not ready:
        readiness["reason"] = "PodCompleted" if phase == "Succeeded" else "ContainersNotReady"
    return {
        "phase": phase,
        "message": message,
        "startTime": pod["status"].get("startTime", now),
        "conditions": [
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": now},
            {"type": "Initialized", "status": "True", "lastTransitionTime": now},
            {"type": "ContainersReady", **readiness, "lastTransitionTime": now},
            {"type": "Ready", **readiness, "lastTransitionTime": now},
        ],
        "containerStatuses": [
            {"name": c["name"], "image": c["image"], "ready": ready, "state": state}
            for c in pod["spec"]["containers"]
        ],
    }


def _simulated_state(outcome: str | None, runs_once: bool, now: str) -> tuple[str, bool, Object]:
    """A Pod's phase, whether it is ready, and the state of its containers."""
    times = {"startedAt": now, "finishedAt": now}
    match outcome, runs_once:
        case "hang", _:
            return "Running", False, {"running": {"startedAt": now}}
        case "fail", True:
            return "Failed", False, {"terminated": {"exitCode": 1, "reason": "Error", **times}}
        case "fail", False:
            crash = {"reason": "CrashLoopBackOff", "message": f"{OUTCOME} is fail"}
            return "Running", False, {"waiting": crash}
        case _, True:
            done = {"exitCode": 0, "reason": "Completed", **times}
            return "Succeeded", False, {"terminated": done}
        case _:
            return "Running", True, {"running": {"startedAt": now}}


def _run_pod(cluster: Cluster, pod: Object) -> None:
    meta = pod["metadata"]
    if meta.get("deletionGracePeriodSeconds"):
        same_pod = {"uid": meta["uid"]}
        cluster.delete("Pod", meta["name"], gracePeriodSeconds=0, preconditions=same_pod)
    elif "deletionTimestamp" in meta:
        if pod["status"].get("phase") not in ("Succeeded", "Failed"):
            # A kubelet does this after it has killed the Pod's containers.
            _set_status(cluster, "Pod", pod, {"phase": "Failed"})
    elif status := pod_status(pod, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")):
        _set_status(cluster, "Pod", pod, status)


def _bind_claim(cluster: Cluster, claim: Object) -> None:
    stays_pending = claim["metadata"].get("annotations", {}).get(OUTCOME) in ("fail", "hang")
    if claim["status"].get("phase") != "Bound" and not stays_pending:
        bound = {
            "phase": "Bound",
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
        }
        _set_status(cluster, "PersistentVolumeClaim", claim, bound)


def _set_status(cluster: Cluster, kind: str, seen: Object, status: Object) -> None:
    unchanged = {"resourceVersion": seen["metadata"]["resourceVersion"]}
    changes = {"metadata": unchanged, "status": status}
    cluster.patch(kind, seen["metadata"]["name"], changes, "status")


def _follow(cluster: Cluster, kind: str, act: Callable[[Cluster, Object], None]) -> None:
    while True:
        try:
            for event, seen in cluster.within("").watch(kind):
                try:
                    if event != "DELETED":
                        act(cluster.within(seen["metadata"]["namespace"]), seen)
                except ApiError as error:
                    # After a 404 or a 409, a newer event follows.
                    if error.status not in (404, 409):
                        raise
        except (ApiError, HTTPError) as error:
            log.warning("%s: %s: %s", cluster.name, kind, error)
            time.sleep(0.5)


def main(*kubeconfigs: str) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    for cluster in (Cluster(Path(path)) for path in kubeconfigs):
        for kind, act in (("Pod", _run_pod), ("PersistentVolumeClaim", _bind_claim)):
            threading.Thread(target=_follow, args=(cluster, kind, act)).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
