"""What the engine makes of Pods: why one is not ready, and which containers keep restarting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from helmspoke_agent.health import fields
from helmspoke_agent.health.verdict import State, Verdict
from helmspoke_core.api.base import Json

RESTART_WINDOW_SECONDS = 3600
"""A container keeps restarting if it restarts twice within this time."""
QUIET_SECONDS = 600
"""It no longer does once it has run for this long. The kubelet ends its backoff after the same."""

_CRASH_LOOP = "CrashLoopBackOff"
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


def containers(status: Json) -> Iterator[Json]:
    yield from status.get("initContainerStatuses") or ()
    yield from status.get("containerStatuses") or ()


def _waits_for(container: Json) -> str | None:
    reason: str | None = container.get("state", {}).get("waiting", {}).get("reason")
    return reason


def _is_broken(container: Json) -> bool:
    return _waits_for(container) in (_CRASH_LOOP, *_NO_IMAGE)


def is_broken(status: Json) -> bool:
    """Whether any container is in a crash loop, or its image can't be pulled."""
    return any(map(_is_broken, containers(status)))


def has_failed(status: Json) -> bool:
    """Whether Helm's wait calls a scheduled Pod failed. It overlooks init containers."""
    crashes = any(_waits_for(c) == _CRASH_LOOP for c in status.get("containerStatuses") or ())
    return crashes and status.get("phase") == "Running" and not fields.holds(status, "Ready")


def problem(status: Json, *, must_finish: bool = False) -> str | None:
    """Why a Pod is not ready, or None. With `must_finish`, a running Pod is not ready."""
    phase = status.get("phase", "Pending")
    if phase == "Succeeded":
        return None
    if fields.holds(status, "Ready") and not is_broken(status):
        return "still running" if must_finish else None
    for container in sorted(containers(status), key=lambda each: not _is_broken(each)):
        ended = container.get("state", {}).get("terminated", {})
        # Show only the reason. The message is the container's own output, and may have a secret.
        if reason := _waits_for(container) or (ended.get("exitCode") and ended.get("reason")):
            return f"container {container['name']} is {reason}"
    scheduled = fields.condition(status, "PodScheduled")
    return fields.cause(scheduled) if scheduled.get("status") == "False" else f"{phase}, not ready"


class _Trouble(NamedTuple):
    problem: str
    broken: bool
    failed: bool


class _Restarts(NamedTuple):
    total: int
    last_seen: float | None = None
    """When the last restart was seen. None: it came before the counting began."""


@dataclass(slots=True)
class WorkloadPods:
    """The Pods of one workload. A Pod that is ready and has never restarted takes no memory."""

    restarting: str = ""
    """The last container that kept restarting since the counting began."""
    restarting_until: float = -math.inf
    _troubles: dict[str, _Trouble] = field(default_factory=dict)
    _restarts: dict[str, dict[str, _Restarts]] = field(default_factory=dict)

    def note(self, pod: Json, now: float | None) -> None:
        """Take a Pod's state. With `now`, the restarts that are new are counted."""
        name, status = pod["metadata"]["name"], pod.get("status") or {}
        # The workload's controller replaces a Pod that was deleted or evicted.
        if "deletionTimestamp" in pod["metadata"] or status.get("phase") in ("Failed", "Succeeded"):
            self.forget(name)
            return
        if why := problem(status):
            self._troubles[name] = _Trouble(why, is_broken(status), has_failed(status))
        else:
            self._troubles.pop(name, None)
        before = self._restarts.pop(name, {})
        for container in containers(status):
            if total := container.get("restartCount", 0):
                last = before.get(container["name"], _Restarts(0))
                if now is not None and _is_repeated(last, total, now):
                    self.restarting = f"container {container['name']} of pod {name}"
                    self.restarting_until = now + QUIET_SECONDS
                seen = last if total == last.total else _Restarts(total, now)
                self._restarts.setdefault(name, {})[container["name"]] = seen

    def forget(self, name: str) -> None:
        self._troubles.pop(name, None)
        self._restarts.pop(name, None)

    def keep_only(self, names: set[str]) -> None:
        for name in (self._troubles.keys() | self._restarts.keys()) - names:
            self.forget(name)

    def count_restarts_from_now(self) -> None:
        self.restarting, self.restarting_until = "", -math.inf
        for restarts in self._restarts.values():
            restarts.update({name: _Restarts(seen.total) for name, seen in restarts.items()})

    @property
    def worst(self) -> str | None:
        """The Pod that a verdict names, if any is not ready."""
        troubles = self._troubles
        return min(troubles, key=lambda name: (not troubles[name].broken, name), default=None)

    def added_to(self, verdict: Verdict, kind: str) -> Verdict:
        """The verdict on the workload, once its Pods are taken into account."""
        if (name := self.worst) is None:
            return verdict
        worst, state = self._troubles[name], verdict.state
        if verdict.is_current and not (worst.broken or verdict.running):
            return verdict
        fails_with_pods = kind in ("StatefulSet", "ReplicaSet") and state is State.IN_PROGRESS
        if fails_with_pods and any(trouble.failed for trouble in self._troubles.values()):
            state = State.FAILED
        return verdict._replace(
            state=state,
            pod="" if kind == "Pod" else f"pod {name}: {worst.problem}",
            broken=verdict.broken or worst.broken,
        )


def _is_repeated(last: _Restarts, total: int, now: float) -> bool:
    if total <= last.total:
        return False
    recent = last.last_seen is not None and now - last.last_seen <= RESTART_WINDOW_SECONDS
    return recent or total - last.total > 1
