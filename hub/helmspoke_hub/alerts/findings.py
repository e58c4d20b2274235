"""Each troubled object, with its own problems and the root cause of its wait.

All Alerts share this index. An object that is well has no entry, and nothing is kept about it.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from helmspoke_core.api import status as api
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Ref
from helmspoke_core.faults import Reason
from helmspoke_core.fleet import diagnosis
from helmspoke_core.fleet.causes import Cause
from helmspoke_core.fleet.health import degraded_children
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import Category, ClientReason, reason_info
from helmspoke_hub.alerts.model import Problem, Topic, problem_in
from helmspoke_hub.alerts.objects import MALFORMED, hub_object, is_suspended, typical_children
from helmspoke_hub.alerts.problems import problems_of
from helmspoke_hub.state.tracker import Derived, Input, Subscriber, Tracker
from helmspoke_hub.state.view import HubView

log = logging.getLogger(__name__)

KINDS = (HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER)
"""The kinds that have a status. A source's problems show in its releases."""
EVERYWHERE = "*"

_MISSING_SECONDS = 5
"""Files that are applied together arrive in any order."""


@dataclass(frozen=True, slots=True)
class Finding:
    """What is known of one object that is not simply Ready or at work."""

    problems: tuple[Problem, ...]
    chain: tuple[Ref, ...] = ()
    """The object that it waits for, the one that this waits for, and so on."""
    root: Problem | None = None
    """The problem at the end of the chain. Without one, it is an ordinary wait."""


class _Link(NamedTuple):
    """The objects that one object waits for. More than one: a set, and its degraded child."""

    refs: tuple[Ref, ...] = ()
    by_health: bool = False


_LINK = Derived[Ref, _Link]("what an object waits for")
_FINDING = Subscriber[Ref]("finding")
_FINDINGS = Input[str]("the findings of a namespace")


def is_quiet(status: Mapping[str, Any]) -> bool:
    """Whether a status can't have a finding. It is asked at every write, so it parses nothing."""
    if "failing" in status or "rollback" in status:
        return False
    return all(
        reason_info(each["reason"]).category is Category.HEALTHY
        or each["reason"] in (Reason.PROGRESSING, Reason.SOAKING, Reason.NOT_ENROLLED)
        for each in status.get("conditions", ())
        if each["type"] not in (api.TEST_SUCCESS, api.CRDS_OUTDATED, api.AGENT_OUTDATED)
    )


def finding_of(view: HubView, ref: Ref) -> Finding | None:
    """It follows the same links as `fleet.reader.blocker_chain`, and shares them among objects."""
    resource = view.get(*ref)
    if resource is None or is_quiet(view.status(resource)):
        return None
    subject, problems = hub_object(view, ref), problems_of(view, ref)
    if subject.ready.holds or is_suspended(view, subject):
        return Finding(problems)
    path, link = [ref], _link(view, ref)
    while link.refs and link.refs[-1] not in path:
        path += link.refs
        if link.by_health:
            break
        link = _link(view, path[-1])
    if missing := _missing_dependency(view, path):
        if missing.member == ref:
            return Finding((*problems, missing), tuple(path[1:]))
        return Finding(problems, tuple(path[1:]), missing)
    for end in range(len(path), 1, -1):
        for problem in problems_of(view, path[end - 1]):
            if problem.blocks or (link.by_health and problem.topic == Topic.DEGRADED):
                own = tuple(each for each in problems if not each.fallback)
                return Finding(own, tuple(path[1:end]), problem)
    return Finding(problems, tuple(path[1:]))


def _link(view: HubView, ref: Ref) -> _Link:
    return view.cached(_LINK, ref, lambda: _next_link(view, hub_object(view, ref)))


def _next_link(view: HubView, subject: HubObject) -> _Link:
    suspected = [hub_object(view, each) for each in diagnosis.suspects(subject)]
    children = typical_children(view, subject) if _may_wait_for_trouble(subject) else []
    if (blocker := diagnosis.blocker(subject, suspected, children)) is None:
        return _Link()
    if not diagnosis.blocks_by_health(subject, blocker):
        return _Link((blocker.ref,))
    is_set = blocker.kind == HELM_RELEASE_SET
    degraded = degraded_children(blocker, typical_children(view, blocker))[:1] if is_set else []
    return _Link(tuple(each.ref for each in (blocker, *degraded)), by_health=True)


def _may_wait_for_trouble(subject: HubObject) -> bool:
    """A rollout that goes well changes thousands of children, and none of them need be read."""
    counts = (subject.status.get(name) for name in ("failed", "offline", "waitingFor"))
    goes_well = subject.ready.reason == Reason.PROGRESSING and not any(counts)
    return diagnosis.suspects_children(subject) and not goes_well


def _missing_dependency(view: HubView, path: list[Ref]) -> Problem | None:
    """It is the problem of the object that waits, because only that has a status to recover."""
    last = hub_object(view, path[-1])
    if last.ready.reason != ClientReason.NOT_FOUND or not path[1:]:
        return None
    waiting = hub_object(view, path[-2])
    if waiting.ready.reason != Reason.DEPENDENCY_NOT_READY:
        return None
    cause, happened = Cause(f"missing {last.ref}"), "depends on something that does not exist"
    problem = problem_in(waiting, Topic.FAILURE, happened, waiting.ready, cause)
    remedy = diagnosis.remedy(last) or ""
    return replace(problem, missing=last.ref, remedy=remedy, patience=_MISSING_SECONDS)


class Findings:
    """The index of findings. It calls `wake` when an object needs a `refresh`."""

    def __init__(self, view: HubView, tracker: Tracker, wake: Callable[[], None]) -> None:
        self._view = view
        self._tracker = tracker
        self._wake = wake
        self._outdated: set[Ref] = set()
        self._by_namespace: dict[str, dict[Ref, Finding]] = defaultdict(dict)
        self._all = self._by_namespace[EVERYWHERE]
        self._waiting: dict[Ref, set[Ref]] = defaultdict(set)

    def within(self, namespace: str) -> Mapping[Ref, Finding]:
        """The findings about a namespace's objects and sources. That of clusters is empty."""
        self._tracker.read(_FINDINGS, namespace)
        return self._by_namespace.get(namespace, {})

    def shows(self, ref: Ref, topic: Topic) -> bool:
        """Whether the object has a problem of this topic. A change doesn't wake the reader."""
        finding = self._all.get(ref)
        return finding is not None and any(each.topic == topic for each in finding.problems)

    def waiting_for(self, ref: Ref) -> Iterator[tuple[Ref, Finding]]:
        """The objects whose chain has `ref`. A change to them doesn't wake the reader."""
        return ((each, self._all[each]) for each in self._waiting.get(ref, ()))

    def note(self, ref: Ref, status: Mapping[str, Any]) -> None:
        """Take note of an object's new status. The tracker follows those that have a finding."""
        if not is_quiet(status):
            self._outdate(ref)

    def take_outdated(self) -> Collection[Ref]:
        taken, self._outdated = self._outdated, set()
        return taken

    def refresh(self, ref: Ref) -> None:
        compute, wake = partial(finding_of, self._view, ref), partial(self._outdate, ref)
        try:
            finding = self._tracker.subscribe(_FINDING, ref, compute, wake)
        except MALFORMED as error:
            log.warning(
                "Alerts can't read the status of %s, or of what it waits for: %r", ref, error
            )
            finding = Finding(())
        self._set(ref, finding)

    def clear(self) -> None:
        self._outdated.clear()
        for ref in list(self._all):
            self._set(ref, None)

    def _outdate(self, ref: Ref) -> None:
        self._outdated.add(ref)
        self._wake()

    def _set(self, ref: Ref, new: Finding | None) -> None:
        if new is None:
            self._tracker.unsubscribe(_FINDING, ref)
        if (old := self._all.get(ref)) == new:
            return
        if old:
            for namespace in _namespaces(ref, old):
                del self._by_namespace[namespace][ref]
                self._tracker.changed(_FINDINGS, namespace)
            for link in set(old.chain):
                self._waiting[link].remove(ref)
                if not self._waiting[link]:
                    del self._waiting[link]
        if new:
            for namespace in _namespaces(ref, new):
                self._by_namespace[namespace][ref] = new
                self._tracker.changed(_FINDINGS, namespace)
            for link in new.chain:
                self._waiting[link].add(ref)


def _namespaces(ref: Ref, finding: Finding) -> set[str]:
    subjects = (problem.subject.key.namespace for problem in finding.problems)
    return {EVERYWHERE, ref.key.namespace, *subjects}
