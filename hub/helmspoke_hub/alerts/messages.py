"""The words of an Alert's messages. They are plain text: each Provider escapes them itself."""

from collections.abc import Iterable, Sequence

from helmspoke_core.api.alert import AlertSpec
from helmspoke_core.api.kinds import (
    ALERT,
    CUSTOM_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SOURCE_KINDS,
    Key,
    Ref,
)
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.causes import digest_of
from helmspoke_core.kube.cache import Resource
from helmspoke_core.phrases import list_some
from helmspoke_hub.alerts.coverage import Coverage
from helmspoke_hub.alerts.endings import Ending
from helmspoke_hub.alerts.findings import Findings
from helmspoke_hub.alerts.incidents import CLUSTERS_NAMED
from helmspoke_hub.alerts.journal import Incident
from helmspoke_hub.alerts.model import Problem, Topic
from helmspoke_hub.alerts.objects import approver_of, hub_object, parse_ref
from helmspoke_hub.alerts.remedies import remedy_for
from helmspoke_hub.alerts.survey import held_up
from helmspoke_hub.providers.notification import Notification, Subject
from helmspoke_hub.state.view import HubView
from helmspoke_hub.writes.conditions import timestamp_of

Alert = Resource[AlertSpec]

_OBJECTS_NAMED = 20
_LONGEST_CAUSE = 2000
_ANNOTATION_PREFIXES = ("event.toolkit.fluxcd.io", "event.helmspoke.io")
_MOST_ANNOTATIONS = 16
_LONGEST_ANNOTATION = 256
_RESOLVED = {
    Topic.FAILURE: "has recovered",
    Topic.DEGRADED: "is healthy again",
    Topic.SOURCE: "works again",
    Topic.OFFLINE: "is connected again",
    Topic.DRIFT: "matches its manifest again",
    Topic.APPROVAL: "no longer waits for an approval",
    Topic.ROLLBACK: "follows its spec again",
    Topic.AUTOMATIC_ROLLBACK: "follows its spec again, and has recovered",
}
_CLOSED = {
    Ending.DELETED: "was deleted",
    Ending.SUSPENDED: "was suspended",
    Ending.ROLLED_BACK: "was rolled back by hand",
    Ending.WITHDRAWN: "has left the revision that waited for an approval",
    Ending.REVOKED: "no longer has an enrolled agent",
    Ending.UNWATCHED: "is no longer watched by this Alert",
}


class Messages:
    """Makes the messages of one decision. `made` is how many the Alert has made before."""

    def __init__(
        self, view: HubView, findings: Findings, coverage: Coverage, made: int, now: float
    ) -> None:
        self._view = view
        self._findings = findings
        self._coverage = coverage
        self._made = made
        self._now = timestamp_of(now)

    def firing(self, incident: Incident, problems: Sequence[Problem]) -> Notification:
        """`problems` are those of the incident's members, the most telling first."""
        first, subject = problems[0], self._subject(problems)
        members = [each.member for each in problems if not each.hidden]
        clusters = sorted({each.cluster for each in problems} - {""})
        waiting = held_up(self._findings, self._coverage, members)
        apart = (each.member for each in problems if each.subject != subject and not each.hidden)
        cause, others = _shortened(first.message), self._names(apart, subject)
        if subject.kind in SOURCE_KINDS:
            waiting.update(members)
        elif others and incident.topic != Topic.OFFLINE:
            cause += f"\nThe same goes for {list_some(others, _OBJECTS_NAMED)}"
        holds_up = self._names(waiting, subject)
        if subject in waiting and subject.kind == HELM_RELEASE_SET.name:
            holds_up.insert(0, f"the rollout of {subject}")
        explained = first.member if subject.kind in SOURCE_KINDS else subject
        remedy, commands = remedy_for(
            self._view, problems, subject, None if first.hidden else explained
        )
        return Notification(
            id=self._next_id(incident),
            incident=incident.id,
            state="firing",
            severity=incident.severity,
            subject=self._described(subject),
            reason=first.reason,
            title=_title(
                incident.topic, subject, first.happened, () if first.missing else clusters
            ),
            cause=cause,
            clusters=tuple(clusters[:CLUSTERS_NAMED]),
            cluster_count=len(clusters),
            since=timestamp_of(incident.since),
            at=self._now,
            holds_up=tuple(holds_up[:_OBJECTS_NAMED]),
            holds_up_count=len(holds_up),
            remedy=remedy,
            commands=commands,
            metadata=self._metadata(subject, first),
        )

    def remediated(self, incident: Incident, problem: Problem) -> Notification:
        """For a remediation that ends after its failure has been told."""
        has_failed = problem.remediation == Reason.ROLLBACK_FAILED
        return self.firing(incident, [problem]).copy_with(
            state="firing" if has_failed else "notice", reason=problem.remediation
        )

    def over(self, incident: Incident) -> Notification:
        """It says "resolved" only if the problem has ended that way for every member."""
        assert incident.subject
        subject = ref_of(incident.subject)
        others = {e: name for e, name in incident.endings.items() if e is not Ending.RESOLVED}
        ends = [self._closed(subject, ending, name) for ending, name in others.items()]
        if ends:
            if Ending.RESOLVED in incident.endings:
                ends.append("The others have recovered")
            reason, title, cause = Reason.CLOSED, f"Closed: {ends[0]}", ". ".join(ends)
        else:
            happened, count = _RESOLVED[incident.topic], incident.cluster_count
            title = "Resolved: " + _title(
                incident.topic, subject, happened, incident.clusters, count
            )
            reason, cause = Reason.RESOLVED, self._approver(incident, subject)
        return Notification(
            id=self._next_id(incident),
            incident=incident.id,
            state="resolved",
            severity=incident.severity,
            subject=incident.subject,
            reason=reason.value,
            title=title,
            cause=cause if cause != title.removeprefix("Closed: ") else "",
            clusters=incident.clusters,
            cluster_count=incident.cluster_count,
            since=timestamp_of(incident.since),
            at=self._now,
            metadata=self._metadata(subject),
        )

    def _closed(self, subject: Ref, ending: Ending, member: str) -> str:
        """A child is deleted with its set, and then the set is the news."""
        if ending is Ending.DELETED and subject.kind == HELM_RELEASE_SET.name:
            found = self._view.get(*subject)
            member = member if found and not found.meta.deleting else str(subject)
        is_set = member and parse_ref(member).kind == HELM_RELEASE_SET.name
        words = "was paused" if is_set and ending is Ending.SUSPENDED else _CLOSED[ending]
        return f"{member or f'A release that uses {subject}'} {words}"

    def _approver(self, incident: Incident, subject: Ref) -> str:
        if incident.reason != Reason.AWAITING_APPROVAL or not self._coverage.may_see(subject):
            return ""
        *_, revision, wave = incident.causes[0].scope.split()
        by = approver_of(hub_object(self._view, subject), revision, wave)
        return f"{by} approved wave {wave}" if by else ""

    def _subject(self, problems: Sequence[Problem]) -> Ref:
        """A child's set, unless the Alert is only about that one child."""
        first = problems[0]
        is_of_set = first.subject.kind == HELM_RELEASE_SET.name
        is_alone = not (problems[1:] or self._coverage.covers(first.subject))
        return first.member if is_of_set and is_alone else first.subject

    def _names(self, refs: Iterable[Ref], subject: Ref) -> list[str]:
        """The objects other than the subject. A set stands for its children."""
        named = set()
        for ref in refs:
            key = self._view.set_of(ref)
            parent = key and Ref(HELM_RELEASE_SET.name, key)
            is_hidden = parent is None or not self._coverage.may_see(parent)
            named.add(ref if is_hidden or ref == subject else parent)
        return sorted(str(ref) for ref in named - {subject})

    def _described(self, ref: Ref) -> Subject:
        found = self._view.get(*ref)
        return Subject(
            api_version=CUSTOM_KINDS[ref.kind].api_version,
            kind=ref.kind,
            namespace=ref.key.namespace,
            name=ref.key.name,
            uid=found.meta.uid if found else "",
        )

    def _metadata(self, ref: Ref, problem: Problem | None = None) -> dict[str, str]:
        """The subject's annotations for events, and the revision that the problem is about."""
        found = self._view.get(*ref) if self._coverage.may_see(ref) else None
        split = (
            (*name.partition("/")[::2], value)
            for name, value in sorted(found.meta.annotations.items() if found else ())
        )
        pairs = [(k, v[:_LONGEST_ANNOTATION]) for p, k, v in split if p in _ANNOTATION_PREFIXES]
        metadata = dict(pairs[:_MOST_ANNOTATIONS])
        if problem and found and ref.kind in (HELM_RELEASE.name, HELM_RELEASE_SET.name):
            status = found.status
            if revision := status.get("lastAttemptedRevision") or status.get("revision"):
                metadata["revision"] = revision[:_LONGEST_ANNOTATION]
        return metadata

    def _next_id(self, incident: Incident) -> str:
        self._made += 1
        return digest_of(incident.id, self._made)


def trial(alert: Alert, token: str, now: float) -> Notification:
    return _about_the_alert(alert, token, Reason.TRIAL, now).copy_with(
        state="trial",
        title=f"This is a trial of {alert}",
        cause="Someone ran `helmspoke alert test`. Nothing is wrong",
    )


def loss(alert: Alert, count: int, made: int, now: float) -> Notification:
    key = alert.key
    return _about_the_alert(alert, f"{made} {now}", Reason.MESSAGES_DROPPED, now).copy_with(
        severity="error",
        title=f"{alert} has dropped {count} {'message' if count == 1 else 'messages'}",
        cause="The service refused them, or could not be reached for too long",
        remedy="The Alert's status lists what is wrong now",
        commands=(f"kubectl describe -n {key.namespace} {ALERT.plural}.{ALERT.group} {key.name}",),
    )


def with_metadata_of(spec: AlertSpec, message: Notification) -> Notification:
    """The message as it is sent. As in Flux, the Alert's words beat the object's annotations."""
    summary = {"summary": spec.summary} if spec.summary else {}
    own = {key: value for key, value in message.metadata.items() if key == "revision"}
    return message.copy_with(metadata=message.metadata | spec.event_metadata | summary | own)


def _about_the_alert(alert: Alert, token: str, reason: Reason, now: float) -> Notification:
    id_, key = digest_of(alert.key, reason, token), alert.key
    return Notification(
        id=id_,
        incident=id_,
        state="notice",
        severity="info",
        subject=Subject(
            api_version=ALERT.api_version, kind=ALERT.name, uid=alert.meta.uid, **key._asdict()
        ),
        reason=reason.value,
        title=str(alert),
        since=timestamp_of(now),
        at=timestamp_of(now),
    )


def ref_of(subject: Subject) -> Ref:
    return Ref(subject.kind, Key(subject.namespace, subject.name))


def _title(
    topic: Topic, subject: Ref, happened: str, clusters: Sequence[str], count: int = 0
) -> str:
    count = count or len(clusters)
    if topic == Topic.OFFLINE and count > 1:
        return f"{count} clusters are {happened.removeprefix('is ')}"
    if count == 0 or topic in (Topic.OFFLINE, Topic.APPROVAL, Topic.ROLLBACK):
        return f"{subject} {happened}"
    return f"{subject} {happened} on {clusters[0] if count == 1 else f'{count} clusters'}"


def _shortened(text: str) -> str:
    half = _LONGEST_CAUSE // 2
    return text if len(text) <= _LONGEST_CAUSE else f"{text[:half]} [...] {text[-half:]}"
