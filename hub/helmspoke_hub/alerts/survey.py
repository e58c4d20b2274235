"""The problems that one Alert tells about now, and what each holds up. It only reads the view.

Those are the problems of the objects that it covers, and the root causes of their waits. What the
Alert may not see is left out here, so that no later step can put it in a message.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from helmspoke_core.api.alert import AlertSpec
from helmspoke_core.api.kinds import HELM_RELEASE_SET, TARGET_CLUSTER, Ref
from helmspoke_core.fleet.causes import Cause, digest_of
from helmspoke_core.fleet.objects import command_argument
from helmspoke_hub.alerts.coverage import Coverage
from helmspoke_hub.alerts.findings import Finding, Findings
from helmspoke_hub.alerts.model import Problem, Topic, problem_in
from helmspoke_hub.alerts.objects import hub_object
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class Survey:
    """What an Alert finds at one moment."""

    problems: dict[tuple[Ref, Topic], Problem] = field(default_factory=dict)
    awaited: set[Ref] = field(default_factory=set)
    """All that its objects wait for."""


_SURVEY = Derived[tuple[str, str], Survey]("a survey, by namespace and event sources")


def survey(view: HubView, findings: Findings, namespace: str, spec: AlertSpec) -> Survey:
    """Alerts that have the same sources share one, such as one for a chat and one for a pager."""
    key = (namespace, spec.model_dump_json(include={"event_sources"}))
    return view.cached(
        _SURVEY, key, lambda: _survey(view, findings, Coverage(view, namespace, spec))
    )


def _survey(view: HubView, findings: Findings, coverage: Coverage) -> Survey:
    result = Survey()
    for namespace in coverage.namespaces:
        for ref, finding in findings.within(namespace).items():
            found: Iterable[Problem]
            if coverage.covers(ref):
                result.awaited.update(finding.chain)
                root = _root_as_seen(view, coverage, ref, finding)
                found = (*finding.problems, root) if root else finding.problems
            else:
                found = _through_others(coverage, finding.problems)
            for problem in found:
                if (key := (problem.member, problem.topic)) in result.problems:
                    continue
                if in_set := _in_its_set(view, problem):
                    result.problems[key] = _as_seen(view, coverage, in_set)
    return result


def held_up(findings: Findings, coverage: Coverage, members: Iterable[Ref]) -> set[Ref]:
    """The objects that wait for one of `members`, and that the Alert may see."""
    return {
        ref
        for member in members
        for ref, finding in findings.waiting_for(member)
        if finding.root and coverage.may_see(ref) and _is_held_by(coverage, ref, finding, member)
    }


def _is_held_by(coverage: Coverage, ref: Ref, finding: Finding, member: Ref) -> bool:
    """Whether `member` has the root problem, or is as near to it as the Alert may see."""
    path = _visible(coverage, ref, finding)
    return member in path and member in (path[-1], finding.root and finding.root.member)


def _visible(coverage: Coverage, ref: Ref, finding: Finding) -> list[Ref]:
    """The object and its chain, up to the first hidden link. A release names its cluster."""
    path = [ref]
    for link in finding.chain:
        if link.kind != TARGET_CLUSTER.name and not coverage.may_see(link):
            break
        path.append(link)
    return path


def _root_as_seen(view: HubView, coverage: Coverage, ref: Ref, finding: Finding) -> Problem | None:
    if (root := finding.root) is None:
        return None
    path = _visible(coverage, ref, finding)
    if len(path) > len(finding.chain):
        return root
    if root.severity != "error":
        return None
    return _behind_boundary(view, path[-1], finding.chain[len(path) - 1])


def _behind_boundary(view: HubView, waiting: Ref, hidden: Ref) -> Problem:
    """The problem of an object that waits for a hidden one. It names only the former."""
    subject, cause = hub_object(view, waiting), Cause(f"hidden {digest_of(hidden)}")
    return replace(
        problem_in(subject, Topic.FAILURE, "is held up", subject.ready, cause),
        message="It waits for a dependency in another namespace, which is not shared with this one",
        remedy="Ask the owner of that dependency. To see which it is: "
        f"helmspoke why {command_argument(waiting)}",
    )


def _through_others(coverage: Coverage, problems: Iterable[Problem]) -> Iterator[Problem]:
    """The problems of an object that is not covered, if they are about something that is."""
    for problem in problems:
        if problem.topic == Topic.AUTOMATIC_ROLLBACK:
            if coverage.may_see(problem.member) and coverage.covers_a_child_of(problem.member):
                yield problem
        elif problem.topic == Topic.SOURCE and coverage.covers(problem.subject):
            if coverage.may_see(problem.member):
                yield problem
            elif _is_about_the_whole_source(problem):
                yield replace(
                    problem,
                    message="Releases that are not shared with this namespace can't read it",
                    remedy="Check its address, its ref and its credentials",
                    cluster="",
                    hidden=True,
                )


def _is_about_the_whole_source(problem: Problem) -> bool:
    """As opposed to a chart or a Secret that one release asks for."""
    source = str(problem.subject)
    return problem.cause.scope == source and f"{source}: " in problem.message


def _in_its_set(view: HubView, problem: Problem) -> Problem | None:
    """A child's problem, given its set's state. None if the set's rollback tells it.

    This is no part of a finding. Otherwise each write to a set would renew those of its children.
    """
    if problem.set_revision is None or problem.subject.kind != HELM_RELEASE_SET.name:
        return problem
    status = hub_object(view, problem.subject).status
    hold = status.get("rollback", {})
    if hold.get("automatic") and hold.get("left") == problem.set_revision:
        return None
    settled = sum(status.get(name, 0) for name in ("ready", "failed", "offline", "suspended"))
    return replace(problem, busy=True) if settled < status.get("clusters", 0) else problem


def _as_seen(view: HubView, coverage: Coverage, problem: Problem) -> Problem:
    """A release may be shared although its set or its source is not."""
    if problem.subject != problem.member and not coverage.may_see(problem.subject):
        happened = problem.happened if problem.subject.kind == HELM_RELEASE_SET.name else "failed"
        problem = replace(problem, subject=problem.member, happened=happened)
    if problem.missing and not coverage.may_see(problem.missing):
        return _behind_boundary(view, problem.member, problem.missing)
    return problem
