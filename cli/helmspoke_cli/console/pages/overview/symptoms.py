"""What one object shows, and which others have the same cause. It needs no other object."""

from collections.abc import Iterator
from typing import NamedTuple

from helmspoke_cli.console.fleet.per_object import per_object
from helmspoke_cli.console.fleet.tones import Tone, tone_of
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.api.status import INPUTS_STALE, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.fleet import diagnosis
from helmspoke_core.fleet.causes import ABOUT_SHARED_THINGS, failed_source, missing_chart
from helmspoke_core.fleet.gates import hold_of
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason

_OF_THE_FLEET = (Reason.CLUSTER_OFFLINE, Reason.NOT_ENROLLED, ClientReason.NOT_OBSERVED)
"""However many objects have one of these reasons, they are one problem."""
_WAITS = (Reason.DEPENDENCY_NOT_READY, Reason.DEPENDENTS_REMAIN, Reason.WAVE_BLOCKED)
_TROUBLE = (Tone.FAILED, Tone.DEGRADED, Tone.OFFLINE)


class Symptom(NamedTuple):
    """One thing that is not well with an object."""

    reason: str
    scope: str
    """Symptoms with the same reason and scope have one cause. It names a set, a source or so."""
    tone: Tone
    condition: Condition
    alarming: bool
    """It is a problem even if it holds nothing up."""


class Symptoms(NamedTuple):
    """All that is not well with an object."""

    main: Symptom | None
    """What its state says. None: it is Ready, and not degraded."""
    others: tuple[Symptom, ...]
    """What is wrong with it, whatever it waits for."""
    has_suspects: bool
    """The cause of `main` may be in another object."""


@per_object
def symptoms_of(item: HubObject) -> Symptoms:
    main = None if item.cause.holds else main_symptom(item, item.cluster)
    others = tuple(each for each in _other_symptoms(item) if not main or each[:2] != main[:2])
    has_suspects = item.kind == HELM_RELEASE_SET or bool(main and diagnosis.suspects(item))
    is_degraded_release = item.ready.holds and item.kind == HELM_RELEASE
    return Symptoms(main, others, has_suspects and not is_degraded_release)


def main_symptom(item: HubObject, cluster: str) -> Symptom:
    """For a placeholder, `cluster` is that of a release which waits for it."""
    reason = item.attempts.reason if item.attempts else item.cause.reason
    tone = tone_of(item)
    if reason == ClientReason.NOT_FOUND:
        tone = Tone.FAILED
    elif reason == Reason.WAVE_BLOCKED:
        tone = Tone.WAITING
    elif item.kind == HELM_RELEASE_SET and tone == Tone.OFFLINE and not item.status.get("offline"):
        tone = Tone.SUSPENDED  # A set also has this reason if all its children are suspended.
    return Symptom(reason, _scope(item, reason, cluster), tone, item.cause, _alarms(item, tone))


def _alarms(item: HubObject, tone: Tone) -> bool:
    reason = item.ready.reason
    if item.kind == TARGET_CLUSTER:
        return not item.suspended and reason != ClientReason.NOT_OBSERVED
    if reason == Reason.ROLLED_BACK:
        return bool((hold := hold_of(item)) and hold.automatic)  # It answers a failure.
    return tone in _TROUBLE or reason in _WAITS


def _scope(item: HubObject, reason: str, cluster: str) -> str:
    if reason in _OF_THE_FLEET:
        return ""
    if of_source := _scope_in_source(item, item.cause):
        return of_source
    message, namespace = item.cause.message, item.meta.key.namespace
    if reason == Reason.DEPENDENCY_CYCLE:  # Each member lists the cycle, beginning with itself.
        return " ".join(sorted({word.rstrip(":") for word in message.split()}))
    if reason in ABOUT_SHARED_THINGS and item.kind == HELM_RELEASE and not item.parent:
        return f"{namespace} {message}"
    return _application(item, cluster)


def _scope_in_source(item: HubObject, condition: Condition) -> str:
    """A source that can't be read is one cause. Each thing that it lacks is another."""
    if not (source := failed_source(condition)):
        return ""
    if condition.reason == Reason.ARTIFACT_FAILED:
        return f"{source} {_application(item, item.cluster)}"
    return f"{source} {missing_chart(condition)}".rstrip()


def _application(item: HubObject, cluster: str) -> str:
    """A set, or the name that releases such as `db-east` and `db-west` share."""
    if item.parent or item.kind != HELM_RELEASE:
        return str(item.parent or item.ref)
    namespace, name = item.meta.key
    return f"{namespace}/" + f"-{name}-".replace(f"-{cluster}-", "-*-")


def _other_symptoms(item: HubObject) -> Iterator[Symptom]:
    """While an action runs or has failed, its own result says more than the health does."""
    if item.kind == TARGET_CLUSTER or item.meta.deleting:
        return
    is_at_rest = tone_of(item) in (Tone.WAITING, Tone.SUSPENDED)
    if item.kind == HELM_RELEASE and is_at_rest and item.health and item.degraded:
        scope = _application(item, item.cluster)
        yield Symptom(item.health.reason, scope, Tone.DEGRADED, item.health, True)
    stale = item.condition(INPUTS_STALE)
    if stale and stale.holds and not item.suspended and not _is_about_a_producer(stale):
        scope = _scope_in_source(item, stale) or _application(item, item.cluster)
        yield Symptom(stale.reason, scope, Tone.DEGRADED, stale, True)


def _is_about_a_producer(stale: Condition) -> bool:
    """A release whose outputs are out of date has a problem of its own."""
    return stale.message.startswith(HELM_RELEASE.name) or stale.reason == Reason.OUTPUTS_PENDING
