"""One object of a release: reads it and its Pods with the release's account, and judges it."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator

from helmspoke_agent.cluster.kind_watches import Subject, subjects_of
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health import fields, rules
from helmspoke_agent.health.expected import Leeway
from helmspoke_agent.health.expiring_job import ExpiringJob
from helmspoke_agent.health.expressions import Judge
from helmspoke_agent.health.pods import WorkloadPods
from helmspoke_agent.health.verdict import CURRENT, State, Verdict
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import DATA_KINDS, POD, Key, Kind
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef, belongs_to

_WORKLOADS = {
    *(("apps", kind) for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
    *(("batch", "Job"), ("", "ReplicationController"), ("", "Pod")),
}
_PODS_IN_A_PAGE = 100
_MOST_PODS_READ_SINGLY = 20
STALE_SECONDS = 30
"""For how long a verdict stands while each new read fails."""

_GONE = Verdict(State.NOT_FOUND, "it does not exist")
_RESULT_LOST = Verdict(State.CURRENT, "it was deleted before its result was read", running=True)


def has_pods(ref: ObjectRef) -> bool:
    """Whether the object is a workload, or is itself a Pod."""
    return (fields.group_of(ref.api_version), ref.kind) in _WORKLOADS


async def pods_of(target: Target, workload: Json) -> AsyncGenerator[Json, None]:
    """The Pods that a live workload owns. Raises `KubeError` if the account may not list them."""
    key = Key.of(workload)
    selector = fields.as_dict(workload.get("spec", {}).get("selector"))
    labels = selector if workload["apiVersion"] == "v1" else selector.get("matchLabels", {})
    query = ",".join(f"{name}={value}" for name, value in labels.items())
    group = Subject.pods_of(workload["kind"], key)
    pages = target.kube.pages(POD, key.namespace, labels=query, limit=_PODS_IN_A_PAGE)
    async with contextlib.aclosing(pages):
        async for page in pages:
            for pod in page["items"]:
                if group in subjects_of(POD, pod["metadata"]):
                    yield pod


class LiveObject:
    """The verdict on one object, and what must be read to bring it up to date."""

    __slots__ = (
        *("_changed_pods", "_own", "_pods_known", "changes_with_time", "kind", "leeway"),
        *("_failing_since", "_has_body", "error", "job", "not_current_since", "owned", "pods"),
        "ref",
    )

    def __init__(self, ref: ObjectRef, leeway: Leeway, judge: Judge) -> None:
        self.ref = ref
        self.leeway = leeway
        self.kind: Kind | None = None
        """None while the cluster does not serve it."""
        self.owned = True
        """False if the object's annotations give it to another release, or to none."""
        self.not_current_since: float | None = None
        self.changes_with_time = False
        self.error = ""
        """Why the last read failed, if it did. The verdict may then be out of date."""
        self._failing_since: float | None = None
        follows_pods = has_pods(ref) and not judge.check_for(ref.api_version, ref.kind)
        self.pods = WorkloadPods() if follows_pods else None
        self.job = ExpiringJob() if ref[:2] == ("batch/v1", "Job") else None
        self._own: Verdict | None = None
        self._has_body = self._pods_known = False
        self._changed_pods: tuple[str, ...] | None = None
        """None: any Pod may have changed."""

    @property
    def verdict(self) -> Verdict | None:
        """None until the object has been read."""
        if self._own and not self.owned:
            return Verdict(self._own.state)
        return (
            self.pods.added_to(self._own, self.ref.kind) if self._own and self.pods else self._own
        )

    @property
    def was_not_found(self) -> bool:
        return self._own is _GONE

    @property
    def was_found_owned(self) -> bool:
        """Whether the last read has found the object, with the release's annotations."""
        return self._has_body and self.owned and not self.error

    def subjects(self) -> Iterator[Subject]:
        if self.kind:
            yield Subject.of(self.kind, self.ref.key)
            if self.pods and self.kind != POD:
                yield Subject.pods_of(self.ref.kind, self.ref.key)

    def forget_expired_job(self) -> None:
        """A Job that has failed and is gone no longer counts, once it has been read again."""
        if Leeway.MAY_BE_GONE in self.leeway:
            self._own = None

    def pod_changed(self, name: str | None) -> None:
        """Note that a Pod must be read again, or all of them."""
        names = self._changed_pods
        if name is None or names is None or len(names) >= _MOST_PODS_READ_SINGLY:
            self._changed_pods = None
        elif name not in names:
            self._changed_pods = (*names, name)

    async def read(self, target: Target, judge: Judge) -> None:
        """Bring the verdict up to date. If this raises, call `read_failed`."""
        changed_pods, self._changed_pods = self._changed_pods, ()
        try:
            await self._read(target, judge, changed_pods)
        except BaseException:
            self._changed_pods = None
            raise
        self.error, self._failing_since = "", None
        if (verdict := self.verdict) and verdict.is_current:
            self.not_current_since = None
        elif self.not_current_since is None:
            self.not_current_since = asyncio.get_running_loop().time()

    def read_failed(self, error: str) -> None:
        """The verdict outlasts a short outage. After a long one, nothing is known any more."""
        now = asyncio.get_running_loop().time()
        if self._failing_since is None:
            self._failing_since = now
        self.error = error
        if not self._own or self._is_unreadable or now - self._failing_since >= STALE_SECONDS:
            self._without_body(Verdict(State.UNREADABLE, error))
            self.not_current_since = None

    @property
    def _is_unreadable(self) -> bool:
        return self._own is not None and self._own.state is State.UNREADABLE

    async def _read(self, target: Target, judge: Judge, pods: tuple[str, ...] | None) -> None:
        try:
            body = await self._get(target, judge)
        except KubeError as error:
            if error.status != 403:
                raise
            self._without_body(Verdict(State.FORBIDDEN))
            return
        if body is None:
            self._without_body(self._once_gone())
            return
        if self.job:
            self.job.note_read(body)
        verdict = CURRENT if Leeway.PAUSED in self.leeway else await judge(body)
        owned = belongs_to(body, target.release)
        if self.pods and owned:
            await self._read_pods(target, self.pods, body, pods)
        else:
            self._changed_pods = None
        self._own, self.owned, self._has_body = verdict, owned, True
        self.changes_with_time = rules.changes_with_time(body)

    def _once_gone(self) -> Verdict:
        """A Job's result outlives it. If none was seen, a wait for Jobs must not assume success."""
        if Leeway.MAY_BE_GONE not in self.leeway:
            return _GONE
        if self.ref.kind != "Job":
            return CURRENT
        own = self._own
        return own if own and (own == CURRENT or own.state is State.FAILED) else _RESULT_LOST

    def _without_body(self, verdict: Verdict) -> None:
        self._own, self.owned, self._changed_pods = verdict, True, None
        self._has_body = self.changes_with_time = False
        if self.pods:
            self.pods.keep_only(set())

    async def _get(self, target: Target, judge: Judge) -> Json | None:
        """The object. Of a ConfigMap or Secret, only what is needed to judge it."""
        ref, kind = self.ref, self.kind
        if kind is None:
            return None
        if kind not in DATA_KINDS.values() or judge.check_for(ref.api_version, ref.kind):
            return await target.get(ref._replace(api_version=kind.api_version))
        return await target.get(ref, metadata_only=True)

    async def _read_pods(
        self, target: Target, pods: WorkloadPods, body: Json, changed: tuple[str, ...] | None
    ) -> None:
        """If the account may not read Pods, the workload is judged without them."""
        now = asyncio.get_running_loop().time() if self._pods_known else None
        try:
            if self.kind == POD:
                pods.note(body, now)
            elif changed is None:
                present = set()
                async for pod in pods_of(target, body):
                    pods.note(pod, now)
                    present.add(pod["metadata"]["name"])
                pods.keep_only(present)
            else:
                group = Subject.pods_of(self.ref.kind, self.ref.key)
                for name in _to_read(changed, pods):
                    found = await target.kube.get(POD, Key(self.ref.namespace, name))
                    if found and group in subjects_of(POD, found["metadata"]):
                        pods.note(found, now)
                    else:
                        pods.forget(name)
            self._pods_known = True
        except KubeError as error:
            if error.status != 403:
                raise
            pods.keep_only(set())
            self._pods_known, self._changed_pods = False, None


def _to_read(changed: tuple[str, ...], pods: WorkloadPods) -> Iterator[str]:
    """The Pods that have changed, and then each that the verdict would name.

    A Pod that is taken out of its workload, for example to debug it, causes no event for it.
    """
    yield from changed
    read = set(changed)
    while (name := pods.worst) and name not in read:
        read.add(name)
        yield name
