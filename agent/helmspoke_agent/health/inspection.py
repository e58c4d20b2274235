"""One look at a release's live objects, their Pods and their Events, for `helmspoke why --live`.

Everything is read afresh, with the release's account. An object is shown only if it is in the
release's records and says itself that it belongs to the release. No object's spec or data is shown.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health import fields, pods
from helmspoke_agent.health.expected import Leeway, expected_objects, live_revisions
from helmspoke_agent.health.expressions import Judge
from helmspoke_agent.health.live_object import has_pods, pods_of
from helmspoke_agent.health.readiness import begun_hooks
from helmspoke_agent.health.verdict import CURRENT, State, Verdict
from helmspoke_core.api.base import Json
from helmspoke_core.api.inspection import InspectedEvent, InspectedObject, InspectedPod
from helmspoke_core.api.kinds import DATA_KINDS, EVENT, Kind
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef, belongs_to, metadata_map
from helmspoke_helm.storage.record import Record

_MOST_OBJECTS_READ = 500
_MOST_PODS_READ = 2000
_MOST_EVENTS_READ = 5000
_LONGEST_EVENT = 4096
_REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")


@dataclass(slots=True)
class Sightings:
    """All that an inspection has found, in no order. Its text is neither redacted nor shortened."""

    objects: list[InspectedObject] = field(default_factory=list)
    pods: list[InspectedPod] = field(default_factory=list)
    events: list[InspectedEvent] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)


async def inspect(
    target: Target, judge: Judge, history: Sequence[Record], inventory: Sequence[ObjectRef]
) -> Sightings:
    """Look at the objects of a release. Raises `UserError`.

    Once an uninstall has begun, those are whatever remains of the `inventory`.
    """
    inspector = _Inspector(target, judge)
    if revisions := live_revisions(history):
        objects = await expected_objects(revisions)
    else:
        objects = dict.fromkeys(inventory, Leeway.MAY_BE_GONE)
    await inspector.read(objects, await begun_hooks(history[0]) if history else ())
    return inspector.found


class _Inspector:
    """The state of one inspection."""

    def __init__(self, target: Target, judge: Judge) -> None:
        self.found = Sightings()
        self._target = target
        self._judge = judge
        self._owned: dict[str, dict[str, str]] = {}
        """The objects whose Events are wanted: by namespace and UID, each as `Kind/name`."""

    async def read(self, objects: dict[ObjectRef, Leeway], hooks: Sequence[ObjectRef]) -> None:
        own_hooks = [ref for ref in hooks if ref not in objects]
        refs = [*own_hooks, *sorted(objects, key=lambda r: (not has_pods(r), r.kind in DATA_KINDS))]
        if (unread := len(refs) - _MOST_OBJECTS_READ) > 0:
            self.found.notes.add(f"{unread} of the release's {len(refs)} objects were not read")
        try:
            async with asyncio.TaskGroup() as tasks:
                for ref in refs[:_MOST_OBJECTS_READ]:
                    tasks.create_task(self._read_object(ref, objects.get(ref)))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        async for about, event in self._events():
            self.found.events.append(_event(about, event))

    async def _read_object(self, ref: ObjectRef, leeway: Leeway | None) -> None:
        """`leeway` is None for a hook."""
        kind = await self._target.cluster.discovery.kind(ref.api_version, ref.kind)
        try:
            verdict = await self._verdict(ref, leeway)
        except KubeError as error:
            if error.status != 403:
                raise
            verdict = Verdict(State.FORBIDDEN, "the release's account may not read it")
        if verdict:
            found = InspectedObject(
                kind=ref.kind,
                namespace="" if kind and not kind.namespaced else ref.namespace,
                name=ref.name,
                hook=leeway is None,
                health=(State.FAILED if verdict.broken else verdict.state).value,
                message=verdict.explanation,
            )
            self.found.objects.append(found)

    async def _verdict(self, ref: ObjectRef, leeway: Leeway | None) -> Verdict | None:
        """Judge an object, and note its Pods. None if it is not to be shown."""
        judged_by_expression = self._judge.check_for(ref.api_version, ref.kind)
        is_data = ref.api_version == "v1" and ref.kind in DATA_KINDS
        body = await self._target.get(ref, metadata_only=is_data and not judged_by_expression)
        if body is None:
            may_be_gone = leeway is None or Leeway.MAY_BE_GONE in leeway
            return None if may_be_gone else Verdict(State.NOT_FOUND, "it does not exist")
        if not self._is_ours(body, hook=leeway is None):
            self.found.notes.add("Objects that don't belong to this release are left out")
            return None
        self._want_events(ref.kind, body["metadata"])
        verdict = CURRENT if leeway and Leeway.PAUSED in leeway else await self._judge(body)
        if not has_pods(ref):
            return verdict
        workload = await self._read_pods(ref, body)
        if leeway is None and (verdict.running or _is_running_pod(body)):
            verdict = verdict._replace(state=State.IN_PROGRESS, cause="still running")
        return verdict if judged_by_expression else workload.added_to(verdict, ref.kind)

    def _is_ours(self, body: Json, *, hook: bool) -> bool:
        """Helm doesn't mark a hook as its release's. It must be a hook in the same namespace."""
        release = self._target.release
        if belongs_to(body, release):
            return True
        is_hook = "helm.sh/hook" in metadata_map(body, "annotations")
        return hook and is_hook and body["metadata"].get("namespace") == release.namespace

    async def _read_pods(self, ref: ObjectRef, body: Json) -> pods.WorkloadPods:
        workload = pods.WorkloadPods()

        def note(pod: Json) -> None:
            workload.note(pod, None)
            self._want_events("Pod", pod["metadata"])
            self.found.pods.append(_pod(f"{ref.kind}/{ref.name}", pod))

        if ref.kind == "Pod":
            note(body)
            return workload
        with self._if_allowed("Pods"):
            async with contextlib.aclosing(pods_of(self._target, body)) as listed:
                async for pod in listed:
                    if len(self.found.pods) >= _MOST_PODS_READ:
                        self.found.notes.add(f"Only {_MOST_PODS_READ} Pods were read")
                        break
                    note(pod)
        if ref.kind == "Deployment":
            await self._want_events_of_replica_sets(body)
        return workload

    async def _want_events_of_replica_sets(self, deployment: Json) -> None:
        """If a quota or a policy refuses a Deployment's Pods, only their Events say so."""
        metadata, labels = deployment["metadata"], deployment["spec"]["selector"].get("matchLabels")
        query = ",".join(f"{name}={value}" for name, value in (labels or {}).items())
        pages = self._target.kube.pages(
            _REPLICA_SET, metadata["namespace"], labels=query, metadata_only=True
        )
        with self._if_allowed("ReplicaSets"):
            async with contextlib.aclosing(pages):
                for each in (await anext(pages))["items"]:
                    owners = each["metadata"].get("ownerReferences") or ()
                    if any(owner["uid"] == metadata["uid"] for owner in owners):
                        self._want_events(_REPLICA_SET.name, each["metadata"])

    def _want_events(self, kind: str, metadata: Json) -> None:
        namespace = metadata.get("namespace") or "default"  # That has the cluster's own Events.
        self._owned.setdefault(namespace, {})[metadata["uid"]] = f"{kind}/{metadata['name']}"

    async def _events(self) -> AsyncIterator[tuple[str, Json]]:
        """One list for each namespace. A list for each object would scan as much every time."""
        read = 0
        for namespace in sorted(
            self._owned, key=lambda each: each != self._target.release.namespace
        ):
            with self._if_allowed("Events"):
                async with contextlib.aclosing(self._target.kube.pages(EVENT, namespace)) as pages:
                    async for page in pages:
                        if read >= _MOST_EVENTS_READ:
                            self.found.notes.add(f"Only {read} Events were searched")
                            return
                        read += len(page["items"])
                        for event in page["items"]:
                            uid = event.get("involvedObject", {}).get("uid")
                            if about := self._owned[namespace].get(uid):
                                yield about, event

    @contextlib.contextmanager
    def _if_allowed(self, what: str) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            if error.status != 403:
                raise
            self.found.notes.add(
                f"{what} are left out where the release's account may not list them"
            )


def _is_running_pod(body: Json) -> bool:
    return body["kind"] == "Pod" and fields.holds(body.get("status") or {}, "Ready")


def _pod(owner: str, pod: Json) -> InspectedPod:
    metadata, status = pod["metadata"], pod.get("status") or {}
    deleting = "deletionTimestamp" in metadata
    return InspectedPod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        owner=owner,
        phase=status.get("phase", "Pending"),
        containers=len(pod["spec"]["containers"]),
        ready=sum(bool(each.get("ready")) for each in status.get("containerStatuses") or ()),
        restarts=_count(sum(each.get("restartCount", 0) for each in pods.containers(status))),
        created=metadata["creationTimestamp"],
        message=fields.deletion(metadata) if deleting else pods.problem(status) or "",
    )


def _event(about: str, event: Json) -> InspectedEvent:
    """Both versions of the Events API are in use, and they keep times and counts differently."""
    series = event.get("series") or {}
    seen = series.get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    message = event.get("message", "")
    return InspectedEvent(
        about=about,
        type="Warning" if event.get("type") == "Warning" else "Normal",
        reason=event.get("reason", ""),
        message=message if len(message) <= _LONGEST_EVENT else "(too long to show)",
        count=_count(series.get("count") or event.get("count") or 1),
        last_seen=seen if seen and seen >= "1970" else event["metadata"]["creationTimestamp"],
    )


def _count(number: int) -> int:
    return min(max(number, 0), 2**31 - 1)
